"""The best sources for a target: measured scores where there are any, and predictions elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glotlab.errors import InputError, naming
from glotlab.languages.names import Language, has_script
from glotlab.messages import Option, Routine
from glotlab.ranking.explanations import cautions, missing_relatives, reasons
from glotlab.ranking.pilots import (
    PILOT_ORIGIN,
    TABLE_ORIGIN,
    Scale,
    score_sources,
    summarise_runs,
    table_scale,
    task_scale,
)
from glotlab.ranking.relative_model import DEFAULT, FOR_ANOTHER_STUDY
from glotlab.ranking.score_model import Predictor
from glotlab.ranking.tasks import PRETRAINING, TASKS
from glotlab.ranking.training_data import Reference
from glotlab.ranking.uncertainty import COVERAGE, FEW_TARGETS, Shortlist, calibration_notes, source_groups
from glotlab.scores.score_table import ScoreTable, oriented_pairs
from glotlab.transfer.evidence import Evidence, blank_notes, describe_evidence, is_blank

COLUMNS = ["code", "name", "score", "low", "high", "basis", "group", "reasons", "origin", "published"]


@dataclass(frozen=True)
class Advice:
    code: str
    target: Language
    sources: pd.DataFrame  # COLUMNS, best first
    shortlist: Shortlist | None
    relatives: list[Language]  # close ones with text to train on, which are not candidates
    new_sources: list[str]  # the added candidates that have neither a score in the table nor a pilot
    has_pilots: bool
    notes: list[str]  # how the input was read, and warnings

    def summary(self) -> dict[str, Any]:
        """All but the sources and the notes, as plain values."""
        return {
            "target": self.code,
            "name": self.target.name,
            "evidence": describe_evidence(self.target),
            "shortlist": self.shortlist._asdict() | {"chance": COVERAGE} if self.shortlist else None,
            "relatives": [
                {"code": one.code, "name": one.name, "wikipedia_articles": one.wikipedia_articles}
                for one in self.relatives
            ],
        }


class Adviser:
    """Advises on several targets from one model.

    `only` replaces the table's sources as candidates, and `add` joins them. Neither changes another's score. `pilots`
    has a row for each of the user's own runs, and their sources join the candidates unless `only` is given.
    """

    def __init__(
        self,
        reference: Reference,
        targets: Sequence[str],
        only: Sequence[str] = (),
        add: Sequence[str] = (),
        pilots: ScoreTable | None = None,
    ) -> None:
        self.reference, table = reference, reference.table
        self._languages, self._notes = dict(table.languages), [*table.notes, *(pilots.notes if pilots else ())]
        self._pairs, self._sign = oriented_pairs(table), -1 if table.lower_is_better else 1
        self._learned = list(self._pairs["source"].unique())
        self.targets = self._place(targets)
        with naming(ONLY.name):
            self._only = self._place(only)
        with naming(ADD.name):
            self._added = self._place(add)
        self._runs = self._place_runs(pilots)
        self._units, notes = self._units_of_runs()
        self._notes += notes
        self._evidence, self._predictors = Evidence(self._languages), dict[tuple[str, ...], Predictor]()
        self._notes += blank_notes(self._evidence)
        self._calibration_notes = calibration_notes(self._pairs)

    def advise(self, target: str, scores_only: bool = False) -> Advice:
        """For one of `targets`. With `scores_only`, the reasons and the shortlist are left empty, which is quicker."""
        languages, table, notes = self._languages, self.reference.table, list(self._notes)
        pilots = summarise_runs(self._runs[self._runs["target"] == target])
        candidates = self._candidates(target, [*self._learned, *pilots.index], notes)
        own = [source for source in self._learned if not is_same_language(languages[source], languages[target])]
        asked = pairs_to_ask(table, self._pairs, [*self._learned, *pilots.index, *candidates], target)
        predictor = self._predictor(usable_features(table, asked, own, candidates, notes))

        scored = score_sources(self.reference, predictor, asked, pilots, self._units)
        if scored.scale.is_guessed and len(self.targets) > 1:
            raise InputError(
                f"the pilots for {languages[target]} are on another scale than the table, so its scores cannot be "
                "weighed against other targets'. Give the pilots in the table's units, or choose another task"
            )
        rows = scored.rows.assign(reasons="" if scores_only else reasons(predictor.ranker, asked))
        learned = rows[rows["code"].isin(own)]
        rows = rows[rows["code"].isin(candidates)].sort_values(["score", "expected"], ascending=False)
        if len(learned) > 1 and not np.ptp(learned["expected"]) > learned["gap"].min():
            notes.append(self._chance_note(target, rows))
        rows["group"] = source_groups(rows)
        notes += scored.notes
        if (rows["basis"] == "predicted").any():
            notes += [*cautions(predictor.ranker, asked, scored.forecast.calibration), *self._calibration_notes]

        shortlist = None if scores_only else scored.shortlist(rows.index.to_numpy())
        relatives = missing_relatives(languages[target], [languages[source] for source in candidates])
        new = [source for source in self._added if source not in (*self._learned, *pilots.index)]
        sources = self._for_the_user(rows, scored.scale)
        return Advice(
            target, languages[target], sources, shortlist, relatives, new, len(pilots) > 0, list(dict.fromkeys(notes))
        )

    def _place(self, texts: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(place(text, self.reference.table, self._languages, self._notes) for text in texts))

    def _place_runs(self, pilots: ScoreTable | None) -> pd.DataFrame:
        """The runs of the targets that were asked about, with the table's codes, and with higher scores better."""
        if pilots is None:
            return pd.DataFrame({"source": [], "target": [], "score": []})
        # A label is read as the user would be who typed it as an argument. The pilots' notes have said how.
        labels = {
            language.code: label for label, language in pilots.labels.items() if language.code in pilots.languages
        }
        codes = {code: place(label, self.reference.table, self._languages, []) for code, label in labels.items()}
        runs = pilots.pairs[["source", "target"]].map(codes.get).assign(score=self._sign * pilots.pairs["score"])
        if not (wanted := runs["target"].isin(self.targets)).any():
            raise InputError(
                f"no pilot has {' or '.join(str(self._languages[code]) for code in self.targets)} as its target. "
                f"The pilots' targets are {', '.join(runs['target'].unique())}. "
                "Give each run a row, in the columns source, target and score"
            )
        if not wanted.all():
            others = ", ".join(runs["target"][~wanted].unique())
            self._notes.append(Routine(f"Left out the pilots of other targets ({others})."))
        return runs[wanted]

    def _units_of_runs(self) -> tuple[Scale, list[str]]:
        runs, table = (self._sign * rows["score"].to_numpy(float) for rows in (self._runs, self._pairs))
        if not len(runs):
            return Scale(), []
        if self.reference.task in TASKS:
            return task_scale(runs, table, self.reference.bounds[1])
        return table_scale(runs, table)

    def _candidates(self, target: str, usual: Sequence[str], notes: list[str]) -> list[str]:
        language, wanted = self._languages[target], dict.fromkeys([*(self._only or usual), *self._added])
        candidates = [source for source in wanted if not is_same_language(self._languages[source], language)]
        if not candidates:
            raise InputError(f"there is no candidate but {language} itself. Name some with {ADD}")
        if len(candidates) < len(wanted) and (target in [*self._only, *self._added] or target not in wanted):
            notes.append(Routine(f"{language.name} is left out as a source for itself, in any script."))
        return candidates

    def _chance_note(self, target: str, rows: pd.DataFrame) -> str:
        """It is a warning unless every score is a published one, whose order does not rest on the model."""
        doubt = f"For {self._languages[target].name} the model cannot tell the table's best source from its worst"
        if self.reference.task and (rows["basis"] == "measured").all():
            return Routine(f"{doubt}, so its reasons say little. The measured scores do not depend on it.")
        return (
            f"{doubt}, so its reasons and the order of its predictions may be chance. "
            "`glotlab evaluate` tests it on the table."
        )

    def _predictor(self, features: tuple[str, ...]) -> Predictor:
        if features not in self._predictors:
            method = FOR_ANOTHER_STUDY if self.reference.task else DEFAULT
            tables = self.reference.published if self.reference.task in TASKS else None
            self._predictors[features] = Predictor(self._evidence, self._pairs, features, method, tables)
        return self._predictors[features]

    def _for_the_user(self, rows: pd.DataFrame, scale: Scale) -> pd.DataFrame:
        """In the user's own direction and on the pilots' scale, with no score beyond what is possible."""

        def shown(scores: "pd.Series[float]") -> "pd.Series[float]":
            bounded = scores.clip(*self.reference.bounds)
            return self._sign * (scale.factor * bounded + scale.offset) + 0.0  # the sum turns -0.0 into 0.0

        step, score = self._sign * rows["margin"], rows["score"]
        low, high = score - step, score + step
        # A prediction beyond every published score is not credible, unless a pilot has passed them too.
        best = self.reference.published["score"].max() if self.reference.task in TASKS else np.inf
        if not (score[rows["basis"] == "measured"] > best).any():
            low, score = low.clip(upper=best), score.clip(upper=best)
        rows = rows.assign(low=shown(low), high=shown(high), score=shown(score))
        names = [self._languages[source].name for source in rows["code"]]
        basis = rows["basis"].mask(rows["is_adjusted"], "adjusted")
        return rows.assign(name=names, basis=basis)[COLUMNS].reset_index(drop=True)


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


