"""The questions of the word-order study, each with its claims, figures and tables."""

from collections.abc import Iterator, Sequence

import pandas as pd

from glotlab.findings import Findings
from glotlab.report import order_claims as claims
from glotlab.report.answers import Answer
from glotlab.report.order_run import LEARNER_NAMES, OrderRun, interval_note
from glotlab.report.papers import ORDER, ORDER_SENTENCES
from glotlab.report.tables import Table, pick
from glotlab.report.wording import count, exact, joined, names, number, span, words

BEYOND = "Not in our summary of the paper."
PERTURBATIONS = (
    "Local k shuffles within windows of k, in one order that the seed draws. Even odd puts every other place first, "
    "partial reverse reverses after a random cut, and fresh shuffle draws a new order for each sentence."
)


def order_scale(run: OrderRun, own_text: Sequence[str] = ()) -> str:
    """What a reader must know before comparing any answer with the paper's. `own_text` has the user's languages."""
    train, test = run.splits["train"], run.splits["test"]
    share = f"{number(100 * train.median() / ORDER_SENTENCES)}% of the paper's training sentences. "
    return joined(
        f"This run has {count(len(train), 'language')} ({names(train.index)}), each with {span(train)} training and "
        f"{span(test)} test sentences. The paper has ten ({ORDER['Scale']}).",
        f"Its text is from Europarl, and this run brings its own for {names(own_text)}."
        if own_text
        else "Both take their text from Europarl.",
        f"This run has {share}At this size, agreeing with it confirms little and differing from it refutes little."
        if train.median() < ORDER_SENTENCES / 2
        else "",
        "The training splits differ in size, which may explain what differs between the languages."
        if train.max() > 1.1 * train.min()
        else "",
    )


def order_answers(run: OrderRun) -> list[Answer]:
    learners, sides = list(run.learners.values()), run.alternative
    scale = run.scales(learners)
    tail = "two-sided" if sides == "two-sided" else f"one-sided ({sides})"
    independent = (
        "Seeds are averaged first. Related languages count as independent, which makes p too small if they are not."
    )
    signed_ranks = f"Wilcoxon's signed-rank test over the languages, exact and {tail}. {independent}"
    mann_whitney = f"Mann-Whitney's test over the languages, exact and {tail}. {independent}"

    def figures(kind: str) -> list[str]:
        return [f"{learner}_{kind}" for learner in run.learners]

    def scale_of(found: Findings, table: str) -> str:
        return f"{run.scale(found.tables[table])}." if found.tables else ""

    return [
        Answer(
            "disorder",
            "Does a disturbed word order make a language harder to learn?",
            [claims.disorder(found) for found in learners],
            " ".join(f"{LEARNER_NAMES[name]}: {interval_note(x.tables['curves'])}" for name, x in run.learners.items()),
            f"In every language ΔS peaks at a θ {ORDER['θ at which ΔS peaks']}, where the order is random.",
            scale,
            [*figures("curves"), "transformer_learning"],
            [_languages(name, found) for name, found in run.learners.items()],
        ),
        Answer(
            "asymmetry",
            "Is a reversed order harder than a forward one, at equal disorder?",
            [claims.asymmetry(found, sides) for found in learners],
            signed_ranks,
            f"Yes: the median is {ORDER['Median asymmetry']}, about 6% of ΔS at θ = 0.",
            scale,
            ["asymmetry"],
        ),
        Answer(
            "free-fixed",
            "Do free-order and fixed-order languages differ in what disorder costs?",
            [claims.free_fixed(found, sides) for found in learners],
            mann_whitney,
            f"No difference was shown ({ORDER['Free against fixed order, on ΔS at θ = 0']}).",
            scale,
            ["free_fixed"],
            list(_free_fixed(run)),
        ),
        Answer(
            "clusters",
            "Do related languages behave alike?",
            [claims.clusters(found) for found in learners],
            "A description, with no test. A family stands apart if its languages are all nearer to each other than any "
            "is to an outsider, in S(original) and ΔS at θ = 0, both standardised. Two languages can do so by chance.",
            "Only Romance and Finnic separate.",
            scale,
            figures("clusters"),
        ),
        Answer(
            "subwords",
            "Does shuffling subwords cost more than shuffling words?",
            [claims.subwords(run.subword, sides)],
            signed_ranks,
            f"The extra cost is {ORDER['Extra cost of shuffling subwords']}.",
            scale_of(run.subword, "curves"),
            ["subword"],
            list(_subwords(run.subword)),
        ),
        Answer(
            "prediction",
            "Does a language's vocabulary predict its surprisal curve?",
            [claims.prediction(found) for found in learners],
            "Nine measures of vocabulary predict the curve by partial least squares (PLS). A model can reach a high R² "
            "just by knowing the usual shape of a curve. Q² compares it with the mean curve of the training languages: "
            "0 is no better, and 1 is perfect. Its p comes from assigning the measures to the languages at random.",
            f"Yes: R² is {ORDER['PLS R²']}, and {ORDER['PLS R² of a held-out language']} for a language held out. "
            "Our summary has no Q², nor says how a held-out R² is defined.",
            scale,
            figures("pls"),
            list(_baselines(run)),
        ),
        Answer(
            "components",
            "Which measures of vocabulary carry the prediction?",
            [claims.components(found) for found in learners],
            "A description, with no test. The measures are correlated, and with few languages their loadings are "
            "unstable. They say little where the model does not predict.",
            "The first component is coverage, and explains the original and reversed ends. The second is word types, "
            "word length and fertility, and explains θ near 0. R² per θ averages "
            f"{ORDER['PLS mean R² per θ, first component']} with one and {ORDER['PLS mean R² per θ, all components']} "
            "with both.",
            scale,
            [*figures("components"), "coverage"],
            [_measures(run.headline)],
        ),
        Answer(
            "sweep",
            "With a large vocabulary, does surprisal tell free order from fixed?",
            [claims.sweep(run.sweep)],
            f"{mann_whitney} Nothing corrects for the number of sizes. Surprisal per token depends on the tokenizer, "
            "so the groups may separate by their fertility.",
            f"S(original) separates them {ORDER['S(original) separates free from fixed order']}.",
            scale_of(run.sweep, "languages"),
            ["sweep"],
            list(_sweep(run.sweep)),
        ),
        Answer(
            "impossible",
            "Are “impossible” languages harder to learn?",
            [claims.impossible(run.impossible)],
            f"{interval_note(run.impossible.tables['languages'])} {PERTURBATIONS}" if run.impossible.tables else "",
            f"{BEYOND} The perturbations follow Kallini et al. (2024).",
            scale_of(run.impossible, "languages"),
            ["impossible"],
        ),
        Answer(
            "learners",
            "Does the n-gram learner predict the transformer?",
            [claims.agreement(run.agreement)],
            "A description, with no test: the points of one language are not independent, and any two curves that "
            "peak together correlate. It holds for a transformer of this size only.",
            BEYOND,
            scale,
            ["learners"],
        ),
    ]


