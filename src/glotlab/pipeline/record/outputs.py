"""Read the finished study from its outputs, as the records that MLflow gets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_table
from glotlab.pipeline.left_out import is_placeholder
from glotlab.pipeline.params import studies
from glotlab.pipeline.record.records import Record
from glotlab.pipeline.results import STUDIES, result_folders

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
