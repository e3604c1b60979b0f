"""The stubs against the extension."""

import ast

from programs import ROOT
from stepscope import _C

STUB = ast.parse((ROOT / "python_bindings" / "stepscope" / "_C.pyi").read_text())
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(node):
    names = set()
    for member in node.body:
        if isinstance(member, ast.FunctionDef | ast.ClassDef):
            names.add(member.name)
        elif isinstance(member, ast.Assign):
            names.add(member.targets[0].id)
    for base in getattr(node, "bases", []):
        name = ast.unparse(base).partition("[")[0]
        names |= declared(CLASSES[name]) if name in CLASSES else set()
    return public(names)


def test_every_name_is_in_both():
    assert declared(STUB) == public(dir(_C))
    for name in public(CLASSES):
        assert (name, declared(CLASSES[name])) == (name, public(dir(getattr(_C, name))))
