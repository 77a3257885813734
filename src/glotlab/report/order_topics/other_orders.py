"""Reversed against forward orders: S(−θ) − S(θ)."""

import math
import textwrap
from collections.abc import Iterator

from matplotlib.lines import Line2D

from glotlab.findings import Findings
from glotlab.report.order_plots import ThetaAxis, draw_curve, language_rows, rows_height
from glotlab.report.order_run import (
    NOT_IN_PAPER,
    OrderRun,
    Row,
    interval_note,
    learner_of,
    positive_in,
    signed_rank_claim,
    the_interval,
)
from glotlab.report.style import GREY, INK, Drawing, canvas, legend, panels
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_count, skipped
from glotlab.report.wording import count, in_sentence, isolated, joined, listed, number, with_p, words

ASYMMETRY_QUESTION = "Is a reversed order harder than a forward one, at equal disorder?"
PAPER_MEDIAN = "0.096 (p = 0.0098)"
ASYMMETRY_PAPER = f"Yes: the median is {PAPER_MEDIAN}, about 6% of ΔS at θ = 0."
ASYMMETRY_SAYS = {
    Verdict.YES: "Reversed orders cost more than forward ones",
    Verdict.OPPOSITE: "Reversed orders cost less than forward ones",
    Verdict.OPEN: "An asymmetry is neither shown nor ruled out",
}


def asymmetry_answer(run: OrderRun) -> Answer:
    claims = [asymmetry_claim(found, run.sides) for found in run.learners.values()]
    return Answer(claims, run.test_note("Wilcoxon's signed-rank test"))


def asymmetry_claim(found: Findings, sides: int) -> Claim:
    learner, values = learner_of(found.tables["curves"]), found.tables["languages"]["asymmetry"]
    median, p = found.metrics["asymmetry_median"], found.metrics["asymmetry_p"]
    if math.isnan(median):
        return skipped(learner, found.skips["asymmetry"].reason)
    verdict, finding, caveat = signed_rank_claim(values, p, sides, ASYMMETRY_SAYS, ("median", median))
    size = ""  # A consistent difference passes the test however small it is, so its size stands beside the verdict.
    if (mean := found.metrics["delta_irregular_mean"]) > 0:
        size = f"The median difference is {number(100 * abs(median) / mean, 1)}% of what a random order costs."
    detail = joined(f"S(−θ) − S(θ) is {positive_in(values)}.", caveat)
    plain = joined(f"For the {in_sentence(learner)}, {in_sentence(ASYMMETRY_SAYS[verdict])}.", size, caveat)
    return Claim(learner, verdict, joined(finding, size), detail, plain)


def asymmetry_comparison(run: OrderRun) -> Iterator[Row]:
    def cell(found: Findings) -> str:
        p = found.metrics["asymmetry_p"]
        return with_p(found.metrics["asymmetry_median"], p) + run.sidedness(p)

    yield Row("Median asymmetry", PAPER_MEDIAN, run.cells("asymmetry_median", cell), place=20)


def asymmetry_figures(run: OrderRun) -> Figures:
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


ASYMMETRY_TOPICS = [
    Topic("asymmetry", ASYMMETRY_QUESTION, ASYMMETRY_PAPER, asymmetry_answer, asymmetry_figures, place=20)
]


SUBWORDS_QUESTION = "Does shuffling subwords cost more than shuffling words?"
PAPER_COST = "positive; most in Balto-Slavic and Uralic"
SUBWORDS_SAYS = {
    Verdict.YES: "Shuffling subwords costs more than shuffling words",
    Verdict.OPPOSITE: "Shuffling subwords costs less than shuffling words",
    Verdict.OPEN: "A difference is neither shown nor ruled out",
}


def subwords_answer(run: OrderRun) -> Answer:
    found = run.found["subword"]
    if "subword" in found.skips:
        return Answer([skipped("", found.skips["subword"].reason)], "")
    curves, languages, p = found.tables["curves"], found.tables["languages"], found.metrics["subword_p"]
    mean = "mean gap", found.metrics["subword_extra_mean"]
    verdict, finding, caveat = signed_rank_claim(languages["extra_mean"], p, run.sides, SUBWORDS_SAYS, mean)
    families = found.tables["families"].query("family != 'unlabelled'").sort_values("extra_mean", ascending=False)
    means = [f"{isolated(row['family'])} {number(row['extra_mean'], 3)}" for row in families.to_dict("records")]
    by_family = f"By family, with no test between them: {listed(means)}." if len(means) > 1 else ""
    detail = joined(f"Averaged over θ, the gap is {positive_in(languages['extra_mean'])}.", by_family, caveat)
    expected = "That is to be expected, since it also breaks up the words." if verdict == Verdict.YES else ""
    claim = Claim(learner_of(curves), verdict, joined(finding, expected), detail)
    frame = pick(languages, language="Language", family="Family", extra_mean="Mean over θ", extra_uniform="At θ = 0")
    table = Table("subwords", "The extra cost of shuffling subwords", frame, "In nats per token.")
    return Answer([claim], run.test_note("Wilcoxon's signed-rank test"), [table], run.scale(curves))


