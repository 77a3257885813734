"""Rank the sources for a target, and say what to do with the ranking.

`Adviser` resolves the user's languages, lists each target's candidates, fits a `ScoreModel`, and returns `Advice`.
"""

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
    PilotScale,
    merge_scores,
    summarise_runs,
    units_for_task,
    units_for_user_table,
)
from glotlab.ranking.relative_model import DEFAULT_SETTINGS, SETTINGS_FOR_PUBLISHED_SCORES
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.tasks import PRETRAINING, TASKS
from glotlab.ranking.training_scores import TrainingScores
from glotlab.ranking.uncertainty import COVERAGE, FEW_TARGETS, Shortlist, calibration_notes, source_groups
from glotlab.scores.score_table import ScoreTable, oriented_pairs
from glotlab.transfer.evidence import Evidence, blank_notes, describe_evidence, is_blank

COLUMNS = ["code", "name", "score", "low", "high", "basis", "group", "reasons", "origin", "published"]
ONLY, ADD = Option("--only", "only"), Option("--add", "add")
TASK, PILOTS = Option("--task", "task"), Option("--pilots", "pilots")


@dataclass(frozen=True)
class Advice:
    """The ranked sources for one target."""

    code: str  # the target's code in the table
    target: Language
    sources: pd.DataFrame  # COLUMNS, best first
    shortlist: Shortlist | None
    relatives: list[Language]  # close relatives that have text to train on, but are not candidates
    new_sources: list[str]  # the added candidates that have neither a score in the table nor a pilot
    has_pilots: bool
    notes: list[str]  # how the input was read, and warnings

    def summary(self) -> dict[str, Any]:
        """Everything but the sources and the notes, as values for JSON."""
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
    """Ranks sources for several targets, which share one fitted model.

    `only` replaces the table's sources as candidates, and `add` extends them. Neither changes any source's score.
    `pilots` has a row for each of the user's own runs, whose sources become candidates unless `only` is given.
    """

    def __init__(
        self,
        training: TrainingScores,
        targets: Sequence[str],
        only: Sequence[str] = (),
        add: Sequence[str] = (),
        pilots: ScoreTable | None = None,
    ) -> None:
        self.training, table = training, training.table
        self._pairs = oriented_pairs(table)  # in which higher scores are better
        self._sign = -1 if table.lower_is_better else 1
        self._table_sources = list(self._pairs["source"].unique())
        self._notes = [*table.notes, *(pilots.notes if pilots else ())]

        self._languages = dict(table.languages)  # `_register` adds those that the table lacks
        self.targets = self._register_all(targets)
        with naming(ONLY.name):
            self._only = self._register_all(only)
        with naming(ADD.name):
            self._added = self._register_all(add)
        self._runs = self._pilot_runs(pilots)
        self._units, unit_notes = self._pilot_units()

        self._evidence = Evidence(self._languages)
        self._notes += [*unit_notes, *blank_notes(self._evidence)]
        self._calibration_notes = calibration_notes(self._pairs)
        self._models: dict[tuple[str, ...], ScoreModel] = {}  # by the pair features that they use

    def advise(self, target: str, scores_only: bool = False) -> Advice:
        """Rank the sources for one of `targets`. `scores_only` saves time by skipping the reasons and the shortlist."""
        languages, notes = self._languages, list(self._notes)
        language = languages[target]
        pilots = summarise_runs(self._runs[self._runs["target"] == target])
        scored_sources = [*self._table_sources, *pilots.index]
        candidates = self._candidates(target, scored_sources, notes)
        table_sources = [source for source in self._table_sources if not _same_language(languages[source], language)]

        # All of the table's sources are predicted, so that the choice of candidates changes no score.
        pairs = self._target_pairs(target, [*scored_sources, *candidates])
        model = self._model(_usable_features(self.training.table, pairs, table_sources, candidates, notes))
        merged = merge_scores(self.training, model, pairs, pilots, self._units)
        if merged.scale.is_guessed and len(self.targets) > 1:
            raise InputError(
                f"the pilots for {language} are on another scale than the table, so its scores cannot be "
                "weighed against other targets'. Give the pilots in the table's units, or choose another task"
            )
        all_rows = merged.rows.assign(reasons="" if scores_only else reasons(model.relative_model, pairs))
        rows = all_rows[all_rows["code"].isin(candidates)].sort_values(["score", "prior_score"], ascending=False)
        rows["group"] = source_groups(rows)

        table_rows = all_rows[all_rows["code"].isin(table_sources)]
        if len(table_rows) > 1 and not np.ptp(table_rows["prior_score"]) > table_rows["gap"].min():
            notes.append(self._chance_note(target, rows))
        notes += merged.notes
        if (rows["basis"] == "predicted").any():
            notes += [*cautions(model.relative_model, pairs, merged.forecast.calibration), *self._calibration_notes]

        return Advice(
            code=target,
            target=language,
            sources=self._in_user_units(rows, merged.scale),
            shortlist=None if scores_only else merged.shortlist(rows.index.to_numpy()),
            relatives=missing_relatives(language, [languages[source] for source in candidates]),
            new_sources=[source for source in self._added if source not in scored_sources],
            has_pilots=len(pilots) > 0,
            notes=list(dict.fromkeys(notes)),
        )

    def _register_all(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self._register(name, self._notes) for name in names))

    def _register(self, name: str, notes: list[str]) -> str:
        """The code of the language that the user named. It is added to `_languages` if it is new."""
        languages = self._languages
        language, note = self.training.table.resolve(name)
        notes += filter(None, [note])
        if languages.get(language.code) == language:
            return language.code
        by_script = {other.script: code for code, other in languages.items() if _same_language(other, language)}
        if language.script in by_script:
            return by_script[language.script]
        if by_script and not has_script(name):  # The user gave no script, so use the table's.
            return next(iter(by_script.values()))
        if is_blank(language):
            raise InputError(
                f"nothing is known about {language}: no typology, lineage, script or location. "
                f"Name a close relative, or give its script, as in {language.code}_Latn"
            )
        code = f"{language.code}-{language.script}" if language.code in languages else language.code
        languages[code] = language
        return code

    def _pilot_runs(self, pilots: ScoreTable | None) -> pd.DataFrame:
        """The runs for `targets`, with the table's codes, and with higher scores better."""
        if pilots is None:
            return pd.DataFrame({"source": [], "target": [], "score": []})
        # Resolve the pilots' labels as we resolve a name on the command line. `pilots.notes` already has the notes.
        labels = {
            language.code: label for label, language in pilots.labels.items() if language.code in pilots.languages
        }
        codes = {code: self._register(label, notes=[]) for code, label in labels.items()}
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

    def _pilot_units(self) -> tuple[PilotScale, list[str]]:
        runs, table = (self._sign * rows["score"].to_numpy(float) for rows in (self._runs, self._pairs))
        if not len(runs):
            return PilotScale(), []
        if self.training.task in TASKS:
            return units_for_task(runs, table, self.training.bounds[1])
        return units_for_user_table(runs, table)

    def _candidates(self, target: str, default: Sequence[str], notes: list[str]) -> list[str]:
        language, wanted = self._languages[target], dict.fromkeys([*(self._only or default), *self._added])
        candidates = [source for source in wanted if not _same_language(self._languages[source], language)]
        if not candidates:
            raise InputError(f"there is no candidate but {language} itself. Name some with {ADD}")
        if len(candidates) < len(wanted) and (target in [*self._only, *self._added] or target not in wanted):
            notes.append(Routine(f"{language.name} is left out as a source for itself, in any script."))
        return candidates

    def _target_pairs(self, target: str, sources: Sequence[str]) -> pd.DataFrame:
        """A row for each source, with the table's score and pair features for it and the target, or NaN."""
        known, unscored = self._pairs, self.training.table.unscored
        if len(unscored):
            known = pd.concat([known, unscored]).drop_duplicates(["source", "target"])
        sources = [source for source in dict.fromkeys(sources) if source != target]
        pairs = pd.DataFrame({"source": sources, "target": target})
        return pairs.merge(known[known["target"] == target], how="left", on=["source", "target"])

    def _model(self, pair_features: tuple[str, ...]) -> ScoreModel:
        if pair_features not in self._models:
            settings = SETTINGS_FOR_PUBLISHED_SCORES if self.training.task else DEFAULT_SETTINGS
            tables = self.training.published if self.training.task in TASKS else None
            self._models[pair_features] = ScoreModel(self._evidence, self._pairs, pair_features, settings, tables)
        return self._models[pair_features]

    def _chance_note(self, target: str, rows: pd.DataFrame) -> str:
        """Say that the model cannot order the sources. It is only a routine note if all scores are published ones."""
        problem = f"For {self._languages[target].name} the model cannot tell the table's best source from its worst"
        if self.training.task and (rows["basis"] == "measured").all():
            return Routine(f"{problem}, so its reasons say little. The measured scores do not depend on it.")
        return (
            f"{problem}, so its reasons and the order of its predictions may be chance. "
            "`glotlab evaluate` tests it on the table."
        )

    def _in_user_units(self, rows: pd.DataFrame, scale: PilotScale) -> pd.DataFrame:
        """The result's COLUMNS, in the table's own direction and the pilots' units, clipped to possible scores."""

        def shown(scores: "pd.Series[float]") -> "pd.Series[float]":
            bounded = scores.clip(*self.training.bounds)
            return self._sign * (scale.factor * bounded + scale.offset) + 0.0  # the sum turns -0.0 into 0.0

        step, score = self._sign * rows["margin"], rows["score"]
        low, high = score - step, score + step
        # A prediction beyond every published score is not credible, unless a pilot has passed them too.
        best = self.training.published["score"].max() if self.training.task in TASKS else np.inf
        if not (score[rows["basis"] == "measured"] > best).any():
            low, score = low.clip(upper=best), score.clip(upper=best)
        rows = rows.assign(low=shown(low), high=shown(high), score=shown(score))
        names = [self._languages[source].name for source in rows["code"]]
        basis = rows["basis"].mask(rows["is_adjusted"], "adjusted")
        return rows.assign(name=names, basis=basis)[COLUMNS].reset_index(drop=True)


