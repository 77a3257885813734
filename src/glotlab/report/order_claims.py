"""What one learner's results say about each question on word order."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from glotlab.findings import Findings
from glotlab.order.experiments.sweep import SEPARATION
from glotlab.report.answers import Claim, Verdict, by_count, by_test, power, skipped
from glotlab.report.order_run import learner_of
from glotlab.report.wording import (
    LEVEL,
    count,
    exact,
    extent,
    isolated,
    joined,
    listed,
    names,
    number,
    p_is,
    signed,
    span,
    words,
)

CONFOUNDS = {"fertility": "fertility", "words_per_sentence": "sentence length"}
NEAR_LARGEST = 0.8  # loadings this near a component's largest are named with it
PREDICTORS = {"vocabulary": "the nine measures", "fertility": "fertility alone", "free_fixed": "the free/fixed label"}


def most_disordered(curves: pd.DataFrame) -> pd.DataFrame:
    """Each language's row at θ = 0, or at the θ nearest to it."""
    return curves[curves["theta"] == float(min(curves["theta"].dropna(), key=abs))]


def disorder(found: Findings) -> Claim:
    curves, languages = found.tables["curves"], found.tables["languages"]
    rows = most_disordered(curves).sort_values("delta", kind="stable")
    theta, (least, most) = rows["theta"].iloc[0], (rows.iloc[0], rows.iloc[-1])
    above, below, total = (rows["delta_low"] > 0).sum(), (rows["delta_high"] < 0).sum(), len(rows)
    order = "A random order" if theta == 0 else f"The order at θ = {exact(theta)}, the nearest to random that was run,"
    finding = (
        f"{order} changes surprisal by {signed(rows['delta'].mean(), 3)} nats per token on average. "
        f"The 95% interval{_one_seed(rows)} lies above zero in {above} of {count(total, 'language')}"
        + (f", and below it in {below}." if below else ".")
    )
    spread = " ".join(
        f"{word} {number(row['delta'], 3)} in {isolated(row['language'])}"
        for word, row in [("from", least), ("to", most)]
    )
    thetas = curves["theta"].nunique()
    detail = joined(
        f"ΔS runs {spread}." if total > 1 else "",
        f"Of the {thetas} values of θ, a language's highest ΔS is at {extent(languages['peak_theta'], None)}."
        if thetas > 2
        else "",
        f"Exact reversal gives {extent(languages['delta_reverse'], 3)}.",
    )
    return Claim(learner_of(curves), by_count(rows["delta_low"], rows["delta_high"]), finding, detail)


def asymmetry(found: Findings, alternative: str) -> Claim:
    learner = learner_of(found.tables["curves"])
    median, p = found.metrics["asymmetry_median"], found.metrics["asymmetry_p"]
    if math.isnan(median):
        return skipped(learner, found.skipped["the asymmetry test"])
    values = found.tables["languages"]["asymmetry"]
    verdict, caveat = _signed_ranks(values, p, alternative)
    says = {
        Verdict.YES: "Reversed orders cost more than forward ones",
        Verdict.OPPOSITE: "Reversed orders cost less than forward ones",
    }.get(verdict, "An asymmetry is neither shown nor ruled out")
    share = 100 * abs(median) / mean if (mean := found.metrics["delta_irregular_mean"]) > 0 else math.nan
    detail = joined(
        f"S(−θ) − S(θ) is {_positive(values)}.",
        "" if math.isnan(share) else f"The median's size is {number(share, 1)}% of the mean ΔS at θ = 0.",
        caveat,
    )
    return Claim(
        learner,
        verdict,
        f"{says}{_link(verdict, median)} the median is {signed(median, 3)} nats per token ({p_is(p)}).",
        detail,
    )


