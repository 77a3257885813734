"""The word-order experiments, with the settings that `params.yaml` gives them."""

from glotlab.order import experiments
from glotlab.order.grid import Experiment
from glotlab.pipeline.params import section
from glotlab.plugins import entries

EXPERIMENTS: dict[str, type[Experiment]] = entries(experiments, "EXPERIMENT")


def read_experiments() -> dict[str, Experiment]:
    return {name: section(name, kind) for name, kind in EXPERIMENTS.items()}
