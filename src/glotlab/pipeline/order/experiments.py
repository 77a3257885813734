"""The word-order experiments, with the settings that `params.yaml` gives them."""

from glotlab.order import experiments
from glotlab.order.grid import Experiment
from glotlab.pipeline.params import section
from glotlab.plugins import entries

EXPERIMENTS: dict[str, type[Experiment]] = entries(experiments, "EXPERIMENT")


def read_experiments() -> dict[str, Experiment]:
    """An experiment whose settings all have defaults needs no section."""
    return {name: section(name, kind, optional=True) for name, kind in EXPERIMENTS.items()}
