"""Run every transfer experiment. They share one stage, since the work store reuses what did not change."""

from glotlab.pipeline.params import section
from glotlab.pipeline.predictions import read_study, run_experiments
from glotlab.plugins import entries
from glotlab.transfer import config, experiments


def main() -> None:
    settings = config.ExperimentsConfig(
        tuning=section("tuning", config.TuningConfig),
        nested=section("nested", config.NestedConfig),
        holdout=section("holdout", config.HoldoutConfig),
        controls=section("controls", config.ControlsConfig),
        selection=section("selection", config.SelectionConfig),
        bias=section("bias", config.BiasConfig),
        resamples=section("lolo.resamples", int),
    )
    run_experiments(entries(experiments, "EXPERIMENT"), read_study(), settings)
