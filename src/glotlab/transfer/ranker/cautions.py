"""Warnings that a target's predictions rest on little: a small table, little evidence, or no target like it."""

import numpy as np
import pandas as pd

from glotlab.transfer.evidence.metadata import in_pseudo_family
from glotlab.transfer.evidence.registry import describe_evidence, has_typology
from glotlab.transfer.ranker.calibration import FEW_TARGETS, Calibration
from glotlab.transfer.ranker.ranker import Ranker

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
