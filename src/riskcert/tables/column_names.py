"""What a column's name suggests that it holds. The patterns match `plain` names."""

import re

_THING = "example|item|sample|instance|question|problem|doc|document|case|test|test_case|query|image|record|task"
ID = re.compile(rf"id|uid|uuid|guid|qid|key|({_THING})_?(id|idx|index|no|nr|num|number|name|key)|example|item|instance")
LOOSE_ID = re.compile(r".+_(id|uuid|idx)")
CALL_ID = re.compile(r"(.+_)?(request|response|trace|span|call|completion|generation|session|job)_(id|uuid)")
INDEX = re.compile(r"unnamed_\d+(_\d+)?|index|idx|row|row_(id|nr|number|index)|level_0|index_level_0|no|nr|#|№|")
STAND_IN = re.compile(rf"{_THING}|prompt|input|text|name|file|filename|path")
QUESTION = re.compile(r"question|problem|query")  # unlike a prompt, the same for every candidate
WORDING = re.compile(rf"(user_|inputs?_)?({QUESTION.pattern}|prompt|inputs?|text|instruction)(_text)?")
CANDIDATE = re.compile(r"(candidate|model|llm|system|method|agent|checkpoint|config|variant|submission)(_?(name|id))?")
LABEL = re.compile(r"(true_|gold_)?(label|target|class)s?|y_true|y_test|gold|truth|ground_truth|expected|actual")
REPEAT = re.compile(
    r"(epoch|seed|repeat|repetition|rep|replicate|rollout|run|trial|attempt|fold)(_(id|idx|index|no|number))?"
)
TASK = re.compile(r"(task|dataset|benchmark)(_name)?|(dataset|benchmark)_id")
METRIC = re.compile(r"(metric|scorer)(_name)?")
CATEGORY = re.compile(r"(category|subject|topic|group|cluster|split|subset|repo|project|domain|language|user)(_id)?")
REMARK = re.compile(r"(note|comment|remark)s?|description|explanation|reason|error_message|date|timestamp")
FREE_TEXT = re.compile(
    r"answer|response|output|completion|reference|errors?|meta(data)?|status|type|level|difficulty|source"
)
RESULT = re.compile(r"score|value|loss|result|(is_)?correct|pass(ed)?|success|resolved|reward|acc|accuracy|error")
MEASURE = re.compile(
    r"((total|sample|input|output|prompt|completion)_)?"
    r"(cost|latency|time|duration|seconds|tokens|weight|difficulty)(_(ms|s|sec|usd))?"
)
COUNT = re.compile(r"n|(n|num|number_of)_?(examples|samples|items|questions|tests?)|examples|samples|count|total")
TOTALS = (
    r"(?i)^ *(grand |sub-?|column )?(totals?|means?|averages?|avg|overall|gesamt|summe|mittelwert"
    r"|durchschnitt|moyenne|promedio)( score| accuracy| loss)?( ?\(.*\))?[ :.]*$"
)
MEAN = re.compile(r"(mean|avg|average)(_.+)?|.+_(mean|avg|average|rate)|acc(uracy)?")

# Numbers that come with results and are none.
COUNTER = re.compile(
    r"(n|num|number_of|total)_[a-z_]{3,}s|.+_(count|tokens|length|len|ms)|count|(?!old_|new_)(.+_)?version|retr(y|ies)"
    r"|length|(attempt|turn|step|round|call|iteration|message|tool_call)s|turn|step|round|iteration|elapsed(_.+)?|runtime"
)
INPUT = re.compile(
    r"temp(erature)?|top_[pk]|learning_rate|level|type|status|answer|year|age|cached|truncated|(is|has)_(?!correct).+"
    r"|threshold|(fit|score)_time|(gold|label|answer|.*trial)_index"
)
# Alone, each of these could be the result.
FLAG = re.compile(r"cache_hit|timed_out|(exit|return|status)_code|finished|refused")
PREDICTION = re.compile(r"(y_)?(pred|prediction|predicted|(log_?)?prob(a|s|ability)?|logits?)(_\d+)?")
NESTED_INPUTS = re.compile(r"meta(data)?|info|usage|config|params|settings|inputs?|vars|doc|stats|timings?")
RESPONSE = re.compile(
    r"((actual|model|llm|generated)_)?(response|output|completion|generation)s?|(generated|outputs)_.+"
)
REFERENCE = re.compile(r"(ground_truth|reference|expected|gold)s?(_.+)?")
METRIC_GROUP = re.compile(r"(?i)(feedback|metrics?|evaluators?)[./:].+")  # of a name as it is written
TUNED_FOR = re.compile(r".+_(tuned|aware|trained|based|opt|optimi[sz]ed|model)")
MATERIAL = re.compile(
    r"(.+_)?(choices|options|ids|tokens|embedding|messages|inputs?|contexts?|meta(data)?|config|params|usage|tags"
    r"|answers|labels|targets|b?box(es)?|features)"
)
MODEL = re.compile(
    r"(^|_)(model|baseline|candidate|ckpt|checkpoint|gpt|claude|llama|gemini|gemma|mi[sx]tral|qwen|deepseek|phi|grok|bert"
    r"|resnet|vit|v(?=\d))(\d|_|$)"
)
JUDGE = re.compile(
    r"(^|_)(judge[ds]?|judge?ment|grader|autorater|model_graded|g_?eval|llm_(score|eval|rating|grade|rubric)"
    r"|rubric|gpt_?eval|faithfulness|groundedness|answer_relevancy|context_(recall|precision))(\d|_|$)"
)
OF_JUDGE = re.compile(r"(.+_)?(judge|grader|autorater)(_.+)?|(evaluation|evaluator|grading)_model")

