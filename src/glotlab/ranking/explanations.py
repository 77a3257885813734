"""Explain a ranking: the reasons for each source, warnings that it rests on little, and relatives that it lacks."""

import math
from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.catalogue import LanguageRecord, load_catalogue
from glotlab.languages.names import Language, written_languages
from glotlab.ranking.relative_model import RelativeScoreModel
from glotlab.ranking.uncertainty import FEW_TARGETS, Calibration
from glotlab.transfer.evidence import describe_evidence, has_typology, in_pseudo_family

MAX_REASONS, MAX_EXAMPLES = 3, 2
MIN_CONTRIBUTION = 0.05  # for a reason to be given, in standard deviations of a target's scores
FAR_SHARE = 0.25  # an unrelated target is far if it is as isolated as the most isolated quarter of training targets
MAX_RELATIVES = 3
AMPLE_ARTICLES = 100_000  # a relative needs this many Wikipedia articles, or as many as the target
MAX_GROUP_SIZE = 300  # languages. Sharing only a larger group, such as Indo-European, is not a close relation
MIN_KINSHIP = 0.4


def contributions(model: RelativeScoreModel, pairs: pd.DataFrame) -> pd.DataFrame:
    """Split the predictions for one target into a column for each input, then `source` and `similar targets`.

    A row adds up to the pair's relative score, minus a constant. An input's contribution is its Shapley value against
    its mean over the training sources. The model is quadratic, so that is the slope at the midpoint times the change.
    """
    design = model.design
    inputs, mean = design.inputs(pairs), _mean_inputs(model, pairs)
    halfway, steps = (inputs + mean) / 2, np.eye(len(mean))
    slopes = [(model.input_effect(halfway + step) - model.input_effect(halfway - step)) / 2 for step in steps]
    parts = list(np.array(slopes) * (inputs - mean).T)

    source = model.source_effect(pairs, model.affinities @ model.target_similarity.mean(axis=0))
    parts.append(source - source[design.reference_rows(pairs)].mean())
    parts.append(_target_effects(model, pairs).sum(axis=1))
    return pd.DataFrame(np.column_stack(parts), pairs.index, [*design.names, "source", "similar targets"])


def reasons(model: RelativeScoreModel, pairs: pd.DataFrame) -> list[str]:
    """For each pair, the largest positive contributions, in words.

    A similarity is named only where the source has more of it than the average. Being farther or unrelated may go
    with high scores in some table, but is never a reason to choose a source.
    """
    design, evidence = model.design, model.design.evidence
    parts, effects = contributions(model, pairs).to_numpy(), _target_effects(model, pairs)
    sources, target = evidence.ends(pairs)[0], evidence.target_of(pairs)
    above = design.inputs(pairs) > _mean_inputs(model, pairs)
    # Examples come only from the most similar quarter of the targets, since any other would look like a mistake.
    similarity = design.target_kernels(pairs).mean(axis=0)
    in_top_quarter = similarity >= np.quantile(similarity, 0.75)
    similar = in_top_quarter & (_excess_similarity(model, pairs) > 0) & (design.targets != target)
    names = [language.name for language in evidence.languages.values()]

    def reason(row: int, part: int) -> str:
        if part < len(evidence.similarities):
            is_alike = above[row, part] and evidence.similarities[design.names[part]][sources[row], target] > 0
            return evidence.reason(design.names[part], sources[row], target) if is_alike else ""
        if part < len(design.names):
            known = pd.notna(pairs[design.names[part]].iloc[row])
            return f"{'high' if above[row, part] else 'low'} {design.names[part]}" if known else ""
        if part == len(design.names):
            return "a good source in general" if sources[row] in design.sources else "resembles good sources"
        largest = np.argsort(-effects[row])
        examples = design.targets[largest[(similar & (effects[row] >= MIN_CONTRIBUTION / 5))[largest]]][:MAX_EXAMPLES]
        return f"did well for similar targets ({', '.join(names[one] for one in examples)})" if len(examples) else ""

    def top_reasons(row: int) -> str:
        found = (reason(row, part) for part in np.argsort(-parts[row]) if parts[row, part] >= MIN_CONTRIBUTION)
        return "; ".join(islice(filter(None, found), MAX_REASONS)) or "no similarity speaks for it"

    return [top_reasons(row) for row in range(len(pairs))]


