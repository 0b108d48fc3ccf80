import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import riskcert

SOURCE = Path(riskcert.__file__).parent
LAYERS = [
    {"errors"},
    {"checks", "progress", "questions"},
    {"bounds"},
    {"certificate"},
    {"store"},
    {"posteriors", "data", "report"},
    {"tables"},
    {"readers"},
    {"priors"},
    {"scores"},
    {"selection", "votes", "continuous", "sequences"},
    {"comparison", "racing", "ranking"},
    {"planning"},
    {"estimators", "torch"},
    {"saving"},
    {"autofit"},
    {"verification"},
    {"cli"},
    {"__main__", "__init__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports(path, typing=True):
    tree = ast.parse(path.read_text())
    if not typing:
        tree.body = [node for node in tree.body if getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING"]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", sorted({p.relative_to(SOURCE).parts[0] for p in SOURCE.rglob("*.py")}))
def test_imports_point_downwards(part):
    name = part.removesuffix(".py")
    for path in [SOURCE / part] if part.endswith(".py") else (SOURCE / part).rglob("*.py"):
        for module in imports(path):
            package, _, rest = module.partition(".")
            other = rest.partition(".")[0]
            if package == "riskcert" and other not in (name, "__version__"):
                assert HEIGHT.get(other, len(LAYERS)) < HEIGHT[name], f"{path} imports {module}"


def test_bounds_need_only_numpy_and_scipy():
    used = {module.partition(".")[0] for path in (SOURCE / "bounds").glob("*.py") for module in imports(path)}
    assert used - sys.stdlib_module_names == {"numpy", "scipy", "riskcert"}


def test_select_starts_without_the_heavy_libraries(tmp_path):
    (tmp_path / "results.csv").write_text("id,a,b\nx,1,0\ny,1,1\nz,0,1\n")
    heavy = [
        "chardet",
        "scipy.stats",
        "scipy.optimize",
        "sklearn",
        "matplotlib",
        "numba",
        "torch",
        "pandas",
        "pydantic",
        "dask",
        "joblib",
        "riskcert.racing",
    ]
    program = (
        "import sys; from riskcert.cli import main; status = main(['select', 'results.csv', '--scores']);"
        f"print(status, [name for name in {heavy} if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.splitlines()[-1] == "0 []"


def test_no_modules_import_each_other():
    paths = {".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): path for path in SOURCE.rglob("*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    needs = {
        name: {each if each in paths else each.rpartition(".")[0] for each in imports(path, typing=False)}
        for name, path in paths.items()
    }
    assert paths.keys() <= {*TopologicalSorter(needs).static_order()}  # it raises CycleError


def test_selection_on_an_array_needs_no_polars():
    program = "import sys, numpy, riskcert; riskcert.select(scores=numpy.eye(3)); print('polars' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "False"
