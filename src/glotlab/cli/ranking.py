"""`glotlab rank` and `glotlab evaluate`."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from glotlab.api import advice_from, comparison_from
from glotlab.transfer.tables.reading import TableLayout

HEADINGS = {"ndcg3": "NDCG@3", "spearman": "Spearman", "regret": "regret", "rho": "ρ", "r2": "R²"}
ATLAS_BASES = {
    "measured": "ATLAS trained this pair; the interval is its rounding",
    "estimated": "ATLAS's own model filled this pair in; the 90% interval is our error on such cells",
    "predicted": "our prediction, with a 90% interval",
}
TABLE_BASES = ATLAS_BASES | {"measured": "the table's own score, whose noise is unknown"}


def print_ranking(
    target: str,
    matrix: Path | None,
    layout: TableLayout,
    *,
    top: int,
    only: Sequence[str],
    add: Sequence[str],
    as_json: bool,
) -> None:
    advice = advice_from(matrix, layout, target, _split(only), _split(add))
    sources = advice.sources.head(top)
    _note(advice.notes)
    if as_json:
        _print_json(advice.summary() | {"sources": sources.to_dict("records"), "notes": advice.notes})
        return

    _say(f"Sources for {advice.target.name} ({advice.code}). {advice.scope}")
    had = "; ".join(f"{kind}: {text}" for kind, text in advice.evidence.items() if text)
    lacked = ", ".join(kind for kind, text in advice.evidence.items() if not text)
    _say(f"Evidence. {had or 'None'}." + (f" Missing: {lacked}." if lacked else ""))
    digits = _decimals(advice.sources["score"])
    rows = [
        [
            str(place),
            f"{row['name']} ({row['code']})",
            _number(row["score"], digits),
            _interval(row["low"], row["high"], digits) if row["low"] < row["high"] else "",
            row["basis"],
            str(row["group"]),
            row["reasons"],
        ]
        for place, row in enumerate(sources.to_dict("records"), start=1)
    ]
    _print_table(["", "source", "score", "interval", "basis", "group", "the model's reasons"], rows, "><>><><")
    _say(_verdict(advice.sources, top))
    for basis, meaning in (TABLE_BASES if matrix else ATLAS_BASES).items():
        if (sources["basis"] == basis).any():
            _say(f"{basis}: {meaning}.")
    _say("Reasons set a source against the average one. They are patterns in the table, and not causes.")


def print_comparison(file: Path | None, layout: TableLayout, *, as_json: bool) -> None:
    comparison = comparison_from(file, layout)
    _note(comparison.notes)
    summary = comparison.summary()
    if as_json:
        _print_json(summary)
        return

    digits = _decimals(comparison.predictions["score"]) + 1
    places = dict.fromkeys(HEADINGS, 3) | {"regret": digits}
    title = file or "ATLAS-24, as printed"
    direction = f"{'Lower' if comparison.lower_is_better else 'Higher'} scores are taken as better."
    _say(f"{title}: {summary['pairs']:,} pairs, {len(comparison.targets)} targets held out in turn. {direction}")
    rows = [
        [name, *(_number(row[key], places[key]) for key in HEADINGS), _interval(row["ndcg3_low"], row["ndcg3_high"], 3)]
        for name, row in summary["models"].items()
    ]
    _print_table(["model", *HEADINGS.values(), "NDCG@3, 95%"], rows, "<>>>>>>")

    _say(f"The default, {summary['default']}, minus each other model, with paired 95% intervals over targets:")
    shown = ["ndcg3", "regret", "rho"]
    rows = [
        [
            name,
            *(
                f"{_number(row[key], places[key])} ({_interval(row[f'{key}_low'], row[f'{key}_high'], places[key])})"
                for key in shown
            ),
        ]
        for name, row in summary["differences"].items()
    ]
    _print_table(["model", *(HEADINGS[key] for key in shown)], rows, "<>>>")

    coverage, width = comparison.intervals["coverage"], _number(comparison.intervals["width"], digits)
    _say(f"The default's 90% intervals cover {coverage:.1%} of the held-out scores, and are {width} wide. By target:")
    rows = [
        [
            row["target"],
            str(row["pairs"]),
            f"{row['coverage']:.0%}",
            _number(row["width"], digits),
            _number(row["ndcg3"], 3),
        ]
        for row in comparison.targets.to_dict("records")
    ]
    _print_table(["target", "pairs", "covered", "width", "NDCG@3"], rows, "<>>>>")


def _verdict(sources: pd.DataFrame, top: int) -> str:
    tied = sources.loc[sources["group"] == 1, "code"].tolist()
    first = sources.iloc[0]
    if len(sources) == 1:
        return f"{first['name']} is the only candidate."
    if len(tied) == 1:
        if first["low"] < first["high"]:
            return f"{first['name']} stands out from the rest."
        return f"{first['name']} comes first. Its score has no interval, so the lead may be chance."
    shown = [code for code in sources["code"].head(top) if code in tied]  # a group need not be a run of the list
    beyond = f", and {len(tied) - len(shown)} more beyond --top" if len(tied) > len(shown) else ""
    return f"Group 1 cannot be told apart from its first: {', '.join(shown)}{beyond}."


def _split(options: Sequence[str]) -> list[str]:
    """An option with nothing in it is kept, to be refused as an unknown language."""
    return [text for option in options for text in list(filter(str.strip, option.split(","))) or [option]]


def _note(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def _say(text: str) -> None:
    print(textwrap.fill(text, shutil.get_terminal_size().columns) if sys.stdout.isatty() else text)


def _print_table(headings: list[str], rows: list[list[str]], alignments: str) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    print()
    for row in headings, *rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True))
        print("  ".join(cells).rstrip())
    print()


def _decimals(scores: "pd.Series[float]") -> int:
    """Enough to show a hundredth or so of the scores' range."""
    span = scores.max() - scores.min() or abs(scores.max()) or 1
    return max(2, 2 - round(math.log10(span)))


def _number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def _interval(low: float, high: float, digits: int) -> str:
    return "n/a" if math.isnan(low) else f"{_number(low, digits)} to {_number(high, digits)}"


def _print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False))


def _plain(value: object) -> object:
    """JSON has no NaN, and the last digits of a float are noise."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    return value
