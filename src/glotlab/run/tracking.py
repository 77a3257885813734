"""Record a finished run in MLflow: one run for the study, and a child for each transformer."""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read as MLflow is imported

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from glotlab.errors import InputError

EXPERIMENT = "glotlab"


@dataclass(frozen=True)
class Record:
    name: str | None
    params: Mapping[str, object]
    metrics: Mapping[str, float | None]
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # name → step → value
    artifacts: Sequence[Path] = ()


def flatten(params: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested sections as dotted keys, the way DVC shows them."""
    flat: dict[str, object] = {}
    for key, value in params.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def provenance() -> dict[str, str]:
    """The git commit that the run started from, and DVC's name for it if it is an experiment."""
    commit = os.environ.get("DVC_EXP_BASELINE_REV") or _git("rev-parse", "--verify", "HEAD")
    edited = _git("diff", "--name-only", commit, "--", "src", "stages", "dvc.yaml") if commit else ""
    tags = {
        "mlflow.source.git.commit": commit,
        "glotlab.uncommitted_code": " ".join(edited.splitlines()),
        "dvc.experiment": os.environ.get("DVC_EXP_NAME", ""),
    }
    return {name: value for name, value in tags.items() if value}


def track(root: Path, study: Record, models: Sequence[Record], tags: Mapping[str, str]) -> str:
    """Returns the run's id. The store is `MLFLOW_TRACKING_URI`, or else SQLite under `root`."""
    remote = os.environ.get("MLFLOW_TRACKING_URI")
    with _client(root, remote) as client:
        if found := client.get_experiment_by_name(EXPERIMENT):
            experiment = found.experiment_id
            if found.lifecycle_stage == "deleted":
                client.restore_experiment(experiment)
        else:
            experiment = client.create_experiment(EXPERIMENT, None if remote else (root / "mlartifacts").as_uri())
        with _run(client, experiment, study, tags) as parent:
            for model in models:
                with _run(client, experiment, model, {**tags, "mlflow.parentRunId": parent}):
                    pass
    return parent


@contextmanager
def _client(root: Path, remote: str | None) -> Iterator[MlflowClient]:
    try:
        with FileLock(root / "mlflow.db.lock"):  # processes that create the store together crash
            yield MlflowClient(remote or f"sqlite:///{root / 'mlflow.db'}")
    except MlflowException as error:
        store = "the store in MLFLOW_TRACKING_URI" if remote else root / "mlflow.db"
        raise InputError(f"the results are complete, but MLflow could not record them in {store}: {error}") from error


@contextmanager
def _run(client: MlflowClient, experiment: str, record: Record, tags: Mapping[str, str]) -> Iterator[str]:
    run = client.create_run(experiment, tags=dict(tags), run_name=record.name).info.run_id
    status, now = "FAILED", int(time.time() * 1000)
    try:
        metrics = [Metric(name, value, now, 0) for name, value in record.metrics.items() if value is not None]
        for name, curve in record.curves.items():
            metrics += [Metric(name, value, now, step) for step, value in curve.items()]
        client.log_batch(run, metrics, [Param(name, str(value)) for name, value in record.params.items()])
        for path in record.artifacts:
            if path.is_dir():
                client.log_artifacts(run, str(path), path.name)
            else:
                client.log_artifact(run, str(path))
        yield run
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=False).stdout.strip()
