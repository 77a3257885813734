"""Explain a ranking: the reasons for each source, and warnings that it rests on little."""

from itertools import islice

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.ranking.relative_model import RelativeScoreModel
from glotlab.ranking.uncertainty import FEW_TARGETS, Calibration
from glotlab.transfer.evidence import describe_evidence, has_typology, in_pseudo_family

MAX_REASONS, MAX_EXAMPLES = 3, 2
MIN_CONTRIBUTION = 0.05  # for a reason to be given, in standard deviations of a target's scores
FAR_SHARE = 0.25  # an unrelated target is far if it is as isolated as the most isolated quarter of training targets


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

    source = model.source_effect(pairs)
    parts.append(source - source[design.reference_rows(pairs)].mean())
    parts.append(model.target_effects(pairs).sum(axis=1))
    return pd.DataFrame(np.column_stack(parts), pairs.index, [*design.names, "source", "similar targets"])


def reasons(model: RelativeScoreModel, pairs: pd.DataFrame) -> list[str]:
    """For each pair, the largest positive contributions, in words.

    A similarity is named only where the source has more of it than the average. Being farther or unrelated may go
    with high scores in some table, but is never a reason to choose a source.
    """
    design, evidence = model.design, model.design.evidence
    parts, effects = contributions(model, pairs).to_numpy(), model.target_effects(pairs)
    sources, target = evidence.sources_of(pairs), evidence.target_of(pairs)
    above = design.inputs(pairs) > _mean_inputs(model, pairs)
    # Examples come only from the most similar quarter of the targets, since any other would look like a mistake.
    similarity = design.target_kernels(pairs).mean(axis=0)
    in_top_quarter = similarity >= np.quantile(similarity, 0.75)
    similar = in_top_quarter & (model.excess_similarity(pairs) > 0) & (design.targets != target)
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


def cautions(model: RelativeScoreModel, pairs: pd.DataFrame, calibration: Calibration) -> list[str]:
    """Warnings about the one target of these pairs: a small table, or little evidence."""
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
    return notes


def why_far(model: RelativeScoreModel, pairs: pd.DataFrame) -> str:
    """A clause on why no training target resembles the one target of these pairs, or an empty text if some does."""
    design, evidence = model.design, model.design.evidence
    languages, count, target = list(evidence.languages.values()), len(design.targets), evidence.target_of(pairs)
    if not evidence.is_pretrained[target] and evidence.is_pretrained[design.targets].all():
        return f"The encoder was pretrained on every target that the model learned from, but not on {languages[target]}"
    similarity = design.target_kernels(pairs).mean(axis=0)
    nearest_other = (model.target_similarity - np.eye(count)).max(axis=1)
    kinship = evidence.similarities["lineage"][target, design.targets]
    related = (kinship > 0).any() and not in_pseudo_family(languages[target])
    is_far = similarity.max() < np.quantile(nearest_other, 0 if related else FAR_SHARE) or (count == 1 and not related)
    if target in design.targets or not is_far:
        return ""
    nearest = languages[design.targets[similarity.argmax()]]
    return f"{languages[target]} is far from every target that the model learned from; the nearest is {nearest}"
