"""The main curve: the extra surprisal ΔS as word order is disturbed."""

from collections.abc import Iterator, Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from glotlab.findings import Findings
from glotlab.order.curves import by_theta, extended_theta
from glotlab.report.order.looks import ENDS_NOTE, Looks, ThetaAxis, draw_curve, looks_of
from glotlab.report.order.run import OrderRun, Row, interval_note, learner_of, the_interval
from glotlab.report.style import FAINT, GREY, Drawing, panels
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, by_count
from glotlab.report.wording import count, exact, extent, in_sentence, isolated, joined, number, signed

QUESTION = "Does a disturbed word order make a language harder to learn?"
PAPER = "In every language ΔS peaks at a θ near 0, where the order is random."


def answer(run: OrderRun) -> Answer:
    curves = [found.tables["curves"] for found in run.learners.values()]
    uncertainty = " ".join(f"{learner_of(points)}: {interval_note(points)}" for points in curves)
    tables = [table(name, found, run.gaps.get(name)) for name, found in run.learners.items()]
    return Answer([claim(found) for found in run.learners.values()], uncertainty, tables)


def claim(found: Findings) -> Claim:
    curves, languages = found.tables["curves"], found.tables["languages"]
    rows = _most_disordered(curves).sort_values("delta", kind="stable")
    theta, above, below = rows["theta"].iloc[0], (rows["delta_low"] > 0).sum(), (rows["delta_high"] < 0).sum()
    order = "A random order" if theta == 0 else f"The order at θ = {exact(theta)}, the nearest to random that was run,"
    finding = (
        f"{order} changes surprisal by {signed(rows['delta'].mean(), 3)} nats per token on average. "
        f"{the_interval(rows)} lies above zero in {above} of {count(len(rows), 'language')}"
    )
    finding += f", and below it in {below}." if below else "."
    # Reversal disturbs the order too, and is the case that speaks against a plain yes.
    reversal = curves[curves["perturbation"] == "reverse"]
    harder, easier = (reversal["delta_low"] > 0).sum(), (reversal["delta_high"] < 0).sum()
    mirror = f"Exact reversal is harder than the original order in {harder}, and easier in {easier}."
    plain = (
        f"{'Shuffling the words at random' if theta == 0 else f'Shuffling the words at θ = {exact(theta)}'} makes "
        f"{above} of {count(len(rows), 'language')} harder for the {in_sentence(learner_of(curves))} to predict"
        f"{f', and {below} easier' if below else ''}. "
        f"ΔS is {number(rows['delta'].mean())} nats per token on average. {mirror}"
    )
    least, most = (f"{number(rows['delta'].iloc[end], 3)} in {isolated(rows['language'].iloc[end])}" for end in (0, -1))
    thetas, peaks = curves["theta"].nunique(), extent(languages["peak_theta"], None)
    detail = joined(
        f"ΔS runs from {least} to {most}." if len(rows) > 1 else "",
        f"Of the {thetas} values of θ, a language's highest ΔS is at {peaks}." if thetas > 2 else "",
        f"Exact reversal gives {extent(languages['delta_reverse'], 3)}.",
    )
    return Claim(
        learner_of(curves), by_count(rows["delta_low"], rows["delta_high"]), joined(finding, mirror), detail, plain
    )


def table(learner: str, found: Findings, gaps: pd.DataFrame | None) -> Table:
    rows = _most_disordered(found.tables["curves"])
    if gaps is not None:
        rows = rows.merge(gaps[["language", "ngram_surprisal"]], "left", "language")
    bits = found.tables["curves"].query("perturbation == 'original'").set_index("language")["bits_per_character"]
    frame = pick(
        found.tables["languages"].merge(rows, on="language").join(bits.rename("bits"), on="language"),
        language="Language",
        word_order="Order",
        surprisal_original="S(original)",
        delta=f"ΔS({exact(rows['theta'].iloc[0])})",
        delta_low="Low",
        delta_high="High",
        delta_reverse="ΔS(reversed)",
        asymmetry="Asymmetry",
        bits="Bits per character",
        ngram_surprisal="N-gram S(original)",
    )
    title = f"{learner_of(rows)}: surprisal by language"
    note = "In nats per token, but for the original order's bits per character. Low and High bound the ΔS before them."
    return Table(f"{learner}_languages", title, frame, f"{note} {interval_note(rows)}")


