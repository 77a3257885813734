"""Before any work starts: validate all parameters, secure the checkpoints, and list the code that each stage runs."""

from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.files import write
from glotlab.pipeline.listings import write_listings
from glotlab.pipeline.models import check_versions
from glotlab.pipeline.params import read_params, validate
from glotlab.pipeline.schema import Params, check_inputs
from glotlab.pipeline.stage import secure_checkpoints, stamp_outputs
from glotlab.pipeline.store import WorkStore, project_root


def main() -> None:
    check_inputs(params := validate(read_params(), Params))
    secure_checkpoints()
    check_versions(params.learners, WorkStore(project_root()))
    write_listings(Path(__file__).resolve().parent, params)
    stamp_outputs()
    write(paths.CHECKED, "yes\n")
