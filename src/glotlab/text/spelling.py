"""Where a language's spelling changes how its text is cleaned: the dotless I, and apostrophes that are letters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice

AFTER_LETTER = r"(?<=[\p{L}\p{M}])'"
BETWEEN_LETTERS = AFTER_LETTER + r"(?=\p{L})"


@dataclass(frozen=True)
class Spelling:
    """The default suits most languages, and is used when the language is not known."""

    dotless_i: bool = False  # I is the capital of ı, and not of i
    # Pairs of a pattern that finds an apostrophe where it is a letter, and that letter. At the edge of a word, an
    # apostrophe may also be a quotation mark, so each pattern allows only the edges that the language needs.
    apostrophes: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return "I is the capital of ı" if self.dotless_i else "the apostrophe is a letter"


TURKISH = Spelling(dotless_i=True)
UZBEK = Spelling(apostrophes=(("(?<=[oOgG])'", "ʻ"), (BETWEEN_LETTERS, "ʼ")))
HEBREW = Spelling(apostrophes=((r"(?<=\p{Hebrew})'", "׳"),))
HAUSA = Spelling(apostrophes=((f"{BETWEEN_LETTERS}|'(?=[yY])", "ʼ"),))
OKINA = Spelling(apostrophes=(("'(?=(?i:[aeiouāēīōū]))", "ʻ"),))
CYRILLIC = Spelling(apostrophes=((r"(?<=\p{Cyrillic})'(?=\p{Cyrillic})", "ʼ"),))
NG = Spelling(apostrophes=((f"{BETWEEN_LETTERS}|(?<=[nN][gG])'", "ʼ"),))
MEDIAL = Spelling(apostrophes=((BETWEEN_LETTERS, "ʼ"),))
MEDIAL_OR_FINAL = Spelling(apostrophes=((AFTER_LETTER, "ʼ"),))

# By ISO 639-1 code, or by ISO 639-3 code where there is none. A two-letter code is never looked up in a family.
CODES = {
    TURKISH: "tr az azj azb crh gag tt zza diq kiu",
    UZBEK: "uz uzn",
    HEBREW: "he hbo yi ydd",
    HAUSA: "ha ff",
    OKINA: "sm to ty",
    CYRILLIC: "uk be rue",
    NG: "sw swh swc luo lg ny kam mas",
    MEDIAL: "br om gaz gn qu ay tet",
    MEDIAL_OR_FINAL: "mt so nv ch brx doi dgo mai",
}
# By Glottolog's name of a family or branch.
FAMILIES = {
    OKINA: ["Polynesian"],
    MEDIAL: ["Quechuan", "Aymaran", "Tupian"],
    MEDIAL_OR_FINAL: ["Mayan", "Athabaskan-Eyak-Tlingit", "Salishan", "Otomanguean", "Cushitic", "Ta-Ne-Omotic"],
}
BY_CODE = {code: spelling for spelling, codes in CODES.items() for code in codes.split()}
BY_FAMILY = {family: spelling for spelling, families in FAMILIES.items() for family in families}


@cache
def spelling_of(language: str) -> Spelling:
    """The spelling of the language that a code, a tag or a name stands for. Any other name gets the default."""
    if re.fullmatch("([a-z]{2})?", language):
        return BY_CODE.get(language, Spelling())
    from glotlab.languages.names import lookup  # half a second, which the usual two-letter codes are spared

    if not (found := lookup(language)):
        return Spelling()
    if len(code := found.language.code) == 2 or code in BY_CODE:
        return BY_CODE.get(code, Spelling())
    return next((BY_FAMILY[name] for name in found.language.lineage if name in BY_FAMILY), Spelling())


def language_of_file(name: str, lines: Iterable[str]) -> tuple[str, str]:
    """The language whose spelling a file of this name should get, and a note for the user. Either may be empty.

    A name can be a language's code by chance: `tr` also stands for training, and `ton` and `som` are words. So the
    dotless I must be found in the text, and other spellings need a whole name such as uz, Uzbek or uzn_Latn.
    """
    code = re.split("[-_.]", name.removeprefix("UD_"))[0]  # as in tr_pud-ud-test and UD_Turkish-PUD
    spelling = spelling_of(code)
    if spelling.dotless_i:
        if not any("ı" in line for line in islice(lines, 1000)):
            return "", ""
    elif not spelling.apostrophes:
        return "", ""
    elif len(name) == 3 or not re.fullmatch(r"[A-Za-z]+([-_][A-Z][a-z]{3})?|UD_.*", name):
        return "", f"{code} may name a language in which {spelling}, but that is not assumed"
    return code, f"{code} is taken for a language in which {spelling}"
