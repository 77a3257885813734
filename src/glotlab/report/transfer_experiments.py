"""A figure for each further experiment of the transfer study. A part that was skipped has no panel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glotlab.findings import Findings
from glotlab.report.style import BLUE, FAINT, GREEN, GREY, INK, ORANGE, PINK, Drawing, canvas, legend, legend_below, row
from glotlab.report.transfer_models import matrix_figure, models_figure
from glotlab.report.transfer_summary import OPTIMISTIC, VIEWS, Scope, baseline_note
from glotlab.report.wording import count, joined, p_is, words

SERIES = [(BLUE, "o"), (ORANGE, "s"), (INK, "^"), (GREEN, "D"), (PINK, "v")]
BASELINE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "label": "no features"}


def transfer_figures(found: Mapping[str, Findings], scope: Scope) -> dict[str, Drawing]:
    lolo, nested = found["lolo"], found["nested"]
    figures = {
        "matrix": matrix_figure(lolo.tables["predictions"], lolo.tables["accuracy"], scope),
        "models": models_figure(lolo, nested),
        "tuning": tuning_figure(found["tuning"], nested),
        "holdout": holdout_figure(found["holdout"], lolo),
        "selection": selection_figure(found["selection"]),
        "bias": bias_figure(found["bias"]),
    }
    if len(found["controls"].tables["summary"]):
        figures["controls"] = controls_figure(found["controls"], lolo)
    for name, drawing in figures.items():
        inherited = OPTIMISTIC * (scope.is_atlas and name in ("holdout", "controls", "selection"))
        warning = baseline_note(lolo) * (name != "bias")
        figures[name] = replace(drawing, note=joined(drawing.note, inherited, warning, f"This run: {scope}."))
    return figures


def tuning_figure(tuning: Findings, nested: Findings) -> Drawing:
    grids = {str(name): rows for name, rows in tuning.tables["grid"].groupby("features", sort=False)}
    figure = canvas(4.2 if "sources" in tuning.tables else 3.4)
    axes = row(figure, len(grids) + ("sources" in tuning.tables), shared=True)
    order = sorted(set(tuning.tables["grid"]["max_features"].astype(str)))
    for ax, (name, rows) in zip(axes, grids.items(), strict=False):
        x = pd.Index(order).get_indexer(pd.Index(rows["max_features"].astype(str)))
        ax.scatter(x + _jitter(len(x)), rows["rho"], s=9, color=BLUE, alpha=0.6, label="a setting")
        ax.scatter(x[0], rows["rho"].iloc[0], s=45, color=ORANGE, marker="D", label="best R² on these folds")
        ax.axhline(rows["no_features_rho"].iloc[0], **BASELINE_LINE)
        if f"{name}_rho" in nested.metrics:
            ax.axhline(nested.metrics[f"{name}_rho"], color=INK, linewidth=1, label="nested")
        ax.set_title(f"{words(name).capitalize()}: {count(len(rows), 'setting')}")
    if "sources" in tuning.tables:
        for (colour, marker), (source, rows) in zip(
            SERIES, tuning.tables["sources"].groupby("features", sort=False), strict=True
        ):
            rho = rows.set_index(rows["max_features"].astype(str))["rho"]
            axes[-1].plot(
                rho[order].to_numpy(),
                color=colour,
                marker=marker,
                markersize=5,
                fillstyle="none",
                linestyle="",
                label=words(source),
            )
        baselines = tuning.tables["sources"].groupby("features")["no_features_rho"].first()
        axes[-1].axhline(baselines["typology"], **BASELINE_LINE)
        style: dict[str, Any] = BASELINE_LINE | {"linestyle": ":", "label": "no features, WALS and shared"}
        axes[-1].axhline(baselines["wals"], **style)
        axes[-1].set_title("Each database")
    for ax in axes:
        ax.set_xticks(range(len(order)), order, rotation=90 if len(axes) > 2 else 0)
        ax.set(xlabel="max_features", xlim=(-0.5, len(order) - 0.5))
    keys = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    legend(figure, list(keys.values()))
    axes[0].set_ylabel("pooled ρ")
    note = "Nested tuning chooses inside each fold, and is the honest figure" + (
        "." if nested.tables else "; it was not run."
    )
    return Drawing(figure, "How much the settings matter", f"A winner picked on these folds is optimistic. {note}")


def holdout_figure(holdout: Findings, lolo: Findings) -> Drawing:
    groups = holdout.tables.get("groups", pd.DataFrame({"grouping": []})).query("grouping != 'wals_family'")
    figure = canvas(max(3.8, 1.3 + 0.19 * len(groups)))
    axes = row(figure, 3 if len(groups) else 2)
    own = lolo.tables["accuracy"].query("model == 'tuned_forest'").set_index("view")
    rows = own.loc[["pooled", "same_script", "cross_script"]].rename({"pooled": "leave 1"})
    if "protocols" in holdout.tables:
        rows = pd.concat([rows, holdout.tables["protocols"].query("view == 'pooled'").set_index("protocol")])
    _dots(axes[0], [words(name) for name in rows.index], {"forest": rows["rho"]}, rows["no_features_rho"])
    axes[0].set_title("Pooled ρ by protocol")
    if len(rows := groups):
        names = [
            f"{group} ({own if n < 4 else n})" for group, own, n in rows[["group", "members", "languages"]].to_numpy()
        ]
        _dots(
            axes[1],
            names,
            {"group hidden": rows["rho"], "one member at a time": rows["own_folds_rho"]},
            rows["no_features_rho"],
        )
        axes[1].set_title("ρ, a script or family hidden")
    floors = holdout.tables["floors"].query("view == 'pooled'")
    rho = floors.pivot(index=["floor", "languages"], columns="model", values="rho").sort_index(ascending=False)
    shown = {
        words(name): rho[name]
        for name in ("tuned_forest", "untuned_forest", "pair_ridge", "both_unseen")
        if name in rho
    }
    _dots(axes[-1], [f"{floor:g} ({size})" for floor, size in rho.index], shown, rho["no_features"])
    axes[-1].set_title("Pooled ρ by coverage floor")
    return Drawing(
        figure,
        "Harder protocols, and more languages",
        "Brackets hold a group's languages, or their number. Same and cross script divide the predictions of leave 1. "
        "With both unseen the baseline can only give each fold's training mean, which pushes its ρ down, so compare "
        "with zero. A floor is the least share of Grambank's features that a language must have; its baseline is "
        "for leave 1. Random partitions are averaged over their repeats.",
    )


def controls_figure(controls: Findings, lolo: Findings) -> Drawing:
    draws, summary = controls.tables["draws"], controls.tables["summary"]
    figure = canvas(1.3 + 0.55 * len(summary) / len(VIEWS))
    axes = figure.subplots(1, len(VIEWS), sharey=True, sharex=True)
    baseline = lolo.tables["accuracy"].query("model == 'no_features'").set_index("view")["rho"]
    for ax, (view, title) in zip(axes, VIEWS.items(), strict=True):
        rows = summary[summary["view"] == view].to_dict("records")
        for y, control in enumerate(rows):
            keys = ["control", "features", "view"]
            rho = draws.loc[(draws[keys] == [control[key] for key in keys]).all(axis=1), "rho"]
            ax.scatter(rho, y + 0.8 * _jitter(len(rho)), s=7, color=BLUE, alpha=0.5, label=None if y else "a draw")
            ax.vlines(control["observed_rho"], y - 0.3, y + 0.3, color=ORANGE, label=None if y else "the real inputs")
            if not np.isnan(control["p"]):
                ax.text(0.02, y - 0.3, p_is(control["p"]), transform=ax.get_yaxis_transform(), fontsize=8)
        ax.axvline(baseline[view], **BASELINE_LINE)
        ax.set_yticks(
            range(len(rows)), [f"{words(r['control'])}\n{words(r['features'])} ({r['replicates']})" for r in rows]
        )
        ax.set_title(f"{title}: ρ")
        ax.set_ylim(len(rows) - 0.5, -0.6)
    legend(figure, axes[0].get_legend_handles_labels()[0])
    return Drawing(
        figure,
        "The forest on shuffled and blurred inputs",
        "A shuffled profile still identifies its language, so only a lead over those draws says anything about "
        "typology. With B draws (in brackets), p is at least 1/(B + 1). The nulls are not tuned again."
        + " Each draw of shuffled WALS is the best of a sweep."
        * ("shuffled_wals" not in controls.skipped),
    )


def selection_figure(selection: Findings) -> Drawing:
    figure = canvas(3.9)
    left, right = row(figure, 2, widths=[3, 2])
    top = selection.tables["top"].query("view == 'pooled'")
    whole = top[top["ranking"] == "all"]
    for (colour, marker), (name, rows) in zip(
        SERIES, top.drop(whole.index).groupby("ranking", sort=False), strict=False
    ):
        rows = pd.concat([rows, whole])
        left.plot(rows["k"], rows["rho"], color=colour, marker=marker, markersize=4, label=words(name))
    if "budget" in selection.tables:
        rows = selection.tables["budget"].query("view == 'pooled'")
        size = rows["features"].str.count(" ") + 1
        left.scatter(
            size * np.exp(_jitter(len(rows))), rows["rho"], s=8, color=GREY, label="random sets of top features"
        )
    left.axhline(whole["no_features_rho"].iloc[0], **BASELINE_LINE)
    left.set(xscale="log", xlabel="features kept", ylabel="pooled ρ")
    left.set_xticks(sorted(set(top["k"])), [str(k) for k in sorted(set(top["k"]))])
    left.minorticks_off()
    legend(figure, left.get_legend_handles_labels()[0])
    best = selection.tables["importance"].head(15)
    right.barh(best["feature"], best["importance"], color=BLUE)
    right.invert_yaxis()
    right.set_xlabel("fall in the ridge's held-out R² when shuffled")
    return Drawing(
        figure,
        "How few features are enough",
        "Only the strict ranking is blind to the hidden language. The others, the random sets and the bars have "
        "seen its scores.",
    )


def bias_figure(bias: Findings) -> Drawing:
    sources = bias.tables["sources"].sort_values("raw", ascending=False, kind="stable")
    figure = canvas(max(3.2, 1 + 0.15 * len(sources)))
    left, middle, *right = row(figure, 2 + ("mantel" in bias.tables))
    _dots(left, list(sources["source"]), {"as scored": sources["raw"], "residual": sources["residual"]})
    left.set_title("Each source's mean")
    middle.hist(bias.tables["null"]["margin"], bins=20, color=BLUE, label="shuffled scores")
    middle.axvline(bias.metrics["margin"], color=ORANGE, label=f"real, {p_is(bias.metrics['margin_p'])}")
    middle.locator_params(axis="x", nbins=5)
    middle.set_title("The residual leader's margin")
    middle.locator_params(axis="y", integer=True)
    legend_below(middle, 2)
    for ax in right:
        mantel = bias.tables["mantel"]
        ax.barh(
            [f"{words(test['measure'])}\n{p_is(test['p'])}" for test in mantel.to_dict("records")],
            mantel["r"],
            color=BLUE,
            height=0.5,
        )
        ax.invert_yaxis()
        ax.set_title("Mantel r with closeness")
    return Drawing(
        figure,
        "Which sources lead, before and after the bias layer",
        "The layer is a ridge on script, genealogy, geography and Wikipedia size. Its residual is a diagnostic and "
        "never a recommendation. The margin is over the median source.",
    )


def _dots(
    ax: Axes, names: Sequence[str], series: Mapping[str, "pd.Series[float]"], baseline: "pd.Series[float] | None" = None
) -> None:
    for (colour, marker), (label, values) in zip(SERIES, series.items(), strict=False):
        face, size = ("none", 40) if marker == "s" else (colour, 18)  # so that it hides no dot of equal value
        ax.scatter(
            values, range(len(names)), size, facecolor=face, edgecolor=colour, marker=marker, label=label, zorder=3
        )
    if baseline is not None:
        ax.scatter(baseline, range(len(names)), color=GREY, marker="|", s=110, label="no features", zorder=2)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    legend_below(ax, 2)


def _jitter(count: int) -> np.ndarray:
    return (np.arange(count) * 0.618 % 1 - 0.5) * 0.5
