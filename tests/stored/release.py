"""What a release documents: names, arguments, flags, the attributes of results, and the programs in its manual.

Run when a version is released, this records them in `release-VERSION`, with pickles of fitted estimators. What is
recorded already is never written again. tests/test_release.py holds today's code to the record. It compares no default
and no seeded number, although the records of 0.1.0 and 0.2.0 hold some.
"""

import contextlib
import inspect
import io
import json
import os
import pickle
import re
import runpy
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import riskcert as rc
from riskcert.cli import COMMANDS, main

HERE = Path(__file__).parent
KINDS = runpy.run_path(str(HERE / "kinds.py"))
PACKAGES = ["riskcert", *(f"riskcert.{name}" for name in "bounds continuous posteriors priors sequences torch".split())]  # noqa: SIM905
# Users get these from calls, so their constructors are not promised.
ONLY_RETURNED = {"Certificate", "Choice", "Diagnostics", "ExpectationBound", "LossDensity", "ParticlePosterior"}
ONLY_RETURNED |= {"CertifiedModule", "Comparison", "Optimum", "Prior", "Ranking", "Regret", "StationaryPoint"}


def arguments(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in parameters]


def own_members(kind):
    names = {name for base in kind.__mro__ if base.__module__.startswith("riskcert") for name in vars(base)}
    return sorted(name for name in names if not name.startswith("_") and not name.endswith("_request"))


def names_in(package):
    """Each public name, and each method of a class, with its arguments."""
    module, found = import_module(package), {}
    defined = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == package]
    for name in getattr(module, "__all__", [name for name in defined if not name.startswith("_")]):
        value = getattr(module, name)
        found[name] = arguments(value) if callable(value) and name not in ONLY_RETURNED else []
        for member in own_members(value) if inspect.isclass(value) else []:
            if inspect.isroutine(method := getattr(value, member, None)) and method.__doc__:
                found[f"{name}.{member}"] = arguments(method)
    return found


def flags_of(command):
    """Each flag in the command's help, with its choices."""
    with mock.patch.dict(os.environ, COLUMNS="2000", NO_COLOR="1"), contextlib.redirect_stdout(io.StringIO()) as page:
        main([command, "--help"])
    found = {}
    for line in page.getvalue().splitlines():
        flag = re.match(r"\W+?(?:[A-Z_-]+,? +)?(--[a-z][a-z-]*)", line)
        choices = re.search(r"\[choices: (.*?)\]", line)
        if flag:
            found[flag[1]] = {"choices": choices[1].split(", ") if choices else []}
    return found


def programs_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def manual_of(root):
    """The programs on each page that has any, by the page's name."""
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    return {page.stem: programs_in(page) for page in pages if programs_in(page)}


@cache
def scores(graded=False):
    table = pl.read_csv(KINDS["RESULTS"])
    shade = np.random.default_rng(0).uniform(0.8, 1, len(table)) if graded else 1
    return {name: table[name].to_numpy() * shade for name in "abc"}


def label(name):
    return pl.read_csv(KINDS["RESULTS"])[name].to_list()


def selected(graded=False, **options):
    return rc.select(scores=scores(graded), **options)


def certified(n_models, **options):
    X, y = KINDS["arrays"]()
    models = [kind().fit(X[:100], y[:100]) for kind in (GaussianNB, LogisticRegression)[:n_models]]
    return rc.certify(models, X[100:], y[100:], **options)


def estimators():
    return KINDS["estimators"]() | KINDS["later_estimators"]()


