"""The questions of the transfer study, each with its claims, figures and tables."""

from collections.abc import Iterator

import pandas as pd

from glotlab.report import transfer_claims as claims
from glotlab.report.answers import Answer
from glotlab.report.papers import TRANSFER, TRANSFER_FEATURES
from glotlab.report.tables import Table, pick
from glotlab.report.transfer_claims import Found
from glotlab.report.transfer_summary import OPTIMISTIC, PAPERS_SCOPE, VIEWS, Scope, baseline_note, beside_the_paper
from glotlab.report.wording import count, exact, joined, words

BOOTSTRAP = (
    "Intervals come from resampling languages, as sources and as targets, with the same draws for both sides of a "
    "difference. The models are not refitted, so the variation of training is left out."
)
PAPER = {name: exact(x) for figures in TRANSFER.values() for name, x in figures.items() if x is not None}


def transfer_scale(found: Found, scope: Scope) -> str:
    """What a reader must know before comparing any answer with the paper's."""
    pairs = found["lolo"].tables["accuracy"].query("model == 'tuned_forest'").set_index("view")["pairs"]
    own = f"This run has {_scale(found, scope)}"
    if not scope.is_atlas:
        return f"{own} The paper's values are about ATLAS, and do not apply. Scores are negated if lower is better."
    return joined(
        own,
        "ATLAS (Longpre et al.) scores transfer in bilingual pretraining. It measured "
        f"{pairs['measured']:,} of these pairs, and estimated the others with a model of its own.",
        "The text of its figure labels the rows as targets, and the paper takes them as sources. We had only that "
        "text, so the direction is not certain.",
        "This run follows the labels, so its sources are the paper's targets." * (scope.orientation == "figure"),
        "" if scope == PAPERS_SCOPE else f"The paper's values, from {TRANSFER_FEATURES} features, are only a guide.",
    )