TASK, PILOTS = Option("--task", "task"), Option("--pilots", "pilots")


def guidance(advice: Advice, reference: Reference) -> list[str]:
    sentences = [_how_many(advice)]
    if reference.task == PRETRAINING and (advice.sources["score"] < 0).all():
        sentences.append(_all_below_zero(advice))
    if reference.task != PRETRAINING and len(new := advice.sources[advice.sources["code"].isin(advice.new_sources)]):
        places = ", ".join(f"{name} (place {place + 1})" for place, name in zip(new.index, new["name"], strict=True))
        sentences.append(
            f"The table has no score from {places}. Such a source is predicted as if its training data were of "
            "average quality, and is easily underrated. If it is a close relative and you have good data, try it."
        )
    if advice.relatives:
        relatives = "; ".join(f"{one}, {one.wikipedia_articles:,} Wikipedia articles" for one in advice.relatives)
        sentences.append(
            f"Close relatives that are not candidates: {relatives}. "
            f"Rank them too with {ADD.set_to(','.join(one.code for one in advice.relatives))}."
        )
    return [*sentences, *other_tasks(reference)]


def other_tasks(reference: Reference) -> list[str]:
    """Most users fine-tune, and the default is not about that."""
    if reference.task != PRETRAINING:
        return []
    *others, last = TASKS
    return [f"For fine-tuning on a task, the best sources differ: give {TASK} with {', '.join(others)} or {last}."]