@cache
def fitted(name, grouped=False):
    X, y = KINDS["arrays"](name)
    groups = {"groups": np.arange(len(y)) // 3} if grouped else {}
    return estimators()[name].set_params(random_state=0).fit(X, y, **groups)


@cache
def others():
    return dict(KINDS["other_results"]())


def network(kind):
    import riskcert.torch as rct

    module, data = KINDS["network_parts"]()
    split = rct.Split(data, prior_fraction=0.25, groups=np.arange(240) // 3 if kind == "groups" else None)
    if kind in ("holdout", "groups"):
        return rct.certify_holdout(module, split, candidates_tried=3)
    if kind == "checkpoints":
        return rct.select_checkpoint({"only": module}, split, method="occam", candidates_tried=3)
    posterior = rct.GaussianNetwork.load(HERE / "format-1/networks/posterior.safetensors", module, data)
    return (
        posterior.certify(n_draws=2000, random_state=0)
        if kind == "gaussian"
        else posterior.certify_draw(random_state=0)
    )


def calls():
    """A call for each kind of result, under the name by which the records know it."""
    found = {
        "default select": selected,
        "default graded": partial(selected, True, method="occam"),
        "default groups": partial(selected, method="occam", groups=label("team")),
        "default draw": partial(selected, method="draw", random_state=0),
        "default baseline": partial(selected, method="occam", baseline="a"),
        "default slices": partial(selected, method="occam", by=label("topic")),
        "default certify": partial(certified, 2),
        "default means": partial(rc.select_from_means, losses=[0.1, 0.2], n_examples=100, binary=True),
        "default compare": partial(rc.compare, scores=scores(), baseline="a"),
        "default compare graded": partial(rc.compare, scores=scores(True), baseline="a", by=label("topic")),
        "default rank": partial(rc.rank, scores=scores()),
        "compare wins": partial(rc.compare, scores=scores(True), baseline="a", scoring="wins"),
        "default macro": partial(selected, macro=label("topic")),
        "default race": partial(KINDS["race"], None, random_state=0),
        "certify one": partial(certified, 1),
        "occam tried": partial(selected, method="occam", inequality="binomial", candidates_tried=50),
        "occam prior": partial(selected, method="occam", inequality="binomial", prior=[0.7, 0.1, 0.2]),
        "occam groups": partial(selected, method="occam", inequality="kl", groups=label("team")),
        "occam anytime": partial(selected, method="occam", anytime=True),
        "occam means": partial(
            rc.select_from_means, losses=[0.1, 0.2], n_examples=100, method="occam", inequality="kl"
        ),
    }
    for rule in ("kl", "hoeffding", "bentkus", "empirical-bernstein", "unexpected-bernstein", "split-kl"):
        found[f"occam {rule}"] = partial(selected, True, method="occam", inequality=rule)
    for method in ("gibbs", "slab"):
        for rule in ("kl", "mcallester"):
            found[f"{method} {rule}"] = partial(selected, method=method, inequality=rule)
    for name in estimators():
        found[f"default {name}" if name.startswith("search") else name] = partial(fitted, name)
    for name in ("tree", "forest", "voting", "linear"):
        found[f"{name} groups"] = partial(fitted, name, True)
    votes = [f"vote-{rule}" for rule in ("occam", "combined", "first_order", "tandem", "c_bound", "cctnd")]
    for name in (*votes, "particles", "particles-slab", "particles-theorem-1"):
        found[name] = lambda name=name: others()[name]
    for kind in ("holdout", "groups", "checkpoints", "gaussian", "draw"):
        found[f"network {kind}"] = partial(network, kind)
    return found


def promised_attributes(result):
    return {"attributes": [name for name in dir(result) if promised(result, name)]}


def promised(result, name):
    documented = re.search(rf"^\s*(\w+, )*{name}(, \w+)* :", type(result).__doc__ or "", re.MULTILINE)
    method = name in own_members(type(result)) and getattr(type(result), name, None).__doc__
    return not name.startswith("_") and bool(documented or method) and hasattr(result, name)


def record_manual(root, folder):
    """The files end in .txt, so that no formatter rewrites them."""
    folder.mkdir(exist_ok=True)
    for name, programs in manual_of(root).items():
        path = folder / f"{name}.txt"
        if not path.exists():
            path.write_text("\n".join(f"```python\n{program}```\n" for program in programs))


def record():
    folder = HERE / f"release-{rc.__version__}"
    folder.mkdir(exist_ok=True)
    pages = {
        "names": lambda: {package: names_in(package) for package in PACKAGES},
        "flags": lambda: {command: flags_of(command) for command in COMMANDS},
        "results": lambda: {name: promised_attributes(call()) for name, call in calls().items()},
    }
    for name, content in pages.items():
        if not (path := folder / f"{name}.json").exists():
            groups = (
                f"{json.dumps(group)}: {{\n"
                + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in items.items())
                for group, items in content().items()
            )
            path.write_text("{\n" + "\n},\n".join(groups) + "\n}}\n")
    record_manual(HERE.parent.parent, folder / "manual")
    pickles = folder / f"pickles-scikit-learn-{sklearn.__version__}"
    pickles.mkdir(exist_ok=True)
    for name in [*estimators(), "certify"]:
        if not (path := pickles / f"{name}.pickle").exists():
            model = certified(2) if name == "certify" else fitted(name)
            path.write_bytes(pickle.dumps((model, model.predict(KINDS["arrays"]()[0])), protocol=5))


if __name__ == "__main__":
    record()
    runpy.run_path(str(HERE / "make_pickles.py"), run_name="__main__")
