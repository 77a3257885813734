"""How well a PLS model predicts a language's surprisal curve from measures of its vocabulary."""

from collections.abc import Iterator

from matplotlib.lines import Line2D

from glotlab.findings import Findings
from glotlab.report.order.looks import ThetaAxis
from glotlab.report.order.run import OrderRun, Row, learner_of
from glotlab.report.style import GREY, INK, Drawing, legend, panels
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Figures, Topic, Verdict, by_test, skipped
from glotlab.report.wording import extent, listed, number, p_is, with_p

QUESTION = "Does a language's vocabulary predict its surprisal curve?"
PAPER_R2, PAPER_HELD_OUT = "0.97", "0.93 to 0.99"
PAPER = (
    f"Yes: R² is {PAPER_R2}, and {PAPER_HELD_OUT} for a language held out. We do not know how it defines a held-out R²."
)
UNCERTAINTY = (
    "Nine measures of vocabulary predict the curve by partial least squares (PLS). A model can reach a high R² "
    "just by knowing the usual shape of a curve. Q² compares it with the mean curve of the training languages: "
    "0 is no better, and 1 is perfect. Its p comes from assigning the measures to the languages at random, "
    "which treats relatives as independent. The next question holds out a whole family."
)
ONLY_IF_ALIGNED = "ΔS per sentence can be compared between languages only if their texts are aligned."
PREDICTORS = {"vocabulary": "the nine measures", "fertility": "fertility alone", "free_fixed": "the free/fixed label"}
TARGETS = {"surprisal": "S", "delta": "ΔS", "delta_sentence": "ΔS per sentence"}


def answer(run: OrderRun) -> Answer:
    tables = []
    if len(rows := run.stacked("pls_baselines")):
        rows = rows.replace({"target": TARGETS, "predictors": PREDICTORS})
        frame = pick(rows, learner="Learner", target="Curve", predictors="Predictors", q2="Q²", p="p")
        tables.append(Table("prediction", "Held-out skill, beside simpler predictors", frame, ONLY_IF_ALIGNED))
    return Answer([claim(found) for found in run.learners.values()], UNCERTAINTY, tables)


def claim(found: Findings) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "pls" in found.skips:
        return skipped(learner, found.skips["pls"].reason)
    q2, p, baselines = found.metrics["pls_q2"], found.metrics["pls_q2_p"], found.tables["pls_baselines"]
    verdict = by_test(p, float(q2 > 0))
    says = "Vocabulary is not shown to predict a held-out language's curve better than the others' mean curve does"
    if verdict == Verdict.YES:
        says = "Vocabulary predicts a held-out language's curve better than the other languages' mean curve does"
    finding = f"{says}: Q² is {number(q2)} ({p_is(p)})."
    simpler = baselines.query("target == 'surprisal' and predictors != 'vocabulary' and q2 >= @q2")["predictors"]
    if verdict == Verdict.YES and len(simpler):
        finding += f" Q² is at least as high from {listed(simpler.map(PREDICTORS))}."
    if "pls_family_baselines" in found.tables:
        family = with_p(found.metrics["pls_family_q2"], found.metrics["pls_family_q2_p"])
        finding += f" With the language's whole family held out, Q² is {family}."
    rows = baselines.query("target == 'delta'").to_dict("records")
    skills = listed(f"{number(row['q2'])} from {PREDICTORS[row['predictors']]} ({p_is(row['p'])})" for row in rows)
    fit = f"R² is {number(found.metrics['pls_r2'])} as fitted, and {_held_out_r2(found)} for a language held out."
    plain = f"{says}. It scores {number(q2)}, on a scale where that mean curve has 0 and a perfect prediction 1."
    if verdict == Verdict.YES and len(simpler):
        plain += f" A model on {listed(simpler.map(PREDICTORS))} does at least as well."
    return Claim(learner, verdict, finding, f"{fit} For ΔS in place of S, Q² is {skills}.", plain)


def comparison(run: OrderRun) -> Iterator[Row]:
    fitted = run.having("pls_languages")
    yield Row("PLS R²", PAPER_R2, {name: number(found.metrics["pls_r2"]) for name, found in fitted.items()}, place=40)
    held_out = {name: _held_out_r2(found) for name, found in fitted.items()}
    yield Row("PLS R² of a held-out language", PAPER_HELD_OUT, held_out, place=41)
    q2 = {name: with_p(found.metrics["pls_q2"], found.metrics["pls_q2_p"]) for name, found in fitted.items()}
    yield Row("PLS Q² against the mean curve", "", q2, place=60)


def figures(run: OrderRun) -> Figures:
    """Each language's observed curve, and the one predicted by a model that never saw it."""
    for name, found in run.having("pls_languages").items():
        curves, predictions, fits = (found.tables[table] for table in ("curves", "pls_predictions", "pls_languages"))
        titles = [f"{fit['language']} (R² {number(fit['loo_r2'])})" for fit in fits.to_dict("records")]
        figure, axes = panels(titles, "S")
        axis = ThetaAxis(predictions["theta"])
        for ax, language in zip(axes, fits["language"], strict=True):
            rows, look = predictions[predictions["language"] == language], run.looks[language]
            others = predictions[predictions["language"] != language].groupby("theta")["observed"].mean()
            ax.plot(axis(rows["theta"]), rows["observed"], markersize=3, markeredgewidth=0.8, **look.point)
            ax.plot(axis(rows["theta"]), rows["held_out"], "--", color=INK, linewidth=1, label="predicted, held out")
            ax.plot(axis(others.index), others, ":", color=GREY, label="mean of the other languages")
            axis.label(ax)
        observed = Line2D([], [], color=GREY, marker="o", label="observed, in the language's colour")
        legend(figure, [observed, *axes[0].get_legend_handles_labels()[0]])
        title = f"{learner_of(curves)}: curves predicted from vocabulary"
        note = "R² is against the language's own mean, so a curve of the right shape at the wrong level scores low."
        yield f"{name}_pls", Drawing(figure, title, run.note(curves, note))


def _held_out_r2(found: Findings) -> str:
    return extent(found.tables["pls_languages"]["loo_r2"])


TOPICS = [Topic("prediction", QUESTION, PAPER, answer, figures, place=60)]
