"""Print what the word-order functions return: `glotlab perturb`, `score`, `curve`, `explain` and `freedom`."""

import math
import sys
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from glotlab.errors import InputError
from glotlab.learners.protocol import Checkpointed, Learner
from glotlab.messages import Routine
from glotlab.order.curves import word_curves
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import find_gpus, workers
from glotlab.pipeline.files import write
from glotlab.spreadsheets import escape_formulas

if TYPE_CHECKING:
    from glotlab.api.curve import Curves

PLOT_FORMATS = (".png", ".pdf", ".svg")


def say(note: str) -> None:
    print(note if isinstance(note, Routine) else f"warning: {note}", file=sys.stderr)


def parse_settings(assignments: Sequence[str] | None) -> dict[str, object]:
    """Each is `KEY=VALUE`, with the value as `params.yaml` would have it."""
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        try:
            settings[key.strip()] = YAML(typ="safe", pure=True).load(value)
        except YAMLError:
            equals = ""
        if not equals:
            raise InputError(f"--set is {assignment!r}, but must be a key and a value, such as epochs=6")
    return settings


def executor_for(learner: Learner[Any]) -> AbstractContextManager[Executor]:
    """A learner that keeps no checkpoints fits its models in less time than starting processes would take."""
    if isinstance(learner, Checkpointed):
        return workers(RunConfig("auto"), "Training", gpus=find_gpus() if learner.may_use_gpu() else ())
    return ThreadPoolExecutor(2)


def check_plot(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot is {plot}, but must end in {', '.join(PLOT_FORMATS)}")


def print_json(rows: pd.DataFrame) -> None:
    print(rows.to_json(orient="records", indent=2, force_ascii=False))


def print_words(words: pd.DataFrame) -> None:
    escape_formulas(words).to_csv(sys.stdout, index=False, lineterminator="\n", float_format="%.6f")


def print_curves(points: pd.DataFrame) -> None:
    orders = list(map(_order, points["perturbation"], points["theta"]))
    width, order_width = max(8, *map(len, points["language"])), max(12, *map(len, orders))
    print(f"{'language':<{width}}  entries  {'order':<{order_width}} {'surprisal':>9} {'ΔS':>7}  95% interval")
    for order, row in zip(orders, points.to_dict("records"), strict=True):
        interval = "" if order == "original" else f"{row['delta_low']:6.3f} to {row['delta_high']:6.3f}"
        point = f"{row['language']:<{width}}  {row['vocab_size']:>7}  {order:<{order_width}}"
        print(f"{point} {row['surprisal']:9.3f} {row['delta']:7.3f}  {interval}".rstrip())
    if points["seeds"].max() == 1:
        print("Nats a token. With one --seed, intervals cover only the choice of test sentences.", file=sys.stderr)


def plot_curves(curves: "Curves", plot: Path) -> None:
    from glotlab.report.order.topics.disorder import delta_figure
    from glotlab.report.style import render

    write(plot, render(delta_figure(word_curves(curves.points), {}, curves.scale), plot.suffix[1:].lower()))


def print_parts(parts: pd.DataFrame) -> None:
    width = max(9, *map(len, parts["group"]))
    for number, (language, own) in enumerate(parts.groupby("language", sort=False)):
        first, total = own.iloc[0], own["delta"].sum()
        order = _order(first["perturbation"], first["theta"])
        print("\n" * bool(number) + f"{language}, {first['learner']}, {order}: ΔS = {total:.3f} nats a token")
        print(
            f"{first['by']:<{width}}  {'words':>7}  {'ΔS':>7}  {'95% interval':>16}  {'share':>6}  {'nats a word':>11}"
        )
        for row in own.to_dict("records"):
            share = "" if math.isnan(row["share"]) else f"{row['share']:z.0%}"
            part = f"{row['delta']:z7.3f}  {row['low']:z6.3f} to {row['high']:z6.3f}"
            print(f"{row['group']:<{width}}  {row['words']:>7,}  {part}  {share:>6}  {row['per_word']:z11.2f}")
    print("Intervals cover the choice of test sentences. Shares mean little where ΔS is near 0.", file=sys.stderr)


def print_freedom(measures: pd.DataFrame) -> None:
    headings = {
        "subject_object_entropy": "subject/object",
        "transitive_clauses": "clauses",
        "head_direction_entropy": "head direction",
        "dependency_length": "dependency length",
        "sentences": "sentences",
        "non_projective": "non-projective",
    }
    shown = measures.set_index("language")[list(headings)].rename(columns=headings).rename_axis(None)
    print(shown.to_string(float_format="{:.3f}".format, na_rep="n/a"))
    print("The entropies are in bits: 0 is a fixed order, and 1 a free one. Lengths are in words.", file=sys.stderr)


def _order(perturbation: str, theta: float) -> str:
    return perturbation if math.isnan(theta) else f"θ = {theta:g}"
