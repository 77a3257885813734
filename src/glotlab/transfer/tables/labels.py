"""The languages that a table's labels stand for. Read together, they settle what one alone leaves open."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from glotlab.errors import InputError
from glotlab.languages.names import Language, Resolved, UnknownLanguage, lookup, resolve

MAX_LANGUAGES = 1000
LISTED = 50  # labels in one note
EXPLAINED = 5  # unknown labels that get suggestions, which are slow to find

# Nearly every three letters are some language's code. In a table, these are a margin's heading.
SUMMARIES = {"all", "ave", "average", "avg", "max", "mean", "med", "median", "std", "sum", "tot", "total", "var"}
SUMMARIES_AMONG_OTHERS = {"min": {"max"}, "sd": {"mean", "avg", "average"}}  # Minangkabau and Sindhi otherwise
# These may well be languages, but also head a results table's other columns, where three-letter codes hide them.
JARGON = {"acc", "auc", "bpc", "cer", "dev", "err", "gap", "len", "map", "mse", "ner", "num", "pos", "ppl", "rec"}
JARGON |= {"run", "src", "ter", "tgt", "tok", "trg", "val", "wer"}
MISSING = {"NA", "NaN"}  # as R and pandas write it; `na` and `nan` are Nauru and Min Nan


def read_labels(labels: Sequence[str]) -> tuple[dict[str, Language], list[str]]:
    """The language of each known label, and notes. The labels are distinct."""
    names_first = 2 * sum(len(label) > 3 and label.istitle() and "_" not in label for label in labels) > len(labels)
    lowered = {label.lower().rstrip(".") for label in labels}
    summaries = SUMMARIES | {word for word, company in SUMMARIES_AMONG_OTHERS.items() if company & lowered}
    missing = set() if all(label.isupper() for label in labels) else MISSING
    margins = [label for label in labels if label.lower().rstrip(".") in summaries or label in missing]
    found = {label: lookup(label, names_first=names_first) for label in labels if label not in margins}
    languages = _tell_scripts_apart({label: one.language for label, one in found.items() if one})
    if (count := len(set(languages.values()))) > MAX_LANGUAGES:
        raise InputError(f"has {count:,} languages, over the limit of {MAX_LANGUAGES:,}. Keep those that you need")

    notes = list(dict.fromkeys(one.note for one in found.values() if one and one.note))
    notes += _odd_ones({label: one for label, one in found.items() if one})
    spellings = defaultdict(list)
    for label, language in languages.items():
        spellings[language].append(label)
    notes += [f"{_some(alike)} are read as one language, {one}." for one, alike in spellings.items() if len(alike) > 1]
    notes += [
        f"{alike[0]!r} is kept apart by its script, as {one}." for one, alike in spellings.items() if "-" in one.code
    ]
    if margins:
        notes.append(f"Left out as summaries or blanks: {_some(margins)}. If one is a language, give its Glottocode.")
    unknown = [label for label, one in found.items() if not one]
    notes += map(_why_unknown, unknown[:EXPLAINED])
    if others := unknown[EXPLAINED:]:
        notes.append(f"Also left out as unknown languages ({len(others)}): {_some(others)}.")
    return languages, notes


def _odd_ones(found: Mapping[str, Resolved]) -> list[str]:
    """A short word that is written unlike most labels may be no language at all, as `dev` among `en` and `de`."""
    forms = {label: (min(len(label), 4), label.isalpha(), label.islower()) for label in found}
    counts = Counter(forms.values())
    usual = min(counts, key=lambda form: (-counts[form], form), default=None)
    odd = [
        f"{label!r} is read as {one.language}"
        for label, one in found.items()
        if label.isalpha()
        and (label.lower() in JARGON or forms[label] != usual)
        and (len(label) <= 4 or label.casefold() != one.language.name.casefold())
        and repr(label) not in one.note  # which already says how it is read
    ]
    return [f"Unlike the other labels, {_listed(odd)}. Remove any that is not a language."] if odd else []


def _tell_scripts_apart(languages: dict[str, Language]) -> dict[str, Language]:
    """FLORES has both zho_Hans and zho_Hant. The usual script keeps the language's code."""
    scripts = defaultdict(set)
    for language in languages.values():
        scripts[language.code].add(language.script)
    return {
        label: replace(one, code=f"{one.code}-{one.script}")
        if len(scripts[one.code]) > 1 and one != resolve(one.code).language
        else one
        for label, one in languages.items()
    }


def _why_unknown(label: str) -> str:
    try:
        resolve(label[:80])
    except UnknownLanguage as error:
        return f"Left out: {error}" + ("" if str(error).endswith("?") else ".")
    return f"Left out: {label[:80]!r} is not a known language."


def _some(labels: Sequence[str]) -> str:
    return _listed([repr(label[:80]) for label in labels])


def _listed(texts: Sequence[str]) -> str:
    return ", ".join(texts[:LISTED]) + (", …" if len(texts) > LISTED else "")
