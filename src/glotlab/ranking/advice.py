"""Rank the sources for a target, and say what to do with the ranking.

`Adviser` resolves the user's languages, lists each target's candidates, fits a `ScoreModel`, and returns `Advice`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.errors import InputError, naming
from glotlab.languages.names import Language, has_script
from glotlab.messages import Option, Routine
from glotlab.ranking.candidates import close_relatives, missing_relatives, narrowed
from glotlab.ranking.explanations import cautions, reasons, why_far
from glotlab.ranking.pilots import (
    PilotScale,
    merge_scores,
    summarise_runs,
    units_for_task,
    units_for_user_table,
)
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.tasks import ENCODERS
from glotlab.ranking.training_scores import TrainingScores
from glotlab.ranking.uncertainty import COVERAGE, Shortlist, calibration_notes, source_groups
from glotlab.scores.score_table import ScoreTable
from glotlab.transfer.evidence import Evidence, blank_notes, describe_evidence, is_blank

COLUMNS = ["code", "name", "score", "low", "high", "basis", "group", "reasons", "origin", "new_source", "published"]
ONLY, ADD = Option("--only", "only"), Option("--add", "add")
TASK, PILOTS = Option("--task", "task"), Option("--pilots", "pilots")
ENCODER = Option("--encoder", "encoder")


@dataclass(frozen=True)
class Advice:
    """The ranked sources for one target."""

    code: str  # the target's code in the table
    target: Language
    sources: pd.DataFrame  # COLUMNS, best first
    merits: "pd.Series[float]"  # by code, the sources' scores on the model's scale, even where none is shown
    own_merit: float  # what the target's own data count as: the table's best score. NaN if the user ruled it out
    shortlist: Shortlist | None
    relatives: list[Language]  # close relatives that have data to train on, but are not candidates
    encoders: list[str]  # the keys in ENCODERS of those that the scores are for
    has_pilots: bool
    notes: list[str]  # how the input was read, and warnings

    def summary(self) -> dict[str, Any]:
        """Everything but the sources and the notes, as values for JSON."""
        return {
            "target": self.code,
            "name": self.target.name,
            "evidence": describe_evidence(self.target),
            "encoders": self.encoders,
            "shortlist": self.shortlist._asdict() | {"chance": COVERAGE} if self.shortlist else None,
            "relatives": [
                {"code": one.code, "name": one.name, "wikipedia_articles": one.wikipedia_articles}
                for one in self.relatives
            ],
        }


class Adviser:
    """Ranks sources for several targets, which share one fitted model.

    The candidates are the sources of the table and of the `pilots`, which are the user's own runs. A published table
    also gets the targets and their close relatives. `only` replaces all of these, `families` and `regions` narrow them,
    and `add` extends the result. None of this changes any source's score.
    """

    def __init__(
        self,
        training: TrainingScores,
        targets: Sequence[str],
        only: Sequence[str] = (),
        add: Sequence[str] = (),
        pilots: ScoreTable | None = None,
        families: Sequence[str] = (),
        regions: Sequence[str] = (),
    ) -> None:
        self.training, table = training, training.table
        self._scale = training.scale
        self._pairs = table.pairs.sort_values(["target", "source"], ignore_index=True)  # whatever the file's order
        self._pairs["score"] = self._scale.to_model(self._pairs["score"])
        self._table_sources = list(self._pairs["source"].unique())
        self._notes = [*table.notes, *(pilots.notes if pilots else ())]

        self._languages = dict(table.languages)  # `_register` adds those that the table lacks
        self.targets = self._register_all(targets)
        with naming(ONLY.name):
            self._only = self._register_all(only)
        with naming(ADD.name):
            self._added = self._register_all(add)
        self._families, self._regions = families, regions
        self._new_sources = self._targets_and_relatives() if training.task and not only else []
        runs = self._pilot_runs(pilots)
        self._units, unit_notes = self._pilot_units(runs["score"].to_numpy(float))
        self._runs = runs.assign(score=self._scale.to_model(runs["score"]))

        self._evidence = Evidence(self._languages, training.pretrained)
        self._notes += [*unit_notes, *blank_notes(self._evidence)]
        self._calibration_notes = calibration_notes(self._pairs)
        self._models: dict[tuple[str, ...], ScoreModel] = {}  # by the pair features that they use

    def advise(self, target: str, scores_only: bool = False) -> Advice:
        """Rank the sources for one of `targets`. `scores_only` saves time by skipping the reasons and the shortlist."""
        languages, notes = self._languages, list(self._notes)
        language = languages[target]
        pilots = summarise_runs(self._runs[self._runs["target"] == target])
        scored_sources = [*self._table_sources, *pilots.index]
        wanted = self._wanted(scored_sources)
        candidates = self._candidates(target, wanted, notes)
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
        rows = rows.assign(group=source_groups(rows), new_source=~rows["code"].isin(scored_sources))

        table_rows = all_rows[all_rows["code"].isin(table_sources)]
        if len(table_rows) > 1 and not np.ptp(table_rows["prior_score"]) > table_rows["gap"].min():
            notes.append(self._chance_note(target, rows))
        notes += merged.notes
        if is_predicted := (rows["basis"] == "predicted").any():
            notes += [*cautions(model.relative_model, pairs, merged.forecast.calibration), *self._calibration_notes]

        sources = self._in_user_units(rows, merged.scale)
        shortlist = None if scores_only else merged.shortlist(rows.index.to_numpy())
        encoders = self.training.encoders_for(language.code)
        far = why_far(model.relative_model, pairs) if is_predicted else ""
        if self.training.studies and not len(pilots) and (why := self._why_another_encoder(encoders) or far):
            notes.append(f"{why}. So the sources have an order but no scores. One run given with {PILOTS} adds them.")
            sources, shortlist = sources.assign(score=np.nan, low=np.nan, high=np.nan, basis="predicted"), None
        elif far:
            notes.append(f"{far}. The ranking is an extrapolation, and its intervals may be too narrow.")
        if shortlist and self._scale.is_log:
            best = sources["score"][0]
            worse = self._scale.to_user(self._scale.to_model(best) - shortlist.tolerance)
            shortlist = shortlist._replace(tolerance=abs(float(worse) - best))
        is_narrowed = self._families or self._regions
        return Advice(
            code=target,
            target=language,
            sources=sources,
            merits=rows.set_index("code")["score"],
            own_merit=self._pairs["score"].max() if target in wanted or not (self._only or is_narrowed) else math.nan,
            shortlist=shortlist,
            relatives=[] if is_narrowed else missing_relatives(language, [languages[one] for one in candidates]),
            encoders=encoders,
            has_pilots=len(pilots) > 0,
            notes=list(dict.fromkeys(notes)),
        )

    def _why_another_encoder(self, encoders: Sequence[str]) -> str:
        """A clause that says so if the scores are not for the user's encoder, and otherwise an empty text."""
        if (asked := self.training.encoder) is None or asked in encoders:
            return ""
        return f"The task's published scores are for {ENCODERS[encoders[0]].name}, and not for {ENCODERS[asked].name}"

    def _targets_and_relatives(self) -> list[str]:
        relatives = [one.code for target in self.targets for one in close_relatives(self._languages[target])]
        return [*self.targets, *(self._register(code, notes=[]) for code in relatives)]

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
        """The runs for `targets`, with the table's codes."""
        if pilots is None:
            return pd.DataFrame({"source": [], "target": [], "score": []})
        # Resolve the pilots' labels as we resolve a name on the command line. `pilots.notes` already has the notes.
        labels = {
            language.code: label for label, language in pilots.labels.items() if language.code in pilots.languages
        }
        codes = {code: self._register(label, notes=[]) for code, label in labels.items()}
        runs = pilots.pairs[["source", "target"]].map(codes.get).assign(score=pilots.pairs["score"])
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

    def _pilot_units(self, runs: Floats) -> tuple[PilotScale, list[str]]:
        table = self.training.table.pairs["score"].to_numpy(float)
        if not len(runs):
            return PilotScale(), []
        if self.training.studies:
            return units_for_task(runs, table, self.training.studies.ceiling)
        units, notes = units_for_user_table(runs, table)
        if not self._scale.is_log:
            return units, notes
        if runs.min() <= 0:
            raise InputError(
                f"a pilot scores {runs.min():g}, but the table's scores are all positive, and are modelled on a log "
                "scale. Leave out any run that failed"
            )
        return PilotScale(offset=self._scale.sign * math.log(units.factor)), notes

    def _wanted(self, scored_sources: Sequence[str]) -> list[str]:
        listed = {code: self._languages[code] for code in self._only or [*scored_sources, *self._new_sources]}
        return list(dict.fromkeys([*narrowed(listed, self._families, self._regions), *self._added]))

    def _candidates(self, target: str, wanted: Sequence[str], notes: list[str]) -> list[str]:
        """The `wanted` sources, without the target itself."""
        languages, language = self._languages, self._languages[target]
        candidates = [source for source in wanted if not _same_language(languages[source], language)]
        if not candidates:
            scope = f" in {' and '.join([*self._families, *self._regions])}" if self._families or self._regions else ""
            raise InputError(
                f"there is no candidate{scope}{f' but {language} itself' if wanted else ''}. Name some with {ADD}"
            )
        if target in [*self._only, *self._added] or set(wanted) - {target, *candidates}:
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
            settings, studies = self.training.settings, self.training.studies
            self._models[pair_features] = ScoreModel(self._evidence, self._pairs, pair_features, settings, studies)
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

        def shown(scores: Floats) -> Floats:
            return self._scale.to_user(scale.factor * scores.clip(*self.training.bounds) + scale.offset)

        step, score = self._scale.sign * rows["margin"].to_numpy(), rows["score"].to_numpy()
        low, high = score - step, score + step
        # A prediction beyond every published score is not credible, unless a pilot has passed them too.
        best = self.training.published["score"].max() if self.training.studies else np.inf
        if not (score[rows["basis"] == "measured"] > best).any():
            low, score = low.clip(max=best), score.clip(max=best)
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
    if not table.pair_features:
        return ()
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
