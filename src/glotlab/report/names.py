"""The names under which the report shows languages. A study's files know them by their codes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from glotlab.findings import Findings
from glotlab.languages.names import lookup
from glotlab.report.fonts import can_draw

Names = Mapping[str, str]  # from a language's code to its name; no two languages have the same
CODE = re.compile(r"([a-z]{2,3}|[a-z]{4}\d{4})([-_].+)?")  # ISO 639 or a Glottocode, and the rest of a tag


def language_names(
    codes: Iterable[str], own: Mapping[str, str], language_of: Callable[[str], str] = str
) -> dict[str, str]:
    """The user's own name for each language, or else the catalogue's. `language_of` reads a translation's id."""
    return _distinct({code: own.get(code) or _catalogue_name(language_of(code)) for code in codes})


def drawable_names(names: Names) -> dict[str, str]:
    """Where no font has a name's letters, a figure shows the catalogue's name, or else the language's number."""
    return _distinct(
        {
            code: name if can_draw(name) else next(filter(can_draw, [_english_name(code), code, f"Language {number}"]))
            for number, (code, name) in enumerate(names.items(), 1)
        }
    )


def renamed(table: pd.DataFrame, columns: Mapping[str, Names]) -> pd.DataFrame:
    """Replace the values of those columns that the table has. A value with no new name stays."""
    present = {column: names for column, names in columns.items() if names and column in table}
    if not present:
        return table
    return table.assign(**{column: table[column].map(names).fillna(table[column]) for column, names in present.items()})


def all_renamed(found: Mapping[str, Findings], columns: Mapping[str, Names]) -> dict[str, Findings]:
    return {
        key: replace(findings, tables={name: renamed(table, columns) for name, table in findings.tables.items()})
        for key, findings in found.items()
    }


def _catalogue_name(code: str) -> str:
    """Only a code is looked up. Any other label, such as `Old Norse` or `news`, is already the user's name for it."""
    if not (match := CODE.fullmatch(code)) or not (found := lookup(match[1])):
        return code
    return f"{found.language.name} ({code})" if match[2] else found.language.name


def _english_name(label: str) -> str:
    """The catalogue also knows many languages by their own names, such as 日本語."""
    return found.language.name if (found := lookup(label)) else label


def _distinct(names: dict[str, str]) -> dict[str, str]:
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 or name == code else f"{name} ({code})" for code, name in names.items()}
