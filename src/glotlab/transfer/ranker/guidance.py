"""What to do with a ranking, in sentences: how many sources to try, which are missing, and what the scores imply."""

from glotlab.messages import Option
from glotlab.transfer.ranker.advice import Advice
from glotlab.transfer.ranker.calibration import COVERAGE, FEW_TARGETS
from glotlab.transfer.ranker.candidates import ADD
from glotlab.transfer.ranker.reference import Reference
from glotlab.transfer.ranker.scoring import PILOT_ORIGIN, TABLE_ORIGIN
from glotlab.transfer.ranker.tasks import PRETRAINING, TASKS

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
