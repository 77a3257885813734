"""The variants of a language that get a model each."""

import math
from dataclasses import dataclass

from glotlab.errors import require


@dataclass(frozen=True)
class Variant:
    perturbation: str  # a key of `permutations.PERTURBATIONS`
    theta: float | None
    seed: int

    @property
    def name(self) -> str:
        """Such as `original_seed0` or `mallows_-0.28_seed0`. Distinct θ never share a name."""
        theta = "" if self.theta is None else "_" + repr(self.theta).removesuffix(".0")
        return f"{self.perturbation}{theta}_seed{self.seed}"


@dataclass(frozen=True)
class GridConfig:
    thetas: tuple[float, ...]
    seeds: tuple[int, ...]

    def __post_init__(self) -> None:
        for key, values in ("thetas", self.thetas), ("seeds", self.seeds):
            require(self, key, 0 < len(values) == len(set(values)), "one or more numbers, none repeated")
        require(self, "thetas", all(map(math.isfinite, self.thetas)), "finite")
        require(self, "seeds", min(self.seeds) >= 0, "zero or more")

    def variants(self) -> list[Variant]:
        """For each seed, from the original order down through θ to reversal."""
        thetas = sorted((theta + 0.0 for theta in self.thetas), reverse=True)  # the sum turns -0.0 into 0.0
        points = [("original", None), *(("mallows", theta) for theta in thetas), ("reverse", None)]
        return [Variant(perturbation, theta, seed) for seed in self.seeds for perturbation, theta in points]