def _all_below_zero(advice: Advice) -> str:
    slows = f"slows the learning of {advice.target.name}, compared with training on it alone"
    if (advice.sources["high"] < 0).all():
        meaning = f"Every score is below 0, so each source probably {slows}."
    else:
        meaning = (
            f"Every score is below 0, which would mean that each source {slows}. But the model cannot tell whether "
            "any helps: the order is surer than the sign."
        )
    return f"{meaning} If you need a second language, for lack of text or for a bilingual model, take the first ones."


def _how_many(advice: Advice) -> str:
    first, shortlist = advice.sources.iloc[0], advice.shortlist
    if len(advice.sources) == 1:
        return f"{first['name']} is the only candidate."
    if not shortlist:
        return "There is too little to go on to say how many sources to try."
    if shortlist.length == 1 and first["origin"] == TABLE_ORIGIN:
        return f"{first['name']} comes first. Its score has no interval, so the lead may be chance."
    tolerance = float(f"{shortlist.tolerance:.2g}")
    promise = f"a {COVERAGE:.0%} chance of a score within {tolerance:g} of the best candidate's"
    is_pilot = advice.sources["origin"].str.startswith(PILOT_ORIGIN)
    if (tried := is_pilot[: shortlist.length].sum()) == shortlist.length:
        action = f"Your pilots already give {promise}."
    elif shortlist.length == 1:
        action = f"Try {first['name']} alone for {promise}."
    else:
        action = f"Try the first {shortlist.length} sources{f' (you have run {tried})' if tried else ''} for {promise}."
    rough = ", so it is rough" if shortlist.targets < FEW_TARGETS else ""
    invitation = "" if advice.has_pilots else f" Your own results, given with {PILOTS}, improve the predictions."
    return f"{action} This is calibrated on {shortlist.targets} held-out targets{rough}.{invitation}"
