"""An executor on Dask's workers: those of a running scheduler, or SLURM jobs that it submits."""

import hashlib
import pickle
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any, ParamSpec, TypeVar

import dask.config
from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from glotlab.errors import InputError
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.progress import WithProgress
from glotlab.pipeline.compute.slurm import slurm_cluster
from glotlab.pipeline.new_study import PACKAGE

P = ParamSpec("P")
T = TypeVar("T")
LARGE_BYTES = 2**20  # A larger argument is sent once, and not with each task.
CONNECT_SECONDS = 10
SETTINGS = {
    "distributed.scheduler.allowed-failures": 20,  # Training one model may outlast several jobs.
    "distributed.admin.large-graph-warning-threshold": "4GB",
}


@contextmanager
def dask_workers(config: RunConfig, title: str) -> Iterator[Executor]:
    try:
        with dask.config.set(SETTINGS), WithProgress(_OnDask(config), title) as pool:
            yield pool
    except KilledWorker as error:
        raise InputError(f"{title}: a task lost its worker again and again. Give the workers more memory") from error


class _OnDask(Executor):
    """Connects when the first task arrives, so that a stage with nothing to compute needs no cluster."""

    def __init__(self, config: RunConfig) -> None:
        self.config, self.stack = config, ExitStack()
        self.client: Any = None
        self.large: dict[int, tuple[object, Any]] = {}  # Each large argument and Dask's future of it, by its id.
        self.running: dict[str, Future[Any]] = {}
        self.failure: Exception | None = None  # Why no task can run any more.
        self.lock = threading.Lock()  # It guards `running` and `failure`.

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        self.client = client = self.client or self._connect()
        arguments = [self._share(client, argument) for argument in args]
        task = client.submit(_run, _installation(), fn, *arguments, **kwargs, pure=False)
        with self.lock:
            if self.failure:
                raise self.failure
            self.running[task.key] = future = Future[T]()
        task.add_done_callback(self._start_fetching)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The scheduler forgets a closed client's tasks, and SLURM's jobs are cancelled."""
        with self.lock:
            self.running.clear()
        self.stack.close()

    def _fail(self, error: Exception) -> None:
        with self.lock:
            self.failure, waiting, self.running = error, self.running, {}
        for future in waiting.values():
            future.set_exception(error)

    def _start_fetching(self, task: Any) -> None:
        """Fetch in a thread of its own. If the worker was just lost, fetching waits for the task to run again."""
        threading.Thread(target=self._fetch, args=(task,), daemon=True).start()

    def _fetch(self, task: Any) -> None:
        if task.key not in self.running:
            return
        result, failure = None, None
        try:
            result = task.result()
        except BaseException as error:
            lost = InputError("the Dask scheduler was lost. Finished work is kept: run this again")
            failure = lost if task.cancelled() or task.client.status != "running" else error
        with self.lock:  # The task counts as running until here, so that `_fail` can end the wait for it.
            future = self.running.pop(task.key, None)
        if future and failure:
            future.set_exception(failure)
        elif future:
            future.set_result(result)
        task.release()

    def _share(self, client: Any, argument: object) -> object:
        """Send a large argument as a task, which the scheduler can repeat. Scattered data is lost with its worker."""
        if id(argument) not in self.large and len(packed := pickle.dumps(argument)) > LARGE_BYTES:
            self.large[id(argument)] = argument, client.submit(_run, _installation(), pickle.loads, packed, pure=False)
        return self.large[id(argument)][1] if id(argument) in self.large else argument

    def _connect(self) -> Any:
        place = address = self.config.cluster
        if address == "slurm":
            place = self.stack.enter_context(slurm_cluster(self.config.slurm, self._fail))
        try:
            client: Any = Client(place, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"run.cluster is {address}, but no Dask scheduler answers there: {error}") from error
        if address != "slurm" and not client.nthreads():
            print(f"Waiting for workers to join {address}", file=sys.stderr)
        return self.stack.enter_context(client)


def _run(installation: dict[str, str], fn: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    """Run a task on a worker. Its result is stored as the work of the sender's code, so no other code may make it."""
    if other := [name for name, own in _installation().items() if installation.get(name) != own]:
        raise InputError(
            f"the Dask worker on {socket.gethostname()} has another version of {' and '.join(other)}. "
            "Start the workers again, from this project's environment"
        )
    with threadpool_limits(1):
        return fn(*args, **kwargs)


@cache
def _installation() -> dict[str, str]:
    code = hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))))
    libraries = ["numba", "numpy", "scikit-learn", "torch"]
    return {"glotlab": code.hexdigest()} | {name: version(name).partition("+")[0] for name in libraries}
