"""The names that the report shows for languages, which a study's files identify by code, and fonts to draw them.

Figures use DejaVu Sans, which comes with matplotlib, and an installed font for any letters that it lacks.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

import matplotlib as mpl
import pandas as pd
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from glotlab.findings import Findings
from glotlab.languages.names import lookup

Names = Mapping[str, str]  # language code → name; no two languages share a name
CODE = re.compile(r"([a-z]{2,3}|[a-z]{4}\d{4})([-_].+)?")  # ISO 639 or a Glottocode, and the rest of a tag
DEFAULT_FONT = "DejaVu Sans"
STYLED = re.compile("Bold|Black|Medium|Light|Thin|Italic|Oblique", re.IGNORECASE)  # Such fonts are tried last.


def language_names(
    codes: Iterable[str], own: Mapping[str, str], language_of: Callable[[str], str] = str
) -> dict[str, str]:
    """The user's name for each language, or else the catalogue's. `language_of` maps a translation's id to a code."""
    return _distinct({code: own.get(code) or _catalogue_name(language_of(code)) for code in codes})


def drawable_names(names: Names) -> dict[str, str]:
    """Replace a name that no font can draw by the catalogue's English name, the code, or "Language <number>"."""
    return _distinct(
        {
            code: name if can_draw(name) else next(filter(can_draw, [_english_name(code), code, f"Language {number}"]))
            for number, (code, name) in enumerate(names.items(), 1)
        }
    )


def renamed(table: pd.DataFrame, columns: Mapping[str, Names]) -> pd.DataFrame:
    """Rename the values in these columns. Absent columns are ignored, and a value with no new name is kept."""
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
    """Add the code to a name that several languages share."""
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 or name == code else f"{name} ({code})" for code, name in names.items()}


def can_draw(text: str) -> bool:
    """Whether some font has all of these letters. If it is an installed one, figures use it from now on."""
    default = font_manager.get_font(font_manager.findfont(DEFAULT_FONT))
    visible = (letter for letter in text if unicodedata.category(letter) != "Cf")
    if not (missing := frozenset(letter for letter in visible if not default.get_char_index(ord(letter)))):
        return True
    if (family := _installed_family(missing)) and family not in mpl.rcParams["font.family"]:
        mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], family]
    return bool(family)


@cache
def _installed_family(letters: frozenset[str]) -> str:
    """The family of an installed font that has all these letters, or an empty string.

    This searches the system, since matplotlib's cached list lacks the fonts that were installed after its first use.
    """
    paths = font_manager.findSystemFonts()
    for path in sorted(paths, key=lambda path: (bool(STYLED.search(path)), "Sans" not in path, path)):
        with suppress(OSError, RuntimeError):  # The file is not a scalable font.
            font = FT2Font(path)
            is_placeholder = font.family_name.replace(" ", "").lstrip(".").startswith("LastResort")  # It draws boxes.
            if not is_placeholder and all(font.get_char_index(ord(letter)) for letter in letters):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return ""
