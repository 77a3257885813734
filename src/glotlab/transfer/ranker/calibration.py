"""How sure a prediction is, and which sources can be told apart, from errors on training targets held out in turn."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.transfer.protocols import without_script

COVERAGE = 0.9
FEW_TARGETS = 10  # fewer than these calibrate an interval only roughly


def margin(errors: Floats, target: Numbers) -> float:
    """The error that 90% stay within. Unknown with one target, since nothing could be held out.

    Conformal prediction raises the quantile by 1/n for n independent cases. One target's errors are neither
    independent nor all alike, so this takes n as the number of targets, and raises it by half as much.
    """
    usable = ~np.isnan(errors)
    if (count := len(np.unique(target[usable]))) < 2:
        return math.nan
    return float(np.quantile(errors[usable], min(1, COVERAGE * (1 + 0.5 / count))))


def telling_gap(merits: Floats, scores: Floats, target: Numbers) -> float:
    """The lead in merit at which a target's first choice beats another source nine times in ten.

    A logistic curve through even odds is fitted to all such duels. Those with equal scores say nothing about
    the order, and are left out, as in a sign test.
    """
    duels = pd.DataFrame({"merit": merits, "score": scores})
    firsts = duels.groupby(target)["merit"].idxmax().to_numpy()[target]
    leads, wins = merits[firsts] - merits, (np.sign(scores[firsts] - scores) + 1) / 2
    decided = (leads > 1e-9) & (wins != 0.5)
    leads, wins = leads[decided], wins[decided]
    if not len(leads) or target.max() == 0:
        return math.inf
    # One drawn duel is added, so that a small table with no upset does not tell every two sources apart.
    leads, wins = np.append(leads, np.median(leads)), np.append(wins, 0.5)
    steepness = np.geomspace(1e-2, 1e2, 200) / leads.mean()
    odds = steepness[:, None] * leads
    best = (wins * odds - np.logaddexp(0, odds)).sum(axis=1).argmax()
    return float(math.log(COVERAGE / (1 - COVERAGE)) / steepness[best]) if best else math.inf


def source_groups(rows: pd.DataFrame) -> list[int]:
    """A source joins the earliest group whose leader it cannot be told from, or else leads a new one.

    A wide interval can thus put it in an earlier group than a surer source above it.
    """
    leaders: list[Mapping[Hashable, Any]] = []
    groups = []
    for row in rows.to_dict("records"):
        group = next((place for place, first in enumerate(leaders) if not _apart(first, row)), len(leaders))
        if group == len(leaders):
            leaders.append(row)
        groups.append(group + 1)
    return groups


def _apart(first: Mapping[Hashable, Any], row: Mapping[Hashable, Any]) -> bool:
    if first["basis"] == row["basis"] == "predicted":  # the doubt about the target's level is common to both
        gap = max(first["gap"], row["gap"])
    else:
        gap = np.hypot(first["margin"], row["margin"])
    return bool(first["score"] - row["score"] > gap)


def told_apart_correctly(rows: pd.DataFrame) -> float:
    """Of the sources that `rank` would set below its first choice, the share that do score below it, ties aside."""
    first = rows.loc[rows.groupby("target")["predicted"].transform("idxmax")].set_axis(rows.index)
    apart = first["predicted"] - rows["predicted"] > np.maximum(first["gap"], rows["gap"])
    return float((first["score"] > rows["score"])[apart & (first["score"] != rows["score"])].mean())


def calibration_notes(pairs: pd.DataFrame) -> list[str]:
    """`Predictor` holds out a target in one script at a time, and so tests it with the other's scores at hand."""
    languages = without_script(pairs["target"].drop_duplicates())
    if not (twice := ", ".join(languages[languages.duplicated()].unique())):
        return []
    return [
        f"Some targets come in several scripts ({twice}). Intervals and groups are calibrated with one script held "
        "out at a time, so they may be too narrow for a new language."
    ]
