"""A pool of single-threaded worker processes on this machine."""

import ctypes
import gc
import math
import multiprocessing
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.queues import SimpleQueue
from typing import Literal

from joblib import cpu_count

from glotlab.errors import InputError, require, require_at_least
from glotlab.run.progress import Counted

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


@dataclass(frozen=True)
class SlurmConfig:
    jobs: int = 8
    memory: str = "8GB"
    walltime: str = "12:00:00"
    directives: tuple[str, ...] = ()
    interface: str | None = None

    def __post_init__(self) -> None:
        require_at_least(self, jobs=1)
        require(self, "memory", bool(re.fullmatch(r"[1-9][\d.]* ?[MGT]i?B", self.memory)), "a size, such as 8GB")
        require(self, "walltime", bool(re.fullmatch(r"(\d+-)?\d+(:\d\d){0,2}", self.walltime)), "such as 12:00:00")
        options = all(re.fullmatch("-.+", directive) for directive in self.directives)
        require(self, "directives", options, "options of sbatch, such as --gpus=1")


@dataclass(frozen=True)
class RunConfig:
    workers: int | Literal["auto"]
    save_minutes: float = 5
    cluster: str | None = None
    slurm: SlurmConfig = SlurmConfig()

    def __post_init__(self) -> None:
        require(self, "workers", self.workers == "auto" or int(self.workers) >= 1, "auto, or at least 1")
        require(self, "save_minutes", 0 <= self.save_minutes < math.inf, "zero or a positive number")
        known = self.cluster is None or re.fullmatch(r"slurm|((tcp|tls)://)?[^\s/]+:\d{1,5}", self.cluster)
        require(self, "cluster", bool(known), "null, slurm, or an address such as tcp://node1:8786")

    @property
    def count(self) -> int:
        return int(cpu_count() if self.workers == "auto" else self.workers)

    def count_with(self, gpus: Sequence[str]) -> int:
        return len(gpus) if gpus and self.workers == "auto" else self.count


def find_gpus() -> list[str]:
    """Their names for CUDA_VISIBLE_DEVICES. Where there is no driver, this does not pay for importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


@contextmanager
def workers(config: RunConfig, title: str, *, fork: bool = False, gpus: Sequence[str] = ()) -> Iterator[Executor]:
    """Workers start as work arrives. On an error or Ctrl-C they are stopped, not waited for.

    With `fork`, on Linux, they are copies of this process, which spares them its imports. It must run no threads.
    Each worker sees one of the `gpus`, in turn.
    """
    os.environ.update(ONE_THREAD, TOKENIZERS_PARALLELISM="false")  # workers read these as they start
    start = "fork" if fork and not gpus and sys.platform == "linux" else "spawn"
    context = multiprocessing.get_context(start)
    size, turns = config.count_with(gpus), None
    if gpus:
        turns = context.SimpleQueue()
        for worker in range(size):
            turns.put(gpus[worker % len(gpus)])
    try:
        with Counted(ProcessPoolExecutor(size, context, _start_worker, (turns,)), title) as pool:
            try:
                yield pool
            except BaseException:
                for process in multiprocessing.active_children():
                    process.kill()
                raise
    except BrokenProcessPool as error:
        raise InputError(f"{title}: a worker was killed. If memory ran out, lower run.workers") from error


def _start_worker(gpus: "SimpleQueue[str] | None") -> None:
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus.get()
    gc.set_threshold(100_000)  # importing torch makes a million objects, and scanning them is a fifth of its time
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
