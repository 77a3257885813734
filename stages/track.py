"""Record the run in MLflow."""

import sys
from collections.abc import Iterator
from pathlib import Path

from glotlab.order.variants import GridConfig
from glotlab.run.files import read_json, read_table, write_json
from glotlab.run.params import PARAMS, languages, read_yaml, section
from glotlab.run.store import project_root
from glotlab.run.tracking import Record, flatten, provenance, track

LOSSES = ["train_loss", "validation_loss"]
SURPRISALS = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]


def models(language: str) -> Iterator[Record]:
    rows = read_table(f"data/surprisal/{language}.csv").to_dict("records")
    for variant, row in zip(section("permutations", GridConfig).variants(), rows, strict=True):
        folder = Path("data/checkpoints", language, variant.name)
        history = read_table(folder / "history.csv")
        yield Record(
            name=f"{language} {variant.name}",
            params=flatten(read_json(folder / "config.json")["glotlab"]) | {"vocab_size": row["vocab_size"]},
            metrics={name: row[name] for name in SURPRISALS},
            curves={loss: dict(zip(history["step"], history[loss], strict=True)) for loss in LOSSES},
        )


def main() -> None:
    tags = provenance()
    metrics = read_json("metrics/order.json") | read_json("metrics/transfer.json")
    artifacts = [*Path("plots").glob("*.png"), *Path("data/analysis").iterdir(), *Path("data/lolo").iterdir()]
    study = Record(tags.get("dvc.experiment"), flatten(read_yaml(PARAMS)), metrics, artifacts=artifacts)
    run = track(project_root(), study, [model for language in languages() for model in models(language)], tags)
    print(f"Recorded as MLflow run {run}", file=sys.stderr)
    # Neither cached nor committed, so that a new clone, whose MLflow store is empty, runs this stage again.
    write_json("data/tracked.json", metrics)
