"""A topic of the report, its answer, and the rules by which a number becomes a verdict."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from types import ModuleType
from typing import Any, Generic, TypeVar

import pandas as pd
from scipy.special import bdtrc

from glotlab.plugins import entries
from glotlab.report.style import Drawing
from glotlab.report.tables import Table
from glotlab.report.wording import LEVEL, probability

Run = TypeVar("Run")
Figures = Iterator[tuple[str, Drawing]]  # Each figure comes with the name of its files.


class Verdict(StrEnum):
    YES = "Yes"
    PARTLY = "Partly"
    OPPOSITE = "The opposite"  # There is no plain "No": a test that finds nothing leaves the question open.
    OPEN = "Not settled"
    UNTESTED = "No test"
    SKIPPED = "Skipped"
    WITHHELD = "No verdict"  # The whole run is too small.


@dataclass(frozen=True)
class Claim:
    subject: str  # the learner, the model or the view
    verdict: Verdict
    finding: str  # It also stands in the summary, so it must be true on its own.
    detail: str = ""
    plain: str = ""  # The finding for the page's opening, in words that need no definition.


@dataclass(frozen=True)
class Answer:
    claims: Sequence[Claim]
    uncertainty: str
    tables: Sequence[Table] = ()
    scale: str = ""  # the size of the experiment, if it is not that of the whole study
    see: Sequence[str] = ()  # the names of other topics' figures that also bear on this answer


@dataclass(frozen=True)
class Topic(Generic[Run]):
    key: str  # its anchor on the page
    question: str
    paper: str  # the paper's answer
    answer: Callable[[Run], Answer]
    figures: Callable[[Run], Figures] | None = None
    place: float = math.inf  # Topics are shown in ascending order of this.


def topics_in(package: ModuleType) -> list[Topic[Any]]:
    """The `TOPICS` of every module in the package, in the order of the page."""
    topics = [topic for in_module in entries(package, "TOPICS").values() for topic in in_module]
    return sorted(topics, key=lambda topic: topic.place)


def skipped(subject: str, reason: str) -> Claim:
    return Claim(subject, Verdict.SKIPPED, f"This run left it out: {reason}.")


def by_test(p: float, direction: float = 1) -> Verdict:
    if not (p < LEVEL and direction):
        return Verdict.OPEN
    return Verdict.YES if direction > 0 else Verdict.OPPOSITE


def by_interval(low: float, high: float) -> Verdict:
    if not low < high or low <= 0 <= high:
        return Verdict.OPEN
    return Verdict.YES if low > 0 else Verdict.OPPOSITE


def by_count(low: "pd.Series[float]", high: "pd.Series[float]") -> Verdict:
    """Judge many 95% intervals. Each lies above zero by chance once in 40 times, so a few of them show nothing."""
    above, total = int((low > 0).sum()), len(low)
    if above == total or (high < 0).all():
        return Verdict.YES if above else Verdict.OPPOSITE
    return Verdict.PARTLY if bdtrc(above - 1, total, LEVEL / 2) < LEVEL else Verdict.OPEN


def checked(verdict: Verdict, *checks: Verdict) -> Verdict:
    """A verdict that a second look at the same question does not bear out holds only in part."""
    if all(check == verdict for check in checks):
        return verdict
    if Verdict.YES in (verdict, *checks):
        return Verdict.OPEN if Verdict.OPPOSITE in (verdict, *checks) else Verdict.PARTLY
    return Verdict.OPEN


def power_caveat(least_p: float, sample: str) -> str:
    """A warning if the test's least possible p is not significant, and otherwise nothing."""
    if least_p < LEVEL:
        return ""
    return f"With {sample}, p cannot fall below {probability(min(least_p, 1))}, so this test could show nothing."
