"""Reversed against forward orders: S(−θ) − S(θ)."""

import math
from collections.abc import Iterator

from glotlab.findings import Findings
from glotlab.report.order.looks import language_rows, rows_height
from glotlab.report.order.run import OrderRun, Row, learner_of, positive_in, signed_rank_claim
from glotlab.report.style import GREY, INK, Drawing, canvas
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import in_sentence, joined, number, with_p

QUESTION = "Is a reversed order harder than a forward one, at equal disorder?"
PAPER_MEDIAN = "0.096 (p = 0.0098)"
PAPER = f"Yes: the median is {PAPER_MEDIAN}, about 6% of ΔS at θ = 0."
SAYS = {
    Verdict.YES: "Reversed orders cost more than forward ones",
    Verdict.OPPOSITE: "Reversed orders cost less than forward ones",
    Verdict.OPEN: "An asymmetry is neither shown nor ruled out",
}


def answer(run: OrderRun) -> Answer:
    claims = [claim(found, run.sides) for found in run.learners.values()]
    return Answer(claims, run.test_note("Wilcoxon's signed-rank test"))


def claim(found: Findings, sides: int) -> Claim:
    learner, values = learner_of(found.tables["curves"]), found.tables["languages"]["asymmetry"]
    median, p = found.metrics["asymmetry_median"], found.metrics["asymmetry_p"]
    if math.isnan(median):
        return skipped(learner, found.skips["asymmetry"].reason)
    verdict, finding, caveat = signed_rank_claim(values, p, sides, SAYS, ("median", median))
    size = ""  # A consistent difference passes the test however small it is, so its size stands beside the verdict.
    if (mean := found.metrics["delta_irregular_mean"]) > 0:
        size = f"The median difference is {number(100 * abs(median) / mean, 1)}% of what a random order costs."
    detail = joined(f"S(−θ) − S(θ) is {positive_in(values)}.", caveat)
    plain = joined(f"For the {in_sentence(learner)}, {in_sentence(SAYS[verdict])}.", size, caveat)
    return Claim(learner, verdict, joined(finding, size), detail, plain)


def comparison(run: OrderRun) -> Iterator[Row]:
    def cell(found: Findings) -> str:
        p = found.metrics["asymmetry_p"]
        return with_p(found.metrics["asymmetry_median"], p) + run.sidedness(p)

    yield Row("Median asymmetry", PAPER_MEDIAN, run.cells("asymmetry_median", cell), place=20)


def figures(run: OrderRun) -> Figures:
    learners = [found for found in run.learners.values() if found.tables["languages"]["asymmetry"].notna().all()]
    if not learners:
        return
    figure = canvas(rows_height(run.looks), min(10, 4.8 * len(learners)))
    for ax, found in zip(figure.subplots(1, len(learners), sharex=True, squeeze=False).flat, learners, strict=True):
        values = found.tables["languages"].set_index("language")["asymmetry"][list(run.looks)]
        language_rows(ax, run.looks, values, (0 * values, values))
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.axvline(values.median(), color=INK, linewidth=0.8, linestyle="--")
        ax.set(title=learner_of(found.tables["curves"]), xlabel="S(−θ) − S(θ)")
    note = "A language's median over θ, in nats per token. The dashed line is the median over the languages."
    yield "asymmetry", Drawing(figure, "Reversed against forward orders", run.note_on(learners, note, run.marker_note))


TOPICS = [Topic("asymmetry", QUESTION, PAPER, answer, figures, place=20)]
