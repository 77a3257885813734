"""Check the argument `plot`, and save a result's figure there. matplotlib is imported only to draw."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from glotlab.errors import InputError
from glotlab.messages import Option
from glotlab.pipeline.files import write

if TYPE_CHECKING:
    import pandas as pd

    from glotlab.report.style import Drawing

PlotFile = str | os.PathLike[str] | None
PLOT = Option("--plot", "plot")
PLOT_FORMATS = (".png", ".pdf", ".svg")


def check_plot(file: PlotFile, option: Option = PLOT) -> None:
    """Call this before the work, so that a wrong name costs no time."""
    if file is not None and not (isinstance(file, str | os.PathLike) and Path(file).suffix.lower() in PLOT_FORMATS):
        raise InputError(f"{option.name} is {file}, but must be a file that ends in {', '.join(PLOT_FORMATS)}")


def save_plot(function: Literal["rank", "choose", "compare"], result: "pd.DataFrame", file: PlotFile) -> None:
    """Draw what the public function returned, if a file is given. The user's settings of matplotlib are kept."""
    if file is None:
        return
    import matplotlib

    with matplotlib.rc_context():
        from glotlab.report.advice_figures import FIGURES
        from glotlab.report.style import use_style

        use_style()
        write_plot(FIGURES[function](result), Path(file))


def write_plot(drawing: "Drawing", file: Path) -> None:
    """The file's ending chooses the format."""
    from glotlab.report.style import render

    write(file, render(drawing, file.suffix[1:].lower()))
