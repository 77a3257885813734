"""Any way of writing a language, to one Language."""

import difflib
import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.languages.cache import load_catalogue
from glotlab.languages.catalogue import fold
from glotlab.languages.conventions import NAMED_TAGS, NO_SCRIPTS, SCRIPT_SYNONYMS

# BCP 47's language, extended language, script and region. The language may also be a Glottocode.
TAG = re.compile(
    r"(?P<code>[a-z]{2,3}|[a-z\d]{4}\d{4})(-(?P<variety>[a-z]{3}))?(-(?P<script>[a-z]{4}))?(-([a-z]{2}|\d{3}))?"
)
SUGGESTIONS = 6
FAMILY_ENDINGS = ("", "n", "an", "ic")  # people say Maya and Karen for Mayan and Karenic


@dataclass(frozen=True)
class Language:
    """What is unknown is empty, or None for a number."""

    code: str  # ATLAS's for its languages; else ISO 639-1, ISO 639-3 or the Glottocode, the first that exists
    name: str
    iso639_3: str
    glottocode: str
    script: str  # ISO 15924
    lineage: tuple[str, ...]  # Glottolog's names of the ancestors, from the root; empty for an isolate
    latitude: float | None
    longitude: float | None
    wikipedia_articles: int | None
    located_as: str = ""  # the ancestor whose location stands in for its own, as a language's does for a dialect

    def __str__(self) -> str:
        return f"{self.name} ({self.code})"


class Resolved(NamedTuple):
    language: Language
    note: str  # what the user should know about how the text was read, or nothing


class UnknownLanguage(InputError):
    """The text stands for no language, or for several."""


def resolve(text: str) -> Resolved:
    """Read a code, a name or a tag, in any case. Raises UnknownLanguage, with suggestions."""
    text = text.strip()
    if found := lookup(text):
        return found
    catalogue, key = load_catalogue(), fold(text)
    if family := _family_behind(text):
        raise UnknownLanguage(
            f"{text!r} is a group of languages{_members(family)}, and another name of "
            f"{_listing(catalogue['names'][key])}. Give the code of one"
        )
    if entries := catalogue["names"].get(key) or catalogue["retired"].get(key):
        raise UnknownLanguage(f"{text!r} can mean several languages: {_listing(entries)}. Give the code of one")
    if key in catalogue["families"]:
        raise UnknownLanguage(f"{text!r} is a group of languages{_members(key)}. Name one language")
    close = _similar(key)
    advice = f"Did you mean {_listing(close)}?" if close else "Give an English name, an ISO 639 code or a Glottocode"
    raise UnknownLanguage(f"{text!r} is not a known language. {advice}")


def lookup(text: str, *, names_first: bool = False) -> Resolved | None:
    """`resolve` without the slow search for suggestions. `names_first` reads `Ga` as Ga, and not as Irish."""
    catalogue, text = load_catalogue(), unicodedata.normalize("NFKC", text).strip()
    key = fold(text)
    tag, named = NAMED_TAGS.get(key) or text.lower().rstrip(".").replace("_", "-"), catalogue["names"].get(key, [])
    if entry := catalogue["codes"].get(tag):
        found = _entry(entry)
        if not text.istitle() or len(named) != 1 or (other := _entry(named[0])).language == found.language:
            return found
        if names_first:
            return _noting(other, f"{text!r} is read as a name, {other.language}, not as the code of {found.language}.")
        return _noting(found, f"{text!r} is read as the code of {found.language}, not as a name, {other.language}.")
    successors = catalogue["retired"].get(tag, [])
    if len(successors) == 1 and not (named and text.istitle()):
        found = _entry(successors[0])
        return _noting(found, f"{text!r} is a retired code, read as {found.language}.")
    if named:
        if len(named) > 1 or _family_behind(text):
            return None
        found = _entry(named[0])
        alias = f"{text!r} is read as {found.language}, of which it is another name."
        return _noting(found, alias) if _is_alias(text, found.language) else found
    if both := re.fullmatch(r"([^()]+) \(([\w-]+)\)", tag):  # German (de), as a Language prints
        by_name, by_code = lookup(both[1].title(), names_first=True), lookup(both[2])
        return by_code if by_name and by_code and by_name.language.code == by_code.language.code else None
    return _tagged(tag) if "-" in tag else None


