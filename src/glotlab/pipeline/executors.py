"""Where the heavy work runs: on worker processes of this machine, or on a cluster, as the section `run` asks."""

import gc
import math
import multiprocessing
import os
import pickle
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import LifoQueue
from typing import Literal, ParamSpec, TypeVar, cast

from joblib import cpu_count

from glotlab.errors import InputError
from glotlab.learners.devices import ONE_THREAD, find_gpus
from glotlab.pipeline.params import default
from glotlab.pipeline.progress import WithProgress
from glotlab.pipeline.slurm import SlurmConfig
from glotlab.pipeline.store import WorkStore, project_root
from glotlab.settings import require

P = ParamSpec("P")
T = TypeVar("T")
STOP = b""  # The message that tells a worker to exit.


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
        """The default settings with this many local workers. `params.yaml` is not read."""
        return default("run", cls, {"workers": workers})

    @property
    def count(self) -> int:
        """The number of local workers."""
        return int(cpu_count() if self.workers == "auto" else self.workers)

    def count_with(self, gpus: Sequence[str]) -> int:
        """The number of local workers when they have these GPUs, where `auto` means one for each."""
        return len(gpus) if gpus and self.workers == "auto" else self.count


@contextmanager
def executor(config: RunConfig, title: str, *, gpus: bool = False, tasks: int = 0) -> Iterator[Executor]:
    """The workers that `run.cluster` asks for. With `gpus`, each local worker gets a GPU, if there are any.

    torch keeps compiled graphs in the study. Its own folder for them is under /tmp, which a SLURM job loses as it ends.
    """
    compiled = str(WorkStore(project_root()).compiled)
    # torch passes this path to its compiler unquoted, so one with a space or a quotation mark would stop it.
    variables = {} if re.search(r"""[\s'"]""", compiled) else {"TORCHINDUCTOR_CACHE_DIR": compiled}
    if config.cluster == "slurm" and not gpus and any("gpu" in one for one in config.slurm.directives):
        print(f"warning: {title} uses no GPU, though run.slurm.directives ask for one", file=sys.stderr)
    if not config.cluster:
        found = find_gpus() if gpus else ()
        with workers(config, title, fork=True, tasks=tasks, gpus=found, variables=variables) as pool:
            yield pool
    elif find_spec("distributed") and find_spec("dask_jobqueue"):
        from glotlab.pipeline.clusters import DaskExecutor  # Dask is optional.

        with WithProgress(DaskExecutor(config.cluster, config.slurm, ONE_THREAD | variables), title) as pool:
            yield pool
    else:
        raise InputError("run.cluster needs Dask. Install glotlab's extra `cluster`, as with pip install '.[cluster]'")


@contextmanager
def workers(
    config: RunConfig,
    title: str,
    *,
    fork: bool = False,
    tasks: int = 0,
    gpus: Sequence[str] = (),
    variables: Mapping[str, str] = {},
) -> Iterator[Executor]:
    """Single-threaded worker processes on this machine, which start as work arrives.

    On an error or Ctrl-C they are killed at once, and they also exit if this process is killed. With `fork`, on Linux,
    they are copies of this process and need not repeat its imports. It must then be running no other threads.
    The `gpus` are dealt out to the workers, one each, and `variables` are added to their environment.

    `tasks` is the number of equally long tasks to come, if that is known. Nine on two cores would leave a core idle
    for a fifth round. So a spare worker shares the cores at first, and all nine take the time of four and a half.
    """
    os.environ.update(ONE_THREAD, TOKENIZERS_PARALLELISM="false")  # Workers read these as they start.
    fork = fork and not gpus and sys.platform == "linux"
    spare = config.workers == "auto" and not gpus and tasks > config.count and tasks % config.count == 1
    pool = _ProcessPool(config.count_with(gpus), gpus, variables, fork=fork, spare=spare)
    try:
        with WithProgress(pool, title) as shown:
            try:
                yield shown
            except BaseException:
                pool.kill()
                raise
    except BrokenProcessPool as error:
        raise InputError(f"{title}: a worker was killed. If memory ran out, lower run.workers") from error


