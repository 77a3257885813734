"""A Dask cluster of SLURM jobs."""

import logging
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob

from glotlab.errors import InputError
from glotlab.pipeline.compute.config import SlurmConfig
from glotlab.pipeline.compute.workers import ONE_THREAD
from glotlab.pipeline.new_study import PACKAGE
from glotlab.pipeline.work.store import WorkStore, project_root

NAME = "glotlab"
LIST_JOBS = ["squeue", "--noheader", "--format=%i", f"--name={NAME}"]
POLL_SECONDS = 30
MAX_FAILED_STARTS = 3  # The run stops after this many jobs in a row have ended without connecting.


@contextmanager
def slurm_cluster(config: SlurmConfig, fail: Callable[[Exception], None]) -> Iterator[Any]:
    """Submit as many one-worker jobs as there is work for. Only the holders of this run's TLS key can reach them."""
    if not (shutil.which("sbatch") and shutil.which("squeue")):
        raise InputError(
            "run.cluster is slurm, but there is no sbatch or squeue here. Run this on the cluster's login node"
        )
    (folder := WorkStore(project_root()).home / "slurm").mkdir(parents=True, exist_ok=True)
    settings = ONE_THREAD | {"PYTHONPATH": str(PACKAGE.parent)}  # A temporary experiment has its own copy of the code.

    class Job(SLURMJob):
        def job_script(self) -> str:  # dask-jobqueue does not quote the paths of the TLS keys.
            script: str = super().job_script()  # type: ignore[no-untyped-call]
            return script.replace(f" {folder}/", f" {shlex.quote(str(folder))}/")

    try:
        cluster: Any = SLURMCluster(
            job_cls=Job,  # type: ignore[arg-type]
            cores=1,
            processes=1,
            nanny=False,
            memory=config.memory,
            walltime=config.walltime,
            interface=config.interface,
            job_name=NAME,
            python=shlex.quote(sys.executable),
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
    with cluster:
        trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
        if trial.returncode:
            raise InputError(f"run.slurm: SLURM refuses such a job: {trial.stderr.strip()}")
        print(f"Submitting up to {config.jobs} SLURM jobs, whose logs go to {folder}", file=sys.stderr)
        cluster.adapt(minimum=1, maximum=config.jobs, target_duration="0.5s")
        done = threading.Event()
        threading.Thread(target=_replace_lost_jobs, args=(cluster, folder, done, fail), daemon=True).start()
        try:
            yield cluster
        finally:
            done.set()


def _replace_lost_jobs(cluster: Any, logs: Path, done: threading.Event, fail: Callable[[Exception], None]) -> None:
    """Dask still counts a job that SLURM has ended, and would wait for it for ever."""

    def resubmit(names: list[str]) -> None:
        for name in names:
            cluster.workers.pop(name, None)
        cluster.scale(len(cluster.worker_spec))

    connected, failed_starts = set(), 0
    while not done.wait(POLL_SECONDS):
        jobs = {name: job.job_id for name, job in list(cluster.workers.items()) if job.job_id}
        connected |= {jobs.get(name) for name in cluster.observed}
        queue = subprocess.run(LIST_JOBS, capture_output=True, text=True)
        gone = {name: job for name, job in jobs.items() if not queue.returncode and job not in queue.stdout.split()}
        failed_starts = 0 if cluster.observed else failed_starts + len(set(gone.values()) - connected)
        if failed_starts >= MAX_FAILED_STARTS:
            cause = f"{failed_starts} SLURM jobs ended before they reached this machine"
            return fail(InputError(f"{cause}. See their logs in {logs}, and run.slurm.interface"))
        if not done.is_set():
            cluster.loop.add_callback(resubmit, list(gone))
