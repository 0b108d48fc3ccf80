"""A program that follows the manual of any release keeps working. Defaults and seeded numbers may change."""

import inspect
import json
import pickle
import runpy
from functools import reduce
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
import sklearn

import riskcert as rc
from riskcert.cli import main

STORED = Path(__file__).parent / "stored"
TODAY = runpy.run_path(str(STORED / "release.py"))
RELEASES = sorted(STORED.glob("release-*[0-9]"))
PICKLES = f"pickles-scikit-learn-{sklearn.__version__}"
MANUAL = TODAY["manual_of"](Path(__file__).parent.parent)
# Programs that need not run, by release, page and number on the page. A reason is either an entry of CHANGELOG.md, or
# that the program is not for users.
EXCUSED = {
    ("release-0.1.0", "architecture", 1): "It is for contributors, and uses private modules.",
    ("release-0.2.0", "architecture", 1): "It is for contributors, and uses private modules.",
}
# The help omits these, since the command takes them only to say what to do instead.
UNLISTED_FLAGS = [("rank", "--by"), ("rank", "--n-examples"), ("rank", "--binary")]


def recorded(page, names):
    """A case for each entry of that page, in each release."""
    pages = {folder: json.loads((folder / f"{page}.json").read_text()) for folder in RELEASES}
    cases = [
        pytest.param(*entry, id=f"{folder.name}-{entry[0]}") for folder in pages for entry in pages[folder].items()
    ]
    return pytest.mark.parametrize(names, cases)


def refused_calls(function, earlier_arguments):
    """Why `function` would refuse or misread a call that was written for the earlier arguments."""
    signature = inspect.signature(function)
    in_order = [name for name, kind, _ in earlier_arguments if kind.startswith("POSITIONAL")]
    unnamed = [name for name, kind, _ in earlier_arguments if kind == "POSITIONAL_ONLY"]
    named = [name for name, kind, _ in earlier_arguments if kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")]
    required = [name for name, _, default in earlier_arguments if default is None]
    # Each call passes an argument's name as its value, which shows where that argument lands.
    calls = [
        (unnamed, named),
        (in_order, [name for name in named if name not in in_order]),
        ([name for name in unnamed if name in required], [name for name in named if name in required]),
    ]
    for positions, keywords in calls:
        try:
            landed = signature.bind(*positions, **{name: name for name in keywords}).arguments
        except TypeError as error:
            yield str(error)
            continue
        for name in [*positions, *keywords]:
            if name not in unnamed and landed.get(name) != name:
                yield f"{name} has gone or moved"


@pytest.mark.parametrize(
    ("function", "is_refused"),
    [
        (lambda a, b=2, new=0, *, c=3: None, False),
        (lambda a=0, b=1, c=1: None, False),
        (lambda b=1, a=0, *, c=1: None, True),
        (lambda a, b, *, c=1: None, True),
        (lambda a, *, b=1, c=1: None, True),
        (lambda a, b=1, **others: None, True),
        (lambda a, b=1, *, c=1, new: None, True),
    ],
)
def test_only_a_signature_that_breaks_a_call_counts_as_changed(function, is_refused):
    earlier_arguments = TODAY["arguments"](lambda a, b=1, *, c=1: None)
    assert bool(list(refused_calls(function, earlier_arguments))) == is_refused


@recorded("names", ("package", "names"))
def test_every_documented_name_takes_the_calls_that_it_took(package, names):
    module = pytest.importorskip(package) if package.endswith("torch") else import_module(package)
    for name, earlier_arguments in names.items():
        value = reduce(getattr, name.split("."), module)
        if earlier_arguments:
            assert list(refused_calls(value, earlier_arguments)) == [], name


@recorded("flags", ("command", "flags"))
def test_every_flag_is_there_with_its_choices(command, flags):
    now = TODAY["flags_of"](command)
    for flag, before in flags.items():
        if (command, flag) in UNLISTED_FLAGS:
            continue
        choices = now[flag]["choices"]
        assert not choices or set(before["choices"]) <= set(choices), flag


@pytest.mark.parametrize(("command", "flag"), UNLISTED_FLAGS)
def test_a_flag_that_the_help_omits_is_still_known(command, flag, capsys):
    main([command, flag])
    assert "Unknown option" not in capsys.readouterr().err
    main([command, f"{flag}-misspelt"])
    assert "Unknown option" in capsys.readouterr().err


@recorded("results", ("name", "before"))
def test_a_result_verifies_and_has_its_documented_attributes(name, before):
    if name.startswith("network"):
        pytest.importorskip("riskcert.torch")
    result = TODAY["calls"]()[name]()
    assert [each for each in before["attributes"] if not hasattr(result, each)] == []
    assert rc.verify(result)


def changed_pages():
    """Each earlier page once, unless today's begins with the same programs, which tests/test_docs.py then runs."""
    seen = []
    for path in sorted(STORED.glob("release-*/manual/*.txt")):
        programs = TODAY["programs_in"](path)
        if programs not in seen and MANUAL.get(path.stem, [])[: len(programs)] != programs:
            seen.append(programs)
            yield pytest.param(path, id=f"{path.parts[-3]}-{path.stem}")


@pytest.mark.parametrize("path", list(changed_pages()))
def test_the_programs_in_an_earlier_manual_run(path, tmp_path, monkeypatch):
    if path.stem == "recipes":
        pytest.fail("The released recipes have changed. Run them too in test_recipes.py, which builds their files.")
    if "import torch" in path.read_text():
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, program in enumerate(TODAY["programs_in"](path), start=1):
        if (path.parts[-3], path.stem, number) not in EXCUSED:
            exec(compile(program, f"{path}, program {number}", "exec"), names)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("release-*/pickles-*/*.pickle")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_a_pickled_estimator_predicts_reports_and_verifies(path, tmp_path):
    if path.parent.name != PICKLES:
        pytest.skip("scikit-learn's pickles open only under the version that made them")
    model, predictions = pickle.loads(path.read_bytes())
    X, y = TODAY["KINDS"]["arrays"](path.stem)
    assert model.predict(X) == pytest.approx(predictions)
    assert "confidence" in model.summary()
    assert rc.verify(model) if path.stem == "certify" else rc.verify(model, data=(X, y)).recomputed
    rc.save(model, tmp_path)
    assert rc.load(tmp_path).predict(X) == pytest.approx(predictions)


def test_a_saved_choice_among_fitted_models_opens_whole():
    folder = STORED / "format-1/fitted-models/certify"
    result, X = rc.load(folder), TODAY["KINDS"]["arrays"]()[0]
    assert list(result.predict(X)) == pl.read_csv(folder / "predictions.csv")["prediction"].to_list()
    assert list(result.names) == ["GaussianNB", "LogisticRegression"]
    assert len(result.to_frame()) == 2
    assert rc.verify(folder)
