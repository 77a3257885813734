"""`glotlab.compare`, and the steps that the command shares with it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from glotlab.api.arguments import listed_texts
from glotlab.api.notes import with_notes
from glotlab.errors import InputError
from glotlab.languages.names import FEWEST_ARTICLES, Language, resolve
from glotlab.transfer.evidence.registry import describe_evidence
from glotlab.transfer.evidence.similarities import reference_languages, similarity_table


def compare(*languages: str | Iterable[str]) -> pd.DataFrame:
    """How alike two or more languages are. Call it as `compare("fi", "et", "hu")`, or with one list.

    A language is a name, an ISO 639 code, a Glottocode or a tag such as `srp_Latn`. A row is one measure of one pair.
    Its columns are first, second, measure, database, similarity (1 at most), closer_than (the share of the reference
    pairs that are less alike), median (of those pairs) and evidence, followed by the numbers in the evidence:
    known_for_both, agreeing, imputed and km. What is unknown is NaN. `attrs` has the rest of the command's JSON:
    languages, reference and notes. The notes are also warnings. Bad input raises `InputError`.
    """
    table = similarities_of([text for given in languages for text in listed_texts("languages", given)])
    return with_notes(table, table.attrs["notes"], routine_warns=True)


def similarities_of(texts: Sequence[str]) -> pd.DataFrame:
    """The table that `compare` returns, without its warnings."""
    languages, notes = _read_languages(texts)
    reference = reference_languages()
    table = similarity_table(languages, reference)
    table.attrs = {
        "languages": [{"code": one.code, "name": one.name, "evidence": describe_evidence(one)} for one in languages],
        "reference": f"the {len(reference)} natural languages with at least {FEWEST_ARTICLES:,} Wikipedia articles",
        "notes": notes,
    }
    return table


def _read_languages(texts: Sequence[str]) -> tuple[list[Language], list[str]]:
    """Each language once, and notes on how they were read. One that comes in two scripts gets codes such as sr-Latn."""
    first_text: dict[Language, str] = {}
    notes, repeats = [], []
    for text in texts:
        language, note = resolve(text)
        notes += [note] if note else []
        if language in first_text:
            repeats.append(f"{first_text[language]!r} and {text!r} are both {language}.")
        first_text.setdefault(language, text)
    if len(first_text) < 2:
        raise InputError(" ".join([*repeats, "Name at least two languages, or one in two scripts, as sr-Cyrl sr-Latn"]))
    scripts = Counter(language.code for language in first_text)
    languages = [
        replace(one, code=f"{one.code}-{one.script}") if scripts[one.code] > 1 and one.script else one
        for one in first_text
    ]
    return languages, list(dict.fromkeys([*notes, *repeats]))
