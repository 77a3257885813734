"""What a comparison of models will cost, worked out before any of them is fitted."""

from collections.abc import Sequence
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.transfer.config import ForestConfig
from glotlab.transfer.forest.trees import MOST_ROWS
from glotlab.transfer.protocols import without_script
from glotlab.transfer.ranker.models import MODEL, MODELS
from glotlab.transfer.tables.reading import ScoreTable

LONG_SECONDS = 90
RESULT_KILOBYTES = 1  # for each pair and model: its design, and its predictions until all folds are done


class Workload(NamedTuple):
    threads: int  # as many folds at once as there are cores and memory for
    notice: str  # what to tell the user beforehand, or nothing if the wait is short


def plan_workload(
    table: ScoreTable, names: Sequence[str], forest: ForestConfig, cores: int, free_bytes: int
) -> Workload:
    """Refuse a table that one of the named models cannot take, or on which even one fold would not fit in memory."""
    pairs, folds = len(table.pairs), without_script(table.pairs["target"].drop_duplicates()).nunique()
    if "paper_forest" in names and forest.engine == "pairs" and pairs > MOST_ROWS:
        others = [name for name in MODELS if name in names and name != "paper_forest"]
        raise InputError(f"the table has {pairs:,} pairs, and paper_forest takes up to {MOST_ROWS:,}. {_fix(others)}")

    result_bytes = 1000 * RESULT_KILOBYTES * pairs * len(names)
    fold_bytes = {name: 1000 * MODELS[name].kilobytes * pairs for name in names}
    threads = min(cores, int((free_bytes - result_bytes) / max(fold_bytes.values())))
    if threads < 1:
        needed = result_bytes + max(fold_bytes.values())
        fitting = [name for name in names if result_bytes + fold_bytes[name] <= free_bytes]
        raise InputError(
            f"the table's {pairs:,} pairs need about {needed / 1e9:.1f} GB of memory, "
            f"and {free_bytes / 1e9:.1f} GB is free. {_fix(fitting)}"
        )

    seconds = {name: MODELS[name].microseconds * pairs * folds / 1e6 / threads for name in names}
    if (total := sum(seconds.values())) < LONG_SECONDS:
        return Workload(threads, "")
    notice = (
        f"Holding out {folds:,} targets in turn from {pairs:,} pairs will take roughly {total / 60:,.0f} minutes on "
        f"{threads} {'core' if threads == 1 else 'cores'}."
    )
    if len(names) > 1:
        slow = ", ".join(name for name in names if seconds[name] >= max(seconds.values()) / 2)
        notice += f" Most of that is for {slow}. You can choose models with {MODEL}."
    return Workload(threads, notice)


def _fix(possible: Sequence[str]) -> str:
    choice = f", or choose among {', '.join(possible)} with {MODEL}" if possible else ""
    return f"Keep fewer languages{choice}"
