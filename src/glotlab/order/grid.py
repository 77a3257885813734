"""Which models a study needs: those of each learner's curve, and those of the further experiments."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from glotlab.errors import InputError, naming
from glotlab.learners.registry import LEARNERS, learner_class
from glotlab.order.rules import own_path, perturbation_name
from glotlab.order.variants import ModelSpec, Unit, Variant
from glotlab.settings import require

if TYPE_CHECKING:
    from glotlab.findings import Findings
    from glotlab.order.curves import Points


@dataclass(frozen=True)
class Curve:
    thetas: tuple[float, ...]
    seeds: tuple[int, ...]  # An empty list turns the learner off.
    redraw_split: bool  # Whether each seed but 0 has a split of its own, and so is a repeat of the whole study.

    def __post_init__(self) -> None:
        require(self, "thetas", 0 < len(self.thetas) == len(set(self.thetas)), "one or more numbers, none repeated")
        require(self, "thetas", all(map(math.isfinite, self.thetas)), "finite")
        require(self, "seeds", len(self.seeds) == len({s for s in self.seeds if s >= 0}), "0 or more, none repeated")

    def mallows(self, seed: int, unit: Unit = "word") -> list[Variant]:
        thetas = sorted((theta + 0.0 for theta in self.thetas), reverse=True)  # The sum turns -0.0 into 0.0.
        return [Variant("mallows", theta, seed, unit) for theta in thetas]

    def variants(self) -> list[Variant]:
        """For each seed, from the original order down through θ to reversal."""
        return [
            variant
            for seed in self.seeds
            for variant in (Variant("original", None, seed), *self.mallows(seed), Variant("reverse", None, seed))
        ]

    def model(self, learner: str, vocab_size: int, variant: Variant) -> ModelSpec:
        return ModelSpec(learner, vocab_size, variant, variant.seed if self.redraw_split else 0)


Grid = dict[str, Curve]  # By learner. One that is not listed is off.


@dataclass(frozen=True)
class Experiment(ABC):
    """A question beside the main curve. Its fields are the section of `params.yaml` that is named as its module."""

    learner: str | None  # None turns the experiment off.

    position: ClassVar[int] = 100  # Where its models stand in the tables, among those of the other experiments.

    def variants(self, curve: Curve, seed: int) -> list[Variant]:
        """The variants that it needs besides its learner's curve, for one of that curve's seeds."""
        return []

    def own_vocab_sizes(self) -> tuple[int, ...]:
        """The vocabulary sizes at which it needs those variants, if not at the study's size."""
        return ()

    def given_perturbations(self) -> tuple[str, ...]:
        """The perturbations that the user chose for it, as they were written, since some may name files."""
        return ()

    @abstractmethod
    def analyse(self, points: "Points") -> "Findings": ...


def active_learners(grid: Grid) -> list[str]:
    with naming("grid"):
        for name in grid:
            learner_class(name)
    return [name for name in LEARNERS if name in grid and grid[name].seeds]


def require_active(grid: Grid, key: str, learner: str) -> None:
    """Refuse the parameter `key` if it names a learner that is unknown or turned off."""
    with naming(key):
        learner_class(learner)
    if learner not in active_learners(grid):
        raise InputError(f"{key} is {learner}, which grid.{learner}.seeds turns off. Change either")


def own_perturbations(experiments: Mapping[str, Experiment]) -> dict[str, str]:
    """The perturbations that the user's files define, as they were written, by their names in the results."""
    given = (
        one for experiment in experiments.values() if experiment.learner for one in experiment.given_perturbations()
    )
    return {perturbation_name(one): one for one in given if own_path(one)}


def plan(grid: Grid, vocab_size: int, experiments: Mapping[str, Experiment]) -> list[ModelSpec]:
    """List each model once, grouped by learner."""
    ordered = dict(sorted(experiments.items(), key=lambda named: named[1].position))
    for name, experiment in ordered.items():
        if experiment.learner is not None:
            require_active(grid, f"{name}.learner", experiment.learner)

    models: list[ModelSpec] = []
    for learner in active_learners(grid):
        curve = grid[learner]
        models += [curve.model(learner, vocab_size, variant) for variant in curve.variants()]
        at_other_sizes: list[ModelSpec] = []
        for seed in curve.seeds:
            for experiment in (experiment for experiment in ordered.values() if experiment.learner == learner):
                variants, sizes = experiment.variants(curve, seed), experiment.own_vocab_sizes()
                own = [curve.model(learner, size, variant) for size in sizes or [vocab_size] for variant in variants]
                (at_other_sizes if sizes else models).extend(own)
        models += sorted(at_other_sizes, key=lambda model: model.vocab_asked)
    return list(dict.fromkeys(models))
