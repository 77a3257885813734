"""The learners, with the settings that `params.yaml` gives them."""

from typing import Any

from glotlab.learners.protocol import Learner
from glotlab.learners.registry import LEARNERS
from glotlab.order.grid import Grid, active_learners
from glotlab.pipeline.params import section


def read_learners() -> dict[str, Learner[Any]]:
    """The learners that `grid` turns on, by name. One whose settings all have defaults needs no section."""
    names = active_learners(section("grid", Grid))
    return {name: section(LEARNERS[name].section, LEARNERS[name], optional=True) for name in names}
