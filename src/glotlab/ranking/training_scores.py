"""The scores that the model learns from: ATLAS's, a task's published tables combined, or the user's own table."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from glotlab.languages.names import resolve
from glotlab.ranking.grouping import group_means, group_numbers
from glotlab.ranking.tasks import PRETRAINING, TASKS, PublishedTable
from glotlab.scores.matrix import atlas_table
from glotlab.scores.score_table import ScoreTable
from glotlab.transfer.config import ATLAS_ROUNDING

OFFSET_ITERATIONS = 50  # The more sources the tables share, the sooner their offsets converge.


@dataclass(frozen=True)
class TrainingScores:
    """A score table, with what the output says about where it comes from."""

    table: ScoreTable
    scope: str  # a sentence on what the scores mean
    rests_on: str  # completes "The advice rests on …"
    task: str | None = None  # None for the user's own table. A task's scores come from someone else's setup
    published: pd.DataFrame = field(default_factory=pd.DataFrame)  # source, target, score and origin, as published
    credits: tuple[str, ...] = ()
    rounding: float = 0.0  # the largest rounding error of a published score
    bounds: tuple[float, float] = (-math.inf, math.inf)  # the lowest and the highest possible score

    @classmethod
    def from_table(cls, table: ScoreTable, file: str | None = None) -> Self:
        """The user's own table."""
        name, direction = file or "your table", "lower" if table.lower_is_better else "higher"
        return cls(
            table,
            scope=f"Scores are on the scale of {name}, where {direction} is better.",
            rests_on=f"{_describe_size(table.pairs)} in {name}.",
        )

    @classmethod
    def from_atlas(cls) -> Self:
        table = atlas_table()
        measured = table.pairs[table.pairs["measured"]]
        return cls(
            table,
            scope="Scores are ATLAS's Bilingual Transfer Scores, and concern bilingual pretraining: "
            "above 0 the source helps the target, and below 0 it interferes.",
            rests_on=f"the similarity of languages, for the most part. ATLAS measured only {len(measured)} pairs, "
            f"among {measured['target'].nunique()} large languages, and its {len(table.pairs) - len(measured):,} "
            "estimates count as weak evidence.",
            task=PRETRAINING,
            published=table.pairs[["source", "target", "score"]].assign(origin="ATLAS"),
            credits=("Longpre et al. 2026 (ATLAS)",),
            rounding=ATLAS_ROUNDING,
        )

    @classmethod
    def from_task(cls, name: str, published: pd.DataFrame) -> Self:
        """`published` has the `published_scores` of some or all of the task's tables."""
        task, origins = TASKS[name], set(published["origin"].unique())
        pairs = combine_tables(published)
        pairs["score"] = pairs["score"].clip(0, task.ceiling)
        languages = {code: resolve(code).language for code in {*pairs["source"], *pairs["target"]}}
        tables = f", combined from {len(origins)} tables" if len(origins) > 1 else ""
        publications = dict.fromkeys(table.publication for table in task.tables if table.origin in origins)
        return cls(
            ScoreTable(pairs, languages, (), False, []),
            scope=f"Scores are {task.measure}.",
            rests_on=f"published scores for {_describe_size(pairs)}{tables}. "
            "Your own data and model will score differently.",
            task=name,
            published=published,
            credits=tuple(f"{one.credit}, github.com/{one.repository}" for one in publications),
            bounds=(0, task.ceiling),
        )

    def summary(self) -> dict[str, Any]:
        return {"task": self.task, "scope": self.scope, "rests_on": self.rests_on, "credits": list(self.credits)}


def _describe_size(pairs: pd.DataFrame) -> str:
    counts = {"pair": len(pairs), "source": pairs["source"].nunique(), "target": pairs["target"].nunique()}
    return "{} of {} and {}".format(*(f"{count:,} {what}{'s' * (count != 1)}" for what, count in counts.items()))


def published_scores(table: PublishedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Reduce a published file's rows to one for each pair of languages: source, target, score and origin.

    A language may have several data sets, named as in en_ewt. A target's test sets are averaged. A source counts with
    its best training set for that target, since nobody would train on its smallest or oddest one.
    """
    training, test = rows[table.publication.source], rows[table.publication.target]
    codes = {
        name: resolve(name.partition("_")[0]).language.code
        for name in {*training.unique(), *test.unique()}
        if not (table.publication.left_out and re.match(table.publication.left_out, name))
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


def combine_tables(scores: pd.DataFrame) -> pd.DataFrame:
    """One score for each pair, from rows of source, target, score and origin, which names a row's table.

    The tables may differ in their languages, and one may score a target higher than another does. A plain mean would
    then favour the pairs that only the higher table has. So we fit score = pair's score + table's offset for the
    target, by least squares. A pair that is in all of its target's tables gets their mean.
    """
    pair, target = group_numbers(scores, ["target", "source"]), group_numbers(scores, ["target"])
    row = group_numbers(scores, ["target", "origin"])  # a target in one table
    values, offsets = scores["score"].to_numpy(float), np.zeros(row.max() + 1)
    for _ in range(OFFSET_ITERATIONS):  # alternate between the pairs' means and the offsets
        offsets = group_means(values - group_means(values - offsets[row], pair)[pair], row)
    target_of_row = target[np.unique(row, return_index=True)[1]]
    offsets -= group_means(offsets, target_of_row)[target_of_row]
    pairs = scores[["source", "target"]].drop_duplicates().sort_values(["target", "source"], ignore_index=True)
    return pairs.assign(score=group_means(values - offsets[row], pair))


def combine_other_tables(scores: pd.DataFrame) -> "pd.Series[float]":
    """For each row, the pair's combined score in the other tables, or NaN if they lack it."""
    found = pd.Series(np.nan, scores.index)
    for _, own in scores.groupby("origin"):
        if len(others := scores.drop(own.index)):
            found[own.index] = own[["source", "target"]].merge(combine_tables(others), how="left")["score"].to_numpy()
    return found
