"""The n-gram learner against the transformer."""

import math

from glotlab.report.order.looks import MANY, legend_keys
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun
from glotlab.report.style import GREY, Drawing, canvas, legend
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import number

QUESTION = "Does the n-gram learner predict the transformer?"
UNCERTAINTY = (
    "A description, with no test: the points of one language are not independent, and any two curves that "
    "peak together correlate. It holds for a transformer of this size only."
)


def answer(run: OrderRun) -> Answer:
    found = run.found["agreement"]
    if "agreement" in found.skips:
        return Answer([skipped("", found.skips["agreement"].reason)], "")
    metrics, points = found.metrics, len(found.tables["agreement"])
    finding = f"Their ΔS have a correlation of {number(metrics['ngram_r'])} over the {points} points that both ran."
    detail = (
        "Rescaled on the other languages, the n-gram's ΔS predicts the transformer's for a held-out language with an "
        f"R² of {number(metrics['ngram_loo_r2'])}."
    )
    if not math.isnan(r := metrics["ngram_irregular_r"]):
        detail += f" Over the languages at θ = 0 alone, the correlation is {number(r)}."
    both = [found for name, found in run.learners.items() if name in ("ngram", "transformer")]
    claim = Claim("", Verdict.UNTESTED, finding, detail)
    return Answer([claim], UNCERTAINTY, scale=run.scales(both))


def figures(run: OrderRun) -> Figures:
    if not (tables := run.found["agreement"].tables):
        return
    figure = canvas(4.2, 6 if len(run.looks) <= MANY else 8)
    ax = figure.subplots()
    for language, rows in tables["agreement"].groupby("language"):
        ax.plot(rows["ngram"], rows["transformer"], linestyle="", markersize=5, **run.looks[str(language)].point)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    ax.set(xlabel="n-gram ΔS (nats per token)", ylabel="transformer ΔS")
    legend(figure, legend_keys(run.looks))
    points = "A point is a language at one θ, and the line is equality."
    note = run.note(run.learners["transformer"].tables["curves"], points, run.marker_note)
    yield "learners", Drawing(figure, "The n-gram learner against the transformer", note)


TOPICS = [Topic("learners", QUESTION, NOT_IN_PAPER, answer, figures, place=100)]
