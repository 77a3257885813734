"""The topics of the word-order study. Each file defines `TOPICS`, and may define `comparison(run)`.

`comparison` yields the file's rows of the table that compares this run with the paper. A new file here is found
automatically. `glotlab.report.transfer.topics` has a worked example.
"""
