"""Which of the package's files a piece of work runs, so that a change reruns that work and no other."""

import ast
import hashlib
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).parents[3]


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
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (parent + alias.name for alias in node.names):
                if name.startswith("glotlab."):
                    path = SOURCE / name.replace(".", "/")
                    files += [path.with_suffix(".py"), path.parent.with_suffix(".py"), *path.glob("[!_]*.py")]
    return list(filter(Path.is_file, files))


def fingerprint(file: Path) -> str:
    """A hash of `imported_files` that ignores comments, layout and the version of Python."""
    files = imported_files(file) - {SOURCE / "glotlab/errors.py"}  # a reworded message must not retrain every model
    sources = sorted(repr(_tree(ast.parse(path.read_bytes()))) for path in files)
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()


def _tree(node: object) -> object:
    """Without the empty fields, which later versions add to. `ast.unparse` and `ast.dump` differ between versions."""
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty pieces in an f-string
        return ["f", *(_tree(piece) for piece in node.values if not isinstance(piece, ast.Constant) or piece.value)]
    if isinstance(node, ast.AST):
        fields = ([name, _tree(value)] for name, value in ast.iter_fields(node) if value is not None and value != [])
        return [type(node).__name__, *fields]
    return [_tree(item) for item in node] if isinstance(node, list) else ascii(node)
