"""Whether the languages of a family lie together, in S(original) and in ΔS at θ = 0."""

import itertools
from collections.abc import Sequence

import numpy as np

from glotlab.findings import Findings
from glotlab.report.order.looks import MANY, scatter_languages
from glotlab.report.order.run import OrderRun, learner_of
from glotlab.report.style import GREY, Drawing, canvas
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, skipped
from glotlab.report.wording import count, isolated, names

QUESTION = "Do related languages behave alike?"
PAPER = "Only Romance and Finnic separate."
UNCERTAINTY = (
    "A description, with no test. A family forms a cluster if its languages are all nearer to each other than any "
    "is to an outsider, in S(original) and ΔS at θ = 0, both standardised. Two languages can do so by chance."
)


def answer(run: OrderRun) -> Answer:
    return Answer([claim(found) for found in run.learners.values()], UNCERTAINTY)


def claim(found: Findings) -> Claim:
    learner, languages = learner_of(found.tables["curves"]), found.tables["languages"]
    places = languages[["surprisal_original", "delta_irregular"]]
    if places.isna().any(axis=None):
        return skipped(learner, "its thetas lack 0")
    families = [name for name, size in languages["family"].value_counts(sort=False).items() if 1 < size < len(places)]
    if not families:
        return skipped(learner, "it needs two languages of one family in labels.families, and one outside it")
    scaled = (places / places.std()).fillna(0).to_numpy()
    distances = np.linalg.norm(scaled[:, None] - scaled, axis=2)

    def stand_apart(own: Sequence[int]) -> bool:
        rows = distances[list(own)]
        return bool(rows[:, list(own)].max() < np.delete(rows, own, axis=1).min())

    members = {name: np.flatnonzero(languages["family"] == name).tolist() for name in families}
    apart = [name for name, own in members.items() if stand_apart(own)]
    which = f"{names(apart)} {'forms' if len(apart) == 1 else 'each form'}" if apart else "none forms"
    finding = f"Of {count(len(families), 'family', 'families')} with several languages, {which} a cluster."
    pairs = [  # The paper's Finnic is such a pair, inside Uralic.
        f"{names(languages['language'].iloc[list(pair)])} ({isolated(name)})"
        for name, own in members.items()
        for pair in itertools.combinations(own, 2)
        if name not in apart and stand_apart(pair)
    ]
    if pairs:
        finding += f" Within a family, {'this pair does' if len(pairs) == 1 else 'these pairs do'}: {'; '.join(pairs)}."
    return Claim(learner, Verdict.UNTESTED, finding)


def figures(run: OrderRun) -> Figures:
    for name, found in run.learners.items():
        curves, languages = found.tables["curves"], found.tables["languages"]
        if languages["delta_irregular"].isna().any():
            continue
        figure = canvas(3.8, 4.8) if len(languages) <= MANY else canvas(5, 8)
        ax = figure.subplots()
        for _, family in languages.groupby("family"):
            places = family[["surprisal_original", "delta_irregular"]].to_numpy(float)
            for place in places:
                ax.plot(*np.array([place, places.mean(axis=0)]).T, color=GREY, linewidth=1.2, alpha=0.25)
        scatter_languages(ax, languages, "surprisal_original", "delta_irregular", run.looks)
        ax.set(xlabel="S(original) (nats per token)", ylabel="ΔS at θ = 0")
        lines = "Grey lines join the languages of a family." if languages["family"].dropna().duplicated().any() else ""
        title = f"{learner_of(curves)}: how hard a language is, and what disorder adds"
        yield f"{name}_clusters", Drawing(figure, title, run.note(curves, lines, run.marker_note))


TOPICS = [Topic("clusters", QUESTION, PAPER, answer, figures, place=40)]
