"""The transfer study's sections of params.yaml. They are kept apart from the code, which is slow to import."""

from dataclasses import dataclass
from typing import Literal

from glotlab.settings import require, require_at_least

MaxFeatures = float | Literal["sqrt", "log2"]
SHARE = "a share above 0 and up to 1"
ATLAS_ROUNDING = 0.05  # the largest rounding error in ATLAS's figure, which prints one decimal


@dataclass(frozen=True)
class FeaturesConfig:
    coverage_floor: float

    def __post_init__(self) -> None:
        require(self, "coverage_floor", 0 <= self.coverage_floor <= 1, "a share, from 0 to 1")


@dataclass(frozen=True)
class ForestConfig:
    engine: Literal["pairs", "sklearn"]
    trees: int
    max_features: MaxFeatures
    seed: int

    def __post_init__(self) -> None:
        require_at_least(self, trees=1)
        require(self, "seed", 0 <= self.seed < 2**31, "from 0 to 2147483647")
        require(self, "max_features", _is_share(self.max_features), f"{SHARE}, sqrt or log2")


@dataclass(frozen=True)
class LoloConfig:
    wals_max_features: MaxFeatures
    resamples: int

    def __post_init__(self) -> None:
        require(self, "wals_max_features", _is_share(self.wals_max_features), f"{SHARE}, sqrt or log2")
        require_at_least(self, resamples=40)  # fewer leave nothing outside a 95% interval


@dataclass(frozen=True)
class ForestGrid:
    """The values of the forest's hyperparameters that a search tries."""

    max_features: tuple[MaxFeatures, ...]
    max_depth: tuple[int | None, ...]
    min_samples_leaf: tuple[int, ...]
    max_samples: tuple[float, ...]

    def __post_init__(self) -> None:
        for key, values in vars(self).items():
            require(self, key, 0 < len(set(values)) == len(values), "one or more values, none repeated")
        require(self, "max_features", all(map(_is_share, self.max_features)), f"each {SHARE}, sqrt or log2")
        require(self, "max_depth", all(x is None or x >= 1 for x in self.max_depth), "each at least 1, or null")
        require(self, "min_samples_leaf", min(self.min_samples_leaf) >= 1, "each at least 1")
        require(self, "max_samples", all(map(_is_share, self.max_samples)), f"each {SHARE}")


@dataclass(frozen=True)
class TuningConfig:
    grid: ForestGrid
    finalists: int
    seeds: int

    def __post_init__(self) -> None:
        require_at_least(self, finalists=1, seeds=1)


@dataclass(frozen=True)
class NestedConfig:
    enabled: bool


@dataclass(frozen=True)
class HoldoutConfig:
    group_sizes: tuple[int, ...]
    unseen_folds: int
    repeats: int
    coverage_floors: tuple[float, ...]

    def __post_init__(self) -> None:
        require_at_least(self, unseen_folds=2, repeats=1)
        require(self, "group_sizes", all(size >= 1 for size in self.group_sizes), "each at least 1")
        require(self, "coverage_floors", all(0 <= x <= 1 for x in self.coverage_floors), "shares, from 0 to 1")


@dataclass(frozen=True)
class ControlsConfig:
    """How many times each control is drawn. 0 turns it off."""

    shuffled_scores: int
    shuffled_profiles: int
    shuffled_wals: int
    noise: int

    def __post_init__(self) -> None:
        require_at_least(self, **dict.fromkeys(vars(self), 0))


@dataclass(frozen=True)
class SelectionConfig:
    top: tuple[int, ...]
    budget_sets: int

    def __post_init__(self) -> None:
        require(self, "top", all(k >= 1 for k in self.top), "each at least 1")
        require_at_least(self, budget_sets=0)


@dataclass(frozen=True)
class BiasConfig:
    shuffled_scores: int
    mantel_permutations: int

    def __post_init__(self) -> None:
        require_at_least(self, shuffled_scores=1, mantel_permutations=1)


@dataclass(frozen=True)
class ExperimentsConfig:
    """The parameters that every experiment is given."""

    tuning: TuningConfig
    nested: NestedConfig
    holdout: HoldoutConfig
    controls: ControlsConfig
    selection: SelectionConfig
    bias: BiasConfig
    resamples: int


@dataclass(frozen=True)
class EvaluateConfig:
    enabled: bool


def _is_share(value: MaxFeatures) -> bool:
    return isinstance(value, str) or 0 < value <= 1


PAPERS_FOREST = ForestConfig(engine="pairs", trees=200, max_features=0.5, seed=42)
