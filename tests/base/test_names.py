import ast
from collections import Counter
from pathlib import Path

from provenloop import core


def test_no_two_public_classes_in_core_share_a_name():
    modules = (ast.parse(path.read_text()) for path in Path(core.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert "Session" in names
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
