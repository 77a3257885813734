"""An executor that keeps each task's result in the work store, so that a long run goes on where it stopped."""

import io
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import cache
from typing import Any, ParamSpec, TypeVar

import numpy as np

from glotlab.pipeline.work.store import WorkStore, work_key
from glotlab.pipeline.work.task_keys import TaskHasher, UnreadableCode, code_fingerprint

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
