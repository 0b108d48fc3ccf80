"""What a column's name suggests. The patterns match `plain` names.

The values decide how a table is read. A name may confirm the reading that they favour, so that no question is needed,
or it may raise a question. It does not choose among readings, so mend a misreading by its structure, not by a new name.
"""

import re
from functools import lru_cache

# Names that confirm.
_THING = "example|item|sample|instance|question|problem|doc|document|case|test|test_case|query|image|record|task"
ID = re.compile(rf"id|uid|uuid|guid|qid|key|({_THING})_?(id|idx|index|no|nr|num|number|name|key)|example|item|instance")
LOOSE_ID = re.compile(rf"{_THING}|prompt|input|text|name|file|filename|path|.+_(id|uuid|idx)")
INDEX = re.compile(r"unnamed_\d+(_\d+)?|index|idx|row|row_(id|nr|number|index)|level_0|index_level_0|no|nr|#|№|")
CANDIDATE = re.compile(r"(candidate|model|llm|system|method|agent|checkpoint|config|variant|submission)(_?(name|id))?")
REPEAT = re.compile(
    r"(epoch|seed|repeat|repetition|rep|replicate|rollout|run|trial|attempt)(_(id|idx|index|no|number))?"
)
COUNT = re.compile(r"n|(n|num|number_of)_?(examples|samples|items|questions|tests?)|examples|samples|count|total")
REMARK = re.compile(
    r"(note|comment|remark)s?|description|explanation|reason|error_message|date|timestamp"
    r"|answer|response|output|completion|reference|errors?|meta(data)?|status|type|level|difficulty|source"
)

# Names that raise a question.
QUESTION = re.compile(r"question|problem|query")
WORDING = re.compile(rf"(user_|inputs?_)?({QUESTION.pattern}|prompt|inputs?|text|instruction)(_text)?")
LABEL = re.compile(r"(true_|gold_)?(label|target|class)s?|y_true|y_test|gold|truth|ground_truth|expected|actual")
TASK = re.compile(r"(task|dataset|benchmark)(_name)?|(dataset|benchmark)_id")
METRIC = re.compile(r"(metric|scorer)(_name)?")
RESULT = re.compile(r"score|value|loss|result|(is_)?correct|pass(ed)?|success|resolved|reward|acc|accuracy|error")
RESPONSE = re.compile(
    r"((actual|model|llm|generated)_)?(response|output|completion|generation)s?|(generated|outputs)_.+|ground_truth"
)
MODEL = re.compile(
    r"(^|_)(model|baseline|candidate|ckpt|checkpoint|gpt|claude|llama|gemini|gemma|mi[sx]tral|qwen|deepseek|phi|grok|bert"
    r"|resnet|vit|v(?=\d))(\d|_|$)"
)
TOTALS = (
    r"(?i)^ *(grand |sub-?|column )?(totals?|means?|averages?|avg|overall|gesamt|summe|mittelwert"
    r"|durchschnitt|moyenne|promedio)( score| accuracy| loss)?( ?\(.*\))?[ :.]*$"
)
JUDGE = re.compile(
    r"(^|_)(judge[ds]?|judge?ment|grader|autorater|model_graded|g_?eval|llm_(score|eval|rating|grade|rubric)"
    r"|rubric|gpt_?eval|faithfulness|groundedness|answer_relevancy|context_(recall|precision)"
    r"|(evaluation|evaluator|grading)_model)(\d|_|$)"
)
# Numbers that come with results and are none: categories, counters, inputs, flags and predictions.
_BESIDE_RESULTS = re.compile(
    r"(category|subject|topic|group|cluster|split|subset|repo|project|domain|language|user|fold)(_id)?"
    r"|(n|num|number_of|total)_[a-z_]{3,}s|.+_(count|tokens|length|len|ms)|count|(?!old_|new_)(.+_)?version|retry"
    r"|(turn|step|round|iteration|message)s?|elapsed(_.+)?|runtime|(sample_)?weight"
    r"|temp(erature)?|top_[pk]|learning_rate|level|type|status|answer|difficulty|year|age"
    r"|cached|truncated|(is|has)_(?!correct).+|threshold"
    r"|(gold|label|answer|.*trial)_index|cache_hit|timed_out|(exit|return|status)_code|finished|refused"
    r"|(y_)?(pred|prediction|predicted|(log_?)?prob(a|s|ability)?|logits?)(_\d+)?"
)
_SPENT_WORD = re.compile(
    r"costs?|price|spend|usd|eur|dollars|cents|latency|time|duration|clock|ttft|(milli)?seconds|secs?|ms|minutes|hours"
    r"|tokens?|toks?|chars|characters|words|bytes|memory|mb|gb|length|calls|requests|retries|attempts|steps|turns"
)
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
    r"|per|s|second|example|sample|used|taken|spent"
)
# Tables whose rows are runs, each summarising many examples.
SEARCH = re.compile(r"(mean|std|rank|split\d+)_(test|train)_.+|fit_time|score_time")
SETTING = re.compile(
    r"h?params?(_.+)?|config_.+|lr|learning_rate|batch_size|max_depth|n_estimators|weight_decay|c|gamma|alpha|dropout"
    r"|epoch|(global_)?step|iteration|(cv_)?fold(_(id|idx|no))?|(cv_)?(fold|split)_?\d+"
)
SPREAD = re.compile(r"(.+_)?(std|stdev|std_dev|stddev|stderr|sd|sem|ci_?(95|low|lower|high|upper))|std_.+|support")
MEAN = re.compile(
    r"(mean|avg|average)(_.+)?|.+_(mean|avg|average|rate)|(cv|best)_score"
    r"|((val|valid|validation|test|eval|metrics|best|top_?\d|balanced)_)*(acc|accuracy|(roc_)?auc|auroc)"
)


@lru_cache(2**15)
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


def measured_in(word: str) -> str | None:
    """The last part of a name that is a word for a result or a metric, as "score" is in "gpt_score"."""
    found = [part for part in word.split("_") if _METRIC_WORD.fullmatch(part) or _RESULT_WORD.fullmatch(part)]
    return found[-1] if found else None


def names_a_cost(word: str) -> bool:
    """Whether a name ends in what a run used up: "time_taken" and "a_cost" do, and "cost_aware" does not."""
    parts = [part for part in word.split("_") if not _QUALIFIER.fullmatch(part)]
    return bool(parts) and _SPENT_WORD.fullmatch(parts[-1]) is not None


def names_no_result(word: str) -> bool:
    """Whether a name suggests that its numbers are not how well a candidate did."""
    patterns = (_BESIDE_RESULTS, REPEAT, ID, INDEX)
    return any(pattern.fullmatch(word) for pattern in patterns) or names_a_cost(word)
