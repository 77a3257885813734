"""Which models a study needs: each learner's curve, and three further experiments."""

import math
from dataclasses import dataclass

from glotlab.errors import InputError, naming, require
from glotlab.order.perturbations import perturbation
from glotlab.order.variants import LEARNERS, Learner, Model, Unit, Variant
from glotlab.text.tokenizer import SMALLEST_VOCABULARY


@dataclass(frozen=True)
class Curve:
    thetas: tuple[float, ...]
    seeds: tuple[int, ...]  # none turns the learner off

    def __post_init__(self) -> None:
        require(self, "thetas", 0 < len(self.thetas) == len(set(self.thetas)), "one or more numbers, none repeated")
        require(self, "thetas", all(map(math.isfinite, self.thetas)), "finite")
        require(self, "seeds", len(self.seeds) == len({s for s in self.seeds if s >= 0}), "0 or more, none repeated")

    def mallows(self, seed: int, unit: Unit = "word") -> list[Variant]:
        thetas = sorted((theta + 0.0 for theta in self.thetas), reverse=True)  # the sum turns -0.0 into 0.0
        return [Variant("mallows", theta, seed, unit) for theta in thetas]

    def variants(self) -> list[Variant]:
        """For each seed, from the original order down through θ to reversal."""
        return [
            variant
            for seed in self.seeds
            for variant in (Variant("original", None, seed), *self.mallows(seed), Variant("reverse", None, seed))
        ]


@dataclass(frozen=True)
class GridConfig:
    transformer: Curve
    ngram: Curve

    def curve(self, learner: Learner) -> Curve:
        curve: Curve = getattr(self, learner)
        return curve


@dataclass(frozen=True)
class SubwordConfig:
    learner: Learner | None  # None turns an experiment off


@dataclass(frozen=True)
class SweepConfig:
    learner: Learner | None
    vocab_sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        valid = {size for size in self.vocab_sizes if size >= SMALLEST_VOCABULARY}
        require(
            self, "vocab_sizes", 0 < len(self.vocab_sizes) == len(valid), "one or more sizes from 258, none repeated"
        )


@dataclass(frozen=True)
class ImpossibleConfig:
    learner: Learner | None
    unit: Unit
    perturbations: tuple[str, ...]

    def __post_init__(self) -> None:
        others = set(self.perturbations) - {"original", "mallows"}
        rule = "one or more names other than original and mallows, none repeated"
        require(self, "perturbations", 0 < len(self.perturbations) == len(others), rule)
        with naming("perturbations"):
            for name in self.perturbations:
                perturbation(name)


def plan(
    grid: GridConfig, vocab_size: int, subword: SubwordConfig, sweep: SweepConfig, impossible: ImpossibleConfig
) -> list[Model]:
    """Each model once. An experiment runs on its learner's seeds, and `subword` on its θ too."""
    for name, learner in ("subword", subword.learner), ("sweep", sweep.learner), ("impossible", impossible.learner):
        if learner and not grid.curve(learner).seeds:
            raise InputError(f"{name}.learner is {learner}, which grid.{learner}.seeds turns off. Change it, or null")
    models = []
    for learner in LEARNERS:
        curve = grid.curve(learner)
        variants, swept = curve.variants(), []
        for seed in curve.seeds:
            if subword.learner == learner:
                variants += curve.mallows(seed, "subword")
            if impossible.learner == learner:
                variants += [Variant(name, None, seed, impossible.unit) for name in impossible.perturbations]
            if sweep.learner == learner:
                swept += [Variant("original", None, seed), Variant("mallows", 0.0, seed)]
        models += [Model(learner, vocab_size, variant) for variant in variants]
        models += [Model(learner, size, variant) for size in sorted(sweep.vocab_sizes) for variant in swept]
    return list(dict.fromkeys(models))
