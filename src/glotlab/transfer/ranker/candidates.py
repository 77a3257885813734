"""The languages that a question names, placed among those of the table, and the pairs to predict for each target."""

from collections.abc import Sequence

import pandas as pd

from glotlab.errors import InputError
from glotlab.languages.names import Language, has_script
from glotlab.messages import Option
from glotlab.transfer.evidence.registry import is_blank
from glotlab.transfer.tables.reading import ScoreTable

ONLY, ADD = Option("--only", "only"), Option("--add", "add")


def place(text: str, table: ScoreTable, languages: dict[str, Language], notes: list[str]) -> str:
    """The language's key in `languages`, which gains it if it is new."""
    language, note = table.resolve(text)
    notes += filter(None, [note])
    if languages.get(language.code) == language:
        return language.code
    forms = {other.script: code for code, other in languages.items() if is_same_language(other, language)}
    if language.script in forms:
        return forms[language.script]
    if forms and not has_script(text):  # the table knows best how its language is written
        return next(iter(forms.values()))
    if is_blank(language):
        raise InputError(
            f"nothing is known about {language}: no typology, lineage, script or location. "
            f"Name a close relative, or give its script, as in {language.code}_Latn"
        )
    code = f"{language.code}-{language.script}" if language.code in languages else language.code
    languages[code] = language
    return code


def is_same_language(one: Language, other: Language) -> bool:
    """Whatever their scripts."""
    return (one.iso639_3, one.glottocode) == (other.iso639_3, other.glottocode)


def pairs_to_ask(table: ScoreTable, pairs: pd.DataFrame, sources: Sequence[str], target: str) -> pd.DataFrame:
    """A row a source, with the score and the pair features that the table has for it and the target, or NaN."""
    if len(table.unscored):
        pairs = pd.concat([pairs, table.unscored]).drop_duplicates(["source", "target"])
    asked = pd.DataFrame(
        {"source": [source for source in dict.fromkeys(sources) if source != target], "target": target}
    )
    return asked.merge(pairs[pairs["target"] == target], how="left", on=["source", "target"])


def usable_features(
    table: ScoreTable, asked: pd.DataFrame, own: Sequence[str], candidates: Sequence[str], notes: list[str]
) -> tuple[str, ...]:
    """A model that leans on a pair feature is lost without it. So they are used only if most predictions have them.

    The table's `own` sources decide, so that the choice of candidates changes no score.
    """
    open_pairs = asked[asked["score"].isna()]
    lacks = open_pairs[list(table.pair_features)].isna().any(axis=1)
    deciding, shown = (lacks[open_pairs["source"].isin(sources)] for sources in (own, candidates))
    dropped = 2 * deciding.sum() > len(deciding)
    if (counted := deciding if dropped else shown).any():
        notes.append(
            f"The table lacks pair features for {counted.sum()} of the {len(counted)} pairs to predict, so "
            f"{'none are used' if dropped else 'those count as average'}. Give them in rows with an empty score."
        )
    return () if dropped else table.pair_features
