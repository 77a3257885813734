"""Record the run in MLflow."""

from glotlab.pipeline import paths
from glotlab.pipeline.files import write_json
from glotlab.pipeline.store import project_root
from glotlab.pipeline.tracking import (
    headline_metrics,
    read_study_run,
    track,
)


def main() -> None:
    track(project_root(), read_study_run())
    write_json(paths.TRACKED, headline_metrics())