def free_fixed(found: Findings, alternative: str) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "free_fixed" not in found.tables:
        return skipped(learner, found.skipped["the free/fixed test"])
    tests, languages = found.tables["free_fixed"].set_index("measure").to_dict("index"), found.tables["languages"]
    test = tests["delta_irregular"]
    direction = _free_above_fixed(languages, "delta_irregular")
    verdict = by_test(test["p"], abs(direction))
    says = "A difference is neither shown nor ruled out"
    if verdict == Verdict.YES:
        says = f"A random order costs the free-order languages {'more' if direction > 0 else 'less'}"
    medians = f"{number(test['free_median'], 3)} for free and {number(test['fixed_median'], 3)} for fixed order"
    finding = f"{says}: median ΔS is {medians} ({p_is(test['p'])})."
    if verdict == Verdict.YES and (also := [word for name, word in CONFOUNDS.items() if tests[name]["p"] < LEVEL]):
        finding += f" The groups also differ in {listed(also)}, so word order need not be the cause."
    free, fixed = test["free_languages"], test["fixed_languages"]
    others = listed(f"{p_is(tests[name]['p'])} on {word}" for name, word in CONFOUNDS.items())
    unlabelled = languages.loc[languages["word_order"].isna(), "language"]
    detail = joined(
        f"The test has {free} free-order and {fixed} fixed-order languages. It gives {others}.",
        f"It leaves out {names(unlabelled)}, for want of a label." if len(unlabelled) else "",
        power(_sides(alternative) / math.comb(free + fixed, free), f"{free} languages against {fixed}"),
    )
    return Claim(learner, verdict, finding, detail)


def clusters(found: Findings) -> Claim:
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
    finding = f"Of {count(len(families), 'family', 'families')} with several languages, " + (
        f"{names(apart)} {'stands' if len(apart) == 1 else 'stand'} apart." if apart else "none stands apart."
    )
    pairs = [  # the paper's Finnic is such a pair, inside Uralic
        f"{names(languages['language'].iloc[list(pair)])} ({isolated(name)})"
        for name, own in members.items()
        for pair in itertools.combinations(own, 2)
        if name not in apart and stand_apart(pair)
    ]
    if pairs:
        finding += f" Within a family, {'this pair does' if len(pairs) == 1 else 'these pairs do'}: {'; '.join(pairs)}."
    return Claim(learner, Verdict.UNTESTED, finding)


def prediction(found: Findings) -> Claim:
    learner, metrics = learner_of(found.tables["curves"]), found.metrics
    if "PLS" in found.skipped:
        return skipped(learner, found.skipped["PLS"])
    q2, p, baselines = metrics["pls_q2"], metrics["pls_q2_p"], found.tables["pls_baselines"]
    verdict = by_test(p, float(q2 > 0))
    says = (
        "Vocabulary predicts a held-out language's curve better than the other languages' mean curve does"
        if verdict == Verdict.YES
        else "Vocabulary is not shown to predict a held-out language's curve better than the others' mean curve does"
    )

    rows = baselines.query("target == 'delta'").to_dict("records")
    skills = listed(f"{number(row['q2'])} from {PREDICTORS[row['predictors']]} ({p_is(row['p'])})" for row in rows)
    detail = (
        f"R² is {number(metrics['pls_r2'])} as fitted, and {extent(found.tables['pls_languages']['loo_r2'])} for a "
        f"language held out. For ΔS in place of S, Q² is {skills}."
    )
    finding = f"{says}: Q² is {number(q2)} ({p_is(p)})."
    simpler = baselines.query("target == 'surprisal' and predictors != 'vocabulary' and q2 >= @q2")["predictors"]
    if verdict == Verdict.YES and len(simpler):
        finding += f" Q² is at least as high from {listed(simpler.map(PREDICTORS))}."
    return Claim(learner, verdict, finding, detail)


