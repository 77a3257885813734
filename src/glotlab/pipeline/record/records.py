"""What MLflow is told about a run. It waits on disk until MLflow has it, so that a server that is down loses none."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import link, refuse_newer, require_file, sha256, write
from glotlab.pipeline.record.provenance import commit, edited_code

FORMAT = 1  # The version of run.json, and of the run's names in MLflow.
RUN = "run.json"
EXPERIMENT, COMMIT, RESULTS = "dvc.experiment", "mlflow.source.git.commit", "glotlab.results"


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