def _is_alias(text: str, language: Language) -> bool:
    """The text is not the language's usual name. Nor is Maya that of Ma'ya, though they fold alike."""
    aliases, key = load_catalogue()["aliases"], fold(text)
    place = bisect_left(aliases, key)
    return aliases[place : place + 1] == [key] or ("'" in language.name and text.isalpha())


def _family_behind(text: str) -> str:
    """The family that is likelier meant than a language with no Wikipedia whose alternate name the text is, if any."""
    catalogue, key = load_catalogue(), fold(text)
    named = [_entry(entry).language for entry in catalogue["names"].get(key, [])]
    if not named or any(one.wikipedia_articles or not _is_alias(text, one) for one in named):
        return ""
    return next((key + ending for ending in FAMILY_ENDINGS if key + ending in catalogue["families"]), "")


def _tagged(tag: str) -> Resolved | None:
    catalogue = load_catalogue()
    if not (parts := TAG.fullmatch(tag)) or not any(parts["code"] in catalogue[kind] for kind in ("codes", "retired")):
        return None
    if not (found := lookup(parts["code"])):
        return None
    if parts["variety"]:  # zh-yue is Cantonese, but eng-deu is a pair, and no tag
        variety = lookup(parts["variety"])
        if not variety or not found.note or variety.language.lineage[:2] != found.language.lineage[:2]:
            return None
        found = variety
    if not parts["script"] or parts["script"].title() in NO_SCRIPTS:
        return found
    if (script := parts["script"].title()) not in catalogue["scripts"] and script not in SCRIPT_SYNONYMS:
        return None
    return Resolved(replace(found.language, script=SCRIPT_SYNONYMS.get(script, script)), found.note)


def _entry(entry: str) -> Resolved:
    catalogue = load_catalogue()
    code, _, note = entry.partition("\t")
    name, iso, glottocode, script, index, articles, latitude, longitude, owner = catalogue["languages"][code]
    lineage = tuple(filter(None, catalogue["lineages"][index].split(", ")))
    return Resolved(Language(code, name, iso, glottocode, script, lineage, latitude, longitude, articles, owner), note)


def _noting(found: Resolved, note: str) -> Resolved:
    return Resolved(found.language, f"{note} {found.note}".strip())


def _similar(key: str) -> list[str]:
    """The entries of names that are spelt nearly alike, or that hold the text as a word."""
    names = load_catalogue()["names"]
    if not 3 < len(key) < 60:  # among thousands of codes and short names, some are always alike
        return []
    near = [name for name in names if abs(len(name) - len(key)) <= 2]
    close = difflib.get_close_matches(key, near, SUGGESTIONS, cutoff=0.78)
    close += [name for name in names if f" {key} " in f" {name} "]
    close += [word for word in key.split() if len(word) > 3 and word in names]
    return [entry for name in close for entry in names[name]]


def _members(family: str) -> str:
    catalogue = load_catalogue()
    below = {index for index, lineage in enumerate(catalogue["lineages"]) if family in map(fold, lineage.split(", "))}
    members = [code for code, (_, iso, _, _, index, *_) in catalogue["languages"].items() if iso and index in below]
    return f", such as {_listing(members)}" if members else ""


def _listing(entries: list[str]) -> str:
    """The most written first, as the likeliest to be meant."""
    languages = list(dict.fromkeys(_entry(entry).language for entry in entries))
    languages.sort(key=lambda language: (-(language.wikipedia_articles or 0), not language.iso639_3))
    names = [language.name for language in languages]
    shown = [
        f"{one.name} ({one.code}, {one.lineage[0] if one.lineage else 'an isolate'})"
        if names.count(one.name) > 1 and one.glottocode
        else str(one)
        for one in languages[:SUGGESTIONS]
    ]
    return ", ".join(shown) + (", …" if len(languages) > SUGGESTIONS else "")
