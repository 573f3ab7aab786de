import ast
from pathlib import Path

import pytest

import symeq

PACKAGE = Path(symeq.__file__).parent
# A layer may import only from those before it. Modules at the top level that are not listed come first.
LAYERS = [
    "search",
    "bayes",
    "options",
    "columns",
    "tables",
    "rows",
    "terms",
    "dynamics",
    "results",
    "learn",
    "testing",
    "sklearn",
]
ARRAYS_ONLY = {"search", "bayes"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def height(layer):
    return LAYERS.index(layer) if layer in LAYERS else -1


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for name in imports(path):
            package, _, rest = name.partition(".")
            assert package != "symeq" or height(rest.partition(".")[0]) <= height(layer), (path.name, name)
            assert package != "sympy" or layer not in ARRAYS_ONLY, (path.name, name)
