"""Read a finished study back, for its figures and for the report."""

import pandas as pd

from glotlab.learners.pico.config import TrainConfig
from glotlab.pipeline.files import read_json, read_table
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import read_findings
from glotlab.report.order_run import OrderRun


def read_order() -> OrderRun:
    learners = dict.fromkeys([section("analysis.learner", str), *read_table("data/analysis/points.csv")["learner"]])
    splits = [read_json(f"data/corpus/{name}/counts.json")["kept"] for name in languages()]
    return OrderRun(
        learners={name: read_findings(f"data/analysis/{name}") for name in learners},
        agreement=read_findings("data/analysis/learners"),
        subword=read_findings("data/subword"),
        sweep=read_findings("data/sweep"),
        impossible=read_findings("data/impossible"),
        splits=pd.DataFrame(splits, list(languages())),
        train=section("train", TrainConfig),
        ngram_order=section("ngram.order", int),
        alternative=section("analysis.alternative", str),
    )
