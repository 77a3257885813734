"""Why the ranker puts a source where it does: its prediction taken apart exactly, and the largest parts in words."""

from itertools import islice

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.transfer.ranker.ranker import Ranker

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