def _mean_inputs(model: RelativeScoreModel, pairs: pd.DataFrame) -> Floats:
    """The mean of each input over the target's training sources."""
    return np.asarray(model.design.inputs(pairs)[model.design.reference_rows(pairs)].mean(axis=0))


def _excess_similarity(model: RelativeScoreModel, pairs: pd.DataFrame) -> Floats:
    """[training targets]: each one's similarity to this target, minus its mean similarity to all of them."""
    return np.asarray(model.design.target_kernels(pairs).mean(axis=0) - model.target_similarity.mean(axis=0))


def _target_effects(model: RelativeScoreModel, pairs: pd.DataFrame) -> Floats:
    """[pairs, training targets]: what each target's scores add to the source's affinity for this one."""
    return model.lookup_by_source(pairs, model.affinities) * _excess_similarity(model, pairs)


def cautions(model: RelativeScoreModel, pairs: pd.DataFrame, calibration: Calibration) -> list[str]:
    """Warnings about the one target of these pairs: a small table, little evidence, or no similar target."""
    design, notes = model.design, []
    languages, count = list(design.evidence.languages.values()), len(design.targets)
    target = design.evidence.target_of(pairs)
    if count == 1:
        notes.append("The table has too few targets to hold one out, so predictions have no interval.")
    elif count < FEW_TARGETS:
        notes.append(f"The table has only {count} targets, so predictions and their intervals are rough.")
    if count > 1 and calibration.targets < 2:
        notes.append(
            "Fewer than two of the table's targets have scores that differ by source, so the order of the "
            "predictions is untested. Give several sources' scores for each target."
        )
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
    similarity = design.target_kernels(pairs).mean(axis=0)
    nearest_other = (model.target_similarity - np.eye(count)).max(axis=1)
    kinship = design.evidence.similarities["lineage"][target, design.targets]
    related = (kinship > 0).any() and not in_pseudo_family(languages[target])
    if similarity.max() < np.quantile(nearest_other, 0 if related else FAR_SHARE) or (count == 1 and not related):
        nearest = languages[design.targets[similarity.argmax()]]
        notes.append(
            f"{languages[target]} is far from every target that the model learned from; the nearest is {nearest}. "
            "The ranking is an extrapolation, and its intervals may be too narrow."
        )
    return notes


def missing_relatives(target: Language, candidates: Collection[Language]) -> list[Language]:
    """Close relatives of the target that are not candidates, though they have text to train on, the closest first.

    A relative must share at least as many of the target's ancestors as any candidate does.
    """
    if in_pseudo_family(target):
        return []
    ancestors = max(len(_shared_path(target, candidate)) for candidate in candidates)
    fewest = min(target.wikipedia_articles or 0, AMPLE_ARTICLES)
    listed = {language.iso639_3 for language in (target, *candidates)}
    close = [
        language
        for language in written_languages()
        if language.iso639_3 not in listed
        and (language.wikipedia_articles or 0) >= fewest
        and len(shared := _shared_path(target, language)) >= ancestors
        and _kinship(target, language) >= MIN_KINSHIP
        and _group_sizes()[", ".join(shared)] <= MAX_GROUP_SIZE
    ]
    close.sort(key=lambda language: (-_kinship(target, language), -(language.wikipedia_articles or 0)))
    return close[:MAX_RELATIVES]


def _kinship(one: Language, other: Language) -> float:
    """From 0 to 1: the length of the path that they share, over the geometric mean of their own paths' lengths."""
    return len(_shared_path(one, other)) / math.sqrt((len(one.lineage) + 1) * (len(other.lineage) + 1))


def _shared_path(one: Language, other: Language) -> list[str]:
    """The common ancestors in Glottolog's tree, from the root. A language counts as an ancestor of its dialects."""
    shared = []
    for own, others in zip((*one.lineage, one.name), (*other.lineage, other.name), strict=False):
        if own != others:
            break
        shared.append(own)
    return shared


@cache
def _group_sizes() -> Counter[str]:
    """How many languages with an ISO code each group has, by its path as the catalogue writes it."""
    catalogue, sizes = load_catalogue(), Counter[str]()
    members = Counter(
        one.lineage for fields in catalogue["languages"].values() if (one := LanguageRecord(*fields)).iso639_3
    )
    for lineage, count in members.items():
        path = catalogue["lineages"][lineage].split(", ")
        sizes.update({", ".join(path[:depth]): count for depth in range(1, len(path) + 1)})
    return sizes
