"""Why the ranker puts a source where it does: its prediction taken apart exactly, and the largest parts in words."""

import math
from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.catalogue import Fields, load_catalogue
from glotlab.languages.names import Language, written_languages
from glotlab.ranking.relative_model import Ranker
from glotlab.ranking.uncertainty import FEW_TARGETS, Calibration
from glotlab.transfer.evidence import describe_evidence, has_typology, in_pseudo_family

MOST_REASONS, MOST_EXAMPLES = 3, 2
LEAST_PART = 0.05  # in standard deviations of a target's scores


def prediction_parts(ranker: Ranker, pairs: pd.DataFrame) -> pd.DataFrame:
    """For pairs that share one target: a column for each measure, then `source` and `similar targets`.

    A row adds up to the pair's relative score, less a constant. Measures are set against their mean over the training
    sources. The model is quadratic in them, so the slope halfway there, times the step, is each one's Shapley value.
    """
    design = ranker.design
    measures, mean = design.measures(pairs), _mean_measures(ranker, pairs)
    halfway, steps = (measures + mean) / 2, np.eye(len(mean))
    slopes = [(ranker.from_measures(halfway + step) - ranker.from_measures(halfway - step)) / 2 for step in steps]
    parts = list(np.array(slopes) * (measures - mean).T)

    source = ranker.from_source(pairs, ranker.affinities @ ranker.likeness.mean(axis=0))
    parts.append(source - source[design.averaged_over(pairs)].mean())
    parts.append(_target_effects(ranker, pairs).sum(axis=1))
    return pd.DataFrame(np.column_stack(parts), pairs.index, [*design.names, "source", "similar targets"])


def reasons(ranker: Ranker, pairs: pd.DataFrame) -> list[str]:
    """For each pair, what most raises it above the target's average source.

    A similarity is named only where the source has more of it than the average. Being farther or unrelated may go
    with high scores in some table, but is never a reason to choose a source.
    """
    design, evidence = ranker.design, ranker.design.evidence
    parts, effects = prediction_parts(ranker, pairs).to_numpy(), _target_effects(ranker, pairs)
    sources, target = evidence.ends(pairs)[0], evidence.target_of(pairs)
    above = design.measures(pairs) > _mean_measures(ranker, pairs)
    # Only the quarter of the targets that are most like this one can be examples. Any other would read as a mistake.
    likeness = design.kernels_of(pairs).mean(axis=0)
    similar = (_closer(ranker, pairs) > 0) & (likeness >= np.quantile(likeness, 0.75)) & (design.targets != target)
    names = [language.name for language in evidence.languages.values()]

    def words(row: int, part: int) -> str:
        if part < len(evidence.similarities):
            is_alike = above[row, part] and evidence.similarities[design.names[part]][sources[row], target] > 0
            return evidence.reason(design.names[part], sources[row], target) if is_alike else ""
        if part < len(design.names):
            known = pd.notna(pairs[design.names[part]].iloc[row])
            return f"{'high' if above[row, part] else 'low'} {design.names[part]}" if known else ""
        if part == len(design.names):
            return "a good source in general" if sources[row] in design.sources else "resembles good sources"
        largest = np.argsort(-effects[row])
        examples = design.targets[largest[(similar & (effects[row] >= LEAST_PART / 5))[largest]]][:MOST_EXAMPLES]
        return f"did well for similar targets ({', '.join(names[one] for one in examples)})" if len(examples) else ""

    def in_words(row: int) -> str:
        found = (words(row, part) for part in np.argsort(-parts[row]) if parts[row, part] >= LEAST_PART)
        return "; ".join(islice(filter(None, found), MOST_REASONS)) or "no similarity speaks for it"

    return [in_words(row) for row in range(len(pairs))]


def _mean_measures(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """The mean of each measure over the target's training sources."""
    return np.asarray(ranker.design.measures(pairs)[ranker.design.averaged_over(pairs)].mean(axis=0))


def _closer(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """[training targets]: how much more each is like this target than like targets at large."""
    return np.asarray(ranker.design.kernels_of(pairs).mean(axis=0) - ranker.likeness.mean(axis=0))


def _target_effects(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """[pairs, training targets]: what each target's scores add to the source's affinity for this one."""
    return ranker.of_sources(pairs, ranker.affinities) * _closer(ranker, pairs)


FAR_SHARE = 0.25  # far is as remote from the training targets as their most isolated quarter are from each other


def cautions(ranker: Ranker, asked: pd.DataFrame, calibration: Calibration) -> list[str]:
    """For the one target of these pairs."""
    design, notes = ranker.design, []
    languages, count = list(design.evidence.languages.values()), len(design.targets)
    target = design.evidence.target_of(asked)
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


MOST_RELATIVES = 3
AMPLE_ARTICLES = 100_000  # below this, a relative must also have more articles than the target
LARGEST_GROUP = 300  # languages. To share only a larger group, such as Indo-European, is not to be close
LEAST_KINSHIP = 0.4


def missing_relatives(target: Language, candidates: Collection[Language]) -> list[Language]:
    """Those that share as many of the target's ancestors as any candidate does, the closest first."""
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
        and _kinship(target, language) >= LEAST_KINSHIP
        and _group_sizes()[", ".join(shared)] <= LARGEST_GROUP
    ]
    close.sort(key=lambda language: (-_kinship(target, language), -(language.wikipedia_articles or 0)))
    return close[:MOST_RELATIVES]


def _kinship(one: Language, other: Language) -> float:
    """From 0 to 1: the length of the path that they share, over the geometric mean of their own paths' lengths."""
    return len(_shared_path(one, other)) / math.sqrt((len(one.lineage) + 1) * (len(other.lineage) + 1))


def _shared_path(one: Language, other: Language) -> list[str]:
    """In Glottolog's tree, from the root. It reaches the language itself if the other is one of its dialects."""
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
    members = Counter(one.lineage for fields in catalogue["languages"].values() if (one := Fields(*fields)).iso639_3)
    for lineage, count in members.items():
        path = catalogue["lineages"][lineage].split(", ")
        sizes.update({", ".join(path[:depth]): count for depth in range(1, len(path) + 1)})
    return sizes
