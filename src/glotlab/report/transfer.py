"""Figures of the transfer study."""

import matplotlib as mpl
import pandas as pd
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from glotlab.report.style import INK, heading


def matrix_figure(predictions: pd.DataFrame, accuracy: pd.DataFrame, orientation: str) -> Figure:
    """ATLAS's scores beside the tuned forest's predictions for a new target and for a new source."""
    rows = predictions[predictions["model"] == "tuned_forest"]
    new_target, new_source = rows.query("hidden == target"), rows.query("hidden == source")
    order = new_target.groupby("target")["score"].mean().sort_values(ascending=False, kind="stable").index
    rho = accuracy.set_index(["model", "view"])["rho"]

    def title(name: str, view: str) -> str:
        return f"{name}: ρ {rho['tuned_forest', view]:.2f} (no features: {rho['no_features', view]:.2f})"

    figure = Figure(figsize=(14, 5.4))
    axes = figure.subplots(1, 3)
    norm = CenteredNorm(0, halfrange=float(new_target["score"].abs().quantile(0.9)))
    colours = mpl.colormaps["RdBu"].with_extremes(bad="#bbbbbb")
    for ax, name, cells, value in (
        (axes[0], "ATLAS", new_target, "score"),
        (axes[1], title("Target held out", "new_target"), new_target, "predicted"),
        (axes[2], title("Source held out", "new_source"), new_source, "predicted"),
    ):
        matrix = cells.pivot(index="target", columns="source", values=value).loc[order, order]
        image = ax.imshow(matrix, cmap=colours, norm=norm)
        ax.set_title(name, loc="left")
        ax.set_xticks(range(len(order)), order, rotation=90, fontsize=8)
        ax.set_yticks(range(len(order)), order, fontsize=8)
        ax.set_xlabel("source")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    measured = new_target[new_target["measured"]]
    axes[0].scatter(
        *(order.get_indexer(pd.Index(measured[end])) for end in ("source", "target")),
        s=12,
        color=INK,
        edgecolor="white",
        linewidth=0.6,
    )
    axes[0].set_ylabel("target")
    figure.colorbar(image, ax=axes, shrink=0.8, pad=0.01, extend="both", label="Bilingual Transfer Score")
    heading(
        figure,
        "Transfer scores, and the forest's held-out predictions",
        f"Dots mark the {len(measured)} of {len(new_target)} cells that ATLAS measured; it estimated the others. "
        f"The rows of its figure are read as {'targets' if orientation == 'figure' else 'sources'}. "
        "The paper chose this forest's settings on the same folds, so its ρ is optimistic.",
    )
    return figure