def comparison(run: OrderRun) -> Iterator[Row]:
    fine = {name: found for name, found in run.learners.items() if found.tables["curves"]["theta"].nunique() > 2}
    peaks = {name: extent(found.tables["languages"]["peak_theta"], None) for name, found in fine.items()}
    yield Row("θ at which ΔS peaks", "near 0", peaks, place=10)
    means = run.cells("delta_irregular_mean", lambda found: number(found.metrics["delta_irregular_mean"], 3))
    yield Row("Mean ΔS at θ = 0", "", means, place=11)


def figures(run: OrderRun) -> Figures:
    for name, found in run.learners.items():
        curves = found.tables["curves"]
        yield f"{name}_curves", delta_figure(curves, run.word_orders, run.note(curves), run.looks)
    for name, found in run.learners.items():
        if len(losses := run.losses[run.losses["learner"] == name]):
            yield f"{name}_learning", learning_figure(losses, run.note(found.tables["curves"]))


def delta_figure(curves: pd.DataFrame, orders: Mapping[str, str], scale: str, looks: Looks | None = None) -> Drawing:
    delta = by_theta(curves, "delta")
    figure, axes = panels([f"{name} ({orders[name]})" if name in orders else name for name in delta.index], "ΔS")
    axis, looks = ThetaAxis(delta.columns), looks or looks_of(delta.index, orders)
    for ax, language in zip(axes, delta.index, strict=True):
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(axis(delta.columns), delta.T, color=FAINT, linewidth=0.8, zorder=0)
        draw_curve(ax, axis, curves[curves["language"] == language], **looks[language].point)
        axis.label(ax)
    others = "Grey lines are the other languages." if len(delta) > 1 else ""
    labels = "Brackets say whether a language's word order is labelled free or fixed." if orders else ""
    note = joined("θ = 0 is a uniformly random order.", ENDS_NOTE, others, labels, interval_note(curves), scale)
    return Drawing(figure, f"{learner_of(curves)}: extra surprisal as word order is disturbed", note)


def learning_figure(losses: pd.DataFrame, scale: str) -> Drawing:
    """The validation loss during training, with a line for each point of the curve."""
    theta = extended_theta(losses)
    axis = ThetaAxis(theta)
    languages = losses.assign(place=axis(theta)).groupby("language", sort=False)
    figure, axes = panels([str(name) for name, _ in languages], "validation S")
    colours = ScalarMappable(Normalize(-axis.end, axis.end), mpl.colormaps["viridis"])
    for ax, (_, rows) in zip(axes, languages, strict=True):
        # Seeds batch differently, so their n-th evaluations fall at slightly different token counts.
        evaluation = rows.groupby(["place", "seed"]).cumcount()
        means = rows.groupby(["place", evaluation])[["tokens", "validation_loss"]].mean()
        for place, line in means.groupby("place"):
            colour = colours.to_rgba(np.array(place, float))
            ax.plot(line["tokens"] / 1e6, line["validation_loss"], ".-", color=colour, linewidth=1, markersize=2)
        ax.locator_params(axis="x", nbins=3)
        ax.set_xlabel("million tokens", labelpad=1)
    bar = figure.colorbar(colours, ax=axes, pad=0.01, aspect=30)
    bar.set_ticks([-axis.end, 0, axis.end], labels=["reversed", "θ = 0", "original"])
    title = f"The {in_sentence(learner_of(losses))}'s learning curves"
    return Drawing(figure, title, f"A line is one order, with seeds averaged. {scale}")


def _most_disordered(curves: pd.DataFrame) -> pd.DataFrame:
    """Each language's row at θ = 0, or at the θ nearest to it."""
    return curves[curves["theta"] == float(min(curves["theta"].dropna(), key=abs))]


TOPICS = [Topic("disorder", QUESTION, PAPER, answer, figures, place=10)]
