"""Write a study's figures, on all cores."""

from collections.abc import Iterable
from pathlib import Path

from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import workers
from glotlab.pipeline.files import write
from glotlab.pipeline.params import section
from glotlab.report.style import Drawing, render


def write_figures(folder: str, drawings: Iterable[tuple[str, Drawing]]) -> None:
    """PDFs go to a folder of their own, since `dvc plots show` would try to show them."""
    for old in *Path("plots", folder).glob("*.png"), *Path("plots/pdf", folder).glob("*.pdf"):
        old.unlink()  # as DVC does, for a run outside it: the report shows every figure that it finds
    with workers(section("run", RunConfig), "Figures", fork=True) as pool:
        for task in [pool.submit(_write, folder, name, drawing) for name, drawing in drawings]:
            task.result()


def _write(folder: str, name: str, drawing: Drawing) -> None:
    write(f"plots/{folder}/{name}.png", render(drawing))
    write(f"plots/pdf/{folder}/{name}.pdf", render(drawing, "pdf"))
