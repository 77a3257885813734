"""Keep a run's jobs in SLURM's queue, through `sbatch`, `squeue` and `scancel`."""

import math
import os
import re
import secrets
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path

from glotlab.errors import InputError
from glotlab.settings import require, require_at_least

POLL_SECONDS = 30  # The pause between two calls of squeue, and after a refusal.
REPORT_SECONDS = 600  # The least time between two messages of the same kind.
REFUSAL_SECONDS = 1800  # The run stops when it has had no job for this long, because SLURM refuses every one.
COMMAND_SECONDS = 180
MAX_FAILED_STARTS = 3  # The run stops after this many jobs in a row have ended without connecting.
# What sbatch says when the controller is busy or unreachable, or when the user has as many jobs as are allowed.
TEMPORARY_REFUSAL = re.compile(
    "Unable to contact|timed out|Zero Bytes|standby|temporarily|try again|(Max|Grp)SubmitJob", re.IGNORECASE
)


@dataclass(frozen=True)
class SlurmConfig:
    jobs: int
    memory: str
    walltime: str
    directives: tuple[str, ...]
    interface: str | None

    def __post_init__(self) -> None:
        require_at_least(self, jobs=1)
        require(self, "memory", bool(re.fullmatch(r"[1-9][\d.]* ?[MGT]i?B", self.memory)), "a size, such as 8GB")
        require(self, "walltime", bool(re.fullmatch(r"(\d+-)?\d+(:\d\d){0,2}", self.walltime)), "such as 12:00:00")
        options = all(re.fullmatch("-.+", directive) for directive in self.directives)
        require(self, "directives", options, "options of sbatch, such as --gpus=1")


class SlurmError(Exception):
    """A SLURM command failed. The message is its error output."""


@dataclass
class SubmittedJob:
    id: str
    cluster: str | None  # Set when the job went to another cluster than the default, as with --clusters.
    connected: bool = False


