"""Record a finished study in MLflow: one run for the study, and a child run for each trained model."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, closing
from dataclasses import dataclass, field
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # MLflow reads this as it is imported.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # It would print two lines a child run.
# By default MLflow tries a server that is down for minutes, and one that hangs for a quarter of an hour.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from glotlab.errors import InputError
from glotlab.pipeline import paths
from glotlab.pipeline.files import files_in, read_json, read_table, require_file, sha256
from glotlab.pipeline.left_out import is_placeholder
from glotlab.pipeline.params import languages, read_params, studies
from glotlab.pipeline.provenance import commit, edited_code, public_params
from glotlab.pipeline.results import STUDIES, result_folders

FORMAT = 1  # The version of the names of a run's parameters, metrics and tags.
DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"
LOCAL_STORE = f"sqlite:///{DATABASE}"
UNSENT = f"{ARTIFACTS}/unsent"  # Where earlier releases kept the runs that MLflow could not take.

EXPERIMENT_TAG = "dvc.experiment"
COMMIT_TAG = "mlflow.source.git.commit"
PARENT_TAG = "mlflow.parentRunId"
RESULTS_TAG = "glotlab.results"  # A hash of the parameters, metrics and artifacts, by which a repeat is recognised.

HEADLINES = ["order", "transfer", "evaluate"]
MODEL_COLUMNS = ["language", "learner", "perturbation", "unit", "theta", "seed", "vocab_asked"]
MODEL_PARAMS = ["language", "learner", "vocab_size", "perturbation", "theta", "seed", "unit"]
SURPRISALS = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]
LOSSES = ["train_loss", "validation_loss"]


@dataclass(frozen=True)
class Record:
    """The contents of one MLflow run: of the study, or of one of its models."""

    name: str | None
    params: Mapping[str, object]
    metrics: Mapping[str, float | None]
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)  # Pairs of step and value.


@dataclass(frozen=True)
class StudyRun:
    """All that MLflow gets of a finished study."""

    study: Record
    models: Sequence[Record]
    tags: Mapping[str, str]
    milliseconds: int  # When it finished, since 1970.
    artifacts: Mapping[str, Path]  # Absolute paths, by their names in MLflow.


def read_study_run() -> StudyRun:
    """Gather the run from the parameters and the outputs of the study in the current folder."""
    folders = {
        name: folder for study in STUDIES if study.name in studies() for name, folder in result_folders(study).items()
    }
    metrics = headline_metrics()
    for name, folder in folders.items():  # These get names like `holdout/both_unseen_rho`.
        metrics |= {f"{name}/{key}": value for key, value in read_json(folder / "metrics.json").items()}
    params = public_params(read_params())
    trained = languages() if "order" in studies() else ()
    artifacts = _artifacts(list(folders.values()), trained)
    hashes = {name: sha256(file) for name, file in artifacts.items()}
    results = hashlib.sha256(json.dumps([params, metrics, hashes], sort_keys=True).encode()).hexdigest()[:32]
    tags = _origin_tags() | {RESULTS_TAG: results, "glotlab.format": str(FORMAT)}
    models = [model for language in trained for model in trained_models(language)]
    return StudyRun(Record(tags.get(EXPERIMENT_TAG), params, metrics), models, tags, int(time.time() * 1000), artifacts)


def headline_metrics() -> dict[str, float | None]:
    return {key: value for name in HEADLINES for key, value in read_json(paths.headline_metrics(name)).items()}


def trained_models(language: str) -> Iterator[Record]:
    """A record for every model that has a learning curve, whatever its learner."""
    losses = read_table(paths.losses(language))
    if losses.empty:
        return
    scored = losses.merge(read_table(paths.surprisal(language)), on=MODEL_COLUMNS, suffixes=("_of_losses", ""))
    for (_, name), history in scored.groupby(["learner", "model"], sort=False):
        row = history.astype(object).where(history.notna(), None).to_dict("records")[0]
        yield Record(
            name=f"{language} {name}",
            params={column: row[column] for column in MODEL_PARAMS},
            metrics={column: row[column] for column in SURPRISALS},
            curves={loss: list(zip(history["step"], history[loss], strict=True)) for loss in LOSSES},
        )


def _artifacts(folders: Sequence[Path], trained: Sequence[str]) -> dict[str, Path]:
    """The plots, the files in `folders` and the surprisal tables, named without the leading plots/ or data/."""
    plots = [path for path in files_in(paths.PLOTS) if "templates" not in path.parts]
    files = [path for path in plots if not is_placeholder(path)]
    files += [path for folder in folders for path in files_in(folder)]
    files += [require_file(paths.surprisal(language)) for language in trained]
    return {"/".join(file.parts[1:]): file.absolute() for file in files}


def _origin_tags() -> dict[str, str]:
    """Tags for the git commit that the run started from, and DVC's name for it if it is an experiment."""
    start = commit()
    tags = {
        COMMIT_TAG: start,
        "glotlab.uncommitted_code": " ".join(edited_code(start)) if start else "",
        EXPERIMENT_TAG: os.environ.get("DVC_EXP_NAME", ""),
    }
    return {name: value for name, value in tags.items() if value}


