"""Hashes of Python code that no comment, docstring or layout changes."""

import ast
import hashlib
from contextlib import suppress
from pathlib import Path


def file_fingerprint(file: Path) -> str:
    """A hash of one file. For Python code it leaves out comments, docstrings and layout."""
    content = file.read_bytes()
    with suppress(SyntaxError):  # Such a file is refused, with its line, when it is run.
        content = repr(without_prose(ast.parse(content))).encode() if file.suffix == ".py" else content
    return hashlib.sha256(content).hexdigest()


def without_prose(node: object) -> object:
    """A syntax tree as lists, without its docstrings, and the same under every version of Python.

    `ast.dump` is not: later versions add empty fields, and Python 3.12 leaves empty pieces in an f-string.
    """
    if isinstance(node, ast.JoinedStr):
        return ["f", *(without_prose(one) for one in node.values if not isinstance(one, ast.Constant) or one.value)]
    if isinstance(node, ast.AST):
        fields = ([name, without_prose(value)] for name, value in ast.iter_fields(node) if value is not None)
        return [type(node).__name__, *(field for field in fields if field[1] != [])]
    if isinstance(node, list):
        return [without_prose(one) for one in node if not _is_docstring(one)]
    return ascii(node)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
