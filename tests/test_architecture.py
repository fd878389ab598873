"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import romnet

SOURCE = Path(romnet.__file__).parent
BASE = {"arrays", "errors", "lanes", "threads"}
LAYERS = ["method", "mechanics", "formats", "study", "reporting", "uncertainty", "api", "cli"]


def nodes_in(layer):
    for path in (SOURCE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def test_every_package_is_a_layer():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = BASE | set(LAYERS[: LAYERS.index(layer) + 1])
    for path, node in nodes_in(layer):
        for name in imported(node):
            assert not name.startswith("romnet.") or name.split(".")[1] in allowed, (path, name)


@pytest.mark.parametrize("layer", ["method", "mechanics"])
def test_the_numerics_neither_print_nor_open_files(layer):
    for path, node in nodes_in(layer):
        assert not (isinstance(node, ast.Name) and node.id in ("print", "open")), path
