"""The `run` section of `params.yaml`."""

import gc
import math
import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from multiprocessing.queues import SimpleQueue
from typing import Literal, ParamSpec, TypeVar

from joblib import cpu_count

from glotlab.errors import InputError
from glotlab.learners.devices import find_gpus
from glotlab.pipeline.params import default
from glotlab.pipeline.progress import WithProgress
from glotlab.pipeline.slurm import SlurmConfig
from glotlab.settings import require


@dataclass(frozen=True)
class RunConfig:
    workers: int | Literal["auto"]
    save_minutes: float
    cluster: str | None
    slurm: SlurmConfig

    def __post_init__(self) -> None:
        require(self, "workers", self.workers == "auto" or int(self.workers) >= 1, "auto, or at least 1")
        require(self, "save_minutes", 0 <= self.save_minutes < math.inf, "zero or a positive number")
        known = self.cluster is None or re.fullmatch(r"slurm|((tcp|tls)://)?[^\s/]+:\d{1,5}", self.cluster)
        require(self, "cluster", bool(known), "null, slurm, or an address such as tcp://node1:8786")

    @classmethod
    def local(cls, workers: int | Literal["auto"]) -> "RunConfig":
        """So many workers of this machine, whatever a study says."""
        return default("run", cls, {"workers": workers})

    @property
    def count(self) -> int:
        """The number of local workers."""
        return int(cpu_count() if self.workers == "auto" else self.workers)

    def count_with(self, gpus: Sequence[str]) -> int:
        """With GPUs, `auto` means one worker for each."""
        return len(gpus) if gpus and self.workers == "auto" else self.count


P = ParamSpec("P")
T = TypeVar("T")
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


@contextmanager
def executor(config: RunConfig, title: str, *, gpus: bool = False) -> Iterator[Executor]:
    """The workers that `run.cluster` asks for. With `gpus`, local workers get a GPU each where there are any."""
    if not config.cluster:
        place = workers(config, title, fork=True, gpus=find_gpus() if gpus else ())
    elif find_spec("distributed") and find_spec("dask_jobqueue"):
        from glotlab.pipeline.clusters import dask_workers

        place = dask_workers(config.cluster, config.slurm, ONE_THREAD, title)
    else:
        raise InputError("run.cluster needs Dask. Install glotlab's extra `cluster`, as with pip install '.[cluster]'")
    with place as pool:
        yield pool


class _Pool(ProcessPoolExecutor):
    """Python's pool waits for ever for the rest of a large result whose worker died while sending it.

    It has no public way to kill its workers or to stop that wait, so this class uses two of its private attributes.
    """

    watcher: threading.Thread | None = None
    closing = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        if not self.watcher:  # The first submit forks, and no thread may run before that.
            self.watcher = threading.Thread(target=self._watch, daemon=True)
            self.watcher.start()
        return future

    def kill(self) -> None:
        for process in self._workers():
            process.kill()
        # Closing the pipe's last writing end stops its reader. The pool may have closed it already.
        with suppress(AttributeError, OSError):
            self._result_queue._writer.close()  # type: ignore[attr-defined]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.closing = True
        super().shutdown(wait, cancel_futures=cancel_futures)

    def _watch(self) -> None:
        while not self.closing:
            if connection.wait([process.sentinel for process in self._workers()], timeout=1) and not self.closing:
                return self.kill()

    def _workers(self) -> list[BaseProcess]:
        return list((self._processes or {}).values())


@contextmanager
def workers(config: RunConfig, title: str, *, fork: bool = False, gpus: Sequence[str] = ()) -> Iterator[Executor]:
    """Workers start as work arrives. On an error or Ctrl-C they are stopped, not waited for.

    With `fork`, on Linux, they are copies of this process, which spares them its imports. It must run no threads.
    Each worker sees one of the `gpus`, in turn.
    """
    os.environ.update(ONE_THREAD, TOKENIZERS_PARALLELISM="false")  # Workers read these as they start.
    start = "fork" if fork and not gpus and sys.platform == "linux" else "spawn"
    context = multiprocessing.get_context(start)
    size, gpu_queue = config.count_with(gpus), None
    if gpus:
        gpu_queue = context.SimpleQueue()
        for worker in range(size):
            gpu_queue.put(gpus[worker % len(gpus)])
    try:
        with WithProgress(pool := _Pool(size, context, _start_worker, (gpu_queue,)), title) as shown:
            try:
                yield shown
            except BaseException:
                pool.kill()
                raise
    except BrokenProcessPool as error:
        raise InputError(f"{title}: a worker was killed. If memory ran out, lower run.workers") from error


def _start_worker(gpus: "SimpleQueue[str] | None") -> None:
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus.get()
    gc.set_threshold(100_000)  # Importing torch makes a million objects, and scanning them is a fifth of its time.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