def transfer_answers(found: Found, scope: Scope) -> list[Answer]:
    scale = _scale(found, scope)
    tuned = OPTIMISTIC * scope.is_atlas
    held_out = joined(BOOTSTRAP, tuned)
    described = "A description, with no test or interval."

    def paper(text: str, *metrics: str) -> str:
        return text.format(*map(PAPER.__getitem__, metrics)) if scope.is_atlas else "Does not apply to your table."

    return [
        Answer(
            "transfer",
            "Does typology predict transfer better than knowing no features?",
            list(claims.against_baseline(found, "pooled")),
            held_out,
            paper(
                "With Grambank and WALS, ρ is {} (interval {} to {}, over sources alone), and R² {}. With Grambank "
                "alone, ρ is {}. It has no such baseline.",
                *(f"lolo/tuned_forest_{name}" for name in ("rho", "source_low", "source_high", "r2")),
                "tuning/grambank_sweep_rho",
            ),
            scale,
            ["models"],
            [_models(found)],
        ),
        Answer(
            "new-target",
            "Does typology beat that baseline for a new target?",
            list(claims.against_baseline(found, "new_target")),
            held_out,
            "Not asked: it pools new targets with new sources.",
            scale,
            ["models", "matrix"],
        ),
        Answer(
            "new-source",
            "Does typology beat that baseline for a new source?",
            list(claims.against_baseline(found, "new_source")),
            held_out,
            "Not asked: it pools new targets with new sources.",
            scale,
            ["models", "matrix"],
        ),
        Answer(
            "nulls",
            "Is it typology that predicts, rather than just telling languages apart?",
            list(claims.nulls(found)),
            joined(
                "A profile is all of a language's features. In a shuffle each language takes another's, which still "
                "identifies it. Real profiles also reflect kinship and area, so a lead need not be due to grammar. p "
                "is one-sided, and with B shuffles at least 1/(B + 1). Nothing corrects for the three views.",
                tuned,
            ),
            paper(
                "It shuffles only the scores (p = {}), which any model that tells languages apart can beat.",
                "controls/shuffled_scores_typology_p",
            ),
            scale,
            ["controls"],
            list(_controls(found)),
        ),
        Answer(
            "metadata",
            "Does typology beat simple metadata?",
            list(claims.against_metadata(found)),
            f"The metadata are script, family, genus, region and Wikipedia size. {BOOTSTRAP}",
            paper(
                "The difference is {} (interval {} to {}), so none is shown. Its ridges reach {} at best.",
                *(f"tuning/typology_minus_blank_metadata_{name}" for name in ("rho", "source_low", "source_high")),
                "lolo/characters_ridge_rho",
            ),
            scale,
            ["models"],
        ),
        Answer(
            "databases",
            "Which database carries the signal?",
            [claims.databases(found)],
            f"{described} Each figure is the best of a sweep on the same folds, and so optimistic.",
            paper(
                "On the languages that both describe, ρ is {} from Grambank, {} from WALS and {} from both.",
                *(f"tuning/{name}_sweep_rho" for name in ("shared_grambank", "wals", "shared_typology")),
            ),
            scale,
            ["tuning"] * ("sources" in found["tuning"].tables),
        ),
        Answer(
            "tuning",
            "How much does tuning on the test folds flatter the forest?",
            [claims.optimism(found)],
            f"{described} Only the nested figure is blind to the hidden language.",
            paper(
                "Nested tuning, a later addition, takes ρ from {} to {}, and with Grambank alone from {} to {}.",
                "lolo/tuned_forest_rho",
                "nested/typology_rho",
                "tuning/grambank_sweep_rho",
                "nested/grambank_rho",
            ),
            scale,
            ["tuning"],
        ),
        Answer(
            "holdout",
            "How does the forest fare when more is hidden?",
            [claims.harder(found)],
            joined(f"{described} The table has the spread over random partitions, and the baseline.", tuned),
            paper(
                "ρ is {} with two languages hidden, {} with three and {} with both unseen. Hiding a script gives {} "
                "and a family {}, as means that count groups of one language. With one hidden, pairs in one script "
                "have {} and the others {}.",
                *(f"holdout/{name}_rho" for name in ("leave_2", "leave_3", "both_unseen", "script_macro")),
                "holdout/wals_family_macro_rho",
                *(f"lolo/tuned_forest_{name}_script_rho" for name in ("same", "cross")),
            ),
            scale,
            ["holdout"],
            list(_protocols(found)),
        ),
        Answer(
            "selection",
            "How few features are enough?",
            [claims.few_features(found)],
            joined(described, tuned),
            paper(
                "One feature gives {} and 200 give {}, ranked with the hidden language seen; 200 give {} without.",
                *(f"selection/{name}_rho" for name in ("global_1", "global_200", "strict_200")),
            ),
            scale,
            ["selection"],
        ),
        Answer(
            "sources",
            "Does a source stand out, beyond its script, kinship, distance and resources?",
            [claims.leaders(found)],
            "The bias layer is a ridge regression of the scores on those four. The residual is what it leaves, as "
            "fitted by the forest. p compares the leader's margin with those from the whole procedure on shuffled "
            "scores. It does not test which language leads, and both means favour one that is a hard target, since "
            "none is scored as its own source. The residual is a diagnostic and never a recommendation.",
            paper(
                "English has the highest mean score ({}). Marathi and Filipino lead the residual ({}); the "
                "margin has p = {}.",
                *(f"bias/{name}" for name in ("best_raw_mean", "best_residual_mean", "margin_p")),
            ),
            scale,
            ["bias"],
            [_sources(found)],
        ),
        Answer(
            "closeness",
            "Do closer languages help each other more?",
            [claims.closeness(found)],
            "Mantel's test on the mean of the two directions, one-sided. No p is corrected for the number of "
            "measures, which overlap.",
            paper(
                "r is {} for script, {} for typology, {} for genealogy and {} for geography.",
                *(f"bias/mantel_{name}" for name in ("script", "grambank", "genealogy", "geography")),
            ),
            scale,
            ["bias"] * ("mantel" in found["bias"].tables),
        ),
        Answer(
            "choosing",
            "Can a model choose good sources for a new target?",
            list(claims.choosing(found, is_atlas=scope.is_atlas)),
            joined(
                "NDCG@3 scores the three sources ranked first for a held-out target, and is 1 at best. Intervals come "
                "from resampling targets, with the same draws for both sides of a difference.",
                tuned,
                "ATLAS also shaped the ranker's method, so the same holds for it."
                * (scope.is_atlas and bool(found["evaluate"].tables)),
            ),
            "Not asked.",
            joined(scale, _ranker_scale(found)),
            ["models"],
            list(_rankers(found)),
        ),
    ]


def transfer_comparison(found: Found, scope: Scope) -> Table:
    rows = beside_the_paper(found, scope)
    if not scope.is_atlas:
        rows = rows.dropna(subset="this_run")
    rows["note"] = rows["note"].map(lambda note: note.split(". ")[0]).where(rows["this_run"].isna())
    rows["tuned"] = rows["tuned_on_these_folds"].map({True: "yes"}).where(rows["this_run"].notna())
    figures = {"paper": "Paper", "this_run": "This run", "no_features": "No features", "nested": "Nested"}
    frame = pick(rows.astype(dict.fromkeys(figures, float)), metric="Metric", **figures, tuned="Tuned", note="Absent")
    title = "Transfer: this run beside the paper" if scope.is_atlas else "Transfer: this run's metrics"
    note = f"This run: {scope}. Tuned marks a figure whose settings or features were chosen on the scores it reports."
    key = "A metric named a/b is the key b in data/a/metrics.json."
    note = joined(note, f"The paper: {PAPERS_SCOPE}." * scope.is_atlas, key, baseline_note(found["lolo"]))
    return Table("transfer_paper", title, frame, note)


