"""What to do with a ranking, in sentences: how many sources to try, which are missing, and what the scores imply."""

from glotlab.messages import Option
from glotlab.transfer.ranker.advice import Advice
from glotlab.transfer.ranker.calibration import COVERAGE, FEW_TARGETS
from glotlab.transfer.ranker.candidates import ADD
from glotlab.transfer.ranker.reference import Reference
from glotlab.transfer.ranker.tasks import PRETRAINING, TASKS

TASK, PILOTS = Option("--task", "task"), Option("--pilots", "pilots")


def guidance(advice: Advice, reference: Reference) -> list[str]:
    sentences = [_how_many(advice, reference)]
    if reference.task == PRETRAINING and (advice.sources["score"] < 0).all():
        sentences.append(
            f"Every score is below 0, so each source is expected to slow the learning of {advice.target.name}, "
            "compared with training on it alone. If you need a second language anyway, for lack of text or "
            "for a bilingual model, the first ones cost least. Their order is surer than the sign."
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


def _how_many(advice: Advice, reference: Reference) -> str:
    first, shortlist = advice.sources.iloc[0], advice.shortlist
    if len(advice.sources) == 1:
        return f"{first['name']} is the only candidate."
    if not shortlist:
        return "There is too little to go on to say how many sources to try."
    if shortlist.length == 1 and first["basis"] == "measured" and not reference.task and first["low"] == first["high"]:
        return f"{first['name']} comes first. Its score has no interval, so the lead may be chance."
    which = f"the first {shortlist.length} sources" if shortlist.length > 1 else f"{first['name']} alone"
    tolerance = float(f"{shortlist.tolerance:.2g}")
    rough = ", so it is rough" if shortlist.targets < FEW_TARGETS else ""
    return (
        f"Try {which} for a {COVERAGE:.0%} chance of a score within {tolerance:g} of the best candidate's. "
        f"This is calibrated on {shortlist.targets} held-out targets{rough}. "
        f"Your own results, given with {PILOTS}, sharpen the rest."
    )
