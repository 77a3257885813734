"""How hard are the impossible languages of Kallini et al. 2024, beside the original order?"""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from glotlab.errors import naming, require
from glotlab.findings import Findings, NotEnoughData
from glotlab.order.curves import Points
from glotlab.order.grid import Curve, Experiment
from glotlab.order.perturbations import perturbation
from glotlab.order.variants import Unit, Variant


@dataclass(frozen=True)
class Impossible(Experiment):
    unit: Unit
    perturbations: tuple[str, ...]

    position: ClassVar[int] = 2

    def __post_init__(self) -> None:
        others = set(self.perturbations) - {"original", "mallows"}
        rule = "one or more names other than original and mallows, none repeated"
        require(self, "perturbations", 0 < len(self.perturbations) == len(others), rule)
        with naming("perturbations"):
            for name in self.perturbations:
                perturbation(name)

    def variants(self, curve: Curve, seed: int) -> list[Variant]:
        return [Variant(name, None, seed, self.unit) for name in self.perturbations]

    def analyse(self, points: Points) -> Findings:
        return impossible_languages(points.of(self), self)


def impossible_languages(points: pd.DataFrame, config: Impossible) -> Findings:
    """ΔS of each named perturbation, and its mean and range over the languages."""
    found = Findings.of()
    with found.part("impossible", "the impossible languages"):
        if points.empty:
            raise NotEnoughData("impossible.learner is null")
        rows = points[points["perturbation"].isin(config.perturbations) & (points["unit"] == config.unit)]
        summary = rows.groupby("perturbation")["delta"].agg(["mean", "min", "max"]).add_prefix("delta_")
        found.tables["languages"] = rows.drop(columns="theta")
        found.tables["summary"] = summary.sort_values("delta_mean").reset_index()
    return found


EXPERIMENT = Impossible
