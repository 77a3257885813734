"""Record the run in MLflow."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from glotlab.pipeline.files import read_json, read_table, write_json
from glotlab.pipeline.order.inputs import read_checkpointed_models
from glotlab.pipeline.params import PARAMS, languages, read_yaml
from glotlab.pipeline.record.provenance import without_private
from glotlab.pipeline.record.records import EXPERIMENT, Record, origin
from glotlab.pipeline.record.tracking import track
from glotlab.pipeline.work.store import project_root

METRICS = ["order", "transfer", "evaluate"]
LOSSES = ["train_loss", "validation_loss"]
SURPRISALS = ["surprisal", "bits_per_sentence", "bits_per_word", "bits_per_character"]
ORDER = ["analysis", "subword", "sweep", "impossible"]
TRANSFER = ["lolo", "tuning", "nested", "holdout", "controls", "selection", "bias", "evaluate"]


def transformers(language: str) -> Iterator[Record]:
    rows = read_table(f"data/surprisal/{language}.csv").query("learner == 'transformer'").to_dict("records")
    losses = read_table(f"data/losses/{language}.csv")
    for model, row in zip(read_checkpointed_models(), rows, strict=True):
        history = losses[losses["model"] == model.name]
        yield Record(
            name=f"{language} {model.name}",
            params={"language": language, "vocab_size": row["vocab_size"], **asdict(model.variant)},
            metrics={name: row[name] for name in SURPRISALS},
            curves={loss: list(zip(history["step"], history[loss], strict=True)) for loss in LOSSES},
        )


def main() -> None:
    tags = origin()
    metrics = {key: value for name in METRICS for key, value in read_json(f"metrics/{name}.json").items()}
    parts = [Path("data", name) for name in ORDER + TRANSFER]
    details = {f"{part.name}/{key}": x for part in parts for key, x in read_json(part / "metrics.json").items()}
    plots = [path for path in Path("plots").iterdir() if path.name != "templates"]
    study = Record(tags.get(EXPERIMENT), without_private(read_yaml(PARAMS)), metrics | details)
    models = [model for name in languages() for model in transformers(name)]
    surprisals = [Path(f"data/surprisal/{name}.csv") for name in languages()]  # the folder keeps removed languages
    track(project_root(), study, models, tags, [*plots, *parts, *surprisals])
    # Neither cached nor committed, so that a new clone, whose MLflow store is empty, runs this stage again.
    write_json("data/tracked.json", metrics)
