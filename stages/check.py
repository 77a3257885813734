"""Before any work starts: validate all parameters, secure the checkpoints, and list the code that each stage runs."""

from pathlib import Path

from glotlab.pipeline.files import write
from glotlab.pipeline.params import PARAMS, read_yaml, validate
from glotlab.pipeline.schema import Params, check_inputs
from glotlab.pipeline.stage import stamp_outputs
from glotlab.pipeline.work.code import listing
from glotlab.pipeline.work.training import adopt_checkpoints


def main() -> None:
    check_inputs(validate(read_yaml(PARAMS), Params))
    adopt_checkpoints()
    for script in Path(__file__).resolve().parent.glob("[!_]*.py"):
        write(f"data/code/{script.stem}.txt", listing(script))
    stamp_outputs()
    # Neither cached nor committed, so that this stage runs in a new clone too, and secures what was pulled.
    write("data/checked", "yes\n")
