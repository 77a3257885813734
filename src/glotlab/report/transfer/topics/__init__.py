"""The topics of the transfer study. Each file defines `TOPICS`, and the metrics `COMPARED` with the paper's.

A new file here is found automatically. This one reports an experiment called `noise`, from `data/experiments/noise`:

    from glotlab.report.style import Drawing, canvas
    from glotlab.report.table_formats import Table
    from glotlab.report.topic import Answer, Claim, Topic, by_test
    from glotlab.report.transfer.run import Compared
    from glotlab.report.wording import number, p_is

    def answer(run):
        found = run.found["noise"]
        fall, p = found.metrics["fall"], found.metrics["p"]
        claim = Claim("Forest", by_test(p, fall), f"With noise, ρ falls by {number(fall)} ({p_is(p)}).")
        return Answer([claim], "A permutation test.", [Table("noise", "ρ by level of noise", found.tables["levels"])])

    def figures(run):
        figure = canvas(3, 5)
        figure.subplots().plot("level", "rho", data=run.found["noise"].tables["levels"])
        yield "noise", Drawing(figure, "ρ against noise", run.note("One language is left out."))

    TOPICS = [Topic("noise", "Does noise hurt the forest?", "Not asked.", answer, figures)]
    COMPARED = [Compared("noise", {"noise/fall": None})]

`found.skips` has what the experiment could not do, by id. The names of figures and tables must differ from those of
other topics. `COMPARED` gives each metric the paper's figure or None, and in the paper's answer `{noise/fall}` would
stand for that figure. A word-order topic has a function `comparison(run)` instead, which yields each
`ComparisonRow`.
"""
