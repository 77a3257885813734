"""A Dask cluster of SLURM jobs."""

import logging
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask_jobqueue.slurm import SLURMCluster, SLURMJob

from glotlab.errors import InputError
from glotlab.run.code import SOURCE
from glotlab.run.store import WorkStore, project_root
from glotlab.run.workers import ONE_THREAD, SlurmConfig

SECONDS_BETWEEN_LOOKS = 5


@contextmanager
def slurm_cluster(config: SlurmConfig) -> Iterator[Any]:
    """Jobs of one worker each, as many as there is work for. Only the holders of this run's TLS key can reach them."""
    if not shutil.which("sbatch"):
        raise InputError("run.cluster is slurm, but there is no sbatch here. Run this on the cluster's login node")
    (folder := WorkStore(project_root()).home / "slurm").mkdir(parents=True, exist_ok=True)
    settings = ONE_THREAD | {"PYTHONPATH": str(SOURCE)}  # an experiment may run code of its own

    class Job(SLURMJob):
        def job_script(self) -> str:  # dask-jobqueue does not quote the paths of the keys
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
            job_name="glotlab",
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
        with _replacing_lost_jobs(cluster):
            yield cluster


@contextmanager
def _replacing_lost_jobs(cluster: Any) -> Iterator[None]:
    """Dask's adaptive scaling still counts a job that SLURM has ended. Scaling to that count submits it again."""

    def watch() -> None:
        while not done.wait(SECONDS_BETWEEN_LOOKS):
            cluster.loop.add_callback(lambda: cluster.scale(len(cluster.worker_spec)))

    done = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
