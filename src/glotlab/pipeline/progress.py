"""Progress and time left, on standard error: a bar in a terminal, and a few plain lines in a log."""

import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from datetime import timedelta
from typing import ParamSpec, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

P = ParamSpec("P")
T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10


class ProgressBar:
    """Counts units of work. More may be added while the first are under way."""

    def __init__(self, title: str) -> None:
        self.title, self.total, self.done = title, 0, 0
        self.started = self.printed = time.monotonic()
        self.console = Console(stderr=True)
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self.console,
            disable=not self.console.is_terminal,
        )
        self.task = self.bar.add_task(title, total=0, left="")

    def add(self, count: int = 1) -> None:
        self.total += count
        self.bar.update(self.task, total=self.total)
        self.bar.start()

    def advance(self) -> None:
        self.done += 1
        now = time.monotonic()
        seconds = (now - self.started) / self.done * (self.total - self.done)
        left = f"{timedelta(seconds=round(seconds))} left"
        self.bar.update(self.task, completed=self.done, left=left)
        if self.bar.disable and now - self.printed > SECONDS_BETWEEN_LINES:
            self.printed = now
            self.console.out(f"{self.title}: {self.done} of {self.total}, {left}", highlight=False)

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()


class WithProgress(Executor):
    """An executor that shows its progress."""

    def __init__(self, executor: Executor, title: str) -> None:
        self.executor, self.progress = executor, ProgressBar(title)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = self.executor.submit(fn, *args, **kwargs)
        self.progress.add()  # This starts a thread, which must not be running while the first submit forks.
        future.add_done_callback(self._finished)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self.executor.shutdown(wait, cancel_futures=cancel_futures)
        self.progress.close()

    def _finished(self, future: Future[T]) -> None:
        if not future.cancelled() and not future.exception():
            self.progress.advance()