def subwords_comparison(run: OrderRun) -> Iterator[Row]:
    found, cells = run.found["subword"], {}
    if "subword" not in found.skips:
        cost = with_p(found.metrics["subword_extra_mean"], p := found.metrics["subword_p"])
        if len(families := found.tables["families"].query("family != 'unlabelled'")) > 2:
            cost += f"; most in {' and '.join(families.nlargest(2, 'extra_mean')['family'])}"
        cells[found.tables["curves"]["learner"].iloc[0]] = cost + run.sidedness(p)
    yield Row("Extra cost of shuffling subwords", PAPER_COST, cells, place=70)


def subwords_figures(run: OrderRun) -> Figures:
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


SUBWORDS_TOPICS = [
    Topic(
        "subwords", SUBWORDS_QUESTION, f"The extra cost is {PAPER_COST}.", subwords_answer, subwords_figures, place=50
    )
]


MOST_ACROSS = 7
IMPOSSIBLE_QUESTION = "Are “impossible” languages harder to learn?"
IMPOSSIBLE_PAPER = f"{NOT_IN_PAPER} The perturbations follow Kallini et al. (2024)."
PERTURBATIONS = (
    "Local k shuffles within windows of k, in one order that the seed draws. Even odd puts every other place first, "
    "partial reverse reverses after a random cut, and fresh shuffle draws a new order for each sentence."
)


def impossible_answer(run: OrderRun) -> Answer:
    found = run.found["impossible"]
    if "impossible" in found.skips:
        return Answer([skipped("", found.skips["impossible"].reason)], "")
    table, means = found.tables["languages"], found.tables["summary"].set_index("perturbation")["delta_mean"]
    sides = table.assign(above=table["delta_low"] > 0, below=table["delta_high"] < 0).groupby("perturbation")
    above, below = (sides[side].sum()[means.index] for side in ("above", "below"))
    total = table["language"].nunique()
    share = f"{(above == total).sum()} of {count(len(means), 'perturbation')}"
    finding = f"{the_interval(table, ' of ΔS')} lies above zero in every language for {share}."
    for name in means.index[above < total]:
        finding += f" For {words(name)} it lies above in {above[name]} of {total}"
        finding += f", and below in {below[name]}." if below[name] else "."
    detail = f"Mean ΔS is {listed(f'{number(mean, 3)} for {words(name)}' for name, mean in means.items())}."
    claim = Claim(learner_of(table), by_count(table["delta_low"], table["delta_high"]), finding, detail)
    return Answer([claim], f"{interval_note(table)} {PERTURBATIONS}", scale=run.scale(table))


def impossible_figures(run: OrderRun) -> Figures:
    if not (tables := run.found["impossible"].tables):
        return
    table, perturbations, looks = tables["languages"], tables["summary"]["perturbation"], run.looks
    down = math.ceil(len(perturbations) / MOST_ACROSS)
    across = math.ceil(len(perturbations) / down)
    figure = canvas(down * rows_height(looks) + 0.2, min(10, 3 + 2 * across))
    axes = list(figure.subplots(down, across, sharex=True, squeeze=False).flat)
    for unused in axes[len(perturbations) :]:
        unused.remove()
    for ax, name in zip(axes, perturbations, strict=False):
        rows = table[table["perturbation"] == name].set_index("language").reindex(list(looks))
        language_rows(ax, looks, rows["delta"], (rows["delta_low"], rows["delta_high"]))
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.set_title(textwrap.fill(words(name), 16))
        ax.tick_params(labelbottom=True)
        ax.locator_params(axis="x", nbins=3)
    figure.supxlabel("ΔS (nats per token)")
    note = run.note(table, "After Kallini et al. 2024.", interval_note(table), run.marker_note)
    yield "impossible", Drawing(figure, f"Impossible languages, moving {table['unit'].iloc[0]}s", note)


IMPOSSIBLE_TOPICS = [
    Topic("impossible", IMPOSSIBLE_QUESTION, IMPOSSIBLE_PAPER, impossible_answer, impossible_figures, place=90)
]


def comparison(run: OrderRun) -> Iterator[Row]:
    yield from asymmetry_comparison(run)
    yield from subwords_comparison(run)


TOPICS = [*ASYMMETRY_TOPICS, *SUBWORDS_TOPICS, *IMPOSSIBLE_TOPICS]
