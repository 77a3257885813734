"""What the stages of the transfer experiments share: their inputs, and workers whose results are kept."""

import ast
import hashlib
import io
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import iter_modules
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

import numpy as np
from joblib.hashing import NumpyHasher
from threadpoolctl import threadpool_limits

from glotlab.findings import Findings
from glotlab.fingerprints import without_prose
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, executor
from glotlab.pipeline.files import read_table, write_json
from glotlab.pipeline.params import section
from glotlab.pipeline.results import TRANSFER, write_findings
from glotlab.pipeline.store import WorkStore, project_root, work_key
from glotlab.transfer.config import ExperimentsConfig, ForestConfig
from glotlab.transfer.study import TransferExperiment, TransferStudy


def read_study() -> TransferStudy:
    features = read_table(paths.FEATURES, as_text=True).set_index("code")
    languages = read_table(paths.FEATURE_LANGUAGES, as_text=True).set_index("code").loc[features.index]
    languages = languages.astype({"coverage": float, "wikipedia_articles": int})
    floor = section("features.coverage_floor", float)
    return TransferStudy(languages, features, read_table(paths.SCORES), floor, section("forest", ForestConfig))


@contextmanager
def evaluators(title: str) -> Iterator[Executor]:
    """The configured workers, behind the work store."""
    store = WorkStore(project_root())
    with threadpool_limits(1), executor(section("run", RunConfig), title) as pool:
        yield (resuming := Resuming(pool, store))
    if resuming.computed or resuming.reused:
        print(f"{title}: {resuming.computed} evaluated, {resuming.reused} reused", file=sys.stderr)


def run_experiments(
    experiments: Mapping[str, TransferExperiment], study: TransferStudy, config: ExperimentsConfig
) -> None:
    """Write each experiment's findings, and an index of their folders. One that lacks data is recorded as skipped."""
    shutil.rmtree(paths.EXPERIMENTS, ignore_errors=True)  # outside DVC, a removed experiment's folder would stay
    folders = {}
    for name, experiment in experiments.items():
        found = Findings({})
        with found.part(name, experiment.title), evaluators(experiment.title) as workers:
            found = experiment.run(study, config, workers)
        folders[name] = TRANSFER.folder(name)
        write_findings(folders[name], found)
    write_json(paths.EXPERIMENTS / "index.json", {name: folder.as_posix() for name, folder in folders.items()})


P = ParamSpec("P")
T = TypeVar("T")
RESULT = "result.npy"


class Resuming(Executor):
    """For tasks that return one array, which nothing but their arguments and their code decides."""

    def __init__(self, executor: Executor, store: WorkStore) -> None:
        self.executor, self.store = executor, store
        self.fingerprint = cache(code_fingerprint)  # most tasks use the same few modules
        self.running: dict[str, Future[Any]] = {}
        self.computed = self.reused = 0

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        digest = (hasher := TaskHasher()).hash((fn, args, kwargs))
        try:
            key = work_key(task=digest, code=self.fingerprint(frozenset(one.__module__ for one in hasher.definitions)))
        except UnreadableCode:  # its result is not stored, since it could be stale next time
            self.computed += 1
            return self.executor.submit(fn, *args, **kwargs)
        if running := self.running.get(key):
            return running
        kept: Future[T] = Future()
        if self.store.has(key):
            self.reused += 1
            kept.set_result(np.load(io.BytesIO(self.store.read(key, RESULT)), allow_pickle=False))
        else:
            self.computed += 1
            self.running[key] = kept
            self.executor.submit(fn, *args, **kwargs).add_done_callback(lambda done: self._keep(key, done, kept))
        return kept

    def _keep(self, key: str, done: Future[Any], kept: Future[Any]) -> None:
        """A failure, of the task or of the disk, goes to whoever waits for the result."""
        try:
            content = io.BytesIO()
            np.save(content, done.result(), allow_pickle=False)
            self.store.put(key, {RESULT: content.getvalue()})
        except BaseException as error:
            kept.set_exception(error)
        else:
            kept.set_result(done.result())
        del self.running[key]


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
