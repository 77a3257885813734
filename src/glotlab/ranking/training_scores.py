"""The scores that the model learns from: ATLAS's, a task's published tables combined, or the user's own table."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glotlab.arrays import Floats
from glotlab.languages.names import resolve
from glotlab.ranking.grouping import group_means, group_numbers
from glotlab.ranking.relative_model import (
    DEFAULT_SETTINGS,
    SETTINGS_FOR_ATLAS,
    SETTINGS_FOR_PUBLISHED_SCORES,
    SETTINGS_FOR_SILVER_SCORES,
    RankerSettings,
)
from glotlab.ranking.tasks import ENCODERS, PRETRAINING, TASKS, PublishedTable
from glotlab.scores.matrix import atlas_table
from glotlab.scores.score_table import ScoreTable
from glotlab.transfer.config import ATLAS_ROUNDING

OFFSET_ITERATIONS = 50  # The more sources the tables share, the sooner their offsets converge.
TINY_TEST_SET = 120  # examples. The sampling error of such a score is as large as the differences between sources
SILVER_ERROR = 3  # with automatic labels, its error is taken to be this many times that
MAX_SKEW = 1  # positive scores that are more skewed than this may be modelled on a log scale


class ModelScale(NamedTuple):
    """The scale that the model works on. Higher is better, and positive, skewed scores are replaced by their logs."""

    sign: int = 1
    is_log: bool = False

    @classmethod
    def of(cls, table: ScoreTable) -> "ModelScale":
        """Take logs if the scores are skewed, and a log-normal distribution is likelier than a normal one."""
        scores, sign = table.pairs["score"], -1 if table.lower_is_better else 1
        if not (scores.min() > 0 and float(scores.skew()) > MAX_SKEW):  # type: ignore[arg-type]
            return cls(sign)
        logs = np.log(scores.to_numpy(float))
        return cls(sign, bool(logs.std() * np.exp(logs.mean()) < scores.std(ddof=0)))

    def to_model(self, scores: ArrayLike) -> Floats:
        return np.asarray(self.sign * (np.log(scores) if self.is_log else np.asarray(scores)), float)

    def to_user(self, values: ArrayLike) -> Floats:
        signed = self.sign * np.asarray(values, float) + 0.0  # the sum turns -0.0 into 0.0
        # exp(log(x)) can miss x in the last digit. Rounding gives a measured score back as the user wrote it.
        return np.asarray(np.char.mod("%.14g", np.exp(signed)) if self.is_log else signed, float)


class Studies(NamedTuple):
    """The published tables behind a task's combined scores."""

    scores: pd.DataFrame  # source, target, score and origin
    ceiling: float  # the best possible score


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
    settings: RankerSettings = DEFAULT_SETTINGS
    scale: ModelScale = ModelScale()  # noqa: RUF009
    studies: Studies | None = None  # only for a task of TASKS
    encoder: str | None = None  # the user's, as a key of ENCODERS
    pretrained: frozenset[str] | None = None  # the languages that the tables' encoder has seen, if they have one

    @classmethod
    def from_table(cls, table: ScoreTable, file: str | None = None) -> Self:
        """The user's own table."""
        name, direction = file or "your table", "lower" if table.lower_is_better else "higher"
        scale = ModelScale.of(table)
        logs = " They are positive and skewed, so they are modelled on a log scale." * scale.is_log
        return cls(
            table,
            scope=f"Scores are on the scale of {name}, where {direction} is better.{logs}",
            rests_on=f"{_describe_size(table.pairs)} in {name}.",
            scale=scale,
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
            settings=SETTINGS_FOR_ATLAS,
        )

    @classmethod
    def from_task(cls, name: str, published: pd.DataFrame, encoder: str | None = None) -> Self:
        """`published` has the `published_scores` of some or all of the task's tables.

        Only the tables of the user's `encoder` are used, unless it has none.
        """
        task = TASKS[name]
        if (is_own := published["encoder"] == encoder).any():
            published = published[is_own]
        published, pretrained = _most_relevant(published)
        pairs, origins = combine_tables(published), set(published["origin"].unique())
        pairs["score"] = pairs["score"].clip(0, task.ceiling)
        pairs["noise"] = pairs["target"].map(published.groupby("target")["error"].max() * task.ceiling) ** 2
        languages = {code: resolve(code).language for code in {*pairs["source"].unique(), *pairs["target"].unique()}}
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
            settings=SETTINGS_FOR_SILVER_SCORES if published["is_silver"].any() else SETTINGS_FOR_PUBLISHED_SCORES,
            studies=Studies(published, task.ceiling),
            encoder=encoder,
            pretrained=pretrained,
        )

    def encoders_for(self, target: str) -> list[str]:
        """The keys in ENCODERS of the encoders that a target's scores are for. It is empty if the tables have none."""
        if self.pretrained is None:
            return []
        own = self.published[self.published["target"] == target]
        used = list((own if len(own) else self.published)["encoder"].unique())
        return [key for key in used if target in ENCODERS[key].languages] or used

    def summary(self) -> dict[str, Any]:
        return {"task": self.task, "scope": self.scope, "rests_on": self.rests_on, "credits": list(self.credits)}


