"""Tables of transfer scores: ATLAS's, and the user's own as people save them.

A text file may be UTF-8, UTF-16 with a byte order mark, or Windows-1252, and may have title rows. Of a workbook, the
first visible sheet with languages is read, by its stored values, so a cell that is formatted as 45% is 0.45. In text,
`45%` is 45. `1,234` and `1.234` follow the other cells. If none shows the decimal mark, `1,234` is a decimal in a file
with semicolons, and `1.234` in any other.

Unknown languages, margins such as `avg`, a language paired with itself, and repeats with the same values are reported
and left out. A value that is not a finite number, a pair with two different values, a row of the wrong length, decimal
marks that disagree, and a second table below the first are errors that name the row.
"""
