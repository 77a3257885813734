"""The sentences below a ranking or a choice, which say what to do with it."""

from collections import defaultdict
from collections.abc import Sequence

from glotlab.messages import Option
from glotlab.ranking.advice import ADD, ENCODER, PILOTS, TASK, Advice
from glotlab.ranking.choice import OWN_DATA, SourceChoice
from glotlab.ranking.pilots import PILOT_ORIGIN, TABLE_ORIGIN
from glotlab.ranking.tasks import ENCODERS, PRETRAINING, TASKS, UNRANKABLE
from glotlab.ranking.training_scores import TrainingScores
from glotlab.ranking.uncertainty import COVERAGE, FEW_TARGETS

OWN_DATA_OPTION, COUNT = Option("--own-data", "own_data"), Option("--count", "count")
SMALL_SHARE = 0.25


def ranking_guidance(advice: Advice, training: TrainingScores) -> list[str]:
    """How many sources to try, what the scores assume, and which other sources to consider."""
    sentences = [_how_many_to_try(advice), *_about_targets([advice], training)]
    if len(new := advice.sources[advice.sources["new_source"]]):
        places = [f"{name} (place {place + 1})" for place, name in zip(new.index, new["name"], strict=True)]
        sentences.append(_about_new_sources(places, training))
    return [*sentences, *_about_task(training)]


def choice_guidance(advice: Sequence[Advice], choice: SourceChoice, training: TrainingScores) -> list[str]:
    """What `ranking_guidance` says of the targets and the chosen sources, who is poorly served, and about own data."""
    sentences, targets, sources = _about_targets(advice, training), choice.targets, choice.sources
    if len(new := sources["name"][sources["code"].isin(targets["source"][targets["new_source"]])]):
        sentences.append(_about_new_sources(list(new), training))
    if poor := _poorly_served(advice, choice):
        sentences.append(
            f"The best mean leaves {', '.join(poor)} with a source that is little or no better than an average "
            f"candidate. To serve every target well, raise {COUNT.name}."
        )
    helpful = targets["name"][targets["code"].isin(targets["best"])]
    if len(helpful) and not (targets["basis"] == OWN_DATA).any():
        sentences.append(
            f"The best source for some of your targets is another of them: {', '.join(helpful)}. "
            f"To let a chosen target serve itself too, give {OWN_DATA_OPTION.turned_on()}."
        )
    return [*sentences, *_about_task(training)]


def _poorly_served(advice: Sequence[Advice], choice: SourceChoice) -> list[str]:
    """The targets whose source is significantly worse than the best, with a small share of its lead over the median."""
    names = []
    for one, source in zip(advice, choice.targets["source"], strict=True):
        leads = one.merits - one.merits.median()
        worse = one.sources["code"][one.sources["group"] > 1]
        if source in set(worse) and leads[source] < SMALL_SHARE * leads.max():
            names.append(one.target.name)
    return names


def _about_targets(advice: Sequence[Advice], training: TrainingScores) -> list[str]:
    names_by_sentence = defaultdict(list)
    for one in advice:
        names_by_sentence[_about_encoder(one, training)].append(one.target.name)
    sentences = [sentence.format(", ".join(names)) for sentence, names in names_by_sentence.items() if sentence]
    for one in advice:
        if training.task == PRETRAINING and (one.sources["score"] < 0).all():
            sentences.append(_all_below_zero(one))
        if relatives := ", ".join(map(str, one.relatives)):
            sentences.append(
                f"Close relatives of {one.target.name} that are not candidates: {relatives}. "
                f"Rank them too with {ADD.set_to(','.join(relative.code for relative in one.relatives))}."
            )
    return sentences


def _about_new_sources(names: Sequence[str], training: TrainingScores) -> str:
    assumed = "enough text" if training.task == PRETRAINING else "training data of average size and quality"
    return (
        f"The table has no score from {', '.join(names)}. Such a new source is predicted from its similarities, as if "
        f"it had {assumed}. Check that you can get that."
    )


def _about_encoder(advice: Advice, training: TrainingScores) -> str:
    """A sentence with {} for the target, if an encoder that the user may have in mind was not pretrained on it."""
    meant = [training.encoder] if training.encoder else advice.encoders
    seen = [key for key, encoder in ENCODERS.items() if advice.target.code in encoder.languages]
    if meant and set(meant).isdisjoint(seen):
        names = " and ".join(ENCODERS[key].name for key in meant)
        others = "".join(f" {ENCODERS[key].name} was." for key in seen)
        return (
            f"{names} {'were' if len(meant) > 1 else 'was'} not pretrained on {{}}.{others} An encoder that has seen "
            "the target's text may gain you more than the best source does."
        )
    if not meant or training.encoder or not (unseen := [key for key in ENCODERS if key not in seen]):
        return ""
    return (
        f"The advice is for {ENCODERS[meant[0]].name}, which was pretrained on {{}}. "
        f"For {ENCODERS[unseen[0]].name}, which was not, give {ENCODER.set_to(unseen[0])}."
    )


def _about_task(training: TrainingScores) -> list[str]:
    """The task's caveat. The default points to `--task`, because most users fine-tune and it is about pretraining."""
    if training.task != PRETRAINING:
        return [TASKS[training.task].caveat] if training.task and TASKS[training.task].caveat else []
    *others, last = TASKS
    return [
        f"For fine-tuning on a task, the best sources differ: give {TASK} with {', '.join(others)} or {last}. "
        f"For {' and for '.join(UNRANKABLE)} this advice is no better than chance, since the data set matters more "
        "than its language."
    ]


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
