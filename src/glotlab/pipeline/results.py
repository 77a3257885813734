"""Store and read back what a part of a study found."""

import math
import sys
from pathlib import Path

from glotlab.findings import Findings, Skip
from glotlab.pipeline.files import read_json, read_table, write_json, write_metrics, write_table


def write_findings(folder: str | Path, findings: Findings) -> None:
    """Tables, `metrics.json` and `skipped.json`, with a warning for each part skipped."""
    for name, table in findings.tables.items():
        write_table(Path(folder, f"{name}.csv"), table)
    for path in Path(folder).glob("*.csv"):
        if path.stem not in findings.tables:  # from a run outside DVC, which would have deleted it
            path.unlink()
    write_metrics(Path(folder, "metrics.json"), findings.metrics)
    write_json(Path(folder, "skipped.json"), findings.skipped)
    write_json(Path(folder, "skips.json"), {part: skip._asdict() for part, skip in findings.skips.items()})
    for part, reason in findings.skipped.items():
        print(f"warning: {Path(folder).name}: skipped {part}: {reason}", file=sys.stderr)


def read_findings(folder: str | Path) -> Findings:
    metrics = {name: math.nan if x is None else x for name, x in read_json(Path(folder, "metrics.json")).items()}
    tables = {path.stem: read_table(path) for path in sorted(Path(folder).glob("*.csv"))}
    skips = {part: Skip(**skip) for part, skip in read_json(Path(folder, "skips.json")).items()}
    return Findings(metrics, tables, skips)
