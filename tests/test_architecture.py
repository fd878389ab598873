"""The layout that docs/architecture.md describes."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import romnet

SOURCE = Path(romnet.__file__).parent
BASE = {"arrays", "errors"}
NUMERICS = ["method", "fem", "materials", "quantities", "inputs", "solid"]
LAYERS = [
    *("compute", *NUMERICS, "formats", "study", "storage", "preparation"),
    *("reporting", "uncertainty", "api", "cli"),
]
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}
NODES = {name: list(ast.walk(ast.parse(p.read_text("utf-8")))) for name, p in MODULES.items()}


def imports(module):
    """Wherever they stand, inside functions too."""
    for node in NODES[module]:
        if isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def within(*layers):
    return [name for name in MODULES if f"{name}.".split(".")[1] in layers]


def test_every_package_is_a_layer():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = BASE | set(LAYERS[: LAYERS.index(layer) + 1])
    for module in within(layer):
        used = {name.split(".")[1] for name in imports(module) if name.startswith("romnet.")}
        assert used <= allowed, module


def test_no_import_runs_in_a_circle():
    def runs(module):
        """Importing a module also runs the packages above it that the importer is not in."""
        for name in imports(module):
            while name in MODULES and name != "romnet":
                yield name
                if f"{module}.".startswith((name := name.rpartition(".")[0]) + "."):
                    break

    order = TopologicalSorter({module: set(runs(module)) for module in MODULES}).static_order()

    assert set(order) == set(MODULES)


def test_only_compute_knows_the_processor():
    low_level = "llvmlite", "numba", "threadpoolctl", "concurrent", "distributed", "joblib"
    for module in within(*LAYERS[1:]):
        assert not [name for name in imports(module) if name.startswith(low_level)], module


def test_the_numerics_neither_print_nor_open_files():
    for module in within(*NUMERICS):
        names = {node.id for node in NODES[module] if isinstance(node, ast.Name)}
        assert not names & {"print", "open"}, module


def test_each_file_name_means_one_thing():
    names = Counter(path.name for path in MODULES.values() if path.name != "__init__.py")

    assert [name for name, count in names.items() if count > 1] == []


def test_a_folder_can_be_taken_in_at_a_glance():
    sizes = Counter(path.parent for path in MODULES.values())

    assert [folder for folder, size in sizes.items() if size > 20] == []
