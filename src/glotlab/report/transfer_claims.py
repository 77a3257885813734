"""What the results say about each question on transfer. `Found` maps each experiment to its findings."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy.special import bdtrc

from glotlab.findings import Findings
from glotlab.report.answers import Claim, Verdict, by_interval, by_test, power, skipped
from glotlab.report.transfer_summary import VIEWS
from glotlab.report.wording import (
    LEVEL,
    count,
    extent,
    interval,
    isolated,
    joined,
    listed,
    number,
    p_is,
    signed,
    words,
)

Found = Mapping[str, Findings]
# Five languages fall on one side of zero by chance once in 16 times, and every resample of them then does too.
FEWEST = 6
RIVALS = {
    "no_features": "the baseline with no features",
    "langrank_uriel": "LangRank on URIEL",
    "langrank_features": "LangRank on the table's features",
    "paper_forest": "a separate fit of the paper's forest",
}


def languages_in(found: Found, view: str = "pooled") -> int:
    """How many languages an interval in this view rests on."""
    ends = {"new_target": ["target"], "new_source": ["source"]}.get(view, ["source", "target"])
    return len(set(found["lolo"].tables["predictions"][ends].to_numpy().ravel()))


def against_baseline(found: Found, view: str) -> Iterator[Claim]:
    for subject, part, model in _forests(found):
        own, lead = (
            _row(part, "intervals", model, minus, view=view, resampled="both") for minus in ("", "no_features")
        )
        fit = _row(part, "accuracy", model, view=view)
        rival = f"{RIVALS['no_features']} ({number(fit['no_features_rho'])})"
        verdict, comparison = _lead(
            lead["rho"], lead["low"], lead["high"], rival, languages_in(found, view), own["low"]
        )
        bounds = f" ({interval(own['low'], own['high'])})" * (languages_in(found, view) >= FEWEST)
        detail = (
            f"Over {count(fit['pairs'], 'pair')}, ρ is {number(fit['rho'])}{bounds}. R² is "
            f"{number(fit['r2'])}, and the baseline's {number(fit['no_features_r2'])}."
        )
        cells = {"pooled": "measured"}.get(view, f"measured_{view}")
        measured = part.tables["accuracy"].query(f"model == '{model}' and view == '{cells}'")
        for row in measured[measured["pairs"].between(1, fit["pairs"] - 1)].to_dict("records"):
            detail += (
                f" On the {count(row['pairs'], 'cell')} that ATLAS measured and did not estimate, ρ is "
                f"{number(row['rho'])}, and the baseline's {number(row['no_features_rho'])}."
            )
        yield Claim(subject, verdict, f"Its ρ is {number(fit['rho'])}. {comparison}", detail)


def nulls(found: Found) -> Iterator[Claim]:
    controls = found["controls"]
    if "shuffled_profiles" in controls.skipped:
        yield skipped("", controls.skipped["shuffled_profiles"])
        return
    rows = controls.tables["summary"].query("features == 'typology'").set_index(["view", "control"]).to_dict("index")
    for view, subject in VIEWS.items():
        row = rows[view, "shuffled_profiles"]
        verdict = by_test(row["p"], float(row["observed_rho"] > 0))
        says = "predict better than" if verdict == Verdict.YES else "are not shown to predict better than"
        finding = (
            f"The real profiles {says} shuffled ones: ρ is {number(row['observed_rho'])}, against a mean of "
            f"{number(row['rho'])} in {count(row['replicates'], 'shuffle')} ({p_is(row['p'])})."
        )
        detail = [f"The shuffles give {extent([row['rho_min'], row['rho_max']])}.", _draws(row["replicates"])]
        if scores := rows.get((view, "shuffled_scores")):
            draws = count(scores["replicates"], "draw")
            draws = f"the least possible with {draws}" if scores["p"] * (scores["replicates"] + 1) < 1.5 else draws
            detail.append(f"Shuffled scores give {number(scores['rho'])} ({p_is(scores['p'])}, {draws}).")
        if noise := rows.get((view, "noise")):
            detail.append(f"Adding noise the size of ATLAS's rounding gives {number(noise['rho'])}.")
        yield Claim(subject, verdict, finding, joined(*detail))


def against_metadata(found: Found) -> Iterator[Claim]:
    parts = {"Both tuned on these folds": found["tuning"], "Nested tuning": found["nested"]}
    for subject, part in parts.items():
        if not part.tables:
            continue
        own, rival, lead = (
            _row(part, "intervals", model, minus, view="pooled", resampled="both")
            for model, minus in [("typology", ""), ("metadata", ""), ("typology", "metadata")]
        )
        other = f"a forest on five items of metadata ({number(rival['rho'])})"
        verdict, comparison = _lead(lead["rho"], lead["low"], lead["high"], other, languages_in(found), own["low"])
        yield Claim(subject, verdict, f"Typology has a pooled ρ of {number(own['rho'])}. {comparison}")
    ridges = (
        found["lolo"].tables["accuracy"].query("view == 'pooled' and model.str.endswith('_ridge')").dropna(subset="rho")
    )
    if len(ridges) > 1:
        best = ridges.sort_values("rho", kind="stable").iloc[-1]
        finding = (
            f"The {len(ridges)} ridge regressions on distances or metadata have a "
            f"pooled ρ of {extent(ridges['rho'])}; the {words(best['model'])} is highest."
        )
        yield Claim("Linear baselines", Verdict.UNTESTED, finding)


def databases(found: Found) -> Claim:
    tuning = found["tuning"]
    if "sources" not in tuning.tables:
        return skipped("", tuning.skipped["each database's sweep"])
    rho = {name: number(tuning.metrics[f"{name}_sweep_rho"]) for name in tuning.tables["sources"]["features"]}
    finding = (
        f"On the languages that both describe, pooled ρ is {rho['shared_grambank']} from Grambank, {rho['wals']} from "
        f"WALS and {rho['shared_typology']} from both."
    )
    detail = f"On all languages, it is {rho['grambank']} from Grambank and {rho['typology']} from both."
    if (shuffled := found["controls"].metrics.get("shuffled_wals_typology_rho")) is not None:
        detail += f" With WALS shuffled among the languages, both give {number(shuffled)}."
    return Claim("Tuned on these folds", Verdict.UNTESTED, finding, detail)


def optimism(found: Found) -> Claim:
    nested, tuning = found["nested"], found["tuning"]
    settings = tuning.tables["grid"].query("features == 'typology'")["rho"]
    grid = f"Over the grid's {count(len(settings), 'setting')}, pooled ρ on the test folds is {extent(settings)}."
    if not nested.tables:
        return Claim("", Verdict.SKIPPED, f"Nested tuning was not run: {nested.skipped['nested tuning']}.", grid)
    finding = (
        f"Pooled ρ is {number(nested.metrics['typology_tuned_rho'])} with the setting chosen on the folds that score "
        f"it, and {number(nested.metrics['typology_rho'])} with one chosen inside each fold."
    )
    return Claim("", Verdict.UNTESTED, finding, grid)


def harder(found: Found) -> Claim:
    holdout, parts, detail = found["holdout"], [], []
    if "protocols" in holdout.tables:
        for row in holdout.tables["protocols"].query("view == 'pooled'").to_dict("records"):
            k = row["protocol"].removeprefix("leave_")
            how = "both languages unseen" if k == "both_unseen" else f"{k} hidden at once"
            parts.append(f"{number(row['rho'])} with {how}")
    one = number(found["lolo"].metrics["tuned_forest_rho"])
    same, cross = (_row(found["lolo"], "accuracy", "tuned_forest", view=f"{kind}_script") for kind in ("same", "cross"))
    if same["pairs"] and cross["pairs"]:
        detail.append(
            f"With one hidden, pairs in one script have {number(same['rho'])}, and the others {number(cross['rho'])}."
        )
    if "group_means" in holdout.tables:
        means = holdout.tables["group_means"].query("mean == 'several' and groups > 0 and grouping != 'wals_family'")
        detail += [
            f"Hiding a whole {row['grouping']} gives {number(row['rho'])}, against {number(row['own_folds_rho'])} for "
            f"its languages one at a time and {number(row['no_features_rho'])} with no features (the mean of "
            f"{count(row['groups'], 'group')} with several languages)."
            for row in means.to_dict("records")
        ]
    floors = holdout.tables["floors"].query("view == 'pooled' and model == 'tuned_forest'")
    if floors["languages"].nunique() > 1:
        sizes = f"{floors['languages'].min()} to {floors['languages'].max()} languages"
        detail.append(f"Varying how well Grambank must cover a language keeps {sizes}; ρ is {extent(floors['rho'])}.")
    detail += [f"Skipped {part}: {reason}." for part, reason in holdout.skipped.items()]
    finding = f"Pooled ρ is {listed([f'{one} with one language hidden', *parts])}."
    return Claim(_forest(found), Verdict.UNTESTED, finding, joined(*detail))


def few_features(found: Found) -> Claim:
    selection = found["selection"]
    top = selection.tables["top"].query("view == 'pooled'")
    whole, strict = top.query("ranking == 'all'").iloc[0], top.query("ranking == 'strict'").set_index("k")["rho"]
    if strict.empty:
        return skipped("", f"selection.top has no number below the {count(whole['k'], 'feature')}")
    shown = strict.iloc[sorted({0, len(strict) // 2, len(strict) - 1})]
    parts = [f"{number(rho)} with {count(k, 'feature')}" for k, rho in zip(shown.index, shown, strict=True)]
    finding = (
        f"With features ranked on the training pairs alone, pooled ρ is {', '.join(parts)} and "
        f"{number(whole['rho'])} with all {whole['k']}."
    )
    leaky = top.query("ranking == 'global'")["rho"]
    detail = joined(
        f"This strict ranking gives {extent(strict)}, and one that has seen the hidden language {extent(leaky)}.",
        f"The baseline with no features has {number(whole['no_features_rho'])}.",
        f"Random sets of {len(selection.tables['budget']['features'].iloc[0].split())} of the top features average "
        f"{number(selection.metrics['budget_rho'])}."
        if "budget" in selection.tables
        else "",
    )
    return Claim(_forest(found), Verdict.UNTESTED, finding, detail)


def leaders(found: Found) -> Claim:
    metrics, sources = found["bias"].metrics, found["bias"].tables["sources"].set_index("source")
    draws, verdict = len(found["bias"].tables["null"]), by_test(metrics["margin_p"])
    pairs = found["lolo"].tables["predictions"].query("model == 'tuned_forest' and pooled")
    # No language is a source for itself, so one that is a hard target is spared a low score in its own mean.
    levelled = (pairs["score"] - pairs.groupby("target")["score"].transform("mean")).groupby(pairs["source"]).mean()
    raw, residual, fair = map(_highest, (sources["raw"], sources["residual"], levelled))
    says = "larger" if verdict == Verdict.YES else "not shown to be larger"
    but = f", but to {fair} once each target's own mean is taken out" * (fair != raw)
    finding = (
        f"The highest mean score goes to {raw}{but}. In the residual it goes to {residual}, whose margin over the "
        f"median source is {says} than on shuffled scores ({p_is(metrics['margin_p'])})."
    )
    detail = joined(
        f"The highest mean score is {number(metrics['best_raw_mean'], 3)}, and the highest residual "
        f"{number(metrics['best_residual_mean'], 3)}. The bias layer has an R² of {number(metrics['layer_r2'])}, and "
        f"{number(metrics['layer_out_of_fold_r2'])} out of fold. In {count(draws, 'shuffle')}, "
        f"{count(metrics['null_winners'], 'different language')} came first.",
        _draws(draws),
    )
    return Claim("", verdict, finding, detail)


def closeness(found: Found) -> Claim:
    if "mantel" not in found["bias"].tables:
        return skipped("", found["bias"].skipped["Mantel tests"].replace("they", "Mantel's tests", 1))
    tests = found["bias"].tables["mantel"].sort_values("r", ascending=False, kind="stable")
    shown = (tests["p"] < LEVEL) & (tests["r"] > 0)
    verdict = Verdict.YES if shown.all() else Verdict.PARTLY if shown.any() else Verdict.OPEN
    finding = joined(
        f"Mutual transfer rises with closeness in {listed(map(words, tests['measure'][shown]))}."
        if shown.any()
        else "",
        ""
        if shown.all()
        else f"A link with {listed(map(words, tests['measure'][~shown]))} is neither shown nor ruled out.",
    )
    chance = min(bdtrc(shown.sum() - 1, len(tests), LEVEL), len(tests) * tests["p"].min())
    if verdict == Verdict.PARTLY and chance >= LEVEL:
        verdict = Verdict.OPEN
        finding = (
            f"Of {len(tests)} measures of closeness, p is below {LEVEL} only for "
            f"{listed(map(words, tests['measure'][shown]))}, which could be chance."
        )
    each = (f"{number(row['r'])} for {words(row['measure'])} ({p_is(row['p'])})" for row in tests.to_dict("records"))
    return Claim("", verdict, finding, f"Mantel's r is {listed(each)}.")


def choosing(found: Found, *, is_atlas: bool) -> Iterator[Claim]:
    chance = f"A random ranking has an NDCG@3 of {number(found['lolo'].metrics['random_ndcg3'])}"
    if (metadata := found["lolo"].metrics.get("metadata_forest_ndcg3")) is not None:
        chance += f", and a forest on metadata with no typology {number(metadata)}"
    for subject, part, model in _forests(found):
        own, lead = (_row(part, "ranking", model, minus, quality="ndcg3") for minus in ("", "no_features"))
        rival = f"{RIVALS['no_features']} ({number(own['mean'] - lead['mean'])})"
        targets = part.tables["ranking_by_target"].query("model == @model")["ndcg3"].count()
        skill = _row(part, "ranking", model, quality="spearman")["low"]
        verdict, comparison = _lead(lead["mean"], lead["low"], lead["high"], rival, targets, skill)
        regret = _row(part, "ranking", model, quality="regret")["mean"]
        detail = f"Its first choice falls short of the best source's score by {number(regret)} on average. {chance}."
        yield Claim(subject, verdict, f"NDCG@3 is {number(own['mean'])}. {comparison}", detail)

    evaluate, subject = found["evaluate"], "The ranker of glotlab rank" + ", developed on this table" * is_atlas
    if not evaluate.tables:
        yield skipped("The ranker of glotlab rank", evaluate.skipped["the comparison of rankers"])
        return
    models = evaluate.tables["models"].set_index("model")
    ndcg, targets = models["ndcg3"], evaluate.tables["targets"]["ndcg3"].count()
    leads = {
        row["model"]: _lead(
            row["ndcg3"],
            row["ndcg3_low"],
            row["ndcg3_high"],
            f"{RIVALS.get(row['model'], isolated(row['model']))} ({number(ndcg[row['model']])})",
            targets,
            models["spearman_low"]["kernel_ranker"],
        )
        for row in evaluate.tables["differences"].to_dict("records")
    }
    verdict, comparison = leads.pop("no_features")
    detail = joined(*(text for _, text in leads.values()))
    yield Claim(subject, verdict, f"NDCG@3 is {number(ndcg['kernel_ranker'])}. {comparison}", detail)


def _lead(lead: float, low: float, high: float, rival: str, languages: int, skill: float) -> tuple[Verdict, str]:
    """`skill` is the low end of the model's own correlation with the scores.

    Hiding a language moves the training mean away from it, so on pure noise a baseline correlates negatively, and a
    model that has learnt nothing can lead it.
    """
    if math.isnan(lead):
        return Verdict.OPEN, f"It cannot be compared with {rival}, since the scores or a prediction do not vary."
    difference = f"the difference is {signed(lead)}"
    if languages < FEWEST:
        return Verdict.OPEN, f"Against {rival} {difference}, on too few languages ({languages}) for an interval."
    says = {Verdict.YES: "It beats", Verdict.OPPOSITE: "It falls short of"}
    verdict, outcome = by_interval(low, high), f"{rival}: {difference} ({interval(low, high)})."
    if verdict == Verdict.YES and not skill > 0:
        return Verdict.OPEN, f"It is not shown to correlate with the scores at all, although it leads {outcome}"
    return verdict, f"{says.get(verdict, 'It is not shown to differ from')} {outcome}"


def _forest(found: Found) -> str:
    tuned = _row(found["lolo"], "accuracy", "tuned_forest", view="pooled")["tuned_on_these_folds"]
    return "Forest, tuned on these folds" if tuned else "Forest"


def _forests(found: Found) -> Iterator[tuple[str, Findings, str]]:
    yield _forest(found), found["lolo"], "tuned_forest"
    if found["nested"].tables:
        yield "Forest, nested tuning", found["nested"], "typology"


def _row(part: Findings, table: str, model: str, minus: str = "", **where: str) -> dict[Any, Any]:
    rows = part.tables[table]
    keys = pd.Series({"model": model, "minus": minus, **where})
    (row,) = rows[(rows.reindex(columns=keys.index).astype(object).fillna("") == keys).all(axis=1)].to_dict("records")
    return row


def _highest(means: "pd.Series[float]") -> str:
    """In quotes, or Italian's code would read as a pronoun."""
    return listed(f"“{isolated(name)}”" for name in means.index[means == means.max()])


def _draws(draws: int) -> str:
    return power(1 / (draws + 1), count(draws, "shuffle"))
