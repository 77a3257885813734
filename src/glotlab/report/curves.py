"""Figures of the surprisal curves, and of what lies behind them."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import NullLocator

from glotlab.findings import Findings
from glotlab.order.curves import by_theta, extended_theta
from glotlab.report.looks import Looks, key_note, keys, looks_of, scatter_languages
from glotlab.report.order_run import interval_note, learner_of
from glotlab.report.style import FAINT, GREY, INK, Drawing, canvas, legend, panels, row
from glotlab.report.theta import ENDS_NOTE, ThetaAxis


def draw_curve(ax: Axes, axis: ThetaAxis, rows: pd.DataFrame, **line: Any) -> None:
    """One language's ΔS, with its interval."""
    rows = rows.assign(place=axis(extended_theta(rows))).sort_values("place")
    ax.fill_between(rows["place"], rows["delta_low"], rows["delta_high"], color=line["color"], alpha=0.25, linewidth=0)
    ax.plot(rows["place"], rows["delta"], markersize=3, markeredgewidth=0.8, **line)


def delta_figure(curves: pd.DataFrame, orders: Mapping[str, str], scale: str) -> Drawing:
    delta = by_theta(curves, "delta")
    figure, axes = panels([f"{name} ({orders[name]} order)" if name in orders else name for name in delta.index], "ΔS")
    axis, looks = ThetaAxis(delta.columns), looks_of(delta.index, orders)
    for ax, language in zip(axes, delta.index, strict=True):
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(axis(delta.columns), delta.T, color=FAINT, linewidth=0.8, zorder=0)
        draw_curve(ax, axis, curves[curves["language"] == language], **looks[language].point)
        axis.label(ax)
    others = "Grey lines are the other languages. " * (len(delta) > 1)
    note = f"θ = 0 is a uniformly random order. {ENDS_NOTE} {others}{interval_note(curves)} {scale}"
    return Drawing(figure, f"{learner_of(curves)}: extra surprisal as word order is disturbed", note)


def clusters_figure(tables: Mapping[str, pd.DataFrame], looks: Looks, scale: str) -> Drawing:
    languages = tables["languages"]
    figure = canvas(3.8, 4.8)
    ax = figure.subplots()
    for _, family in languages.groupby("family"):
        places = family[["surprisal_original", "delta_irregular"]].to_numpy(float)
        for place in places:
            ax.plot(*np.array([place, places.mean(axis=0)]).T, color=GREY, linewidth=0.5, alpha=0.7)
    scatter_languages(ax, languages, "surprisal_original", "delta_irregular", looks)
    ax.set(xlabel="S(original) (nats per token)", ylabel="ΔS at θ = 0")
    families = "Lines join the languages of a family. " * bool(languages["family"].dropna().duplicated().any())
    title = f"{learner_of(tables['curves'])}: how hard a language is, and what disorder adds"
    return Drawing(figure, title, f"{families}{key_note(looks)}{scale}")


def asymmetry_figure(learners: Sequence[Findings], looks: Looks, scale: str) -> Drawing:
    figure = canvas(2.3 if len(looks) <= 12 else 3, 4.8 * len(learners))
    for ax, found in zip(row(figure, len(learners), shared=True), learners, strict=True):
        values = found.tables["languages"].set_index("language")["asymmetry"]
        for place, (language, look) in enumerate(looks.items()):
            ax.plot([place, place], [0, values[language]], markevery=[1], markersize=6, **look.point)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.axhline(values.median(), color=INK, linewidth=0.8, linestyle="--")
        ax.set_xticks(range(len(looks)), looks, rotation=0 if len(looks) * max(map(len, looks)) < 40 else 90)
        ax.set(title=learner_of(found.tables["curves"]), xlim=(-0.5, len(looks) - 0.5))
    figure.axes[0].set_ylabel("S(−θ) − S(θ)")
    note = f"A language's median over θ, in nats per token. The dashed line is the median over the languages. {scale}"
    return Drawing(figure, "Reversed against forward orders", note)


def free_fixed_figure(learners: Sequence[Findings], looks: Looks, scale: str) -> Drawing:
    figure = canvas(3.2, 4.8 * len(learners))
    for ax, found in zip(row(figure, len(learners)), learners, strict=True):
        scatter_languages(ax, found.tables["languages"], "fertility", "delta_irregular", looks)
        ax.set(xlabel="fertility (tokens per word)", ylabel="ΔS at θ = 0", title=learner_of(found.tables["curves"]))
    note = f"ΔS is a mean over tokens, so words of many tokens dilute it. {key_note(looks)}{scale}"
    return Drawing(figure, "What disorder costs, against fertility", note)


def coverage_figure(coverage: pd.DataFrame, looks: Looks, scale: str) -> Drawing:
    figure = canvas(3.8)
    for ax, unit in zip(row(figure, 2, shared=True), ("word", "subword"), strict=True):
        for i, (language, rows) in enumerate(coverage.groupby("language", sort=False)):
            ax.plot(rows["rank"], rows[unit], linewidth=1, markevery=(i % 10, 10), **looks[str(language)].point)
        ax.set(xscale="log", xlabel="rank", ylim=(0, 1.02), title=f"{unit.capitalize()}s")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_locator(NullLocator())
    figure.axes[0].set_ylabel("share of the training text")
    legend(figure, keys(looks))
    return Drawing(figure, "How much text the most frequent types cover", f"{key_note(looks)}{scale}")


def learning_figure(losses: pd.DataFrame, scale: str) -> Drawing:
    """The transformer's validation loss during training, a line for each point of the curve."""
    theta = extended_theta(losses)
    axis = ThetaAxis(theta)
    languages = losses.assign(place=axis(theta)).groupby("language", sort=False)
    figure, axes = panels([str(name) for name, _ in languages], "validation S")
    colours = ScalarMappable(Normalize(-axis.end, axis.end), mpl.colormaps["viridis"])
    for ax, (_, rows) in zip(axes, languages, strict=True):
        # Seeds batch differently, so their n-th evaluations fall at slightly different token counts.
        means = rows.groupby(["place", rows.groupby(["place", "seed"]).cumcount()])[
            ["tokens", "validation_loss"]
        ].mean()
        for place, line in means.groupby("place"):
            colour = colours.to_rgba(np.array(place, float))
            ax.plot(line["tokens"] / 1e6, line["validation_loss"], ".-", color=colour, linewidth=1, markersize=2)
        ax.locator_params(axis="x", nbins=3)
        ax.set_xlabel("million tokens", labelpad=1)
    bar = figure.colorbar(colours, ax=axes, pad=0.01, aspect=30)
    bar.set_ticks([-axis.end, 0, axis.end], labels=["reversed", "θ = 0", "original"])
    return Drawing(figure, "The transformer's learning curves", f"A line is one order, with seeds averaged. {scale}")


def agreement_figure(agreement: Findings, looks: Looks, scale: str) -> Drawing:
    figure = canvas(4.2, 6)
    ax = figure.subplots()
    for language, rows in agreement.tables["agreement"].groupby("language"):
        ax.plot(rows["ngram"], rows["transformer"], linestyle="", markersize=5, **looks[str(language)].point)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    ax.set(xlabel="n-gram ΔS (nats per token)", ylabel="transformer ΔS")
    legend(figure, keys(looks))
    note = f"A point is a language at one θ, and the line is equality. {key_note(looks)}{scale}"
    return Drawing(figure, "The n-gram learner against the transformer", note)
