"""The best sources for one target: the table's own scores where it has them, and predictions elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glotlab.errors import InputError, naming
from glotlab.languages.names import Language, has_script
from glotlab.messages import Option
from glotlab.transfer.evidence.metadata import in_pseudo_family
from glotlab.transfer.evidence.registry import (
    Evidence,
    blank_notes,
    describe_evidence,
    has_typology,
    is_blank,
)
from glotlab.transfer.ranker.calibration import FEW_TARGETS, calibration_notes, source_groups
from glotlab.transfer.ranker.predictor import Predictor
from glotlab.transfer.ranker.reasons import reasons
from glotlab.transfer.tables.matrix import oriented_pairs
from glotlab.transfer.tables.reading import ScoreTable

ONLY, ADD = Option("--only", "only"), Option("--add", "add")
COLUMNS = ["code", "name", "score", "low", "high", "basis", "group", "reasons"]
FAR_SHARE = 0.25  # far is as remote from the training targets as their most isolated quarter are from each other


@dataclass(frozen=True)
class Advice:
    code: str
    target: Language
    sources: pd.DataFrame  # COLUMNS, best first. Sources in one group cannot be told from its first
    evidence: dict[str, str]  # about the target, by kind; empty where there is none
    notes: list[str]  # how the input was read, and warnings
    scope: str = ""  # what the scores mean, which only the table's reader knows

    def summary(self) -> dict[str, Any]:
        """All but the sources and the notes, as plain values."""
        return {"target": self.code, "name": self.target.name, "evidence": self.evidence, "scope": self.scope}


def advise(
    table: ScoreTable, target: str, only: Sequence[str] = (), add: Sequence[str] = (), rounding: float = 0.0
) -> Advice:
    """`only` replaces the table's sources as candidates, and `add` joins them. Neither changes another's score.

    Pairs are `measured` unless the table has a column that says otherwise. Their interval is the `rounding`.
    """
    languages, notes = dict(table.languages), list[str]()
    code = _place(target, table, languages, notes)
    with naming(ONLY.name):
        chosen = [_place(text, table, languages, notes) for text in only]
    with naming(ADD.name):
        added = [_place(text, table, languages, notes) for text in add]
    pairs = oriented_pairs(table)
    learned = list(pairs["source"].unique())
    wanted = dict.fromkeys([*(chosen or learned), *added])
    candidates = [other for other in wanted if not _same(languages[other], languages[code])]
    if not candidates:
        raise InputError(f"there is no candidate but {languages[code]} itself. Name some with {ADD}")
    if len(candidates) < len(wanted) and (code in [*chosen, *added] or code not in wanted):
        notes.append(f"{languages[code].name} is left out as a source for itself, in any script.")

    sources = [other for other in dict.fromkeys([*learned, *candidates]) if other != code]
    described = (
        pd.concat([pairs, table.unscored]).drop_duplicates(["source", "target"]) if len(table.unscored) else pairs
    )
    asked = pd.DataFrame({"source": sources, "target": code}).merge(described, how="left", on=["source", "target"])
    own = [other for other in learned if not _same(languages[other], languages[code])]
    features = _usable_features(table, asked[asked["score"].isna()], own, candidates, notes)
    evidence = Evidence(languages)
    predictor = Predictor(evidence, pairs, features)
    rows = asked[["source", "score"]].join(predictor.predict(asked)).assign(reasons=reasons(predictor.ranker, asked))

    order = rows[rows["source"].isin(own)]
    if len(order) > 1 and not np.ptp(order["predicted"]) > order["gap"].min():
        notes.append(
            f"For {languages[code].name} the model cannot tell the table's best source from its worst, so its reasons "
            "and the order of its predictions may be chance. `glotlab evaluate` tests it on the whole table."
        )

    known = rows["score"].notna()
    measured = known & (asked["measured"].eq(True) if "measured" in asked and "measured" not in features else True)
    rows["basis"] = np.select([measured, known], ["measured", "estimated"], "predicted")
    rows["margin"] = rows["margin"].mask(measured, rounding)
    rows["score"] = rows["score"].fillna(rows["predicted"])
    rows = rows[rows["source"].isin(candidates)].sort_values(["score", "predicted"], ascending=False, ignore_index=True)
    rows["group"] = source_groups(rows)
    score = (-rows["score"] if table.lower_is_better else rows["score"]) + 0.0  # the sum turns -0.0 into 0.0
    names = [languages[source].name for source in rows["source"]]
    rows = rows.assign(code=rows["source"], name=names, score=score, low=score - rows["margin"])
    rows["high"] = score + rows["margin"]

    notes += blank_notes(evidence)
    if (rows["basis"] == "predicted").any():
        notes += [*_cautions(predictor, asked, rows), *calibration_notes(pairs)]
    return Advice(code, languages[code], rows[COLUMNS], describe_evidence(languages[code]), list(dict.fromkeys(notes)))


def _place(text: str, table: ScoreTable, languages: dict[str, Language], notes: list[str]) -> str:
    """The language's key in `languages`, which gains it if it is new."""
    language, note = table.resolve(text)
    notes += filter(None, [note])
    if languages.get(language.code) == language:
        return language.code
    forms = {other.script: code for code, other in languages.items() if _same(other, language)}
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


