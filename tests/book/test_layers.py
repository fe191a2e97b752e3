import ast
import graphlib

import pytest
from support import ROOT

import helpers

LAYERS = [
    {"errors"}, {"storage"}, {"data"}, {"networks"}, {"arithmetic"}, {"analysis"}, {"studies"}, {"views"},
    {"report", "publish"}, {"__init__"}, {"cli"}, {"__main__"},
]  # fmt: skip
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


@pytest.mark.parametrize(
    "path", sorted((ROOT / "helpers").rglob("*.py")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_imports_run_one_way(path):
    own = path.relative_to(ROOT / "helpers").parts[0].removesuffix(".py")
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            top, layer, *_ = f"{getattr(node, 'module', None) or node.names[0].name}.__init__".split(".")
            assert top != "helpers" or LEVEL[layer] <= LEVEL[own]
            assert top != "matplotlib" or own == "views"


def test_no_modules_import_each_other():
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "helpers").rglob("*.py")
    }
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            for alias in node.names if isinstance(node, ast.ImportFrom) else []:
                graph[name].add(min({f"{node.module}.{alias.name}"} & set(files), default=node.module))
    assert "helpers.networks.backend" in graph["helpers.networks.program"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError


def test_the_api_reference_lists_every_export():
    reference = (ROOT / "book/api.md").read_text("utf-8")
    names = [
        *(f"helpers.{n}" for n in helpers.__all__),
        *(f"helpers.arithmetic.{n}" for n in helpers.arithmetic.__all__),
    ]
    assert [name for name in names if f":: {name}\n" not in reference] == []
