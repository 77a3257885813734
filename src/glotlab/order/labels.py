"""The user's labels for the languages: free or fixed word order, family, and any numeric covariates."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from glotlab.errors import InputError
from glotlab.languages.conventions import PSEUDO_FAMILIES
from glotlab.languages.names import Language, lookup
from glotlab.languages.typology import word_order_features
from glotlab.order.freedom import MEASURES
from glotlab.settings import require

FAMILY_RULE = "names on one line, with no $ or \\, that do not start with =, +, - or @"
TAKEN_NAMES = {"language", "fertility", "free_order", *MEASURES}
SINGLE_WARNINGS = 3  # If more languages than this lack one kind of label, they share a warning.


@dataclass(frozen=True)
class Labels:
    """A label may be for a language that the study leaves out, so that one list serves many studies."""

    free: tuple[str, ...]
    fixed: tuple[str, ...]
    families: dict[str, str]
    covariates: dict[str, dict[str, float]]  # By name, a number for each language.
    catalogue: bool  # Whether the catalogue gives the families that are not given here.
    grambank: bool  # Whether Grambank's features of word order are among the covariates.

    def __post_init__(self) -> None:
        both = sorted(set(self.free) & set(self.fixed))
        require(self, "fixed", not both, f"apart from the free languages, and both have {', '.join(both)}")
        require(self, "families", all(map(_is_family_name, self.families.values())), FAMILY_RULE)
        finite = all(math.isfinite(x) for numbers in self.covariates.values() for x in numbers.values())
        require(self, "covariates", finite, "finite numbers. Leave out a language that has none")
        new = TAKEN_NAMES.isdisjoint(self.covariates) and all(map(_is_family_name, self.covariates))
        require(self, "covariates", new, f"under {FAMILY_RULE}, other than {', '.join(sorted(TAKEN_NAMES))}")

    def completed(self, codes: Mapping[str, str]) -> "Labels":
        """Add the catalogue's families and Grambank's features. `codes` maps each language to the code to look up."""
        known = _catalogued(codes) if self.catalogue or self.grambank else {}
        labels = self
        if self.catalogue:
            given = {self.families[name] for name in codes if name in self.families}
            families = {name: _family(language, given) for name, language in known.items()}
            usable = {name: family for name, family in families.items() if _is_family_name(family)}
            labels = replace(labels, families=usable | self.families)
        if self.grambank:
            features = word_order_features({name: language.glottocode for name, language in known.items()})
            merged = {name: numbers | self.covariates.get(name, {}) for name, numbers in features.items()}
            labels = replace(labels, covariates=self.covariates | merged)
        return labels

    def table(self, languages: Iterable[str]) -> pd.DataFrame:
        orders = dict.fromkeys(self.free, "free") | dict.fromkeys(self.fixed, "fixed")
        index = pd.Index(list(languages), name="language")
        columns = {
            "word_order": [orders.get(name) for name in index],
            "family": [self.families.get(name) for name in index],
        }
        return pd.DataFrame(columns, index)

    def check(self, languages: Sequence[str], code_of: Callable[[str], str] = str) -> list[str]:
        """Return a warning for each language that lacks a label which others have, or whose family is spelt two ways.

        Raise InputError if a label is missing because its entry is in the wrong case or lacks a comma.
        """
        orders = dict.fromkeys(self.free, "labels.free") | dict.fromkeys(self.fixed, "labels.fixed")
        fault = "is in neither labels.free nor labels.fixed, so the free/fixed tests leave it out"
        warnings = _unlabelled(languages, orders, fault)

        lacking = {name: code_of(name) for name in languages if name not in self.families}
        catalogued = _catalogued(lacking) if self.catalogue else {}
        fault = "is not in labels.families, so the results by family leave it out"
        warnings += _unlabelled(languages, dict.fromkeys(self.families, "labels.families"), fault, catalogued)

        for name, numbers in self.covariates.items():
            fault = f"has no number in labels.covariates.{name}, so that correlation leaves it out"
            warnings += _unlabelled(languages, dict.fromkeys(numbers, f"labels.covariates.{name}"), fault)
        return warnings + _families_spelt_twice([self.families[name] for name in languages if name in self.families])


def _catalogued(codes: Mapping[str, str]) -> dict[str, Language]:
    return {name: found.language for name, code in codes.items() if (found := lookup(code))}


def _family(language: Language, given: Collection[str]) -> str:
    """The root of the language's lineage in Glottolog. For a creole, that is the family of its lexifier.

    If one of its branches is among the `given` families, that is used instead, so German joins a given "Germanic".
    An isolate is its own family, and so is a language that Glottolog does not group by descent.
    """
    if branches := [name for name in language.lineage if name in given]:
        return branches[-1]
    return language.name if not language.lineage or language.lineage[0] in PSEUDO_FAMILIES else language.lineage[0]


def _is_family_name(name: str) -> bool:
    """Refuse only Matplotlib's markup and spreadsheet formulas, since real names have clicks, quotes and dashes."""
    has_control = any(unicodedata.category(character) == "Cc" for character in name)
    return bool(name.strip()) and not has_control and not re.search(r"^\s*[-=+@]|[$\\]", name)


def _unlabelled(
    languages: Sequence[str], entries: Mapping[str, str], fault: str, catalogued: Collection[str] = ()
) -> list[str]:
    """Warnings for the languages that lack one kind of label. `fault` says what they lack, and what follows from it.

    `entries` maps each labelled language to its key in params.yaml. The `catalogued` ones need no entry.
    """
    any_labelled = any(language in entries or language in catalogued for language in languages)
    unused = [entry for entry in entries if entry not in languages]
    warnings, unlabelled = [], []
    for language in (language for language in languages if language not in entries):
        if entry := next((entry for entry in unused if _is_mistyped(entry, language, languages)), None):
            fix = f"Write it as {language!r}" if _folded(entry) == _folded(language) else "Put a comma between them"
            message = f"the language {language!r} {fault}. {entries[entry]} has {entry!r}. {fix}"
            if any_labelled:
                raise InputError(message)
            warnings.append(message)
        elif any_labelled and language not in catalogued:
            unlabelled.append(language)
    if len(unlabelled) > SINGLE_WARNINGS:
        return [*warnings, f"each of the languages {', '.join(map(repr, unlabelled))} {fault}"]
    return warnings + [f"the language {language!r} {fault}" for language in unlabelled]


def _is_mistyped(entry: str, language: str, languages: Sequence[str]) -> bool:
    """The entry is the language in another case, or several languages of the study with no comma between them."""
    parts = re.split(r"[\s,;.:/，、]+", entry.strip())
    return _folded(entry) == _folded(language) or (language in parts and set(parts) <= set(languages))


def _families_spelt_twice(families: Sequence[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for family in dict.fromkeys(families):
        spellings.setdefault(re.sub(r"[\s\-–'’ʼ.,;]", "", _folded(family)), []).append(family)
    return [
        f"labels.families has {' and '.join(map(repr, alike))}, which count as different families. Spell them alike"
        for alike in spellings.values()
        if len(alike) > 1
    ]


def _folded(name: str) -> str:
    """A name without its case, outer spaces and invisible characters."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return unicodedata.normalize("NFKC", visible).casefold().strip()
