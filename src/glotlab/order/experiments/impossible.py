"""How hard are other orders: the impossible languages of Kallini et al. 2024, those of the tree, or the user's own?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from glotlab.errors import naming
from glotlab.findings import Findings, NotEnoughData
from glotlab.order.curves import Points, controls_of
from glotlab.order.grid import Curve, Experiment
from glotlab.order.markers import CONTROLS, MARKER_RULES
from glotlab.order.perturbations import LOCAL, is_by_length_or_sentence
from glotlab.order.rules import COPY, perturbation_name, tree_rule, unit_of, variants_of
from glotlab.order.variants import Unit, Variant
from glotlab.settings import require


@dataclass(frozen=True)
class Impossible(Experiment):
    unit: Unit
    perturbations: tuple[str, ...]

    position: ClassVar[int] = 2

    def __post_init__(self) -> None:
        with naming("perturbations"):
            others = set(self.names) - {"original", "mallows"}
        rule = "one or more names other than original and mallows, none repeated"
        require(self, "perturbations", 0 < len(self.perturbations) == len(others), rule)
        can_move_subwords = all(is_by_length_or_sentence(name) or name in MARKER_RULES for name in others)
        require(
            self, "unit", self.unit == "word" or can_move_subwords, "word, since some perturbations see whole words"
        )

    @property
    def names(self) -> list[str]:
        return list(map(perturbation_name, self.perturbations))

    def given_perturbations(self) -> tuple[str, ...]:
        return self.perturbations

    def variants(self, curve: Curve, seed: int) -> list[Variant]:
        return variants_of(dict(zip(self.names, self.perturbations, strict=True)), seed, self.unit)

    def analyse(self, points: Points) -> Findings:
        return impossible_languages(points.of(self), self)


def impossible_languages(points: pd.DataFrame, config: Impossible) -> Findings:
    """ΔS of each named perturbation, and its mean and range over the languages. The mean is the metric `<key>_delta`.

    The table `perturbations` says what each one is. `projective` is a control, although the other tree rules are
    measured against the original order, as it is.
    """
    found = Findings.of()
    with found.part("impossible", "the further perturbations"):
        if points.empty:
            raise NotEnoughData("impossible.learner is null")
        units = {name: unit_of(name, config.unit) for name in config.names}
        rows = points[points["unit"] == points["perturbation"].map(units)]
        summary = rows.groupby("perturbation")["delta"].agg(["mean", "min", "max"]).add_prefix("delta_")
        found.tables["languages"] = rows.drop(columns="theta")
        found.tables["summary"] = summary.sort_values("delta_mean").reset_index()
        controls = controls_of(rows)
        table = pd.DataFrame({"perturbation": config.names, "key": _keys(config.names)})
        table["kind"] = list(map(_kind, config.names))
        table["control"] = [controls.get(name, "original") for name in config.names]
        table["is_control"] = [name in (controls.get(name), "projective") for name in config.names]
        found.tables["perturbations"] = table
        for name, key in table.query("perturbation != control")[["perturbation", "key"]].to_numpy():
            found.metrics[f"{key}_delta"] = summary["delta_mean"][name]
    return found


def chosen_perturbations(found: Findings, default: Sequence[str]) -> dict[str, str]:
    """The key of each perturbation that the user chose, by name, with their own rules first. No control is among them.

    A user who keeps the `default` list has chosen only what they added to it.
    """
    if (table := found.tables.get("perturbations")) is None:
        return {}
    if set(default) <= set(table["perturbation"]):
        table = table[~table["perturbation"].isin(default)]
    table = table[~table["is_control"]].sort_values("kind", key=lambda kind: ~kind.isin(["own", "copy"]), kind="stable")
    return dict(zip(table["perturbation"], table["key"], strict=True))


def _kind(name: str) -> str:
    """`shuffle`, `marked_reversal` and `hop` are the three families of Kallini et al."""
    if name in CONTROLS:
        return "hop" if CONTROLS[name] == "no_hop" else "marked_reversal"
    if name in ("even_odd", "fresh_shuffle") or LOCAL.fullmatch(name):
        return "shuffle"
    if is_by_length_or_sentence(name):
        return "unmarked_reversal"
    return "tree" if tree_rule(name) else "copy" if name.startswith(COPY) else "own"


def _keys(names: Sequence[str]) -> list[str]:
    """Distinct names for files and metrics, in which DVC would read a dot or a colon as a separator."""
    keys: list[str] = []
    for name in names:
        key = re.sub(r"\W+", "_", name.replace(".py:", "_")).lower()
        while key in keys:
            key += "_"
        keys.append(key)
    return keys


EXPERIMENT = Impossible