class JobQueue:
    """One job for each worker that is wanted. A job that ends or is refused is submitted again."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.name = f"glotlab-{secrets.token_hex(4)}"  # All of this run's jobs have this name, and no others do.
        self.jobs: dict[Hashable, SubmittedJob] = {}  # By worker.
        self.clusters: set[str | None] = set()  # Those that have accepted a job.
        self.failed_starts = 0
        self.next_poll = time.monotonic() + POLL_SECONDS
        self.next_submission = -math.inf
        self.refused_since: float | None = None
        self.reported: dict[str, float] = {}  # When each kind of message was last printed.

    def update(self, scripts: Mapping[Hashable, str], connected: Collection[Hashable]) -> None:
        """Cancel the jobs of workers that are not in `scripts`, and submit at most one job that is missing.

        `scripts` has the job script of each wanted worker. Raises InputError if the jobs cannot be started.
        """
        for worker in self.jobs.keys() & set(connected):
            self.jobs[worker].connected, self.failed_starts = True, 0
        if time.monotonic() >= self.next_poll:
            self._poll()
            self.next_poll = time.monotonic() + POLL_SECONDS
        for worker in self.jobs.keys() - scripts.keys():
            job = self.jobs.pop(worker)
            self._cancel(job.id, job.cluster)
        missing = [worker for worker in scripts if worker not in self.jobs]
        if missing and time.monotonic() >= self.next_submission:
            self._submit(missing[0], scripts[missing[0]])

    def cancel_all(self) -> None:
        """Cancel by name, which also reaches a job that SLURM accepted while sbatch gave up waiting for its answer."""
        for cluster in self.clusters or {None}:
            self._cancel(f"--name={self.name}", cluster)

    def _submit(self, worker: Hashable, script: str) -> None:
        try:
            answer = _slurm("sbatch", "--parsable", f"--job-name={self.name}", script=script)
        except SlurmError as refusal:
            return self._refused(str(refusal))
        if not (accepted := re.search(r"^(\d+)(?:;(\S+))?$", answer, re.MULTILINE)):
            raise InputError(f"run.slurm: sbatch printed no job number, but {answer.strip()!r}")
        self.jobs[worker] = job = SubmittedJob(id=accepted[1], cluster=accepted[2])
        self.clusters.add(job.cluster)
        self.refused_since = None

    def _refused(self, reason: str) -> None:
        """All jobs ask for the same resources, so every refusal counts as temporary once SLURM has accepted one."""
        if not self.clusters and not TEMPORARY_REFUSAL.search(reason):
            raise InputError(f"run.slurm: SLURM refuses such a job: {reason}")
        now = time.monotonic()
        if self.jobs or self.refused_since is None:
            self.refused_since = now
        if now - self.refused_since > REFUSAL_SECONDS:
            raise InputError(
                f"SLURM has refused every job for {REFUSAL_SECONDS / 60:.0f} minutes: {reason}. "
                "Finished work is kept: run this again"
            )
        self.next_submission = now + POLL_SECONDS
        self._report("refused", f"SLURM refused a job, which is tried again every {POLL_SECONDS} seconds: {reason}")

    def _poll(self) -> None:
        """Forget the jobs that have ended, so that they are replaced, and say why others have not started."""
        try:
            listed = {cluster: self._list(cluster) for cluster in {job.cluster for job in self.jobs.values()}}
        except SlurmError as error:
            return self._report("squeue", f"SLURM's queue cannot be read, so no ended job is replaced yet: {error}")
        reasons = Counter[str]()
        for worker, job in list(self.jobs.items()):
            if job.id not in listed[job.cluster]:
                del self.jobs[worker]
                self.failed_starts += not job.connected
            elif reason := listed[job.cluster][job.id]:
                reasons[reason] += 1
        if self.failed_starts >= MAX_FAILED_STARTS and not any(job.connected for job in self.jobs.values()):
            cause = f"{self.failed_starts} SLURM jobs ended before they reached this machine"
            raise InputError(f"{cause}. See their logs in {self.logs}, and run.slurm.interface")
        if reasons:
            why = ", ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
            self._report("queued", f"SLURM jobs still queued: {reasons.total()} of {len(self.jobs)}. Reasons: {why}")

    def _list(self, cluster: str | None) -> dict[str, str | None]:
        """This run's jobs by number, each with the reason why it is queued, or None if it has started."""
        options = ["--all", "--noheader", "--format=%i %T %r", f"--name={self.name}"]  # --all shows hidden partitions.
        rows = re.findall(r"^(\d+) (\S+) (.*)$", _slurm("squeue", *options, cluster=cluster), re.MULTILINE)
        return {number: reason if state == "PENDING" else None for number, state, reason in rows}

    def _cancel(self, jobs: str, cluster: str | None) -> None:
        try:
            _slurm("scancel", jobs, cluster=cluster)
        except SlurmError as error:
            command = f"scancel --clusters={cluster} {jobs}" if cluster else f"scancel {jobs}"
            print(f"warning: SLURM jobs may be left, because `{command}` failed: {error}", file=sys.stderr)

    def _report(self, kind: str, message: str) -> None:
        if time.monotonic() - self.reported.get(kind, -math.inf) >= REPORT_SECONDS:
            self.reported[kind] = time.monotonic()
            print(message, file=sys.stderr)


def _slurm(command: str, *arguments: str, cluster: str | None = None, script: str = "") -> str:
    """Run one of SLURM's commands, and return what it printed."""
    # A user's defaults, such as SQUEUE_PARTITION or SCANCEL_STATE, would hide jobs from these two commands.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            [command, *([f"--clusters={cluster}"] if cluster else []), *arguments],
            input=script,
            env=environment,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
            start_new_session=True,  # Ctrl-C must not interrupt a submission or a cancellation.
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"{command} timed out after {COMMAND_SECONDS} seconds") from error
    if done.returncode:
        raise SlurmError("; ".join(done.stderr.strip().splitlines()) or f"{command} exited with {done.returncode}")
    return done.stdout
