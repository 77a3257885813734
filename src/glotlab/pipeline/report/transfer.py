"""Read the finished transfer study, for its figures and for its chapter of the report."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_table, sha256
from glotlab.pipeline.params import section
from glotlab.pipeline.report.figures import read_names, read_pictures
from glotlab.pipeline.results import TRANSFER, read_results
from glotlab.report.page import Chapter
from glotlab.report.transfer.chapter import transfer_chapter
from glotlab.report.transfer.run import Scope, TransferRun

UDHR = Path("src/glotlab/resources/udhr")


def read_transfer(without: Collection[str] = ()) -> TransferRun:
    found, orientation = read_results(TRANSFER, without), read_table(paths.SCORES)["orientation"].iloc[0]
    pairs = found["lolo"].tables["predictions"]
    names = read_names(sorted({*pairs["source"], *pairs["target"]}))
    return TransferRun(found, Scope(orientation, features=len(found["selection"].tables["importance"])), names)


def read_transfer_chapter() -> Chapter:
    run, text = read_transfer(), section("distances.text", str)
    hashes = {path.as_posix(): sha256(path) for path in (paths.SCORES, paths.FEATURES, paths.DISTANCES)}
    credits = {
        "transfer": True,
        "grambank": True,
        "atlas": run.scope.is_atlas,
        "wals": "sources" in run.found["tuning"].tables,
        "udhr": text == "folder" and Path(section("distances.folder", str)) == UDHR,
        "wikipedia": text == "wikipedia",
    }
    chapter = transfer_chapter(run, section("forest.trees", int), section("lolo.resamples", int))
    return replace(chapter, pictures=read_pictures(TRANSFER), hashes=hashes, credits=credits)
