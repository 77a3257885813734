"""Figures of the PLS model. `tables` are one learner's, from the analysis."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from glotlab.report.style import BLUE, GREY, INK, ORANGE, heading, panels, scatter_languages
from glotlab.report.theta import ThetaAxis


def pls_figure(tables: Mapping[str, pd.DataFrame], scale: str) -> Figure:
    """Each language's observed curve, and the one predicted by a model that never saw it."""
    predictions, fits, baselines = (tables[f"pls_{name}"] for name in ("predictions", "languages", "baselines"))
    titles = [f"{row.language}  (R² {row.loo_r2:.2f})".replace("R² -", "R² −") for row in fits.itertuples()]
    figure, axes = panels(titles, sharey=True)
    axis = ThetaAxis(predictions["theta"])
    for ax, language in zip(axes, fits["language"], strict=True):
        rows = predictions[predictions["language"] == language]
        others = predictions[predictions["language"] != language].groupby("theta")["observed"].mean()
        x = axis(rows["theta"])
        ax.plot(axis(others.index), others, ":", color=GREY, linewidth=1.2, label="mean of the other languages")
        ax.plot(x, rows["observed"], "o-", color=INK, markersize=2.5, linewidth=1.2, label="observed")
        ax.plot(x, rows["held_out"], "s--", color=ORANGE, markersize=2.5, linewidth=1.2, label="predicted, held out")
        axis.label(ax)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", ncols=3, borderaxespad=0.1)
    figure.supylabel("S (nats a token)", fontsize=9)
    skill = "; ".join(
        f"{str(row.predictors).replace('_', '/')} {row.q2:.2f} (p = {row.p:.2g})".replace("-", "−")
        for row in baselines.query("target == 'surprisal'").itertuples()
    )
    heading(
        figure,
        "Curves predicted from vocabulary",
        f"R² is against the language's own mean (paper: 0.93 to 0.99). "
        f"Q² against the mean of the other languages, by predictor: {skill}. "
        f"{scale}",
    )
    return figure


def components_figure(tables: Mapping[str, pd.DataFrame], scale: str) -> Figure:
    """Where the components put the languages and the measures, and which θ they explain."""
    figure = Figure(figsize=(13.5, 4.8))
    left, middle, right = figure.subplots(1, 3, width_ratios=[1, 0.8, 1.2])
    scores = tables["pls_languages"].merge(tables["languages"], on="language")
    second = "component_2" if "component_2" in scores else "surprisal_original"
    scatter_languages(left, scores, "component_1", second)
    left.set(xlabel="component 1", ylabel=second.replace("_", " "))
    left.set_title("Scores", loc="left")

    loadings = tables["pls_loadings"].set_index("measure").iloc[:, :2]
    for k, (name, colour) in enumerate(zip(loadings, (INK, "#bbbbbb"), strict=False)):
        middle.barh(
            np.arange(len(loadings)) + 0.4 * k - 0.2, loadings[name], 0.4, color=colour, label=f"component {k + 1}"
        )
    middle.set_yticks(range(len(loadings)), loadings.index.str.replace("_", " "))
    middle.invert_yaxis()
    middle.axvline(0, color=GREY, linewidth=0.6)
    middle.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=2)
    middle.set_title("Loadings", loc="left")

    thetas = tables["pls_thetas"]
    axis = ThetaAxis(thetas["theta"])
    for components, colour in {1: BLUE, thetas["components"].max(): ORANGE}.items():
        rows = thetas[thetas["components"] == components]
        for column, style, name in ("r2", "o-", "fitted"), ("loo_r2", "o:", "held out"):
            label = f"{components}, {name} (mean {rows[column].mean():.2f})"
            right.plot(axis(rows["theta"]), rows[column], style, color=colour, markersize=2.5, label=label)
    axis.label(right)
    right.axhline(0, color=GREY, linewidth=0.6)
    right.legend(title="components", loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, fontsize=8)
    right.set_title("R² at each θ", loc="left")
    heading(
        figure,
        "The components of the PLS model",
        "Paper: the first component is coverage, and explains the ends; the second is word types, word length and "
        f"fertility, and explains θ near 0. Its mean R² is 0.65 with one and 0.79 with two. {scale}",
    )
    return figure
