"""What the stages of the transfer experiments share: their inputs, and workers whose results are kept."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from glotlab.pipeline.compute.cluster import executor
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.files import read_table
from glotlab.pipeline.params import section
from glotlab.pipeline.work.code import fingerprint
from glotlab.pipeline.work.resume import Resuming
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.transfer import evaluation
from glotlab.transfer.config import ForestConfig
from glotlab.transfer.study import Study


def read_study() -> Study:
    features = read_table("data/features/features.csv", as_text=True).set_index("code")
    languages = read_table("data/features/languages.csv", as_text=True).set_index("code").loc[features.index]
    languages = languages.astype({"coverage": float, "wikipedia_articles": int})
    floor = section("features.coverage_floor", float)
    return Study(languages, features, read_table("data/matrix/scores.csv"), floor, section("forest", ForestConfig))


@contextmanager
def evaluators(title: str) -> Iterator[Executor]:
    code = [fingerprint(Path(evaluation.__file__)), *map(version, ["numba", "numpy", "scikit-learn"])]
    with threadpool_limits(1), executor(section("run", RunConfig), title) as pool:
        yield (kept := Resuming(pool, WorkStore(project_root()), code))
    if kept.computed or kept.reused:
        print(f"{title}: {kept.computed} evaluated, {kept.reused} reused", file=sys.stderr)
