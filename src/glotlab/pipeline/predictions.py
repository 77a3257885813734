"""Run the transfer experiments, and keep each held-out prediction in the work store so that a long run can resume.

A task is a function with its arguments. Its key is a hash of both, and of its code: the modules that define the classes
and functions in it, such as an estimator inside a pipeline, and all that those import. An installed library counts by
its version, and any other module by its fingerprint.
"""

import io
import pickle
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from glotlab.findings import Findings
from glotlab.fingerprints import file_fingerprint, glotlab_files, imported_files, module_files
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, executor
from glotlab.pipeline.files import read_table, write_json
from glotlab.pipeline.params import section
from glotlab.pipeline.results import TRANSFER, write_findings
from glotlab.pipeline.store import WorkStore, project_root, work_key
from glotlab.transfer.config import ExperimentsConfig, ForestConfig
from glotlab.transfer.transfer_study import TransferExperiment, TransferStudy


def read_study() -> TransferStudy:
    features = read_table(paths.FEATURES, as_text=True).set_index("code")
    languages = read_table(paths.FEATURE_LANGUAGES, as_text=True).set_index("code").loc[features.index]
    languages = languages.astype({"coverage": float, "wikipedia_articles": int})
    floor = section("features.coverage_floor", float)
    return TransferStudy(languages, features, read_table(paths.SCORES), floor, section("forest", ForestConfig))


@contextmanager
def caching_executor(title: str) -> Iterator["Resuming"]:
    """The configured workers, with their results kept in the work store."""
    with threadpool_limits(1), executor(section("run", RunConfig), title) as pool:
        yield (resuming := Resuming(pool, WorkStore(project_root())))
    resuming.report(title)


def run_experiments(
    experiments: Mapping[str, TransferExperiment], study: TransferStudy, config: ExperimentsConfig
) -> None:
    """Write each experiment's findings, and an index of their folders. One that lacks data is recorded as skipped."""
    shutil.rmtree(paths.EXPERIMENTS, ignore_errors=True)  # outside DVC, a removed experiment's folder would stay
    folders = {}
    with caching_executor("Transfer experiments") as workers:  # They share the workers, which load the forest once.
        for name, experiment in experiments.items():
            found = Findings({})
            with found.part(name, experiment.title):
                found = experiment.run(study, config, workers)
            workers.report(experiment.title)
            folders[name] = TRANSFER.folder(name)
            write_findings(folders[name], found)
    write_json(paths.EXPERIMENTS / "index.json", {name: folder.as_posix() for name, folder in folders.items()})


P = ParamSpec("P")
T = TypeVar("T")
RESULT = "result.npy"


class Resuming(Executor):
    """An executor that stores each result. A task must return one array, and depend only on its arguments and code."""

    def __init__(self, executor: Executor, store: WorkStore) -> None:
        self.executor, self.store = executor, store
        self.fingerprint = cache(code_fingerprint)  # Most tasks use the same few modules.
        self.running: dict[str, Future[Any]] = {}
        self.computed = self.reused = 0

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        task = fn, args, kwargs
        try:
            key = work_key(task=joblib.hash(task, "sha1"), code=self.fingerprint(defining_modules(task)))
        except UnreadableCode:  # The result is not stored, since it could be stale next time.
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

    def report(self, title: str) -> None:
        """Print how many tasks were computed and reused since the last report."""
        if self.computed or self.reused:
            print(f"{title}: {self.computed} evaluated, {self.reused} reused", file=sys.stderr)
        self.computed = self.reused = 0

    def _keep(self, key: str, done: Future[Any], kept: Future[Any]) -> None:
        """Store the result and pass it on. An error of the task or of the disk is passed on in its place."""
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


class UnreadableCode(Exception):
    """A module has no source file, as in a notebook, so an edit to it could not be noticed."""


def defining_modules(task: object) -> frozenset[str]:
    """The modules that define the classes and functions in an object, at any depth. Pickling it visits them all."""
    modules = set()

    class Collector(pickle.Pickler):
        def reducer_override(self, obj: object) -> Any:
            if isinstance(obj, type | FunctionType):
                modules.add(obj.__module__)
            return NotImplemented

    Collector(io.BytesIO(), protocol=5, buffer_callback=lambda buffer: None).dump(task)  # Arrays are not copied.
    return frozenset(modules)


def code_fingerprint(modules: Collection[str]) -> str:
    """A hash of these modules, and of every module that they import at any depth."""
    libraries: dict[str, list[str]] = {}

    def find(name: str) -> list[Path]:
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names:
            return []
        if package == "glotlab":
            return glotlab_files(name)
        if versions := _library_versions(package):
            libraries[package] = versions
            return []
        return [file for root in _roots(package) for file in module_files(root, name)]

    start = []
    for name in modules:
        if files := find(name):
            start += files
        elif (package := name.partition(".")[0]) not in {*libraries, *sys.stdlib_module_names}:
            raise UnreadableCode(package)
    hashes = sorted((file.name, file_fingerprint(file)) for file in imported_files(start, find))
    return work_key(libraries=libraries, files=hashes)


def _roots(package: str) -> list[Path]:
    """The folders from which a top-level package or module is imported. There are none if it has no file."""
    try:
        spec = find_spec(package)
    except ValueError:  # The module was made in memory.
        return []
    if not spec:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin else [])
    return [Path(place).parent for place in places]


@cache
def _library_versions(package: str) -> list[str]:
    """The versions of an installed library. A package that is installed as editable has none here."""
    if all(INSTALLED.isdisjoint(root.parts) for root in _roots(package)):
        return []
    return sorted(map(version, _distributions().get(package, [])))


_distributions = cache(packages_distributions)
