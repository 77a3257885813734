import shutil

import pytest

from glotlab.pipeline.files import read_table
from support import files_under


def test_the_plan_is_what_training_then_does(finished, clone):
    shutil.rmtree(clone.folder / ".work")
    assert clone.plan()["to_train"] == 0  # as after a pull
    clone.set({"grid.transformer.thetas": [0, 1, 2]})
    assert [(row["to_train"], row["models"]) for row in clone.plan()["languages"]] == [(1, 5), (1, 5)]

    clone.run("git", "checkout", "params.yaml")
    shutil.rmtree(clone.folder / "data")
    plan, checkpoints = clone.plan(), finished.folder / "data/checkpoints"
    assert (plan["to_train"], plan["models"]) == (8, 8)
    assert plan["tokens"] == sum(read_table(file)["tokens"].max() for file in checkpoints.rglob("history.csv"))
    assert plan["bytes"] == pytest.approx(sum(map(len, files_under(checkpoints).values())), rel=0.06)
    assert plan["seconds"] > 0
    assert not (clone.folder / "data").exists()


def test_sizes_that_the_corpus_cannot_fill_count_once(clone):
    clone.set({"languages": ["en"], "sweep.learner": "transformer", "sweep.vocab_sizes": [30_000, 60_000]})
    assert (plan := clone.plan())["to_train"] == plan["models"] - 4 - 2 == 2  # four are trained, and two are twins


def test_the_paper_preset_is_planned_before_its_download(clone):
    clone.run("glotlab", "preset", "paper", "--study", "order")
    clone.set({"languages": ["fi"], "train.model.layers": 1, "train.model.width": 24, "sweep.vocab_sizes": [258]})
    output = clone.run("glotlab", "plan")
    assert "guessed" in output
    models, _, _, tokens = output.split("\nfi")[1].split()[:4]
    assert 10 < int(tokens.replace(",", "")) / int(models) / (3 * 650_000) < 60  # tokens a sentence
    assert not clone.network_log.exists()
