"""Which of the package's files a piece of work runs, so that a change reruns that work and no other."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parents[2]


def imported_files(file: Path) -> set[Path]:
    """The file, and every glotlab module that it imports at any depth, inside functions too."""
    found, waiting = set(), [file]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        waiting += _imports(file.read_bytes())
    return found


@cache
def _imports(source: bytes) -> list[Path]:
    """Importing a package itself, as `glotlab.plugins` needs, counts as importing all of its modules."""
    files: list[Path] = []
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (parent + alias.name for alias in node.names):
                if name.startswith("glotlab."):
                    path = SOURCE / name.replace(".", "/")
                    files += [path.with_suffix(".py"), path.parent.with_suffix(".py"), *path.glob("[!_]*.py")]
    return list(filter(Path.is_file, files))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are most of a tree and hold no import."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)