def track(root: Path, run: StudyRun) -> None:
    """Record the run in `MLFLOW_TRACKING_URI`, or else in SQLite under `root`, unless it is there already."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or LOCAL_STORE
    # Two processes that create the store at once would crash. A relative URI is taken from `root`, so that it does
    # not lead into an experiment's temporary folder.
    with FileLock(root / f"{DATABASE}.lock"), chdir(root):
        try:
            store = _TrackingStore(root, uri)
            store.record(run)
        except Exception as error:  # It may come from MLflow, or from any database driver or artifact store behind it.
            raise InputError(
                f"the results are complete, but MLflow could not record them in {_without_secrets(uri)}: "
                f"{_cause(error)}. Repeat the command once that store works, or choose another with MLFLOW_TRACKING_URI"
            ) from None
        for file in sorted((root / UNSENT).glob("*/run.json")):
            try:
                store.record(_read_unsent(file))
                file.unlink()
                shutil.rmtree(file.parent)
            except Exception as error:
                print(f"warning: the run in {file.parent} is still not recorded: {_cause(error)}", file=sys.stderr)


def _read_unsent(file: Path) -> StudyRun:
    run, folder = json.loads(file.read_bytes()), file.with_name("artifacts")
    artifacts = {path.relative_to(folder).as_posix(): path for path in files_in(folder)}
    models = [Record(**model) for model in run["models"]]
    return StudyRun(Record(**run["study"]), models, run["tags"], run["milliseconds"], artifacts)


class _TrackingStore:
    """The MLflow experiment that takes this study's runs. It is created or restored if need be."""

    def __init__(self, root: Path, uri: str) -> None:
        if uri == LOCAL_STORE and Path(DATABASE).exists():
            _update_artifact_paths(root)
        elif uri == LOCAL_STORE:
            # It is made under another name, because MLflow cannot open a database that it was killed while making.
            (new := Path(f"{DATABASE}.new")).unlink(missing_ok=True)
            MlflowClient(f"sqlite:///{new}")
            new.rename(DATABASE)
        self.uri, self.client = uri, MlflowClient(uri)
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "glotlab"
        if experiment := self.client.get_experiment_by_name(name):
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(self.experiment_id)
        else:
            artifacts = (root / ARTIFACTS).as_uri() if uri.startswith("sqlite:") else None
            self.experiment_id = self.client.create_experiment(name, artifacts)

    def record(self, run: StudyRun) -> None:
        known = self._find_finished(run.tags)
        message = f"Already recorded as MLflow run {known}" if known else f"Recorded as MLflow run {self._send(run)}"
        print(f"{message} in {_without_secrets(self.uri)}", file=sys.stderr)

    def _find_finished(self, tags: Mapping[str, str]) -> str | None:
        """The name of a finished run with these results, if there is one. Runs that were only half sent are deleted.

        For a DVC experiment, only a run with the same name and commit counts.
        """
        client, experiments = self.client, [self.experiment_id]
        same = [EXPERIMENT_TAG, COMMIT_TAG] if EXPERIMENT_TAG in tags else []
        for run in client.search_runs(experiments, f"tags.`{RESULTS_TAG}` = '{tags[RESULTS_TAG]}'"):
            if all(run.data.tags.get(tag) == tags.get(tag) for tag in same):
                if run.info.status == "FINISHED":
                    return str(run.info.run_name)
                while children := client.search_runs(experiments, f"tags.`{PARENT_TAG}` = '{run.info.run_id}'"):
                    for child in children:
                        client.delete_run(child.info.run_id)
                client.delete_run(run.info.run_id)
        return None

    def _send(self, run: StudyRun) -> str:
        """Returns the run's name. The parent is finished last, so a run that breaks off is recognised as half sent."""
        parent = self._create(run.study, run.tags, run.milliseconds)
        for name, file in run.artifacts.items():
            self.client.log_artifact(parent, str(file), name.rpartition("/")[0] or None)
        for model in run.models:
            child = self._create(model, {PARENT_TAG: parent}, run.milliseconds)
            self.client.set_terminated(child, end_time=run.milliseconds)
        self.client.set_terminated(parent, end_time=run.milliseconds)
        return str(self.client.get_run(parent).info.run_name)

    def _create(self, record: Record, tags: Mapping[str, str], when: int) -> str:
        run_id = self.client.create_run(self.experiment_id, when, dict(tags), record.name).info.run_id
        metrics = [Metric(_key(name), value, when, 0) for name, value in record.metrics.items() if value is not None]
        metrics += [Metric(name, value, when, step) for name, curve in record.curves.items() for step, value in curve]
        self.client.log_batch(run_id, metrics, [Param(_key(name), str(value)) for name, value in record.params.items()])
        return str(run_id)


def _update_artifact_paths(root: Path) -> None:
    """Point the local store's runs and experiments at this study's own `mlartifacts`, after a move or a copy.

    MLflow sets those paths as it creates a run, and has no call that changes them.
    """
    here = (root / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(root / DATABASE)) as database, database:
        elsewhere = "artifact_location LIKE ? AND artifact_location != ?"
        database.execute(
            f"UPDATE experiments SET artifact_location = ? WHERE {elsewhere}", [here, f"file:%/{ARTIFACTS}", here]
        )
        moved = [(f"{here}/{run.name}/artifacts", run.name) for run in (root / ARTIFACTS).glob("*")]
        database.executemany("UPDATE runs SET artifact_uri = ?1 WHERE run_uuid = ?2 AND artifact_uri != ?1", moved)


def _key(name: str) -> str:
    """A language's name can be part of a key, where MLflow refuses most punctuation. `N'Ko` becomes `N_27_Ko`."""
    return re.sub(r"[^\w./ -]", lambda refused: f"_{ord(refused[0]):x}_", name)


def _cause(error: Exception) -> str:
    """The error as one short line."""
    return _without_secrets(" ".join(str(error).split()))[:300].rstrip(".") or type(error).__name__


def _without_secrets(text: str) -> str:
    """A URI can hold a password before its host, or in its query."""
    return re.sub(r"(?<=://)\S*@|(?<=\?)\S*=\S*", "", text)
