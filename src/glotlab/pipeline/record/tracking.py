"""Record a finished run in MLflow: one run for the study, and a child for each transformer."""

import os
import re
import sqlite3
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, closing, contextmanager
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read as MLflow is imported
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # two lines for every child
# By default MLflow tries a server that is down for minutes, and one that hangs for a quarter of an hour.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.store.db import utils as databases

from glotlab.pipeline.record.records import COMMIT, EXPERIMENT, RESULTS, Record, Run, discard, keep, read_run, waiting

databases.MAX_RETRY_COUNT = 2  # the same for a database, which has no setting
DATABASE, ARTIFACTS, OUTBOX = "mlflow.db", "mlartifacts", "mlartifacts/unsent"
PARENT = "mlflow.parentRunId"
SEND_AGAIN = "dvc repro --force --single-item track"


def track(root: Path, study: Record, models: Sequence[Record], tags: Mapping[str, str], paths: Sequence[Path]) -> None:
    """Record this run and any that still wait, in `MLFLOW_TRACKING_URI` or else in SQLite under `root`."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{DATABASE}"
    with FileLock(root / f"{DATABASE}.lock"):  # processes that create the store together crash
        keep(root / OUTBOX, study, models, tags, paths)
        try:
            with chdir(root):  # a relative path must not end in an experiment's temporary folder
                _send_waiting(root, uri)
        except Exception as error:  # of MLflow, or of any database driver or artifact store behind it
            cause = _without_secrets(" ".join(str(error).split()))[:300] or type(error).__name__
            _say(f"warning: the results are complete, but MLflow could not record them in {uri}: {cause}")
            count = len(waiting(root / OUTBOX))
            _say(f"warning: runs waiting in {OUTBOX}: {count}. The next run sends them, and so does `{SEND_AGAIN}`")


def _send_waiting(root: Path, uri: str) -> None:
    if uri == f"sqlite:///{DATABASE}" and not Path(DATABASE).exists():
        # Under another name first: MLflow cannot open a database that it was killed while making.
        (new := Path(f"{DATABASE}.new")).unlink(missing_ok=True)
        MlflowClient(f"sqlite:///{new}")
        new.rename(DATABASE)
    client, name = MlflowClient(uri), os.environ.get("MLFLOW_EXPERIMENT_NAME") or "glotlab"
    artifacts = (root / ARTIFACTS).as_uri() if uri.startswith("sqlite:") else None
    if found := client.get_experiment_by_name(name):
        experiment = found.experiment_id
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(experiment)
        if artifacts and uri == f"sqlite:///{DATABASE}":
            _follow_move(found.artifact_location, artifacts)
    else:
        experiment = client.create_experiment(name, artifacts)
    for folder in waiting(root / OUTBOX):
        run = read_run(folder)
        if known := _recorded(client, experiment, run.tags):
            _say(f"Already recorded as MLflow run {known} in {uri}")
        else:
            _say(f"Recorded as MLflow run {_send(client, experiment, run)} in {uri}")
        discard(folder)


def _follow_move(old: str, new: str) -> None:
    """MLflow stores absolute paths, and would write a moved or copied project's artifacts to its old place."""
    if old != new and old.startswith("file:") and old.endswith(f"/{ARTIFACTS}"):
        with closing(sqlite3.connect(DATABASE)) as database, database:
            database.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", [old, new])
            database.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", [new, old])


def _recorded(client: MlflowClient, experiment: str, tags: Mapping[str, str]) -> str | None:
    """The name of a whole run with these results, and for an experiment its own. Half-sent ones are deleted."""
    same = [EXPERIMENT, COMMIT] if EXPERIMENT in tags else []
    for run in client.search_runs([experiment], f"tags.`{RESULTS}` = '{tags[RESULTS]}'"):
        if all(run.data.tags.get(tag) == tags.get(tag) for tag in same):
            if run.info.status == "FINISHED":
                return str(run.info.run_name)
            while children := client.search_runs([experiment], f"tags.`{PARENT}` = '{run.info.run_id}'"):
                for child in children:
                    client.delete_run(child.info.run_id)
            client.delete_run(run.info.run_id)
    return None


def _send(client: MlflowClient, experiment: str, run: Run) -> str:
    with _open(client, experiment, run.study, run.tags, run.milliseconds) as parent:
        client.log_artifacts(parent, str(run.artifacts))
        for model in run.models:
            with _open(client, experiment, model, {PARENT: parent}, run.milliseconds):
                pass
    return str(client.get_run(parent).info.run_name)


@contextmanager
def _open(client: MlflowClient, experiment: str, record: Record, tags: Mapping[str, str], when: int) -> Iterator[str]:
    run = client.create_run(experiment, when, dict(tags), record.name).info.run_id
    metrics = [Metric(_key(name), value, when, 0) for name, value in record.metrics.items() if value is not None]
    metrics += [Metric(name, value, when, step) for name, curve in record.curves.items() for step, value in curve]
    client.log_batch(run, metrics, [Param(_key(name), str(value)) for name, value in record.params.items()])
    yield run
    client.set_terminated(run, end_time=when)


def _key(name: str) -> str:
    """A language's name can be part of a key, where MLflow refuses most punctuation. `N'Ko` becomes `N_27_Ko`."""
    return re.sub(r"[^\w./ -]", lambda refused: f"_{ord(refused[0]):x}_", name)


def _say(message: str) -> None:
    print(_without_secrets(message), file=sys.stderr)


def _without_secrets(text: str) -> str:
    """A URI can hold a password before its host, or in its query."""
    return re.sub(r"(?<=://)\S*@|(?<=\?)\S*=\S*", "", text)
