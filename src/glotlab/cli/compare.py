"""What `glotlab compare` prints."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from glotlab.api.compare import similarities_of
from glotlab.cli.lines import print_notes, say
from glotlab.cli.printing import evidence_sentences, number, print_json, print_table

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
        say(f"{names[language['code']]}. {evidence_sentences(language['evidence'])}", "  ")
    for (first, second), pair in table.groupby(["first", "second"], sort=False):
        print()
        say(f"{names[first]} and {names[second]}")
        print_table(HEADINGS, list(map(_cells, pair.to_dict("records"))), "<>>~")
    print()
    say(
        "A similarity is 1 at most, and each measure has its own scale. So read it by `closer than`: the share of "
        f"pairs that are less alike, among {about['reference']}."
    )


def _cells(row: Mapping[Any, Any]) -> list[str]:
    is_named = row["database"][0].isupper()  # Only a database has a proper name.
    return [
        f"{row['measure']} ({row['database']})" if is_named else row["measure"],
        "unknown" if math.isnan(row["similarity"]) else number(row["similarity"], 2),
        # The share is rounded down, so that 100% means all pairs.
        "" if math.isnan(row["closer_than"]) else f"{math.floor(100 * row['closer_than'])}%",
        row["evidence"],
    ]