def _scale(found: Found, scope: Scope) -> str:
    pairs = found["lolo"].tables["accuracy"].query("view == 'pooled'")["pairs"].max()
    return f"{count(claims.languages_in(found), 'language')} and {count(pairs, 'directed pair')}: {scope}."


def _ranker_scale(found: Found) -> str:
    if (targets := found["evaluate"].tables.get("targets")) is None:
        return ""
    return f"The ranker: {count(len(targets), 'target')} and {count(targets['pairs'].sum(), 'pair')}."


def _models(found: Found) -> Table:
    frames = []
    for part, suffix in (found["lolo"], ""), (found["nested"], " forest, nested"):
        if part.tables:
            accuracy = part.tables["accuracy"]
            pooled = accuracy.query("view == 'pooled'").set_index("model")
            rho = accuracy.pivot(index="model", columns="view", values="rho")
            ndcg = part.tables["ranking"].query("quality == 'ndcg3' and minus.isna()").set_index("model")["mean"]
            frame = pooled.join(rho).assign(ndcg=ndcg).reset_index()
            frames.append(frame.assign(model=frame["model"].map(words) + suffix))
    rows = pd.concat(frames)
    views = {view: f"{name} ρ" for view, name in VIEWS.items()}
    frame = pick(rows, model="Model", pairs="Pairs", r2="Pooled R²", **views, ndcg="NDCG@3")
    tuned = rows.loc[rows["tuned_on_these_folds"].eq(True), "model"]
    note = f"Tuned on these folds, and so optimistic: {', '.join(tuned)}." if len(tuned) else ""
    ridges = (
        "A ridge is a linear model of the pair. Similarity is the share of features on which the two agree, and pair "
        "adds genealogy, geography and script. Articles is Wikipedia's size. Subwords, characters and words are "
        "overlaps of the two languages' text."
    )
    note = joined(ridges, note, baseline_note(found["lolo"]))
    return Table("models", "Every model, with one language left out", frame, note)


def _controls(found: Found) -> Iterator[Table]:
    if len(rows := found["controls"].tables["summary"]):
        rows = rows.assign(**{name: rows[name].map(words) for name in ("control", "features", "view")})
        headers = {"replicates": "Draws", "observed_rho": "Real ρ", "rho": "Mean ρ", "rho_sd": "SD", "p": "p"}
        frame = pick(rows, control="Control", features="Features", view="View", **headers)
        yield Table("controls", "The forest on shuffled and blurred inputs", frame)


def _protocols(found: Found) -> Iterator[Table]:
    if (rows := found["holdout"].tables.get("protocols")) is not None:
        rows = rows.assign(**{name: rows[name].map(words) for name in ("protocol", "view")})
        headers = {"replicates": "Repeats", "rho": "ρ", "rho_sd": "SD", "no_features_rho": "No features ρ"}
        frame = pick(rows, protocol="Protocol", view="View", **headers, r2="R²")
        note = "With both unseen the baseline has only each fold's training mean, which pushes its ρ down."
        yield Table("protocols", "Harder protocols", frame, note)


def _sources(found: Found) -> Table:
    rows = found["bias"].tables["sources"].sort_values("raw", ascending=False, kind="stable")
    headers = {"raw": "Mean score", "residual": "Residual", "first_under_null": "Times first when shuffled"}
    return Table("sources", "Each source's mean", pick(rows, source="Source", **headers))


def _rankers(found: Found) -> Iterator[Table]:
    if (rows := found["evaluate"].tables.get("models")) is not None:
        headers = {"ndcg3_low": "Low", "ndcg3_high": "High", "spearman": "Spearman", "regret": "Regret", "rho": "ρ"}
        frame = pick(rows.assign(model=rows["model"].map(words)), model="Model", ndcg3="NDCG@3", **headers)
        note = (
            "The kernel ranker is that of glotlab rank. Low and High are the 95% interval of NDCG@3. This comparison "
            "fits a forest of its own, whose figures can differ from those above."
        )
        yield Table("rankers", "Rankers, with the target held out", frame, note)