class Inline(Executor):
    """An executor that runs each task as it is submitted, in the calling thread."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = Future[T]()
        future.set_result(fn(*args, **kwargs))
        return future


class _ProcessPool(Executor):
    """Worker processes with a pipe each. A thread of this process sends a worker one task and waits for the result.

    Python's ProcessPoolExecutor cannot kill its workers. They also share one pipe, so it waits for ever if a worker
    dies halfway through sending a result, which is when a worker needs the most memory.
    """

    def __init__(
        self, size: int, gpus: Sequence[str], variables: Mapping[str, str], *, fork: bool, spare: bool
    ) -> None:
        self.size, self.gpus, self.variables, self.fork = size + spare, gpus, variables, fork
        self.to_stop = threading.Semaphore(spare)  # How many workers stop after their task.
        self.processes: list[BaseProcess] = []
        self.idle: LifoQueue[Connection] = LifoQueue()  # The pipes of the workers that have no task.
        self.threads = ThreadPoolExecutor(self.size)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        # Forking is safe only before the first thread starts, so all forks are made for the first task.
        wanted = self.size if self.fork else min(self.size, len(self.processes) + 1)
        while len(self.processes) < wanted:
            self._start_worker()
        return self.threads.submit(self._run, partial(fn, *args, **kwargs))

    def kill(self) -> None:
        """Kill the workers, so that every unfinished task fails."""
        for process in self.processes:
            process.kill()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Wait for the running tasks, whatever `wait` says, and then for the workers to exit."""
        try:
            self.threads.shutdown(cancel_futures=cancel_futures)
            while not self.idle.empty():
                _stop(self.idle.get())
            for process in self.processes:
                process.join()
        except KeyboardInterrupt:
            self.kill()
            raise

    def _start_worker(self) -> None:
        context = multiprocessing.get_context("fork") if self.fork else multiprocessing.get_context("spawn")
        gpu = {"CUDA_VISIBLE_DEVICES": self.gpus[len(self.processes) % len(self.gpus)]} if self.gpus else {}
        pipe, workers_end = context.Pipe()
        with workers_end:  # Once only the worker has this end, reading from `pipe` fails when the worker dies.
            process = context.Process(target=_serve, args=(workers_end, {**self.variables, **gpu}))
            process.start()
        self.processes.append(process)
        self.idle.put(pipe)

    def _run(self, task: Callable[[], T]) -> T:
        request = pickle.dumps(task)
        pipe = self.idle.get()
        try:
            pipe.send_bytes(request)
            del request  # It may hold a whole corpus.
            reply = pipe.recv_bytes()
        except (EOFError, OSError) as error:
            self.kill()
            raise BrokenProcessPool from error
        finally:
            (_stop if self.to_stop.acquire(blocking=False) else self.idle.put)(pipe)
        outcome, workers_traceback = pickle.loads(reply)
        if workers_traceback:
            raise outcome from RuntimeError(f"in a worker process:\n{workers_traceback}")
        return cast(T, outcome)


def _stop(pipe: Connection) -> None:
    with pipe, suppress(OSError):
        pipe.send_bytes(STOP)


def _serve(pipe: Connection, variables: Mapping[str, str]) -> None:
    """The main function of a worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.update(variables)
    gc.set_threshold(100_000)  # Importing torch makes a million objects, and scanning them is a fifth of its time.
    with suppress(EOFError, ConnectionError):  # These mean that the parent has died.
        while _run_next_task(pipe):
            pass


def _run_next_task(pipe: Connection) -> bool:
    """Send back a task's result, or its exception and traceback. Returns False if told to stop instead."""
    if (request := pipe.recv_bytes()) == STOP:
        return False
    try:
        task = pickle.loads(request)
        del request
        reply = pickle.dumps((task(), None))
    except BaseException as error:
        reply = pickle.dumps((error, traceback.format_exc()))
    pipe.send_bytes(reply)
    return True


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
