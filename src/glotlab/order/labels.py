"""The user's labels for the languages: free or fixed word order, family, and any numeric covariates."""

import difflib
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
SIMILAR = 0.5  # The least difflib ratio for a typo. Two-letter codes that share one letter have this ratio.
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
        """With what the catalogue and Grambank add. `codes` has what to look up for each language of the study."""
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
        """Warn of each language that lacks a label which others have. Raise InputError if a typo is surely why."""
        orders = dict.fromkeys(self.free, "labels.free") | dict.fromkeys(self.fixed, "labels.fixed")
        families = dict.fromkeys(self.families, "labels.families")
        # An entry with both kinds of label was typed alike twice, so it is a language that the study leaves out.
        deliberate = orders.keys() & families.keys()
        no_order = "is in neither labels.free nor labels.fixed, so the free/fixed tests leave it out"
        no_family = "is not in labels.families, so the results by family leave it out"
        lacking = {name: code_of(name) for name in languages if name not in self.families}
        known = _catalogued(lacking) if self.catalogue else {}
        return [
            *_unlabelled(languages, orders, deliberate, no_order),
            *_unlabelled(languages, families, deliberate, no_family, known),
            *(
                warning
                for name, numbers in self.covariates.items()
                for warning in _unlabelled(
                    languages,
                    dict.fromkeys(numbers, f"labels.covariates.{name}"),
                    deliberate,
                    f"has no number in labels.covariates.{name}, so that correlation leaves it out",
                )
            ),
            *_families_spelt_twice([self.families[name] for name in languages if name in self.families]),
        ]


def _catalogued(codes: Mapping[str, str]) -> dict[str, Language]:
    return {name: found.language for name, code in codes.items() if (found := lookup(code))}


def _family(language: Language, given: Collection[str]) -> str:
    """The root of Glottolog's lineage, which for a creole is that of the language that gave it its words.

    If the study already has one of the language's branches as a family, it joins that: German goes with the Germanic
    languages. An isolate is its own family, and so is a language that Glottolog does not group by descent.
    """
    if branches := [name for name in language.lineage if name in given]:
        return branches[-1]
    return language.name if not language.lineage or language.lineage[0] in PSEUDO_FAMILIES else language.lineage[0]


def _is_family_name(name: str) -> bool:
    """Real names hold clicks, apostrophes and dashes. Matplotlib reads $ and \\ as markup, and = starts a formula."""
    has_control = any(unicodedata.category(character) == "Cc" for character in name)
    return bool(name.strip()) and not has_control and not re.search(r"^\s*[-=+@]|[$\\]", name)


def _unlabelled(
    languages: Sequence[str], keys: dict[str, str], deliberate: Collection[str], fault: str, known: Collection[str] = ()
) -> list[str]:
    """`keys` gives, for each entry of one kind of label, the key of params.yaml under which it stands.

    The `known` languages get this label from the catalogue.
    """
    others_labelled = any(language in keys or language in known for language in languages)
    unused = [entry for entry in keys if entry not in languages]
    warnings, plain = [], {}
    for language in (language for language in languages if language not in keys):
        message = f"the language {language!r} {fault}"
        if entry := next((entry for entry in unused if _is_mistyped(entry, language, languages)), None):
            fix = f"Write it as {language!r}" if _folded(entry) == _folded(language) else "Put a comma between them"
            message += f". {keys[entry]} has {entry!r}. {fix}"
            if others_labelled:
                raise InputError(message)
        elif not others_labelled or language in known:
            continue
        elif entry := _nearest(language, [entry for entry in unused if entry not in deliberate]):
            message += f". Is {entry!r} in {keys[entry]} meant for it?"
        else:
            plain[language] = message
            continue
        warnings.append(message)
    if len(plain) > SINGLE_WARNINGS:
        return [*warnings, f"each of the languages {', '.join(map(repr, plain))} {fault}"]
    return [*warnings, *plain.values()]


def _is_mistyped(entry: str, language: str, languages: Sequence[str]) -> bool:
    """The entry is the language in another case, or several languages of the study with no comma between them."""
    parts = re.split(r"[\s,;.:/，、]+", entry.strip())
    return _folded(entry) == _folded(language) or (language in parts and set(parts) <= set(languages))


def _nearest(language: str, entries: Sequence[str]) -> str | None:
    """The entry that most resembles the language, as `fin`, `Finnish`, `if` and `et fi` resemble `fi`."""
    name = _folded(language)
    by_spelling = {_folded(entry): entry for entry in entries}
    containing = [other for other in by_spelling if other.startswith(name) or name in other.split()]
    reordered = [other for other in by_spelling if sorted(other) == sorted(name)]
    similar = difflib.get_close_matches(name, by_spelling, cutoff=SIMILAR)
    return next((by_spelling[other] for other in (*containing, *reordered, *similar)), None)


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
