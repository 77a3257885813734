"""A Dask cluster of SLURM jobs."""

import logging
import shlex
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from distributed.deploy.spec import ProcessInterface

from glotlab.errors import InputError
from glotlab.pipeline.compute.config import SlurmConfig
from glotlab.pipeline.compute.slurm_queue import JobQueue
from glotlab.pipeline.compute.workers import ONE_THREAD
from glotlab.pipeline.new_study import PACKAGE
from glotlab.pipeline.work.store import WorkStore, project_root

UPDATE_SECONDS = 0.5


@contextmanager
def slurm_cluster(config: SlurmConfig, fail: Callable[[Exception], None]) -> Iterator[Any]:
    """Submit as many one-worker jobs as there is work for. Only the holders of this run's TLS key can reach them.

    If SLURM will not run them, another thread calls `fail` with the reason. All jobs are cancelled at the end.
    """
    # Importing dask-jobqueue makes Ctrl-C exit with status 0, which DVC would take for a finished stage.
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    from dask_jobqueue.slurm import SLURMCluster, SLURMJob

    signal.signal(signal.SIGINT, on_ctrl_c)

    if missing := [command for command in ("sbatch", "squeue", "scancel") if not shutil.which(command)]:
        raise InputError(f"run.cluster is slurm, but there is no {missing[0]} here. Run this on a login node")
    (folder := WorkStore(project_root()).home / "slurm").mkdir(parents=True, exist_ok=True)
    settings = ONE_THREAD | {"PYTHONPATH": str(PACKAGE.parent)}  # A temporary experiment has its own copy of the code.

    class Job(SLURMJob):
        """Dask decides how many jobs are wanted, and JobQueue submits them. Dask would not retry a refused one."""

        async def start(self) -> None:
            wanted.add(self)
            await ProcessInterface.start(self)  # type: ignore[no-untyped-call]

        async def close(self) -> None:
            wanted.discard(self)
            await ProcessInterface.close(self)  # type: ignore[no-untyped-call]

        def job_script(self) -> str:  # dask-jobqueue does not quote the paths of the TLS keys.
            script: str = super().job_script()  # type: ignore[no-untyped-call]
            return script.replace(f" {folder}/", f" {shlex.quote(str(folder))}/")

    wanted: set[Job] = set()
    try:
        cluster: Any = SLURMCluster(
            job_cls=Job,  # type: ignore[arg-type]
            cores=1,
            processes=1,
            nanny=False,
            memory=config.memory,
            walltime=config.walltime,
            interface=config.interface,
            # The worker takes the place of the job's shell. If that ended first, SLURM could lose track of the worker.
            python=f"exec {shlex.quote(sys.executable)}",
            job_extra_directives=[f'--output="{folder}/%j.log"', *config.directives],
            job_script_prologue=[f"export {name}={shlex.quote(value)}" for name, value in settings.items()],
            # SLURM enforces the memory. Dask's own limit would pause a worker for good at four fifths of it.
            worker_extra_args=["--memory-limit=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
            security=True,
            shared_temp_directory=str(folder),
            scheduler_options={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"run.slurm: {error}") from error

    async def workers() -> tuple[dict[Hashable, str], set[Hashable]]:
        """The scripts of the wanted jobs, and those jobs whose workers are connected. It runs in Dask's thread."""
        cluster.scale(len(cluster.worker_spec))  # Dask closes a lost worker's job, and replaces it only when asked.
        return {job: job.job_script() for job in wanted}, {job for job in wanted if job.name in cluster.observed}

    def keep_queue() -> None:
        try:
            while not done.wait(UPDATE_SECONDS):
                queue.update(*cluster.sync(workers))
        except Exception as error:
            fail(error)
        finally:
            queue.cancel_all()

    queue, done = JobQueue(folder), threading.Event()
    keeper = threading.Thread(target=keep_queue)  # It is no daemon, so it cancels the jobs even after a second Ctrl-C.
    with cluster:
        print(f"Submitting up to {config.jobs} SLURM jobs named {queue.name}, with logs in {folder}", file=sys.stderr)
        cluster.adapt(minimum=1, maximum=config.jobs, target_duration="0.5s")
        try:
            keeper.start()
            yield cluster
        finally:
            done.set()
            keeper.join()
