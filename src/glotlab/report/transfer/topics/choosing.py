"""How well the forest, and the ranker of `glotlab rank`, choose sources for a target that they never saw."""

from collections.abc import Iterator

from glotlab.findings import Findings
from glotlab.report.tables import Table, pick
from glotlab.report.topic import Answer, Claim, Topic, skipped
from glotlab.report.transfer.run import Compared, TransferRun, by_lead, row_of
from glotlab.report.wording import count, joined, number, words

QUESTION = "Can a model choose good sources for a new target?"
UNCERTAINTY = (
    "NDCG@3 scores the three sources ranked first for a held-out target, and is 1 at best. Intervals come "
    "from resampling targets, with the same draws for both sides of a difference."
)
RANKER = "The ranker of glotlab rank"
RIVALS = {  # Any other model in the comparison is called by its own name.
    "no_features": "the baseline with no features",
    "langrank_uriel": "LangRank on URIEL",
    "langrank_features": "LangRank on the table's features",
    "paper_forest": "the paper's forest",
    "fusion": "an untrained fusion of the similarities",
}
RANKING_QUALITY = dict.fromkeys(f"lolo/tuned_forest_{name}" for name in ("ndcg3", "spearman", "regret"))
COMPARED = [Compared("ranking quality", RANKING_QUALITY, place=20)]


def answer(run: TransferRun) -> Answer:
    evaluate, claims = run.found["evaluate"], list(forest_claims(run))
    subject, uncertainty = RANKER, joined(UNCERTAINTY, run.tuning_note)
    if "evaluate" in evaluate.skips:
        return Answer([*claims, skipped(subject, evaluate.skips["evaluate"].reason)], uncertainty, see=["models"])
    if run.scope.is_atlas:
        subject += ", developed on this table"
        uncertainty += " ATLAS also shaped the ranker's method, so the same holds for it."
    models, targets = evaluate.tables["models"], evaluate.tables["targets"]
    headers = {"ndcg3_low": "Low", "ndcg3_high": "High", "spearman": "Spearman", "regret": "Regret", "rho": "ρ"}
    frame = pick(models.assign(model=models["model"].map(words)), model="Model", ndcg3="NDCG@3", **headers)
    note = "The kernel ranker is that of glotlab rank. Low and High are the 95% interval of NDCG@3."
    table = Table("rankers", "Rankers, with the target held out", frame, note)
    scale = f"{run.scale} The ranker: {count(len(targets), 'target')} and {count(targets['pairs'].sum(), 'pair')}."
    return Answer([*claims, ranker_claim(subject, evaluate)], uncertainty, [table], scale, see=["models"])


def forest_claims(run: TransferRun) -> Iterator[Claim]:
    metrics = run.found["lolo"].metrics
    chance = f"A random ranking has an NDCG@3 of {number(metrics['random_ndcg3'])}"
    if "metadata_forest_ndcg3" in metrics:
        chance += f", and a forest on metadata with no typology {number(metrics['metadata_forest_ndcg3'])}"
    for subject, found, model in run.forests():
        own, lead = (row_of(found, "ranking", model, minus, quality="ndcg3") for minus in ("", "no_features"))
        rival = f"{RIVALS['no_features']} ({number(own['mean'] - lead['mean'])})"
        targets = found.tables["ranking_by_target"].query("model == @model")["ndcg3"].count()
        skill = row_of(found, "ranking", model, quality="spearman")["low"]
        verdict, comparison = by_lead(lead["mean"], lead["low"], lead["high"], rival, targets, skill)
        regret = row_of(found, "ranking", model, quality="regret")["mean"]
        detail = f"Its first choice falls short of the best source's score by {number(regret)} on average. {chance}."
        yield Claim(subject, verdict, f"NDCG@3 is {number(own['mean'])}. {comparison}", detail)


def ranker_claim(subject: str, evaluate: Findings) -> Claim:
    """The verdict is against the baseline with no features. The other rivals are in the detail."""
    models, leads = evaluate.tables["models"].set_index("model"), {}
    targets, skill = evaluate.tables["targets"]["ndcg3"].count(), models["spearman_low"]["kernel_ranker"]
    for lead in evaluate.tables["differences"].to_dict("records"):
        name = lead["model"]
        rival = f"{RIVALS.get(name, f'the {words(name)} baseline')} ({number(models['ndcg3'][name])})"
        leads[name] = by_lead(lead["ndcg3"], lead["ndcg3_low"], lead["ndcg3_high"], rival, targets, skill)
    verdict, comparison = leads.pop("no_features")
    finding = f"NDCG@3 is {number(models['ndcg3']['kernel_ranker'])}. {comparison}"
    return Claim(subject, verdict, finding, joined(*(text for _, text in leads.values())))


TOPICS = [Topic("choosing", QUESTION, "Not asked.", answer, place=120)]
