"""Which files a piece of Python code imports, and a hash of each that no comment, docstring or layout changes.

Together they tell when an edit can have changed a result: that of a stage, of a transfer prediction, or of a model of
the user's own network.
"""

import ast
import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from glob import escape
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]  # The folder that holds the package.
_parse = cache(ast.parse)


def module_files(root: Path, name: str) -> list[Path]:
    """The files under `root` that are run to import a dotted name, which may be a module or something in a module.

    Importing a package counts as importing all of its modules, because `glotlab.plugins` goes on to do that.
    """
    path = root.joinpath(*name.split("."))
    files = [path.with_suffix(".py"), *sorted(path.glob("*.py"))]
    for parent in path.parents[: name.count(".")]:
        files += [parent.with_suffix(".py"), parent / "__init__.py"]
    for module in path, path.parent:
        files += module.parent.glob(f"{escape(module.name)}.*so")  # A compiled extension.
    return [file for file in files if file.is_file()]


@cache
def glotlab_files(name: str) -> list[Path]:
    """The files of a name in glotlab itself. A name in any other package has none."""
    files = module_files(SOURCE, name) if name.startswith("glotlab.") else []
    return [file for file in files if file.name != "__init__.py"]  # Ours only say what a package is for.


def imported_files(start: Iterable[Path], find: Callable[[str], Iterable[Path]] = glotlab_files) -> list[Path]:
    """These files, and then all that they import at any depth, inside functions too.

    `find` returns the files of an absolute import's dotted name, or none if that import is not to be followed.
    """
    found = list(dict.fromkeys(start))
    seen = set(found)
    for file in found:  # The list grows as it is read.
        for level, name in _imports(file.read_bytes()) if file.suffix == ".py" else ():
            files = module_files(file.parents[level - 1], name) if 0 < level <= len(file.parents) else find(name)
            for other in files:
                if other not in seen:
                    seen.add(other)
                    found.append(other)
    return found


@cache
def _imports(source: bytes) -> list[tuple[int, str]]:
    """The number of leading dots and the full name of each import. `from a.b import c` has the name `a.b.c`."""
    imports = []
    with suppress(SyntaxError):  # Such a file is refused, with its line, when it is run.
        for node in (nodes := list[ast.AST]([_parse(source)])):
            if isinstance(node, ast.Import):
                imports += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                imports += [(node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names]
            # Expressions are most of a syntax tree, and hold no import.
            nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return imports


def code_fingerprints(start: Path) -> dict[str, str]:
    """The fingerprint of this file and of each file of glotlab that it imports, by its path in the study."""
    return {file.relative_to(SOURCE.parent).as_posix(): file_fingerprint(file) for file in imported_files([start])}


def file_fingerprint(file: Path) -> str:
    """A hash of one file. For Python code it leaves out comments, docstrings and layout."""
    if file.suffix == ".py":
        return _source_fingerprint(file.read_bytes())
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@cache
def _source_fingerprint(source: bytes) -> str:
    with suppress(SyntaxError):
        source = repr(_without_prose(_parse(source))).encode()
    return hashlib.sha256(source).hexdigest()


def _without_prose(node: object) -> object:
    """A syntax tree as lists, without its docstrings, and the same under every version of Python.

    `ast.dump` is not: later versions add empty fields, and Python 3.12 leaves empty pieces in an f-string.
    """
    if isinstance(node, list):
        return [_without_prose(one) for one in node if not _is_docstring(one)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_without_prose(one) for one in node.values if not isinstance(one, ast.Constant) or one.value)]
    fields: list[object] = [type(node).__name__]
    for name in node._fields:
        if (value := getattr(node, name, None)) is not None and (plain := _without_prose(value)) != []:
            fields.append([name, plain])
    return fields


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
