"""Record a finished run in MLflow: one run for the study, and a child for each trained model."""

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
from dataclasses import asdict, dataclass, field
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # MLflow reads this as it is imported.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # It would print two lines a child.
# By default MLflow tries a server that is down for minutes, and one that hangs for a quarter of an hour.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")


from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from sqlalchemy import create_engine

from glotlab.errors import InputError
from glotlab.pipeline import paths
from glotlab.pipeline.files import link, read_json, read_table, refuse_newer, require_file, sha256, write
from glotlab.pipeline.left_out import is_placeholder
from glotlab.pipeline.params import studies
from glotlab.pipeline.provenance import commit, edited_code
from glotlab.pipeline.results import STUDIES, result_folders

DATABASE, ARTIFACTS, OUTBOX = "mlflow.db", "mlartifacts", "mlartifacts/unsent"
LOCAL_STORE = f"sqlite:///{DATABASE}"
PARENT = "mlflow.parentRunId"
SEND_AGAIN = "dvc repro --force --single-item track"


@dataclass(frozen=True)
class Record:
    """The contents of one MLflow run: of the study, or of one of its models."""

    name: str | None
    params: Mapping[str, object]
    metrics: Mapping[str, float | None]
    curves: Mapping[str, Sequence[tuple[int, float]]] = field(default_factory=dict)  # Pairs of step and value.


@dataclass(frozen=True)
class Run:
    study: Record
    models: Sequence[Record]
    tags: Mapping[str, str]
    milliseconds: int
    artifacts: Path


