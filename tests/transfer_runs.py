"""Run every transfer experiment on a small study, in this process."""

from dataclasses import replace

from glotlab.pipeline.params import validate
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.results import TRANSFER, read_findings, write_findings
from glotlab.pipeline.schema import Params
from glotlab.transfer.experiments.bias import bias
from glotlab.transfer.experiments.controls import controls
from glotlab.transfer.experiments.holdout import holdout
from glotlab.transfer.experiments.lolo import lolo
from glotlab.transfer.experiments.nested import nested
from glotlab.transfer.experiments.selection import selection
from glotlab.transfer.experiments.tuning import tuning
from support import INLINE, SAMPLE, params_of

SMOKE = validate(params_of(Preset.smoke), Params)
EXPERIMENTS = [name for name in TRANSFER.fixed if name != "evaluate"]


def run_all(study, folder):
    """As the stages do, with the results read back from their files."""
    distances = study.pairs[["source", "target"]].assign(baseline="words", measure="jaccard", value=0.5)
    grid = replace(SMOKE.tuning.grid, max_features=(0.5, "sqrt"))
    found = [
        lolo(study, distances, SMOKE.lolo, INLINE),
        tuning(study, SMOKE.tuning, 40, INLINE),
        nested(study, grid, 40, INLINE),
        holdout(study, replace(SAMPLE.holdout, coverage_floors=(0.5,)), INLINE),
        controls(study, SMOKE.controls, grid, INLINE),
        selection(study, SMOKE.selection, INLINE),
        bias(study, SMOKE.bias, INLINE),
    ]
    for name, findings in zip(EXPERIMENTS, found, strict=True):
        write_findings(str(folder / name), findings)
    return {name: read_findings(str(folder / name)) for name in EXPERIMENTS}