def _same_language(one: Language, other: Language) -> bool:
    """Whether they are the same language, in any scripts."""
    return (one.iso639_3, one.glottocode) == (other.iso639_3, other.glottocode)


def _usable_features(
    table: ScoreTable, pairs: pd.DataFrame, table_sources: Sequence[str], candidates: Sequence[str], notes: list[str]
) -> tuple[str, ...]:
    """The table's pair features, or none if most of the pairs to predict lack them.

    A model that was trained with a pair feature predicts poorly without it. Only the pairs of `table_sources` are
    counted, so that the choice of candidates changes no score.
    """
    unscored = pairs[pairs["score"].isna()]
    lacks = unscored[list(table.pair_features)].isna().any(axis=1)
    in_table, in_candidates = (lacks[unscored["source"].isin(sources)] for sources in (table_sources, candidates))
    dropped = 2 * in_table.sum() > len(in_table)
    if (counted := in_table if dropped else in_candidates).any():
        notes.append(
            f"The table lacks pair features for {counted.sum()} of the {len(counted)} pairs to predict, so "
            f"{'none are used' if dropped else 'those count as average'}. Give them in rows with an empty score."
        )
    return () if dropped else table.pair_features


def guidance(advice: Advice, training: TrainingScores) -> list[str]:
    """Sentences on what to do with the ranking: how many sources to try, and which others to consider."""
    sentences = [_how_many_to_try(advice)]
    if training.task == PRETRAINING and (advice.sources["score"] < 0).all():
        sentences.append(_all_below_zero(advice))
    if training.task != PRETRAINING and len(new := advice.sources[advice.sources["code"].isin(advice.new_sources)]):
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
    return [*sentences, *task_hint(training)]


