"""Progress and time left, on standard error: a bar in a terminal, and a few plain lines in a log."""

import math
from collections.abc import Callable
from concurrent.futures import Executor, Future
from datetime import timedelta
from typing import ParamSpec, Self, TypeVar

from rich import progress
from rich.console import Console

P = ParamSpec("P")
T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10


class ProgressBar:
    """Counts units of work, inside a `with` block. The bar appears when the first work is added."""

    def __init__(self, title: str) -> None:
        console = Console(stderr=True)
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=math.inf,  # One model may take hours.
        )
        self.bar.add_task(title, total=0)
        (self.task,) = self.bar.tasks
        self.last_line = self.bar.get_time()

    def add(self, amount: float = 1) -> None:
        self.bar.update(self.task.id, total=(self.task.total or 0) + amount)
        self.bar.advance(self.task.id, 0)  # rich measures the speed from the first step after a change of total.
        self.bar.start()

    def advance(self, amount: float = 1) -> None:
        task, now = self.task, self.bar.get_time()
        self.bar.advance(task.id, amount)
        if self.bar.disable and now - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line, left = now, timedelta(seconds=task.time_remaining or 0)
            line = f"{task.description}: {task.completed:.0f} of {task.total:.0f}, {left} left"
            self.bar.console.out(line, highlight=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.bar.disable:
            self.bar.stop()


class WithProgress(Executor):
    """An executor that shows how many of its tasks are done. By default, shutting it down cancels those that wait."""

    def __init__(self, executor: Executor, title: str) -> None:
        self.executor, self.progress = executor, ProgressBar(title)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = self.executor.submit(fn, *args, **kwargs)
        self.progress.add()  # This starts a thread, so it comes after `submit`, which may fork.
        future.add_done_callback(self._finished)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        with self.progress:
            self.executor.shutdown(wait, cancel_futures=cancel_futures)

    def _finished(self, future: Future[T]) -> None:
        if not future.cancelled() and not future.exception():
            self.progress.advance()
