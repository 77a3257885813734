"""A table of the report, as text cells for the page, as CSV and as LaTeX."""

import math
import re
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from glotlab.report.wording import number, probability
from glotlab.spreadsheets import escape_formulas

LATEX = {character: f"\\{character}" for character in "&%$#{}"} | {
    "_": r"\_\allowbreak{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "[": "{[}",  # At the start of a row, LaTeX would read this or a star as part of the line break before it.
    "*": "{*}",
    "θ": r"$\theta$",
    "Δ": r"$\Delta$",
    "ρ": r"$\rho$",
    "²": "$^2$",
    "−": "$-$",
    "\n": " ",
    "\u2068": "",
    "\u2069": "",
}
LANGUAGE_COLUMNS = ("Language", "Source")
CELL_WIDTH, HEADER_WIDTH, ROWS_ON_A_PAGE = 28, 11, 45  # LaTeX wraps text that has more characters than the width.


@dataclass(frozen=True)
class Table:
    name: str  # the stem of its files in plots/tables
    title: str
    frame: pd.DataFrame
    note: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # column name → its header on the page and in LaTeX
    not_in_latex: Collection[str] = ()  # columns about this run's settings, which a paper does not need
    names: Mapping[str, str] = field(default_factory=dict)  # language code → name; the chapter sets it

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(self.headers.get(str(name), str(name)) for name in self.frame)

    @property
    def numeric(self) -> list[bool]:
        return [column.dtype.kind in "iuf" for _, column in self.frame.items()]

    def cells(self) -> list[tuple[str, ...]]:
        return list(zip(*(_cell_texts(str(name), column) for name, column in self.frame.items()), strict=True))

    def csv(self) -> str:
        """The CSV file is for programs, so it has each language's code, and its name in an added last column."""
        frame, codes = self.frame, {name: code for code, name in self.names.items()}
        if codes and (column := next((name for name in LANGUAGE_COLUMNS if name in frame), None)):
            frame = frame.assign(**{column: frame[column].map(codes).fillna(frame[column]), "Name": frame[column]})
        return escape_formulas(frame).to_csv(index=False, lineterminator="\n", float_format="%.6g")

    def latex(self) -> str:
        """A bare `tabular` or `longtable`. The user adds the float and the caption."""
        table = replace(self, frame=self.frame.drop(columns=list(self.not_in_latex), errors="ignore"))
        cells, header = table.cells(), table.header
        widths = [max(map(len, column), default=0) for column in zip(*cells or [header], strict=True)]
        wrapped = sum(width > CELL_WIDTH for width in widths)
        share = (0.9 - 0.1 * (len(widths) - wrapped)) / (wrapped or 1)
        columns = "".join(
            "r" if numeric else "l" if width <= CELL_WIDTH else rf"p{{{max(share, 0.15):.2f}\linewidth}}"
            for numeric, width in zip(table.numeric, widths, strict=True)
        )
        is_long = len(cells) > ROWS_ON_A_PAGE
        kind, packages = ("longtable", "booktabs,longtable") if is_long else ("tabular", "booktabs")
        rows = [" & ".join(map(_escape, row)) + r" \\" for row in cells]
        first = " & ".join(map(_latex_header, header)) + r" \\"
        rule = r"\midrule\endhead" if is_long else r"\midrule"
        comments = [f"% {' '.join(line.split())}" for line in (self.title, self.note) if line]
        head = [rf"% \usepackage{{{packages}}}", rf"\begin{{{kind}}}{{{columns}}}", r"\toprule", first, rule]
        return "\n".join([*comments, *head, *rows, r"\bottomrule", rf"\end{{{kind}}}", ""])


def pick(frame: pd.DataFrame, **headers: str) -> pd.DataFrame:
    """Select and rename columns, leaving out those that are absent or empty."""
    return frame.reindex(columns=list(headers)).dropna(axis=1, how="all").rename(columns=headers)


def _latex_header(name: str) -> str:
    lines = [_escape(line) for line in textwrap.wrap(name, HEADER_WIDTH, break_long_words=False)]
    return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}"


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(LATEX)))


def _cell_texts(name: str, column: pd.Series) -> list[str]:
    if column.dtype.kind in "iu":
        return [f"{cell:,}" for cell in column]
    if column.dtype.kind != "f":
        return ["" if pd.isna(cell) else str(cell) for cell in column]
    return ["" if math.isnan(x) else probability(x) if name == "p" else number(x, 3) for x in column]