def task_hint(training: TrainingScores) -> list[str]:
    """Point to `--task`, because most users fine-tune and the default advice is about pretraining."""
    if training.task != PRETRAINING:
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


def _how_many_to_try(advice: Advice) -> str:
    first, shortlist = advice.sources.iloc[0], advice.shortlist
    if len(advice.sources) == 1:
        return f"{first['name']} is the only candidate."
    if not shortlist:
        return "There is too little to go on to say how many sources to try."
    if shortlist.length == 1 and first["origin"] == TABLE_ORIGIN:
        return f"{first['name']} comes first. Its score has no interval, so the lead may be chance."
    tolerance = float(f"{shortlist.tolerance:.2g}")
    chance = f"a {COVERAGE:.0%} chance of a score within {tolerance:g} of the best candidate's"
    is_pilot = advice.sources["origin"].str.startswith(PILOT_ORIGIN)
    if (tried := is_pilot[: shortlist.length].sum()) == shortlist.length:
        action = f"Your pilots already give {chance}."
    elif shortlist.length == 1:
        action = f"Try {first['name']} alone for {chance}."
    else:
        action = f"Try the first {shortlist.length} sources{f' (you have run {tried})' if tried else ''} for {chance}."
    rough = ", so it is rough" if shortlist.targets < FEW_TARGETS else ""
    invitation = "" if advice.has_pilots else f" Your own results, given with {PILOTS}, improve the predictions."
    return f"{action} This is calibrated on {shortlist.targets} held-out targets{rough}.{invitation}"