def track(root: Path, study: Record, models: Sequence[Record], tags: Mapping[str, str], paths: Sequence[Path]) -> None:
    """Record this run and any that still wait, in `MLFLOW_TRACKING_URI` or else in SQLite under `root`."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or LOCAL_STORE
    with FileLock(root / f"{DATABASE}.lock"):  # Two processes that create the store at once would crash.
        keep(root / OUTBOX, study, models, tags, paths)
        try:
            with chdir(root):  # A relative path must not lead into an experiment's temporary folder.
                _send_waiting(root, uri)
        except Exception as error:  # It may come from MLflow, or from any database driver or artifact store behind it.
            cause = _without_secrets(" ".join(str(error).split()))[:300] or type(error).__name__
            _say(f"warning: the results are complete, but MLflow could not record them in {uri}: {cause}")
            count = len(waiting(root / OUTBOX))
            _say(f"warning: runs waiting in {OUTBOX}: {count}. The next run sends them, and so does `{SEND_AGAIN}`")


def _send_waiting(root: Path, uri: str) -> None:
    if uri == LOCAL_STORE:
        _follow_move(root)
    client, name = _connect(uri), os.environ.get("MLFLOW_EXPERIMENT_NAME") or "glotlab"
    artifacts = (root / ARTIFACTS).as_uri() if uri.startswith("sqlite:") else None
    experiment = client.get_experiment_by_name(name) or client.get_experiment(client.create_experiment(name, artifacts))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    for folder in waiting(root / OUTBOX):
        run = read_run(folder)
        if known := _recorded(client, experiment.experiment_id, run.tags):
            _say(f"Already recorded as MLflow run {known} in {uri}")
        else:
            _say(f"Recorded as MLflow run {_send(client, experiment.experiment_id, run)} in {uri}")
        discard(folder)


def _connect(uri: str) -> MlflowClient:
    if uri == LOCAL_STORE and not Path(DATABASE).exists():
        # It is made under another name, because MLflow cannot open a database that it was killed while making.
        (new := Path(f"{DATABASE}.new")).unlink(missing_ok=True)
        MlflowClient(f"sqlite:///{new}")
        new.rename(DATABASE)
    if uri.startswith(("postgresql", "mysql", "mssql")):
        create_engine(uri).connect().close()  # MLflow would try a database that is down for minutes.
    return MlflowClient(uri)


def _follow_move(root: Path) -> None:
    """Point the local store's runs and experiments at this study's own `mlartifacts`, after a move or a copy.

    MLflow fixes those paths as it creates a run, and has no call that changes them.
    """
    if not (root / DATABASE).exists():
        return
    here = (root / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(root / DATABASE)) as database, database:
        places = "artifact_location LIKE ? AND artifact_location != ?"
        database.execute(
            f"UPDATE experiments SET artifact_location = ? WHERE {places}", [here, f"file:%/{ARTIFACTS}", here]
        )
        moved = [(f"{here}/{run.name}/artifacts", run.name) for run in (root / ARTIFACTS).glob("*")]
        database.executemany("UPDATE runs SET artifact_uri = ?1 WHERE run_uuid = ?2 AND artifact_uri != ?1", moved)


def _recorded(client: MlflowClient, experiment: str, tags: Mapping[str, str]) -> str | None:
    """The name of a finished run with these results, if there is one. Runs that were only half sent are deleted.

    For a DVC experiment, only a run with the same name and commit counts.
    """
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
    """The parent is finished last, so a run that breaks off is recognised as half sent."""
    parent = _start(client, experiment, run.study, run.tags, run.milliseconds)
    client.log_artifacts(parent, str(run.artifacts))
    for model in run.models:
        child = _start(client, experiment, model, {PARENT: parent}, run.milliseconds)
        client.set_terminated(child, end_time=run.milliseconds)
    client.set_terminated(parent, end_time=run.milliseconds)
    return str(client.get_run(parent).info.run_name)


def _start(client: MlflowClient, experiment: str, record: Record, tags: Mapping[str, str], when: int) -> str:
    run = client.create_run(experiment, when, dict(tags), record.name).info.run_id
    metrics = [Metric(_key(name), value, when, 0) for name, value in record.metrics.items() if value is not None]
    metrics += [Metric(name, value, when, step) for name, curve in record.curves.items() for step, value in curve]
    client.log_batch(run, metrics, [Param(_key(name), str(value)) for name, value in record.params.items()])
    return str(run)


def _key(name: str) -> str:
    """A language's name can be part of a key, where MLflow refuses most punctuation. `N'Ko` becomes `N_27_Ko`."""
    return re.sub(r"[^\w./ -]", lambda refused: f"_{ord(refused[0]):x}_", name)


def _say(message: str) -> None:
    print(_without_secrets(message), file=sys.stderr)


def _without_secrets(text: str) -> str:
    """A URI can hold a password before its host, or in its query."""
    return re.sub(r"(?<=://)\S*@|(?<=\?)\S*=\S*", "", text)


FORMAT = 1  # The version of run.json, and of the run's names in MLflow.
RUN = "run.json"
EXPERIMENT, COMMIT, RESULTS = "dvc.experiment", "mlflow.source.git.commit", "glotlab.results"


def origin() -> dict[str, str]:
    """Tags for the git commit that the run started from, and DVC's name for it if it is an experiment."""
    tags = {
        COMMIT: (start := commit()),
        "glotlab.uncommitted_code": " ".join(edited_code(start)) if start else "",
        EXPERIMENT: os.environ.get("DVC_EXP_NAME", ""),
    }
    return {name: value for name, value in tags.items() if value}


def keep(outbox: Path, study: Record, models: Sequence[Record], tags: Mapping[str, str], paths: Sequence[Path]) -> None:
    """Put a run into the outbox. The files under `paths` become its artifacts, named without their first folder.

    `run.json` is written last, so a run that was only half kept is never sent.
    """
    files = {
        "/".join(file.parts[1:]): file
        for path in map(require_file, paths)
        for file in [path, *path.rglob("*")]
        if file.is_file()
    }
    results = _digest(study.params, study.metrics, {name: sha256(file) for name, file in files.items()})
    folder = outbox / _digest(results, tags)
    for name, file in files.items():
        link(file, folder / "artifacts" / name)
    tags = {**tags, RESULTS: results, "glotlab.format": str(FORMAT)}
    run = {"study": asdict(study), "models": [asdict(model) for model in models], "tags": tags}
    write(folder / RUN, json.dumps({"format": FORMAT, "milliseconds": int(time.time() * 1000), **run}))


def waiting(outbox: Path) -> list[Path]:
    """The unsent runs, newest first, so that an old run which MLflow refuses holds up no new one."""
    return [file.parent for file in sorted(outbox.glob(f"*/{RUN}"), key=lambda file: -file.stat().st_mtime_ns)]


def read_run(folder: Path) -> Run:
    try:
        run = json.loads((folder / RUN).read_bytes())
        refuse_newer(folder / RUN, run["format"], FORMAT)
        models = [Record(**model) for model in run["models"]]
        return Run(Record(**run["study"]), models, run["tags"], run["milliseconds"], folder / "artifacts")
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{folder / RUN} is damaged. Delete its folder") from error


def discard(folder: Path) -> None:
    (folder / RUN).unlink()
    shutil.rmtree(folder)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


HEADLINES = ["order", "transfer", "evaluate"]
MODEL_COLUMNS = ["language", "learner", "perturbation", "unit", "theta", "seed", "vocab_asked"]
MODEL_PARAMS = ["language", "learner", "vocab_size", "perturbation", "theta", "seed", "unit"]
SURPRISALS = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]
LOSSES = ["train_loss", "validation_loss"]


def experiments() -> dict[str, Path]:
    """The folders under data/ whose metrics and tables are recorded, by name."""
    return {
        name: folder for study in STUDIES if study.name in studies() for name, folder in result_folders(study).items()
    }


def headline_metrics() -> dict[str, float | None]:
    return {key: value for name in HEADLINES for key, value in read_json(paths.headline_metrics(name)).items()}


def experiment_metrics() -> dict[str, float | None]:
    """Each experiment's own metrics, named like `holdout/both_unseen_rho`."""
    found = {name: read_json(folder / "metrics.json") for name, folder in experiments().items()}
    return {f"{name}/{key}": value for name, metrics in found.items() for key, value in metrics.items()}


def artifacts(languages: Sequence[str]) -> list[Path]:
    """The surprisal tables are named one by one, since their folder keeps those of languages that were removed."""
    plots = [path for path in paths.PLOTS.rglob("*") if path.is_file() and "templates" not in path.parts]
    plots = [path for path in plots if not is_placeholder(path)]
    return [*plots, *experiments().values(), *map(paths.surprisal, languages)]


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
