"""What the report says about one question, and the rules by which a number becomes a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd
from scipy.special import bdtrc

from glotlab.report.tables import Table
from glotlab.report.wording import LEVEL, probability


class Verdict(StrEnum):
    YES = "Yes"
    PARTLY = "Partly"
    OPPOSITE = "The opposite"  # there is no plain "No": a test that finds nothing leaves the question open
    OPEN = "Not settled"
    UNTESTED = "No test"
    SKIPPED = "Skipped"


@dataclass(frozen=True)
class Claim:
    subject: str  # the learner, the model or the view
    verdict: Verdict
    finding: str  # also stands in the summary, so it must be true on its own
    detail: str = ""


@dataclass(frozen=True)
class Answer:
    key: str
    question: str
    claims: Sequence[Claim]
    uncertainty: str
    paper: str
    scale: str
    figures: Sequence[str] = ()  # those that the run did not draw are left out
    tables: Sequence[Table] = ()

    @property
    def was_asked(self) -> bool:
        return any(claim.verdict != Verdict.SKIPPED for claim in self.claims)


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
    """For many 95% intervals. Each lies above zero by chance once in 40 times, so a few of them show nothing."""
    above, total = int((low > 0).sum()), len(low)
    if above == total or (high < 0).all():
        return Verdict.YES if above else Verdict.OPPOSITE
    return Verdict.PARTLY if bdtrc(above - 1, total, LEVEL / 2) < LEVEL else Verdict.OPEN


def power(least_p: float, units: str) -> str:
    """Says so if the test could not have rejected, whatever the data."""
    if least_p < LEVEL:
        return ""
    return f"With {units}, p cannot fall below {probability(min(least_p, 1))}, so this test could show nothing."
