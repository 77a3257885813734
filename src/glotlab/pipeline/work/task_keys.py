"""The key of a task in the work store: a hash of its arguments, and of all the code that they refer to.

A task is a function with its arguments. Pickling it reveals every class and function that it holds, such as an
estimator inside a pipeline. The modules that define them, and all that those import, are the task's code. An
installed library counts by its version. Any other module counts by its syntax, without comments and docstrings.
"""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import iter_modules
from types import FunctionType
from typing import Any

from joblib.hashing import NumpyHasher

from glotlab.fingerprints import without_prose

INSTALLED = {"site-packages", "dist-packages"}
WITHOUT_EFFECT = {"glotlab.errors"}  # rewording a message changes no result


class UnreadableCode(Exception):
    """A module has no source file, as in a notebook, so an edit to it could not be noticed."""


class TaskHasher(NumpyHasher):  # type: ignore[misc]
    """`joblib.hash`, which also collects the classes and functions that it meets."""

    def __init__(self) -> None:
        super().__init__("sha1")
        self.definitions: set[Any] = set()

    def save(self, obj: object) -> None:
        if isinstance(obj, type | FunctionType):
            self.definitions.add(obj)
        super().save(obj)


def code_fingerprint(modules: Iterable[str]) -> str:
    """A hash of these modules, and of every module that they import at any depth, inside functions too."""
    parts: dict[str, object] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in parts or name in WITHOUT_EFFECT or package in sys.stdlib_module_names:
            continue
        if versions := _library_versions(package):
            parts[package] = versions
        elif (file := _source_file(name)) and file.suffix == ".py":
            syntax = ast.parse(file.read_bytes())
            parts[name] = without_prose(syntax)
            waiting += _imported(syntax, name if file.name == "__init__.py" else name.rpartition(".")[0])
        elif file:  # a compiled extension
            parts[name] = hashlib.sha256(file.read_bytes()).hexdigest()
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()


@cache
def _library_versions(package: str) -> list[str]:
    """The versions of an installed library. glotlab has none here, nor has a package that is installed as editable."""
    file = _source_file(package)
    if package == "glotlab" or not file or INSTALLED.isdisjoint(file.parts):
        return []
    return sorted(map(version, _distributions().get(package, [])))


_distributions = cache(packages_distributions)


def _source_file(name: str) -> Path | None:
    """A module's file. A package without `__init__.py` has none, and nor has a module that is not installed."""
    if module := sys.modules.get(name):
        file = getattr(module, "__file__", None)
        if not file and not hasattr(module, "__path__"):
            raise UnreadableCode(name)
        return Path(file) if file else None
    try:
        spec = find_spec(name)
    except ModuleNotFoundError:
        return None
    return Path(spec.origin) if spec and spec.origin else None


def _imported(syntax: ast.Module, package: str) -> Iterator[str]:
    """The modules that a module imports. `package` is the one that its relative imports start from."""
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _with_submodules(alias.name)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield parent
            for name in {f"{parent}.{alias.name}" for alias in node.names}.intersection(_with_submodules(parent)):
                yield from _with_submodules(name)


def _with_submodules(name: str) -> list[str]:
    """Importing a package itself, as `glotlab.plugins` needs, counts as importing all of its modules."""
    package = name.partition(".")[0]
    spec = None if package in sys.stdlib_module_names or _library_versions(package) else find_spec(package)
    roots = spec.submodule_search_locations if spec else None
    folders = [str(Path(root, *name.split(".")[1:])) for root in roots or ()]
    return [name, *(module.name for module in iter_modules(folders, f"{name}."))]
