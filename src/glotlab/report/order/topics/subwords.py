"""Shuffling subwords against shuffling whole words."""

from collections.abc import Iterator

from matplotlib.lines import Line2D

from glotlab.report.order.looks import ThetaAxis, draw_curve
from glotlab.report.order.run import OrderRun, Row, interval_note, learner_of, positive_in, signed_rank_claim
from glotlab.report.style import GREY, INK, Drawing, legend, panels
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import isolated, joined, listed, number, with_p

QUESTION = "Does shuffling subwords cost more than shuffling words?"
PAPER_COST = "positive; most in Balto-Slavic and Uralic"
SAYS = {
    Verdict.YES: "Shuffling subwords costs more than shuffling words",
    Verdict.OPPOSITE: "Shuffling subwords costs less than shuffling words",
    Verdict.OPEN: "A difference is neither shown nor ruled out",
}


def answer(run: OrderRun) -> Answer:
    found = run.found["subword"]
    if "subword" in found.skips:
        return Answer([skipped("", found.skips["subword"].reason)], "")
    curves, languages, p = found.tables["curves"], found.tables["languages"], found.metrics["subword_p"]
    mean = "mean gap", found.metrics["subword_extra_mean"]
    verdict, finding, caveat = signed_rank_claim(languages["extra_mean"], p, run.sides, SAYS, mean)
    families = found.tables["families"].query("family != 'unlabelled'").sort_values("extra_mean", ascending=False)
    means = [f"{isolated(row['family'])} {number(row['extra_mean'], 3)}" for row in families.to_dict("records")]
    by_family = f"By family, with no test between them: {listed(means)}." if len(means) > 1 else ""
    detail = joined(f"Averaged over θ, the gap is {positive_in(languages['extra_mean'])}.", by_family, caveat)
    expected = "That is to be expected, since it also breaks up the words." if verdict == Verdict.YES else ""
    claim = Claim(learner_of(curves), verdict, joined(finding, expected), detail)
    frame = pick(languages, language="Language", family="Family", extra_mean="Mean over θ", extra_uniform="At θ = 0")
    table = Table("subwords", "The extra cost of shuffling subwords", frame, "In nats per token.")
    return Answer([claim], run.test_note("Wilcoxon's signed-rank test"), [table], run.scale(curves))


def comparison(run: OrderRun) -> Iterator[Row]:
    found, cells = run.found["subword"], {}
    if "subword" not in found.skips:
        cost = with_p(found.metrics["subword_extra_mean"], p := found.metrics["subword_p"])
        if len(families := found.tables["families"].query("family != 'unlabelled'")) > 2:
            cost += f"; most in {' and '.join(families.nlargest(2, 'extra_mean')['family'])}"
        cells[found.tables["curves"]["learner"].iloc[0]] = cost + run.sidedness(p)
    yield Row("Extra cost of shuffling subwords", PAPER_COST, cells, place=70)


def figures(run: OrderRun) -> Figures:
    if not (tables := run.found["subword"].tables):
        return
    curves, languages = tables["curves"], tables["languages"].sort_values("family", kind="stable")
    titles = zip(languages["language"], languages["family"].fillna("").astype(str), strict=True)
    figure, axes = panels([f"{name}\n{family}" if family else name for name, family in titles], "ΔS")
    axis = ThetaAxis(curves["theta"])
    for ax, language in zip(axes, languages["language"], strict=True):
        rows, look = curves[curves["language"] == language], run.looks[language]
        draw_curve(ax, axis, rows[rows["unit"] == "subword"], color=look.colour, linestyle="--")
        draw_curve(ax, axis, rows[rows["unit"] == "word"], **look.point)
        ax.axhline(0, color=GREY, linewidth=0.6)
        axis.label(ax)
    dashed = Line2D([], [], color=INK, linestyle="--", label="subwords move")
    legend(figure, [dashed, Line2D([], [], color=INK, marker="o", label="words move")])
    note = run.note(curves, interval_note(curves))
    yield "subword", Drawing(figure, "Shuffling subwords against shuffling words", note)


TOPICS = [Topic("subwords", QUESTION, f"The extra cost is {PAPER_COST}.", answer, figures, place=50)]
