"""The learners, with the settings that `params.yaml` gives them."""

from dataclasses import asdict
from typing import Any

from glotlab.learners.protocol import Learner
from glotlab.learners.registry import LEARNERS
from glotlab.order.grid import Grid, active_learners
from glotlab.order.ladder.rungs import LadderConfig
from glotlab.pipeline.params import PARAMS, section, validate, with_changes


def read_learners() -> dict[str, Learner[Any]]:
    """The learners that `grid` turns on, by name."""
    return {name: read_learner(name) for name in active_learners(section("grid", Grid))}


def read_learner(name: str) -> Learner[Any]:
    return section(LEARNERS[name].section, LEARNERS[name])


def rung_learners(ladder: LadderConfig, learner: Learner[Any]) -> list[Learner[Any]]:
    """The learner with each rung's settings."""
    own, learners = asdict(learner), []  # type: ignore[call-overload]
    for number, rung in enumerate(ladder.rungs):
        values = with_changes(own, rung.settings, f"{PARAMS}: ladder.rungs[{number}].settings")
        learners.append(validate(values, type(learner), "ladder", "rungs", number, "settings"))
    return learners
