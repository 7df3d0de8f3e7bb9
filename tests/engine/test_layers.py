"""The engine's imports point one way."""

import ast
from pathlib import Path

import ifma

PACKAGE = Path(ifma.__file__).parent
# Each may import only those after it.
LAYERS = (
    *("cli", "jobs", "adaptation", "benchmarking", "datasets", "training", "pipeline", "finishing"),
    *("evaluation", "matching", "models", "io", "geometry", "options"),
)


def imported_layers(file):
    """Inside functions too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                yield from (layer for layer in LAYERS if f"{name}.".startswith(f"ifma.{layer}."))


def test_imports_point_down():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    upward = [
        (str(file.relative_to(PACKAGE)), other)
        for rank, layer in enumerate(LAYERS)
        for file in (PACKAGE / layer).rglob("*.py")
        for other in imported_layers(file)
        if other in LAYERS[:rank]
    ]
    # Any layer may use the modules at the top, so those use none.
    shared = [file for file in PACKAGE.glob("*.py") if not file.name.startswith("__")]
    upward += [(file.name, other) for file in shared for other in imported_layers(file) if other != "options"]
    assert not upward