def order_comparison(run: OrderRun) -> Table:
    frame = run.beside_the_paper().rename(columns={"finding": "Finding", "paper": "Paper", **LEARNER_NAMES})
    return Table(
        "order_paper", "Word order: this run beside the paper", frame, "An empty cell marks what this run did not ask."
    )


def _languages(learner: str, found: Findings) -> Table:
    rows = claims.most_disordered(found.tables["curves"])
    bits = found.tables["curves"].query("perturbation == 'original'").set_index("language")["bits_per_character"]
    frame = pick(
        found.tables["languages"].merge(rows, on="language").join(bits.rename("bits"), on="language"),
        language="Language",
        word_order="Order",
        surprisal_original="S(original)",
        delta=f"ΔS({exact(rows['theta'].iloc[0])})",
        delta_low="Low",
        delta_high="High",
        delta_reverse="ΔS(reversed)",
        asymmetry="Asymmetry",
        bits="Bits per character",
    )
    title = f"{LEARNER_NAMES[learner]}: surprisal by language"
    note = "In nats per token, but for the original order's bits per character. Low and High bound the ΔS before them."
    return Table(f"{learner}_languages", title, frame, f"{note} {interval_note(rows)}")


def _measures(found: Findings) -> Table:
    frame = found.tables["languages"].set_index("language").loc[:, "asymmetry":].iloc[:, 1:].reset_index()
    frame = frame.rename(columns=lambda name: words(name).capitalize())
    note = (
        "On the training split. Coverage is the share of the text held by the most frequent types. Its integral is the "
        "area under the word coverage curve, and its similarity the slope of subword on word coverage. Fertility is "
        "subwords per word. We defined the measures of coverage ourselves."
    )
    return Table("vocabulary", "The measures of vocabulary", frame, note)


def _stacked(run: OrderRun, name: str) -> pd.DataFrame:
    tables = {LEARNER_NAMES[key]: found.tables[name] for key, found in run.learners.items() if name in found.tables}
    return pd.concat(tables, names=["learner"]).reset_index("learner") if tables else pd.DataFrame()


def _free_fixed(run: OrderRun) -> Iterator[Table]:
    if len(rows := _stacked(run, "free_fixed")):
        rows = rows.replace({"measure": {"delta_irregular": "ΔS at θ = 0", **claims.CONFOUNDS}})
        frame = pick(rows, learner="Learner", measure="Measure", free_median="Free", fixed_median="Fixed", p="p")
        yield Table("free_fixed", "Free against fixed order", frame, "Medians over the languages.")


def _baselines(run: OrderRun) -> Iterator[Table]:
    if len(rows := _stacked(run, "pls_baselines")):
        rows = rows.replace({"target": {"surprisal": "S", "delta": "ΔS"}, "predictors": claims.PREDICTORS})
        frame = pick(rows, learner="Learner", target="Curve", predictors="Predictors", q2="Q²", p="p")
        yield Table("prediction", "Held-out skill, beside simpler predictors", frame)


def _subwords(found: Findings) -> Iterator[Table]:
    if found.tables:
        headers = {"language": "Language", "family": "Family", "extra_mean": "Mean over θ", "extra_uniform": "At θ = 0"}
        frame = pick(found.tables["languages"], **headers)
        yield Table("subwords", "The extra cost of shuffling subwords", frame, "In nats per token.")


def _sweep(found: Findings) -> Iterator[Table]:
    if "tests" in found.tables:
        measures = {"surprisal_original": "S(original)", "delta_irregular": "ΔS at θ = 0"}
        rows = found.tables["tests"].replace({"measure": measures})
        frame = pick(rows, measure="Measure", vocab_asked="Entries", free_median="Free", fixed_median="Fixed", p="p")
        note = "Medians over the languages. A small corpus may not fill the entries asked for."
        yield Table("sweep", "Free against fixed order, by vocabulary size", frame, note)