def _same(one: Language, other: Language) -> bool:
    return (one.iso639_3, one.glottocode) == (other.iso639_3, other.glottocode)


def _usable_features(
    table: ScoreTable, open_pairs: pd.DataFrame, own: Sequence[str], candidates: Sequence[str], notes: list[str]
) -> tuple[str, ...]:
    """A model that leans on a pair feature is lost without it. So they are used only if most predictions have them.

    The table's `own` sources decide, so that the choice of candidates changes no score.
    """
    lacks = open_pairs[list(table.pair_features)].isna().any(axis=1)
    deciding, shown = (lacks[open_pairs["source"].isin(sources)] for sources in (own, candidates))
    dropped = 2 * deciding.sum() > len(deciding)
    if (counted := deciding if dropped else shown).any():
        notes.append(
            f"The table lacks pair features for {counted.sum()} of the {len(counted)} pairs to predict, so "
            f"{'none are used' if dropped else 'those count as average'}. Give them in rows with an empty score."
        )
    return () if dropped else table.pair_features


def _cautions(predictor: Predictor, asked: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    ranker, design, notes = predictor.ranker, predictor.ranker.design, []
    languages, count = list(design.evidence.languages.values()), len(design.targets)
    target = design.evidence.target_of(asked)
    if rows["low"].isna().any():
        notes.append("The table has too few targets to hold one out, so predictions have no interval.")
    elif count < FEW_TARGETS:
        notes.append(f"The table has only {count} targets, so predictions and their intervals are rough.")
    if target in design.targets:
        return notes

    known = describe_evidence(languages[target])
    if not has_typology(languages[target]):
        basis = ", ".join(kind for kind in ("lineage", "script", "location") if known[kind])
        basis += f" (that of {languages[target].located_as})" if languages[target].located_as else ""
        imputed = ", and URIEL's guesses from its neighbours" if known["URIEL"] else ""
        notes.append(f"No typology is on record for {languages[target]}. The ranking rests on its {basis}{imputed}.")
    if not known["script"]:
        notes.append(f"The script of {languages[target]} is unknown. Give it as in {languages[target].code}_Latn.")
    likeness = design.kernels_of(asked).mean(axis=0)
    nearest_other = (ranker.likeness - np.eye(count)).max(axis=1)
    kinship = design.evidence.similarities["lineage"][target, design.targets]
    related = (kinship > 0).any() and not in_pseudo_family(languages[target])
    if likeness.max() < np.quantile(nearest_other, 0 if related else FAR_SHARE) or (count == 1 and not related):
        nearest = languages[design.targets[likeness.argmax()]]
        notes.append(
            f"{languages[target]} is far from every target that the model learned from; the nearest is {nearest}. "
            "The ranking is an extrapolation, and its intervals may be too narrow."
        )
    return notes
