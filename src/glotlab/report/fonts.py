"""Figures use DejaVu Sans, which comes with matplotlib, and an installed font for the letters that it lacks."""

import re
import unicodedata
from contextlib import suppress
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

DEFAULT = "DejaVu Sans"
STYLED = re.compile("Bold|Black|Medium|Light|Thin|Italic|Oblique", re.IGNORECASE)  # Such files are tried last.


def can_draw(text: str) -> bool:
    """Whether some font has all of these letters. If it is an installed one, figures use it from now on."""
    default = font_manager.get_font(font_manager.findfont(DEFAULT))
    visible = (letter for letter in text if unicodedata.category(letter) != "Cf")
    if not (missing := frozenset(letter for letter in visible if not default.get_char_index(ord(letter)))):
        return True
    if (family := _installed_family(missing)) and family not in mpl.rcParams["font.family"]:
        mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], family]
    return bool(family)


@cache
def _installed_family(letters: frozenset[str]) -> str:
    """The system is asked, since matplotlib's own list lacks the fonts that were installed after its first use."""
    paths = font_manager.findSystemFonts()
    for path in sorted(paths, key=lambda path: (bool(STYLED.search(path)), "Sans" not in path, path)):
        with suppress(OSError, RuntimeError):  # The file is no font that can be scaled.
            font = FT2Font(path)
            is_placeholder = font.family_name.replace(" ", "").lstrip(".").startswith("LastResort")  # It draws boxes.
            if not is_placeholder and all(font.get_char_index(ord(letter)) for letter in letters):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return ""
