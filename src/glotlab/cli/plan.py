"""`glotlab plan`."""

import json
import shutil
import sys
from functools import partial
from typing import Any

from rich.filesize import decimal

from glotlab.cli.printing import print_table
from glotlab.pipeline.executors import workers
from glotlab.pipeline.models import check_versions
from glotlab.pipeline.params import read_params, validate
from glotlab.pipeline.plan import expected_seconds, plan_language
from glotlab.pipeline.schema import Params, check_inputs
from glotlab.pipeline.store import WorkStore, project_root

SUMMED = ("models", "to_train", "tokens", "bytes", "seconds")


def print_plan(*, as_json: bool) -> None:
    check_inputs(params := validate(read_params(), Params))
    (store := WorkStore(project_root())).require_current()
    check_versions(params.learners, store)
    with workers(params.run, "Reading the corpora", fork=True) as pool:
        plans = list(pool.map(partial(plan_language, params=params), params.languages))
    times, count = expected_seconds(plans, params.run)
    rows: list[dict[str, Any]] = [
        {
            "language": plan.language,
            "models": plan.models,
            "to_train": sum(work.models for work in plan.work),
            "tokens": sum(work.models * work.cost.trained_tokens for work in plan.work),
            "bytes": sum(work.models * work.cost.bytes for work in plan.work),
            "seconds": round(seconds, 1),
            "guessed": plan.guessed,
        }
        for plan, seconds in zip(plans, times, strict=True)
    ]
    total = {name: sum(row[name] for row in rows) for name in SUMMED}
    if as_json:
        print(json.dumps(total | {"workers": count, "languages": rows}, indent=2, ensure_ascii=False))
    else:
        _print_table([*rows, total | {"language": "all"}])

    notes = [f"The time is that of training alone, on {count} of this machine's workers."] * bool(total["to_train"])
    if total["to_train"] and params.run.cluster:
        notes.append("run.cluster will send the work elsewhere.")
    if any(plan.guessed for plan in plans):
        notes.append("With no download yet, every model counts, and its tokens are guessed from the embedded sample.")
    if total["bytes"] > (free := shutil.disk_usage(".").free):
        notes.append(f"warning: the checkpoints need {decimal(total['bytes'])}, and this disk has {decimal(free)} free")
    print(*notes or ["Nothing is left to train."], sep="\n", file=sys.stderr)


def _print_table(rows: list[dict[str, Any]]) -> None:
    cells = [
        [
            row["language"],
            f"{row['to_train']} of {row['models']}",
            f"{row['tokens']:,}",
            decimal(row["bytes"]),
            _duration(row["seconds"]),
        ]
        for row in rows
    ]
    print_table(["language", "to train", "tokens", "disk", "time"], cells, "<>>>>")


def _duration(seconds: float) -> str:
    for unit, length in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