def _most_relevant(published: pd.DataFrame) -> tuple[pd.DataFrame, frozenset[str] | None]:
    """The rows that say most about each target, and the languages that count as pretrained on.

    Test sets that people labelled come before automatic ones. Then encoders that were pretrained on the target come
    before the others, which nobody would choose for it.
    """
    encoders = {key: ENCODERS[key].languages for key in published["encoder"].unique() if key}
    if not encoders:
        return published, None
    has_seen = sum((published["encoder"] == key) & published["target"].isin(own) for key, own in encoders.items())
    relevance = 2 * ~published["is_silver"] + has_seen
    is_kept = relevance == relevance.groupby(published["target"]).transform("max")
    unseen = published["target"][is_kept & (has_seen == 0)].unique()
    return published[is_kept], frozenset[str]().union(*encoders.values()).difference(unseen)


def _describe_size(pairs: pd.DataFrame) -> str:
    counts = {"pair": len(pairs), "source": pairs["source"].nunique(), "target": pairs["target"].nunique()}
    return "{} of {} and {}".format(*(f"{count:,} {what}{'s' * (count != 1)}" for what, count in counts.items()))


def published_scores(table: PublishedTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Reduce a published file's rows to one for each pair of languages: source, target, score and origin.

    Further columns are the table's `encoder` and `is_silver`, and the `error` of a tiny test set's scores, as a
    share of the ceiling. It is 0 for any other.

    A language may have several data sets, named as in en_ewt. A target's test sets are averaged. A source counts with
    its best training set for that target, since nobody would train on its smallest or oddest one.
    """
    if (publication := table.publication).is_matrix:
        rows = rows.rename(columns={rows.columns[0]: publication.source})
        rows = rows.melt(publication.source, var_name=publication.target, value_name=table.score)
    training, test = rows[publication.source], rows[publication.target]
    codes = {
        name: resolve(re.split("[_ ]", name)[0]).language.code
        for name in {*training.unique(), *test.unique()}
        if not (publication.left_out and re.match(publication.left_out, name))
    }
    size = rows[table.test_size] if isinstance(table.test_size, str) else table.test_size
    error = (size <= TINY_TEST_SET) * 0.5 / size**0.5 * (SILVER_ERROR if table.is_silver else 1)  # binomial, at 50%
    scores = pd.DataFrame(
        {
            "source": training.map(codes),
            "target": test.map(codes),
            "training": training,
            "score": rows[table.score] * table.factor,
            "error": error,
        }
    ).dropna()
    by_training_set = scores[scores["source"] != scores["target"]].groupby(["source", "target", "training"]).mean()
    best = by_training_set.groupby(["source", "target"]).max().reset_index()
    return best.assign(origin=table.origin, encoder=table.encoder, is_silver=table.is_silver)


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
