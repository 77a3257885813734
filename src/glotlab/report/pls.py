"""Figures of the PLS model. `tables` are one learner's, from the analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from glotlab.report.looks import Looks, key_note, scatter_languages
from glotlab.report.order_run import learner_of
from glotlab.report.style import GREY, INK, Drawing, canvas, legend, legend_below, panels, row
from glotlab.report.theta import ENDS_NOTE, ThetaAxis
from glotlab.report.wording import number, words

SHADES = INK, "#999999"


def pls_figure(tables: Mapping[str, pd.DataFrame], looks: Looks, scale: str) -> Drawing:
    """Each language's observed curve, and the one predicted by a model that never saw it."""
    predictions, fits = tables["pls_predictions"], tables["pls_languages"]
    figure, axes = panels([f"{fit['language']} (R² {number(fit['loo_r2'])})" for fit in fits.to_dict("records")], "S")
    axis = ThetaAxis(predictions["theta"])
    for ax, language in zip(axes, fits["language"], strict=True):
        rows = predictions[predictions["language"] == language]
        others = predictions[predictions["language"] != language].groupby("theta")["observed"].mean()
        ax.plot(axis(rows["theta"]), rows["observed"], markersize=3, markeredgewidth=0.8, **looks[language].point)
        ax.plot(axis(rows["theta"]), rows["held_out"], "--", color=INK, linewidth=1, label="predicted, held out")
        ax.plot(axis(others.index), others, ":", color=GREY, label="mean of the other languages")
        axis.label(ax)
    observed = Line2D([], [], color=GREY, marker="o", label="observed, in the language's colour")
    legend(figure, [observed, *axes[0].get_legend_handles_labels()[0]])
    note = "R² is against the language's own mean, so a curve of the right shape at the wrong level scores low."
    return Drawing(figure, f"{learner_of(tables['curves'])}: curves predicted from vocabulary", f"{note} {scale}")


def components_figure(tables: Mapping[str, pd.DataFrame], looks: Looks, scale: str) -> Drawing:
    """Where the components put the languages and the measures, and which θ they explain."""
    figure = canvas(3.7)
    left, middle, right = row(figure, 3, widths=[1.1, 0.6, 1.1])
    scores = tables["pls_languages"].merge(tables["languages"], on="language")
    second = "component_2" if "component_2" in scores else "surprisal_original"
    scatter_languages(left, scores, "component_1", second, looks)
    left.set(xlabel="component 1", ylabel=words(second), title="Scores")

    loadings = tables["pls_loadings"].set_index("measure").iloc[:, :2]
    places = np.arange(len(loadings))
    for k, (name, shade) in enumerate(zip(loadings, SHADES, strict=False)):
        middle.barh(places + 0.4 * k - 0.2, loadings[name], 0.4, color=shade, label=words(name))
    middle.set_yticks(places, [words(name) for name in loadings.index])
    middle.invert_yaxis()
    middle.axvline(0, color=GREY, linewidth=0.6)
    middle.set_title("Loadings")
    legend_below(middle, 1, 0.13)

    thetas = tables["pls_thetas"]
    axis = ThetaAxis(thetas["theta"])
    for k, shade, marker in zip(sorted({1, thetas["components"].max()}), SHADES, "os", strict=False):
        rows = thetas[thetas["components"] == k]
        for column, line, name in ("r2", "-", "fitted"), ("loo_r2", ":", "held out"):
            right.plot(
                axis(rows["theta"]), rows[column], marker + line, color=shade, label=f"{k}, {name}", markersize=3
            )
    axis.label(right)
    right.axhline(0, color=GREY, linewidth=0.6)
    right.set_title("R² at each θ, by components used")
    legend_below(right, 2, 0.13)
    title = f"{learner_of(tables['curves'])}: the components of the PLS model"
    return Drawing(figure, title, f"{key_note(looks)}{ENDS_NOTE} {scale}")
