"""Validate all parameters before any work starts, and list the code that each stage runs."""

from pathlib import Path

from glotlab.run.code import listing
from glotlab.run.files import write
from glotlab.run.params import PARAMS, read_yaml, validate
from glotlab.run.schema import Params, check_inputs
from glotlab.run.stage import stamp_outputs


def main() -> None:
    check_inputs(validate(read_yaml(PARAMS), Params))
    for script in Path(__file__).resolve().parent.glob("[!_]*.py"):
        write(f"data/code/{script.stem}.txt", listing(script))
    stamp_outputs()
