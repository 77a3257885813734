"""Figures that compare the transfer models under LOLO."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D

from glotlab.findings import Findings
from glotlab.report.style import BLUE, FAINT, GREY, INK, ORANGE, Drawing, canvas, legend, row
from glotlab.report.transfer_summary import OPTIMISTIC, VIEWS, Scope
from glotlab.report.wording import number, words


def matrix_figure(predictions: pd.DataFrame, accuracy: pd.DataFrame, scope: Scope) -> Drawing:
    """The scores beside the tuned forest's predictions for a new target and for a new source."""
    rows = predictions[predictions["model"] == "tuned_forest"]
    new_target, new_source = rows.query("hidden == target"), rows.query("hidden == source")
    targets = rows.groupby("target")["score"].mean().sort_values(ascending=False, kind="stable").index
    sources = targets.append(pd.Index(rows["source"])).unique().intersection(pd.Index(rows["source"]), sort=False)
    is_atlas = scope.is_atlas
    rho = accuracy.set_index(["model", "view"])["rho"]

    def title(name: str, view: str) -> str:
        return f"{name}: ρ {number(rho['tuned_forest', view])}\nwith no features: {number(rho['no_features', view])}"

    figure = canvas(np.clip(1.2 + 0.125 * len(targets), 3, 12))
    axes = row(figure, 3, shared=True)
    size = {"x": min(7.5, 180 / len(sources)), "y": min(7.5, 700 / len(targets))}  # so that names never overlap
    centre = 0 if is_atlas else float(new_target["score"].median())
    norm = CenteredNorm(centre, halfrange=float((new_target["score"] - centre).abs().quantile(0.9)) or None)
    colours = mpl.colormaps["RdBu"].with_extremes(bad="#bbbbbb")
    for ax, name, cells, value in (
        (axes[0], "ATLAS" if is_atlas else "Your table", new_target, "score"),
        (axes[1], title("Target held out", "new_target"), new_target, "predicted"),
        (axes[2], title("Source held out", "new_source"), new_source, "predicted"),
    ):
        matrix = cells.pivot(index="target", columns="source", values=value).reindex(index=targets, columns=sources)
        image = ax.imshow(matrix, cmap=colours, norm=norm, aspect="auto", interpolation="none")
        ax.set_title(name)
        ax.set_xticks(range(len(sources)), sources, rotation=90, fontsize=size["x"])
        ax.set_yticks(range(len(targets)), targets, fontsize=size["y"])
        ax.set_xlabel("source")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    note = "Grey cells have no score. Only the languages that Grambank describes well enough are shown."
    if is_atlas:
        measured = new_target[new_target["measured"]]
        x, y = sources.get_indexer(pd.Index(measured["source"])), targets.get_indexer(pd.Index(measured["target"]))
        axes[0].scatter(x, y, s=9, color=INK, edgecolor="white", linewidth=0.6)
        note = (
            f"Dots mark the {len(measured)} of {len(new_target)} cells that ATLAS measured; it estimated the others. "
            f"The rows of its figure are read as {'targets' if scope.orientation == 'figure' else 'sources'}. "
            + OPTIMISTIC
        )
    axes[0].set_ylabel("target")
    figure.colorbar(
        image, ax=axes, shrink=0.8, pad=0.01, extend="both", label="Bilingual Transfer Score" if is_atlas else "score"
    )
    return Drawing(figure, "Transfer scores, and the forest's held-out predictions", note)


def models_figure(lolo: Findings, nested: Findings) -> Drawing:
    """Each model's ρ in three views, its ρ on the measured cells, and its NDCG@3."""
    tables = {}
    for name in "accuracy", "intervals", "ranking":
        parts = [lolo.tables[name]]
        if nested.tables:
            parts.append(nested.tables[name].assign(model=nested.tables[name]["model"] + "_forest, nested"))
        tables[name] = pd.concat(parts).set_index("model")
    models = list(tables["accuracy"].index.unique())
    tuned = set(lolo.tables["accuracy"].query("tuned_on_these_folds")["model"])
    colours = [GREY if name == "no_features" else ORANGE if name in tuned else BLUE for name in models]
    is_tuned, places = np.isin(models, list(tuned)), np.arange(len(models))
    accuracy, intervals, ranking = tables.values()
    columns = {}
    for view, title in VIEWS.items():
        rows = intervals[intervals["minus"].isna() & (intervals["view"] == view) & (intervals["resampled"] == "both")]
        columns[f"{title}\nρ"] = rows.assign(no_features_rho=accuracy.loc[accuracy["view"] == view, "no_features_rho"])
    measured = accuracy.query("view == 'measured'")
    if (count := measured["pairs"].iloc[0]) < accuracy["pairs"].iloc[0]:
        columns[f"{count} measured cells\nρ"] = measured.assign(low=np.nan, high=np.nan)
    ndcg = ranking.query("quality == 'ndcg3'")
    rows, leads = ndcg[ndcg["minus"].isna()], ndcg.loc[ndcg["minus"].notna(), "mean"]
    columns["New target\nNDCG@3"] = rows.assign(rho=rows["mean"], no_features_rho=rows["mean"].sub(leads, fill_value=0))

    figure = canvas(1.1 + 0.21 * len(models))
    axes = row(figure, len(columns), shared=True)
    for ax, (title, rows) in zip(axes, columns.items(), strict=True):
        rows = rows.loc[models]
        ax.scatter(rows["no_features_rho"], places, color=GREY, marker="|", s=150, linewidth=0.9)
        ax.hlines(places, rows["low"], rows["high"], colors=colours, linewidth=1.2)
        for marker, shown in ("o", ~is_tuned), ("D", is_tuned):
            ax.scatter(rows["rho"][shown], places[shown], c=np.array(colours)[shown], marker=marker, s=20, zorder=3)
        ax.locator_params(axis="x", nbins=4)
        ax.set_title(title)
        ax.grid(axis="y", color=FAINT)
        ax.set_axisbelow(True)
    axes[0].set_yticks(places, [words(name) for name in models])
    axes[0].invert_yaxis()
    baseline = Line2D(
        [], [], color=GREY, marker="|", markersize=10, linestyle="", label="no features, on the same pairs"
    )
    optimistic = Line2D([], [], color=ORANGE, marker="D", label="tuned on these folds, and so optimistic")
    legend(figure, [baseline, optimistic] if tuned else [baseline])
    return Drawing(
        figure,
        "Every model, with one language left out",
        "Bars are 95% intervals from resampling languages, on both axes for ρ and as targets for NDCG@3. Compare two "
        "models by their paired difference, not by whether their bars overlap. "
        f"A random ranking has an NDCG@3 of {number(lolo.metrics['random_ndcg3'])}.",
    )
