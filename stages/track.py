"""Record the run in MLflow."""

from glotlab.pipeline import paths
from glotlab.pipeline.files import write_json
from glotlab.pipeline.params import languages, read_params, studies
from glotlab.pipeline.provenance import public_params
from glotlab.pipeline.store import project_root
from glotlab.pipeline.tracking import (
    EXPERIMENT,
    Record,
    artifacts,
    experiment_metrics,
    headline_metrics,
    origin,
    track,
    trained_models,
)


def main() -> None:
    tags, headlines = origin(), headline_metrics()
    study = Record(tags.get(EXPERIMENT), public_params(read_params()), headlines | experiment_metrics())
    trained = languages() if "order" in studies() else ()
    models = [model for language in trained for model in trained_models(language)]
    track(project_root(), study, models, tags, artifacts(trained))
    write_json(paths.TRACKED, headlines)