# Tables whose rows are runs, each summarising many examples.
SEARCH = re.compile(r"(mean|std|rank|split\d+)_(test|train)_.+|fit_time|score_time")
FOLD = re.compile(r"(cv_)?(fold|split)_?\d+")
SETTING = re.compile(
    r"h?params?(_.+)?|config_.+|lr|learning_rate|batch_size|max_depth|n_estimators|weight_decay|c|gamma|alpha|dropout"
)
SPREAD = re.compile(r"(.+_)?(std|stdev|std_dev|stddev|stderr|sd|sem|ci_?(95|low|lower|high|upper))|std_.+|support")
STAGE = re.compile(r"epoch|(global_)?step|iteration|(cv_)?fold(_(id|idx|no))?")
AGGREGATE = re.compile(
    r"((val|valid|validation|test|eval|metrics|best|top_?\d|balanced)_)*(acc|accuracy|(roc_)?auc|auroc)|(cv|best)_score"
)

# Single words of a name.
_METRIC_WORD = re.compile(
    r"acc|accuracy|loss|precision|recall|f1|(sacre)?bleu\d?|rouge\w*|chrf|bertscore|bleurt|perplexity|auc|auroc|mse|mae"
    r"|rmse|wer|ndcg|mrr|iou|match|similarity|faithfulness|relevanc[ey]|toxicity|coherence|fluency|helpfulness|toxic"
    r"|correctness|groundedness|hallucination|conciseness|harmfulness|completeness|factuality|specificity|confidence"
    r"|ssim|psnr|lpips|jaccard|adherence|levenshtein|hausdorff|fscore|cider"
)
# These could as well name a model, so one of them alone shows nothing.
_LIKELY_METRIC_WORD = re.compile(
    r"em|r2|map|ter|cer|ppl|dice|meteor|comet|bias|safety|tone|style|grammar|cosine|[tf][pn]|pass\d*|.{3,}(ness|ity|[ae]nc[ey])"
)
_RESULT_WORD = re.compile(
    rf"{RESULT.pattern}|scores|results|rewards|grades?|grading|verdicts?|ratings?|metrics?|evals?"
)
_QUALIFIER = re.compile(
    r"\d+|[kl]|at|top\d*|answer|context|contextual|response|exact|semantic|factual|entity|train|val|valid|validation|test"
    r"|eval|mean|avg|macro|micro|weighted|balanced|norm|roc|scores?|metrics?|feedback|outputs?|rate|llm|judge|strict|loose"
)
_SPENT_WORD = re.compile(
    r"costs?|price|spend|usd|eur|dollars|cents|latency|time|duration|clock|ttft|(milli)?seconds|secs?|ms|minutes|hours"
    r"|tokens?|toks?|chars|characters|words|bytes|memory|mb|gb|length|calls|requests|retries|attempts|steps|turns"
)
_SPENT_QUALIFIER = re.compile(
    r"n|num|total|avg|mean|per|in|of|to|s|second|example|sample|used|taken|spent|elapsed|first|peak|api|tool|llm|gpu|cpu"
    r"|wall|run|eval|evaluation|execution|inference|generation|response|input|output|prompt|completion|reasoning"
)


def plain(name: str) -> str:
    """A name without its spelling: "Example ID" and "exampleId" are both "example_id"."""
    if name.isascii() and name.isalnum() and name.islower():
        return name
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold()).strip("_") or name


def mentions(name: object, metric: str | None) -> bool:
    """Whether the metric is a part of the name, as "acc" is of "a_acc"."""
    return metric is not None and f"_{plain(metric)}_" in f"_{plain(str(name))}_"


def metric_named(word: str, surely: bool = True) -> str | None:
    """The metric, if a name is nothing else: "context_recall" gives "recall", and "gpt_recall" None."""
    parts = [part for part in word.rpartition("_level_")[2].split("_") if not _QUALIFIER.fullmatch(part)]
    known = all(_METRIC_WORD.fullmatch(p) or (not surely and _LIKELY_METRIC_WORD.fullmatch(p)) for p in parts)
    return parts[-1] if parts and known else None


def names_a_cost(word: str) -> bool:
    """Whether a name is nothing but what a run used up: "time_taken" and "api_calls" are, "cost_aware" is not."""
    parts = [part for part in word.split("_") if not _SPENT_QUALIFIER.fullmatch(part)]
    return bool(parts) and all(map(_SPENT_WORD.fullmatch, parts))


def measured_in(word: str) -> str | None:
    """The last part of a name that is a word for a result or a metric, as "score" is in "gpt_score"."""
    found = [part for part in word.split("_") if _METRIC_WORD.fullmatch(part) or _RESULT_WORD.fullmatch(part)]
    return found[-1] if found else None


def likely_metric_in(word: str) -> str | None:
    found = [p for p in word.split("_") if _METRIC_WORD.fullmatch(p) or _LIKELY_METRIC_WORD.fullmatch(p)]
    return found[-1] if found else None
