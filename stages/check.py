"""Before any work starts: validate all parameters, store pulled checkpoints, and list each stage's code."""

from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.files import write
from glotlab.pipeline.listings import write_listings
from glotlab.pipeline.models import adopt_checkpoints, check_versions
from glotlab.pipeline.params import read_params, validate
from glotlab.pipeline.schema import Params, check_inputs
from glotlab.pipeline.stage import stamp_outputs
from glotlab.pipeline.store import WorkStore, project_root


def main() -> None:
    check_inputs(params := validate(read_params(), Params))
    adopt_checkpoints(project_root(), check_stored=False)  # DVC may be about to delete them.
    check_versions(params.learners, WorkStore(project_root()))
    write_listings(Path(__file__).resolve().parent, params)
    stamp_outputs()
    write(paths.CHECKED, "yes\n")
