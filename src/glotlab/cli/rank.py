"""What `glotlab rank` prints."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from glotlab.api.rank import advice_from
from glotlab.cli.printing import decimals, interval, number, print_json, print_notes, print_table, say
from glotlab.transfer.tables.reading import TableLayout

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
    print_notes(advice.notes)
    if as_json:
        print_json(advice.summary() | {"sources": sources.to_dict("records"), "notes": advice.notes})
        return

    say(f"Sources for {advice.target.name} ({advice.code}). {advice.scope}")
    had = "; ".join(f"{kind}: {text}" for kind, text in advice.evidence.items() if text)
    lacked = ", ".join(kind for kind, text in advice.evidence.items() if not text)
    say(f"Evidence. {had or 'None'}." + (f" Missing: {lacked}." if lacked else ""))
    digits = decimals(advice.sources["score"])
    rows = [
        [
            str(place),
            f"{row['name']} ({row['code']})",
            number(row["score"], digits),
            interval(row["low"], row["high"], digits) if row["low"] < row["high"] else "",
            row["basis"],
            str(row["group"]),
            row["reasons"],
        ]
        for place, row in enumerate(sources.to_dict("records"), start=1)
    ]
    print_table(["", "source", "score", "interval", "basis", "group", "the model's reasons"], rows, "><>><><")
    say(_verdict(advice.sources, top))
    for basis, meaning in (TABLE_BASES if matrix else ATLAS_BASES).items():
        if (sources["basis"] == basis).any():
            say(f"{basis}: {meaning}.")
    say("Reasons set a source against the average one. They are patterns in the table, and not causes.")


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
