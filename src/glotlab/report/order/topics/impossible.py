"""The "impossible" languages of Kallini et al."""

import math
import textwrap

from glotlab.report.order.looks import language_rows, rows_height
from glotlab.report.order.run import NOT_IN_PAPER, OrderRun, interval_note, learner_of, the_interval
from glotlab.report.style import GREY, Drawing, canvas
from glotlab.report.topic import Answer, Claim, Figures, Topic, by_count, skipped
from glotlab.report.wording import count, listed, number, words

MOST_ACROSS = 7
QUESTION = "Are “impossible” languages harder to learn?"
PAPER = f"{NOT_IN_PAPER} The perturbations follow Kallini et al. (2024)."
PERTURBATIONS = (
    "Local k shuffles within windows of k, in one order that the seed draws. Even odd puts every other place first, "
    "partial reverse reverses after a random cut, and fresh shuffle draws a new order for each sentence."
)


def answer(run: OrderRun) -> Answer:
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


def figures(run: OrderRun) -> Figures:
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


TOPICS = [Topic("impossible", QUESTION, PAPER, answer, figures, place=90)]
