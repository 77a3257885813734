"""Figures of the subword experiment, the vocabulary sweep and the impossible languages."""

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.report.curves import draw_curve
from glotlab.report.looks import Looks, key_note, keys
from glotlab.report.order_run import interval_note
from glotlab.report.style import FAINT, GREY, INK, Drawing, canvas, legend, panels, row
from glotlab.report.theta import ThetaAxis
from glotlab.report.wording import probability, words


def subword_figure(found: Findings, looks: Looks, scale: str) -> Drawing:
    curves, languages = found.tables["curves"], found.tables["languages"].sort_values("family", kind="stable")
    titles = zip(languages["language"], languages["family"].fillna("").astype(str), strict=True)
    figure, axes = panels([f"{name} ({family})" if family else name for name, family in titles], "ΔS")
    axis = ThetaAxis(curves["theta"])
    for ax, language in zip(axes, languages["language"], strict=True):
        rows, look = curves[curves["language"] == language], looks[language]
        draw_curve(ax, axis, rows[rows["unit"] == "subword"], color=look.colour, linestyle="--")
        draw_curve(ax, axis, rows[rows["unit"] == "word"], **look.point)
        ax.axhline(0, color=GREY, linewidth=0.6)
        axis.label(ax)
    dashed = Line2D([], [], color=INK, linestyle="--", label="subwords move")
    legend(figure, [dashed, Line2D([], [], color=INK, marker="o", label="words move")])
    return Drawing(figure, "Shuffling subwords against shuffling words", f"{interval_note(curves)} {scale}")


def sweep_figure(found: Findings, looks: Looks, scale: str) -> Drawing:
    table, tests = found.tables["languages"], found.tables.get("tests")
    sizes = sorted(set(table["vocab_asked"]))
    figure = canvas(4.2)
    titles = {"surprisal_original": "S(original)", "delta_irregular": "ΔS at θ = 0"}
    for ax, (measure, title) in zip(row(figure, 2), titles.items(), strict=True):
        for language, rows in table.groupby("language"):
            ax.plot(rows["vocab_size"], rows[measure], linewidth=1, markersize=4, **looks[str(language)].point)
        p = [] if tests is None else list(tests[tests["measure"] == measure]["p"])
        notes = [f"\n{probability(value)}" for value in p] or [""] * len(sizes)
        ax.set(xscale="log", xlabel="entries reached" + ", and p" * bool(len(p)), ylabel="nats per token", title=title)
        ax.set_xticks(sizes, [f"{size:,}{note}" for size, note in zip(sizes, notes, strict=True)])
        ax.xaxis.set_minor_locator(NullLocator())
    legend(figure, keys(looks))
    test = "p tests free against fixed order at the size asked for, with no correction for the number of sizes. "
    return Drawing(figure, "Surprisal by vocabulary size", f"{test * (tests is not None)}{key_note(looks)}{scale}")


def impossible_figure(found: Findings, looks: Looks, scale: str) -> Drawing:
    table, perturbations = found.tables["languages"], found.tables["summary"]["perturbation"]
    figure, places = canvas(3.8), np.arange(len(perturbations))
    ax = figure.subplots()
    for offset, (language, look) in zip(np.linspace(-0.47, 0.47, len(looks) + 2)[1:-1], looks.items(), strict=True):
        rows = table[table["language"] == language].set_index("perturbation").reindex(perturbations)
        ax.vlines(places + offset, rows["delta_low"], rows["delta_high"], color=look.colour, linewidth=1)
        ax.plot(places + offset, rows["delta"], linestyle="", markersize=4.5, **look.point)
    for place in places[1:]:
        ax.axvline(place - 0.5, color=FAINT, linewidth=0.8)
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set_xticks(places, [words(name) for name in perturbations])
    ax.set(ylabel="ΔS (nats per token)", xlim=(-0.5, len(places) - 0.5))
    legend(figure, keys(looks))
    note = f"After Kallini et al. 2024. {interval_note(table)} {key_note(looks)}{scale}"
    return Drawing(figure, f"Impossible languages, moving {table['unit'].iloc[0]}s", note)
