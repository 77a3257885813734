"""The experiments of the transfer study. The stage `experiments` runs every module here that defines `EXPERIMENT`.

This one, saved as `larger_groups.py`, is run by the next `dvc repro`, and writes to `data/experiments/larger_groups`:

    from dataclasses import replace

    from glotlab.findings import Findings
    from glotlab.transfer.evaluation import predict_held_out
    from glotlab.transfer.measures import accuracy_table, as_metrics
    from glotlab.transfer.protocols import LeaveKLanguagesOut
    from glotlab.transfer.transfer_study import TransferExperiment

    def larger_groups(study, config, executor):
        study.need(8)  # With fewer languages, the experiment is recorded as skipped.
        forest = study.forest(study.features, min_samples_leaf=2)
        evaluations = {k: replace(forest, protocol=LeaveKLanguagesOut(k, draw=(0,))) for k in (4, 6)}
        table = accuracy_table(predict_held_out(evaluations, executor), keys=["k"])
        return Findings(as_metrics(table, ["k", "view"]), {"accuracy": table})

    EXPERIMENT = TransferExperiment("Larger groups", larger_groups)

An `Evaluation` is pairs, a design, a scikit-learn model and a protocol, and any model can face any protocol. `config`
holds the parameters of the experiments that come with glotlab, and a new one keeps its settings in its own file.
"""
