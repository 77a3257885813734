"""Why the ranker puts a source where it does: its merit taken apart exactly, and the largest parts in words."""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.transfer.ranker.ranker import Ranker

MOST_REASONS, MOST_EXAMPLES = 3, 2
LEAST_PART = 0.05  # in standard deviations of a target's standings


def merit_parts(ranker: Ranker, pairs: pd.DataFrame) -> pd.DataFrame:
    """For pairs that share one target: a column for each measure, then `source` and `similar targets`.

    A row adds up to the pair's merit, less a constant. Measures are set against their mean over the training
    sources. The model is quadratic in them, so the slope halfway there, times the step, is each one's Shapley value.
    """
    design = ranker.design
    measures, mean = design.measures(pairs), _mean_measures(ranker, pairs)
    weights, source_weights = np.split(ranker.weights, [design.expand(measures).shape[1]])
    halfway, steps = (measures + mean) / 2, np.eye(len(mean))
    slopes = [(design.expand(halfway + step) - design.expand(halfway - step)) @ weights / 2 for step in steps]
    parts = list(np.array(slopes) * (measures - mean).T)

    general = ranker.general + ranker.specific @ ranker.likeness.mean(axis=0)
    source = design.source_columns(pairs) @ source_weights + ranker.of_sources(pairs, general)
    parts.append(source - source[design.reference(pairs)].mean())
    parts.append(_target_effects(ranker, pairs).sum(axis=1))
    return pd.DataFrame(np.column_stack(parts), pairs.index, [*design.names, "source", "similar targets"])


def reasons(ranker: Ranker, pairs: pd.DataFrame) -> list[str]:
    """For each pair, what most raises it above the target's average source."""
    design, evidence = ranker.design, ranker.design.evidence
    parts = merit_parts(ranker, pairs).to_numpy()
    effects, closer = _target_effects(ranker, pairs), _closer(ranker, pairs)
    likeness = design.kernels_of(pairs).mean(axis=0)
    similar = (closer > 0) & (likeness >= np.quantile(likeness, 0.75))  # any other example would read as a mistake
    above = design.measures(pairs) > _mean_measures(ranker, pairs)
    sources, target = evidence.ends(pairs)[0], evidence.target_of(pairs)
    names = [language.name for language in evidence.languages.values()]

    def words(row: int, part: int) -> str:
        if part < len(evidence.similarities):
            return evidence.reason(design.names[part], sources[row], target, above[row, part])
        if part < len(design.names):
            known = pd.notna(pairs[design.names[part]].iloc[row])
            return f"{'high' if above[row, part] else 'low'} {design.names[part]}" if known else ""
        if part == len(design.names):
            return "a good source in general" if sources[row] in design.sources else "resembles good sources"
        examples = [
            names[design.targets[other]]
            for other in np.argsort(-effects[row])
            if effects[row, other] >= LEAST_PART / 5 and similar[other] and design.targets[other] != target
        ][:MOST_EXAMPLES]
        return f"did well for similar targets ({', '.join(examples)})" if examples else ""

    found = (
        filter(None, (words(row, part) for part in np.argsort(-own) if own[part] >= LEAST_PART))
        for row, own in enumerate(parts)
    )
    return ["; ".join(list(own)[:MOST_REASONS]) or "nothing in the model favours it" for own in found]


def _mean_measures(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """The mean of each measure over the target's training sources."""
    return np.asarray(ranker.design.measures(pairs)[ranker.design.reference(pairs)].mean(axis=0))


def _closer(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """[training targets]: how much more each is like this target than like targets at large."""
    return np.asarray(ranker.design.kernels_of(pairs).mean(axis=0) - ranker.likeness.mean(axis=0))


def _target_effects(ranker: Ranker, pairs: pd.DataFrame) -> Floats:
    """[pairs, training targets]: what each target's scores add to the source's affinity for this one."""
    return ranker.of_sources(pairs, ranker.specific) * _closer(ranker, pairs)
