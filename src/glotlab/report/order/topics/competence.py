"""How good each neural learner is: its surprisal beside the trigram's, on the same tokens in the original order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from glotlab.learners.registry import LEARNERS
from glotlab.report.order.looks import language_rows, rows_height
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun, Row
from glotlab.report.style import GREY, INK, Drawing, canvas, legend, row
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_count, skipped
from glotlab.report.wording import count, extent, in_sentence, joined, number

QUESTION = "Is the neural learner better than a simple n-gram model?"
UNCERTAINTY = (
    "The gap is the learner's surprisal minus the trigram's, on the same test tokens in the original order. Its 95% "
    "intervals are paired. Beating a trigram is the least to ask, and does not show that a learner behaves as a large "
    "model does."
)


def answer(run: OrderRun) -> Answer:
    if not run.gaps:
        return Answer([skipped("", next(iter(run.found["competence"].skips.values())).reason)], "")
    rows = pd.concat(gaps.assign(learner=LEARNERS[name].title) for name, gaps in run.gaps.items())
    headers = {"surprisal": "S", "ngram_surprisal": "N-gram S", "gap": "Gap", "gap_low": "Low", "gap_high": "High"}
    frame = pick(rows, learner="Learner", language="Language", **headers)
    note = "In nats per token, in the original order. Low and High are the 95% interval of the gap."
    table = Table("competence", "Each neural learner beside the trigram", frame, note)
    return Answer([claim(name, gaps, run.losing_note(name)) for name, gaps in run.gaps.items()], UNCERTAINTY, [table])


def claim(learner: str, gaps: pd.DataFrame, losing: str) -> Claim:
    title, total, mean = LEARNERS[learner].title, count(len(gaps), "language"), gaps["gap"].mean()
    wins, losses = (gaps["gap_high"] < 0).sum(), (gaps["gap_low"] > 0).sum()
    verdict = by_count(-gaps["gap_high"], -gaps["gap_low"])
    if verdict == Verdict.OPEN and by_count(gaps["gap_low"], gaps["gap_high"]) == Verdict.PARTLY:
        verdict = Verdict.OPPOSITE if mean > 0 else verdict  # It loses in more languages than chance would let.
    finding = (
        f"Its surprisal is {number(gaps['surprisal'].mean(), 3)} nats per token on average, and the trigram's "
        f"{number(gaps['ngram_surprisal'].mean(), 3)}. It is better in {wins} of {total}, and worse in {losses}."
    )
    sides = [f"{side} in {n} of {total}" for side, n in (("better", wins), ("worse", losses)) if n]
    plain = joined(
        f"Compared with a model that only counts short runs of tokens, the {in_sentence(title)} predicts unshuffled "
        f"text {' and '.join(sides) or 'neither clearly better nor clearly worse'}.",
        f"On average its surprisal is {number(abs(mean))} nats per token {'higher' if mean > 0 else 'lower'}.",
        "So its results may not hold for a better model." if losses else "",
    )
    return Claim(title, verdict, finding, joined(f"The gap is {extent(gaps['gap'], 3)}.", losing), plain)


def comparison(run: OrderRun) -> Iterator[Row]:
    cells = {name: number(gaps["gap"].mean(), 3) for name, gaps in run.gaps.items()}
    if cells:
        yield Row("S(original) minus the n-gram's", "", cells, place=5)


def figures(run: OrderRun) -> Figures:
    if not run.gaps:
        return
    figure = canvas(rows_height(run.looks) + 0.3, min(10, 2.5 + 4.5 * len(run.gaps)))
    axes = row(figure, 2 * len(run.gaps))
    for left, right, (name, gaps) in zip(axes[::2], axes[1::2], run.gaps.items(), strict=True):
        rows = gaps.set_index("language").reindex(list(run.looks))
        left.plot(rows["ngram_surprisal"], np.arange(len(rows)), "|", color=INK, markersize=8, markeredgewidth=1.3)
        language_rows(left, run.looks, rows["surprisal"])
        language_rows(right, run.looks, rows["gap"], (rows["gap_low"], rows["gap_high"]))
        right.axvline(0, color=GREY, linewidth=0.6)
        left.set(title=f"{LEARNERS[name].title}: S(original)", xlabel="nats per token")
        right.set(title="Gap to the trigram", xlabel="above 0, the trigram is better")
    neural = Line2D([], [], color=GREY, marker="o", markersize=5, linestyle="", label="neural learner")
    legend(figure, [neural, Line2D([], [], color=INK, marker="|", markersize=8, linestyle="", label="trigram")])
    note = run.note_on([run.learners[name] for name in run.gaps], "Bars are 95% intervals.", run.marker_note)
    yield "competence", Drawing(figure, "The neural learner beside the trigram", note)


TOPICS = [Topic("competence", QUESTION, NOT_IN_PAPER, answer, figures, place=12)]
