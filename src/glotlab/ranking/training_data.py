"""The scores that advice is learned from: ATLAS's, a task's published tables, or the user's own table."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glotlab.languages.names import resolve
from glotlab.ranking.grouping import group_means, group_numbers
from glotlab.ranking.tasks import PRETRAINING, TASKS, PublishedTable
from glotlab.scores.matrix import atlas_table
from glotlab.scores.score_table import ScoreTable
from glotlab.transfer.config import ATLAS_ROUNDING


@dataclass(frozen=True)
class Reference:
    table: ScoreTable
    scope: str  # what the scores mean
    rests_on: str  # completes "The advice rests on …"
    task: str | None = None  # None for the user's own table. A task's scores come from a setup that is not the user's
    published: pd.DataFrame = field(default_factory=pd.DataFrame)  # source, target, score and origin, as published
    credits: tuple[str, ...] = ()
    rounding: float = 0.0  # how far a measured score may be from what was printed
    bounds: tuple[float, float] = (-math.inf, math.inf)  # of a possible score

    def summary(self) -> dict[str, Any]:
        return {"task": self.task, "scope": self.scope, "rests_on": self.rests_on, "credits": list(self.credits)}


def own_reference(table: ScoreTable, file: str | None = None) -> Reference:
    name = file or "your table"
    scope = f"Scores are on the scale of {name}, where {'lower' if table.lower_is_better else 'higher'} is better."
    return Reference(table, scope, f"{_extent(table.pairs)} in {name}.")


def atlas_reference() -> Reference:
    table = atlas_table()
    measured = table.pairs[table.pairs["measured"]]
    return Reference(
        table,
        "Scores are ATLAS's Bilingual Transfer Scores, and concern bilingual pretraining: "
        "above 0 the source helps the target, and below 0 it interferes.",
        f"the similarity of languages, for the most part. ATLAS measured only {len(measured)} pairs, among "
        f"{measured['target'].nunique()} large languages, and its {len(table.pairs) - len(measured):,} estimates "
        "count as weak evidence.",
        PRETRAINING,
        table.pairs[["source", "target", "score"]].assign(origin="ATLAS"),
        ("Longpre et al. 2026 (ATLAS)",),
        ATLAS_ROUNDING,
    )


def task_reference(name: str, published: pd.DataFrame) -> Reference:
    """`published` has the `published_scores` of some or all of the task's tables."""
    task, origins = TASKS[name], set(published["origin"].unique())
    pairs = combined(published)
    pairs["score"] = pairs["score"].clip(0, task.ceiling)
    languages = {code: resolve(code).language for code in {*pairs["source"], *pairs["target"]}}
    tables = f", combined from {len(origins)} tables" if len(origins) > 1 else ""
    studies = dict.fromkeys(table.study for table in task.tables if table.origin in origins)
    return Reference(
        ScoreTable(pairs, languages, (), False, []),
        f"Scores are {task.measure}.",
        f"published scores for {_extent(pairs)}{tables}. Your own data and model will score differently.",
        name,
        published,
        tuple(f"{study.credit}, github.com/{study.repository}" for study in studies),
        bounds=(0, task.ceiling),
    )


def published_scores(table: PublishedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """A row a pair of languages, with the columns source, target, score and origin.

    A language may have several data sets, named as in en_ewt. A target's test sets are averaged. A source counts with
    its best training set for that target, since nobody would train on its smallest or oddest one.
    """
    training, test = rows[table.study.source], rows[table.study.target]
    codes = {
        name: resolve(name.partition("_")[0]).language.code
        for name in {*training.unique(), *test.unique()}
        if not (table.study.left_out and re.match(table.study.left_out, name))
    }
    scores = pd.DataFrame(
        {
            "source": training.map(codes),
            "target": test.map(codes),
            "training": training,
            "score": rows[table.score] * table.factor,
        }
    ).dropna()
    by_training_set = scores[scores["source"] != scores["target"]].groupby(["source", "target", "training"]).mean()
    return by_training_set.groupby(["source", "target"]).max().reset_index().assign(origin=table.origin)


def _extent(pairs: pd.DataFrame) -> str:
    counts = {"pair": len(pairs), "source": pairs["source"].nunique(), "target": pairs["target"].nunique()}
    return "{} of {} and {}".format(*(f"{count:,} {what}{'s' * (count != 1)}" for what, count in counts.items()))


ROUNDS = 50  # of alternating means. The offsets settle sooner, the more sources the tables share


def combined(scores: pd.DataFrame) -> pd.DataFrame:
    """A row a pair, from the columns source, target, score and origin, which names the table.

    A pair that every table of its target has gets their mean. Where some lack it, the mean of the others would carry
    their level, so each table's offset for that target is taken out: score = pair + offset, by least squares.
    """
    pair, target = group_numbers(scores, ["target", "source"]), group_numbers(scores, ["target"])
    row = group_numbers(scores, ["target", "origin"])  # a target in one table
    values, offsets = scores["score"].to_numpy(float), np.zeros(row.max() + 1)
    for _ in range(ROUNDS):
        offsets = group_means(values - group_means(values - offsets[row], pair)[pair], row)
    target_of_row = target[np.unique(row, return_index=True)[1]]
    offsets -= group_means(offsets, target_of_row)[target_of_row]
    pairs = scores[["source", "target"]].drop_duplicates().sort_values(["target", "source"], ignore_index=True)
    return pairs.assign(score=group_means(values - offsets[row], pair))


def combined_from_others(scores: pd.DataFrame) -> "pd.Series[float]":
    """For each row, the pair's combined score in the other tables, or NaN if they lack it."""
    found = pd.Series(np.nan, scores.index)
    for _, own in scores.groupby("origin"):
        if len(others := scores.drop(own.index)):
            found[own.index] = own[["source", "target"]].merge(combined(others), how="left")["score"].to_numpy()
    return found
