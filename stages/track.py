"""Record the run in MLflow."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from glotlab.run.files import read_json, read_table, write_json
from glotlab.run.models import read_models
from glotlab.run.params import PARAMS, languages, read_yaml
from glotlab.run.store import project_root
from glotlab.run.tracking import Record, flatten, provenance, track

METRICS = ["order", "transfer", "evaluate"]
LOSSES = ["train_loss", "validation_loss"]
SURPRISALS = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]
PLOTS = ["figures", "comparison.csv", "transfer", "transfer_comparison.csv"]
TRANSFER = ["lolo", "tuning", "nested", "holdout", "controls", "selection", "bias", "evaluate"]
TABLES = ["surprisal", "analysis", "subword", "sweep", "impossible", *TRANSFER]


def transformers(language: str) -> Iterator[Record]:
    rows = read_table(f"data/surprisal/{language}.csv").query("learner == 'transformer'").to_dict("records")
    losses = read_table(f"data/losses/{language}.csv")
    for model, row in zip(read_models("transformer"), rows, strict=True):
        history = losses[losses["model"] == model.name]
        yield Record(
            name=f"{language} {model.name}",
            params={"language": language, "vocab_size": row["vocab_size"], **asdict(model.variant)},
            metrics={name: row[name] for name in SURPRISALS},
            curves={loss: dict(zip(history["step"], history[loss], strict=True)) for loss in LOSSES},
        )


def main() -> None:
    tags = provenance()
    metrics = {key: value for name in METRICS for key, value in read_json(f"metrics/{name}.json").items()}
    details = {f"{name}/{key}": x for name in TRANSFER for key, x in read_json(f"data/{name}/metrics.json").items()}
    artifacts = [*(Path("plots", name) for name in PLOTS), *(Path("data", name) for name in TABLES)]
    study = Record(tags.get("dvc.experiment"), flatten(read_yaml(PARAMS)), metrics | details, artifacts=artifacts)
    run = track(project_root(), study, [model for name in languages() for model in transformers(name)], tags)
    print(f"Recorded as MLflow run {run}", file=sys.stderr)
    # Neither cached nor committed, so that a new clone, whose MLflow store is empty, runs this stage again.
    write_json("data/tracked.json", metrics)
