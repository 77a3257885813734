"""Before any work starts: validate all parameters, secure the checkpoints, and list the code that each stage runs."""

from pathlib import Path

from glotlab.run.code import listing
from glotlab.run.files import write
from glotlab.run.params import PARAMS, read_yaml, validate
from glotlab.run.schema import Params, check_inputs
from glotlab.run.stage import stamp_outputs
from glotlab.run.store import WorkStore, project_root
from glotlab.run.training import adopt_checkpoints, checkpoints_by_key


def main() -> None:
    check_inputs(validate(read_yaml(PARAMS), Params))
    store = WorkStore(project_root())
    for key, _ in checkpoints_by_key():
        store.withdraw_if_altered(key)
    adopt_checkpoints()
    for script in Path(__file__).resolve().parent.glob("[!_]*.py"):
        write(f"data/code/{script.stem}.txt", listing(script))
    stamp_outputs()
