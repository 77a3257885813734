"""What `glotlab compare` prints."""

import math
import textwrap
from collections.abc import Sequence

import pandas as pd

from glotlab.api.compare import similarities_of
from glotlab.cli.printing import number, print_json, print_notes, print_table

WIDTH = 100
HEADINGS = ["measure", "similarity", "closer than", "evidence"]


def print_similarities(languages: Sequence[str], *, as_json: bool) -> None:
    table = similarities_of(languages)
    about, table.attrs = {str(key): value for key, value in table.attrs.items()}, {}
    print_notes(about["notes"])
    if as_json:
        print_json({"similarities": table.to_dict("records"), **about})
        return

    names = {language["code"]: f"{language['name']} ({language['code']})" for language in about["languages"]}
    for language in about["languages"]:
        known = "; ".join(f"{kind}: {text}" for kind, text in language["evidence"].items() if text)
        missing = ", ".join(kind for kind, text in language["evidence"].items() if not text)
        sentences = [names[language["code"]], known, missing and f"Missing: {missing}"]
        print(textwrap.fill(". ".join(filter(None, sentences)) + ".", WIDTH, subsequent_indent="  "))
    print()
    for (first, second), pair in table.groupby(["first", "second"], sort=False):
        print(textwrap.fill(f"{names[first]} and {names[second]}", WIDTH))
        print_table(HEADINGS, _rows(pair), "<>><")
    legend = (
        "A similarity is 1 at most, and each measure has its own scale. So read it by `closer than`: the share of "
        f"pairs that are less alike, among {about['reference']}."
    )
    print(textwrap.fill(legend, WIDTH))


def _rows(pair: pd.DataFrame) -> list[list[str]]:
    """The lines of one pair's table. Evidence that is too long for its column goes on below."""
    labels = [
        f"{measure} ({database})" if database[0].isupper() else measure  # Only a database has a proper name.
        for measure, database in zip(pair["measure"], pair["database"], strict=True)
    ]
    room = WIDTH - max(map(len, labels)) - len(f"  {HEADINGS[1]}  {HEADINGS[2]}  ")
    rows = []
    for label, row in zip(labels, pair.to_dict("records"), strict=True):
        similarity = "unknown" if math.isnan(row["similarity"]) else number(row["similarity"], 2)
        # The share is rounded down, so that 100% means all pairs.
        share = "" if math.isnan(row["closer_than"]) else f"{math.floor(100 * row['closer_than'])}%"
        first, *rest = textwrap.wrap(row["evidence"], room, break_on_hyphens=False) or [""]
        rows += [[label, similarity, share, first], *(["", "", "", line] for line in rest)]
    return rows
