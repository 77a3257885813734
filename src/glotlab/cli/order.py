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

from glotlab.cli.printing import interval, number, print_table, say
from glotlab.errors import InputError
from glotlab.learners.devices import find_gpus
from glotlab.learners.protocol import Checkpointed, Learner
from glotlab.order.curves import word_curves
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import write
from glotlab.spreadsheets import escape_formulas

if TYPE_CHECKING:
    from glotlab.api.order import Curves

PLOT_FORMATS = (".png", ".pdf", ".svg")
FREEDOM_LEGEND = (
    "Subject/object and head direction are entropies in bits: 0 is a fixed order, and 1 a free one. The first rests "
    "on the clauses that have both. The arc length is the mean distance in words from a word to its head."
)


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
        return workers(RunConfig.local("auto"), "Training", gpus=find_gpus() if learner.may_use_gpu() else ())
    return ThreadPoolExecutor(2)


def check_plot(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot is {plot}, but must end in {', '.join(PLOT_FORMATS)}")


def print_rows(rows: pd.DataFrame) -> None:
    print(rows.to_json(orient="records", indent=2, force_ascii=False))


def print_words(words: pd.DataFrame) -> None:
    escape_formulas(words).to_csv(sys.stdout, index=False, lineterminator="\n", float_format="%.6f")


def print_curves(points: pd.DataFrame, *, repeated: bool) -> None:
    beside = ["trigram"] if points["ngram_surprisal"].notna().any() else []
    rows = [
        [
            row["language"],
            str(row["vocab_size"]),
            _order(row["perturbation"], row["theta"]),
            number(row["surprisal"], 3),
            *(number(row["ngram_surprisal"], 3) for _ in beside),
            number(row["delta"], 3),
            "" if row["perturbation"] == "original" else interval(row["delta_low"], row["delta_high"], 3),
        ]
        for row in points.to_dict("records")
    ]
    headings = ["language", "vocabulary", "order", "surprisal", *beside, "ΔS", "95% interval"]
    print_table(headings, rows, "<><".ljust(len(headings), ">"))
    print("Surprisal is in nats per token, and ΔS is how much it exceeds the original order's.", file=sys.stderr)
    _say_what_intervals_cover(points[points["perturbation"] != "original"], repeated)


def _say_what_intervals_cover(rows: pd.DataFrame, repeated: bool) -> None:
    for covers, own in rows.groupby("interval_covers", sort=False):
        which = "" if len(own) == len(rows) else f" of {', '.join(own['language'].unique())}"
        advice = "" if repeated else " With --repeats they cover the split too."
        print(f"The intervals{which} cover the choice of {covers}.{advice}", file=sys.stderr)


def plot_curves(curves: "Curves", plot: Path) -> None:
    from glotlab.report.order_topics.disorder import delta_figure
    from glotlab.report.style import render

    write(plot, render(delta_figure(word_curves(curves.points), {}, curves.scale), plot.suffix[1:].lower()))


def print_parts(parts: pd.DataFrame, *, repeated: bool) -> None:
    for language, own in parts.groupby("language", sort=False):
        first, total = own.iloc[0], own["delta"].sum()
        if language != parts["language"].iloc[0]:
            print()
        order = _order(first["perturbation"], first["theta"])
        say(f"{language}, {first['learner']}, {order}: ΔS = {total:.3f} nats per token")
        rows = [
            [
                row["group"],
                f"{row['words']:,}",
                number(row["delta"], 3),
                interval(row["low"], row["high"], 3),
                "" if math.isnan(row["share"]) else f"{row['share']:z.0%}",
                number(row["per_word"], 2),
            ]
            for row in own.to_dict("records")
        ]
        print_table([first["by"], "words", "ΔS", "95% interval", "share", "nats per word"], rows, "<>>>>>")
    print("Shares mean little where ΔS is near 0.", file=sys.stderr)
    _say_what_intervals_cover(parts, repeated)


def print_freedom(measures: pd.DataFrame) -> None:
    rows = [
        [
            row["language"],
            number(row["subject_object_entropy"], 3),
            f"{row['transitive_clauses']:,}",
            number(row["head_direction_entropy"], 3),
            number(row["dependency_length"], 3),
            f"{row['sentences']:,}",
            f"{row['non_projective']:,}",
        ]
        for row in measures.to_dict("records")
    ]
    headings = ["subject/object", "clauses", "head direction", "arc length", "sentences", "non-projective"]
    print_table(["language", *headings], rows, "<>>>>>>")
    print(FREEDOM_LEGEND, file=sys.stderr)


def _order(perturbation: str, theta: float) -> str:
    return perturbation if math.isnan(theta) else f"θ = {theta:g}"
