"""The training code runs on a GPU node that has only Python 3.12, NumPy and torch."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "benches" / "imputation_large.py"

ON_A_BARE_NODE = """
import annotationlib, inspect, runpy, sys

for absent in ["veritrait._core", "polars", "pydantic", "safetensors", "scipy"]:
    sys.modules[absent] = None
import veritrait

assert not {"numpy", "torch"} & set(sys.modules)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
for name, module in list(sys.modules.items()):
    if name.startswith("veritrait") and module:
        print(module.__file__)
        # Python 3.12 evaluates each annotation as it defines the class or function.
        for value in vars(module).values():
            if getattr(value, "__module__", "") == name:
                members = vars(value).values() if inspect.isclass(value) else []
                for member in [value, *members]:
                    if inspect.isclass(member) or inspect.isfunction(member):
                        annotationlib.get_annotations(member)
"""


@pytest.fixture(scope="module")
def printed():
    options = ["--device", "cpu", "--rows", "100", "--columns", "3"]
    command = [sys.executable, "-c", ON_A_BARE_NODE, BENCH, *options]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_the_benchmark_trains_without_polars_or_the_extension(printed):
    assert printed[0].startswith("(100, 3) on cpu: fit ")


def annotations(tree):
    for node in ast.walk(tree):
        for annotation in [getattr(node, "annotation", None), getattr(node, "returns", None)]:
            if annotation:
                yield from (name for name in ast.walk(annotation) if isinstance(name, ast.Name))


def test_what_it_imports_is_python_3_12(printed):
    assert any(path.endswith("training.py") for path in printed)
    for path in [BENCH, *printed[1:]]:
        tree = ast.parse(Path(path).read_text(), feature_version=(3, 12))
        ends = {node.name: node.end_lineno for node in tree.body if isinstance(node, ast.ClassDef)}
        early = [name.id for name in annotations(tree) if name.lineno <= ends.get(name.id, 0)]
        assert not early, f"{path} names a class before it exists"


def test_torch_is_told_to_spin_briefly_only_as_it_is_imported():
    script = """
import os, sys, veritrait

veritrait.impute, veritrait.run, veritrait.scan
assert "GOMP_SPINCOUNT" not in os.environ

def report(event, arguments):
    if event == "import" and arguments[0].startswith("torch"):
        print(os.environ.get("GOMP_SPINCOUNT"), flush=True)
        os._exit(0)

sys.addaudithook(report)
veritrait.Imputer().fit(__import__("numpy").random.default_rng(0).random((30, 2)))
"""
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert found == "10000\n"
