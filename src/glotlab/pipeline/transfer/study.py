"""What the stages of the transfer experiments share: their inputs, and workers whose results are kept."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from glotlab.findings import Findings
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, executor
from glotlab.pipeline.files import read_table, write_json
from glotlab.pipeline.params import section
from glotlab.pipeline.results import TRANSFER, write_findings
from glotlab.pipeline.work.resume import Resuming
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.transfer.config import ExperimentsConfig, ForestConfig
from glotlab.transfer.study import TransferExperiment, TransferStudy


def read_study() -> TransferStudy:
    features = read_table(paths.FEATURES, as_text=True).set_index("code")
    languages = read_table(paths.FEATURE_LANGUAGES, as_text=True).set_index("code").loc[features.index]
    languages = languages.astype({"coverage": float, "wikipedia_articles": int})
    floor = section("features.coverage_floor", float)
    return TransferStudy(languages, features, read_table(paths.SCORES), floor, section("forest", ForestConfig))


@contextmanager
def evaluators(title: str) -> Iterator[Executor]:
    """The configured workers, behind the work store."""
    store = WorkStore(project_root())
    with threadpool_limits(1), executor(section("run", RunConfig), title) as pool:
        yield (resuming := Resuming(pool, store))
    if resuming.computed or resuming.reused:
        print(f"{title}: {resuming.computed} evaluated, {resuming.reused} reused", file=sys.stderr)


def run_experiments(
    experiments: Mapping[str, TransferExperiment], study: TransferStudy, config: ExperimentsConfig
) -> None:
    """Write each experiment's findings, and an index of their folders. One that lacks data is recorded as skipped."""
    shutil.rmtree(paths.EXPERIMENTS, ignore_errors=True)  # outside DVC, a removed experiment's folder would stay
    folders = {}
    for name, experiment in experiments.items():
        found = Findings({})
        with found.part(name, experiment.title), evaluators(experiment.title) as workers:
            found = experiment.run(study, config, workers)
        folders[name] = TRANSFER.folder(name)
        write_findings(folders[name], found)
    write_json(paths.EXPERIMENTS / "index.json", {name: folder.as_posix() for name, folder in folders.items()})
