"""Tune the forest, and run its further experiments. One stage, since the work store reuses what did not change."""

from glotlab.findings import Findings, Skip
from glotlab.pipeline.params import section
from glotlab.pipeline.results import write_findings
from glotlab.pipeline.study import evaluators, read_study
from glotlab.transfer.bias import bias
from glotlab.transfer.config import (
    BiasConfig,
    ControlsConfig,
    HoldoutConfig,
    NestedConfig,
    SelectionConfig,
    TuningConfig,
)
from glotlab.transfer.controls import controls
from glotlab.transfer.holdout import holdout
from glotlab.transfer.nested import nested
from glotlab.transfer.selection import selection
from glotlab.transfer.tuning import tuning

NOT_NESTED = "nested.enabled is false, since it costs more than all other experiments together"


def main() -> None:
    study, search, resamples = read_study(), section("tuning", TuningConfig), section("lolo.resamples", int)
    with evaluators("Tuning") as executor:
        write_findings("data/tuning", tuning(study, search, resamples, executor))
    with evaluators("Harder protocols") as executor:
        write_findings("data/holdout", holdout(study, section("holdout", HoldoutConfig), executor))
    with evaluators("Controls") as executor:
        write_findings("data/controls", controls(study, section("controls", ControlsConfig), search.grid, executor))
    with evaluators("Selecting features") as executor:
        write_findings("data/selection", selection(study, section("selection", SelectionConfig), executor))
    with evaluators("Bias layer") as executor:
        write_findings("data/bias", bias(study, section("bias", BiasConfig), executor))
    if section("nested", NestedConfig).enabled:
        with evaluators("Nested tuning") as executor:
            write_findings("data/nested", nested(study, search.grid, resamples, executor))
    else:
        write_findings("data/nested", Findings({}, skips={"nested": Skip("nested tuning", NOT_NESTED)}))