def components(found: Findings) -> Claim:
    learner = learner_of(found.tables["curves"])
    if "PLS" in found.skipped:
        return skipped(learner, found.skipped["PLS"])
    loadings = found.tables["pls_loadings"].set_index("measure").abs().iloc[:, :2]
    first, *second = (_loads(loadings[name]) for name in loadings)
    finding = f"The first component loads {first}" + "".join(f"; the second {most}" for most in second)
    thetas = found.tables["pls_thetas"]
    means = thetas.groupby("components")[["r2", "loo_r2"]].mean()
    fits = listed(
        f"{number(means['r2'][k])} with {count(k, 'component')} ({number(means['loo_r2'][k])} held out)"
        for k in sorted({1, len(means)})
    )
    first_alone = thetas.query("components == 1").set_index("theta")["r2"]
    nearest = float(min(first_alone.index, key=abs))
    detail = (
        f"Over the languages at each θ, R² averages {fits}. With the first alone it is "
        f"{number(first_alone[math.inf])} for the original order and {number(first_alone[nearest])} at "
        f"θ = {exact(nearest)}."
    )
    return Claim(learner, Verdict.UNTESTED, f"{finding}.", detail)


def subwords(found: Findings, alternative: str) -> Claim:
    if not found.tables:
        return skipped("", found.skipped["the subword experiment"])
    values, p = found.tables["languages"]["extra_mean"], found.metrics["subword_p"]
    verdict, caveat = _signed_ranks(values, p, alternative)
    says = {
        Verdict.YES: "Shuffling subwords costs more than shuffling words",
        Verdict.OPPOSITE: "Shuffling subwords costs less than shuffling words",
    }.get(verdict, "A difference is neither shown nor ruled out")
    families = found.tables["families"].query("family != 'unlabelled'").sort_values("extra_mean", ascending=False)
    means = [f"{isolated(row['family'])} {number(row['extra_mean'], 3)}" for row in families.to_dict("records")]
    detail = joined(
        f"Averaged over θ, the gap is {_positive(values)}.",
        f"By family, with no test between them: {listed(means)}." if len(means) > 1 else "",
        caveat,
    )
    mean = found.metrics["subword_extra_mean"]
    finding = f"{says}{_link(verdict, mean)} the mean gap is {signed(mean, 3)} nats per token ({p_is(p)})."
    return Claim(learner_of(found.tables["curves"]), verdict, finding, detail)


def sweep(found: Findings) -> Claim:
    if not found.tables:
        return skipped("", found.skipped["the vocabulary sweep"])
    table = found.tables["languages"]
    if "tests" not in found.tables:
        return Claim(learner_of(table), Verdict.UNTESTED, f"No test was run: {next(iter(found.skipped.values()))}.")
    if SEPARATION in found.skipped:
        return Claim(learner_of(table), Verdict.OPEN, f"This run cannot tell: {found.skipped[SEPARATION]}.")
    reached = {asked: span(rows["vocab_size"]) for asked, rows in table.groupby("vocab_asked")}
    largest = table["vocab_asked"].max()

    def where(measure: str, name: str) -> str:
        tests = found.tables["tests"].query("measure == @measure")
        sizes = [reached[size] for size in tests.loc[tests["p"] < LEVEL, "vocab_asked"]]
        if len(sizes) in (0, len(tests)):
            return f"{name} has p < {LEVEL} at {'every' if sizes else 'no'} size tried."
        return f"{name} has p < {LEVEL} at {len(sizes)} of the {len(tests)} sizes: {'; '.join(sizes)}."

    p = found.tables["tests"].query("measure == 'surprisal_original'")["p"].iloc[-1]
    verdict, finding = Verdict.OPEN, f"A separation is neither shown nor ruled out at {reached[largest]} entries"
    if not math.isnan(start := found.metrics["original_separates_from"]):
        side = (
            "higher" if _free_above_fixed(table.query("vocab_asked == @largest"), "surprisal_original") > 0 else "lower"
        )
        sizes = f"at the largest size, {reached[largest]} entries, where"
        if start < largest:
            sizes = f"at every size from {reached[start]} entries on. At the largest,"
        verdict = Verdict.YES
        finding = f"S(original) separates the groups {sizes} it is {side} for free order"
    detail = joined(where("surprisal_original", "S(original)"), where("delta_irregular", "ΔS at θ = 0"))
    return Claim(learner_of(table), verdict, f"{finding} ({p_is(p)}).", detail)


def impossible(found: Findings) -> Claim:
    if not found.tables:
        return skipped("", found.skipped["the impossible languages"])
    table, means = found.tables["languages"], found.tables["summary"].set_index("perturbation")["delta_mean"]
    sides = table.assign(above=table["delta_low"] > 0, below=table["delta_high"] < 0).groupby("perturbation")
    above, below = (sides[side].sum()[means.index] for side in ("above", "below"))
    harder = above == (total := table["language"].nunique())
    finding = (
        f"The 95% interval of ΔS{_one_seed(table)} lies above zero in every language for {harder.sum()} of "
        f"{count(len(means), 'perturbation')}."
    )
    for name in means.index[~harder]:
        finding += f" For {words(name)} it lies above in {above[name]} of {total}"
        finding += f", and below in {below[name]}." if below[name] else "."
    detail = f"Mean ΔS is {listed(f'{number(mean, 3)} for {words(name)}' for name, mean in means.items())}."
    return Claim(learner_of(table), by_count(table["delta_low"], table["delta_high"]), finding, detail)


def agreement(found: Findings) -> Claim:
    if not found.tables:
        return skipped("", found.skipped["the comparison of the learners"])
    metrics, points = found.metrics, len(found.tables["agreement"])
    detail = joined(
        "Rescaled on the other languages, the n-gram's ΔS predicts the transformer's for a held-out language with an "
        f"R² of {number(metrics['ngram_loo_r2'])}.",
        ""
        if math.isnan(r := metrics["ngram_irregular_r"])
        else f"Over the languages at θ = 0 alone, the correlation is {number(r)}.",
    )
    finding = f"Their ΔS have a correlation of {number(metrics['ngram_r'])} over the {points} points that both ran."
    return Claim("", Verdict.UNTESTED, finding, detail)


def _loads(sizes: "pd.Series[float]") -> str:
    """Naming a top few would pick among near ties by chance."""
    near = sizes >= NEAR_LARGEST * sizes.max()
    if 3 * near.sum() <= 2 * len(sizes):
        return f"most on {listed(map(words, sizes[near].sort_values(ascending=False, kind='stable').index))}"
    return "about equally on all measures" + ("" if near.all() else f" but {listed(map(words, sizes.index[~near]))}")


def _signed_ranks(values: "pd.Series[float]", p: float, alternative: str) -> tuple[Verdict, str]:
    """The direction is the test's own, which the median or the mean need not share."""
    differences = values[values != 0]
    least = _sides(alternative) / 2 ** len(differences)
    verdict = by_test(p, (np.sign(differences) * differences.abs().rank()).sum())
    return verdict, power(least, f"a difference in {count(len(differences), 'language')}")


def _link(verdict: Verdict, average: float) -> str:
    agrees = {Verdict.YES: average > 0, Verdict.OPPOSITE: average < 0}.get(verdict, True)
    return ":" if agrees else " by the signed ranks, although"


def _one_seed(points: pd.DataFrame) -> str:
    return ", from one seed," if points["seeds"].max() == 1 else ""


def _positive(values: "pd.Series[float]") -> str:
    return f"positive in {(values > 0).sum()} of {count(len(values), 'language')} ({extent(values, 3)})"


def _free_above_fixed(languages: pd.DataFrame, measure: str) -> float:
    labelled = languages.dropna(subset="word_order")
    ranks = labelled[measure].rank().groupby(labelled["word_order"]).mean()
    return float(ranks["free"] - ranks["fixed"])


def _sides(alternative: str) -> int:
    return 2 if alternative == "two-sided" else 1
