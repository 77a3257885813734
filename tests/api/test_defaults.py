"""What the commands and functions do with no options, where a wrong default would give a wrong number."""

import gzip
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import glotlab
from corpora import run
from glotlab.api.user_text import TextReader, prepare_languages
from glotlab.learners.ngram import Ngram
from glotlab.order.competence import TRIGRAM, losing_note, scores_with_trigram
from glotlab.order.learning import fit_and_score, sentence_scores
from glotlab.order.variants import ModelSpec, Variant
from glotlab.pipeline.files import write, write_lines
from glotlab.text.corpus import load_corpus
from support import EUROPARL, INLINE, SAMPLE, TINY_LEARNER, clean, sample_lines

ENGLISH = list(dict.fromkeys(clean(sample_lines("en", 2400))))
QUIET = TextReader(lambda note: None)
PARAGRAPH = " ".join(ENGLISH[:12])


def prepared(texts, split=None):
    return dict(prepare_languages(texts, QUIET, 300, {}, split))


def with_own_splits(folder, train, start=0):
    sizes = np.cumsum([start, 30, 40, train])
    for name, first, last in zip(("dev", "test", "train"), sizes, sizes[1:], strict=False):
        write_lines(folder / f"{name}.txt", ENGLISH[first:last])
    return folder


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*lines dropped")
def test_reversal_costs_the_ngram_nothing_on_the_sample():
    rows = glotlab.curve(sorted(EUROPARL.iterdir()), theta=0).query("perturbation == 'reverse'")
    assert (len(rows), set(rows["vocab_asked"])) == (10, {16_000})
    assert abs(rows["delta"].median()) < 0.015


def test_the_default_vocabulary_follows_the_learner():
    def asked(**options):
        return glotlab.curve(ENGLISH[:120], theta=0, **options)["vocab_asked"].iloc[0]

    assert (asked(), asked(settings={"order": 5}), asked(vocab_size=300)) == (16_000, 4096, 300)
    model = glotlab.train(ENGLISH, settings={"max_steps": 1})
    assert model.checkpoint.tokenizer.get_vocab_size() == SAMPLE.tokenizer.vocab_size
    shown = " ".join(" ".join(run("curve", "--help")[0]).replace("│", " ").split())
    assert f"16000 for the n-gram, {SAMPLE.tokenizer.vocab_size} for the others" in shown


def test_a_texts_own_splits_are_kept_as_in_the_pipeline(tmp_path):
    folder = with_own_splits(tmp_path / "en", 200)
    pipeline = load_corpus("en", replace(SAMPLE.corpus, path=str(tmp_path))).splits
    assert prepared(folder)["en"].splits == pipeline
    assert pipeline == {"validation": ENGLISH[:30], "test": ENGLISH[30:70], "train": ENGLISH[70:270]}
    assert list(glotlab.train(folder, learner="ngram").test) == ENGLISH[30:70]
    assert glotlab.explain(folder).query("group == 'end token'")["words"].tolist() == [40]


def test_whole_documents_are_held_out(tmp_path):
    for number in range(30):
        write_lines(tmp_path / f"text/{number}.txt", (f"{line} d{number}" for line in ENGLISH[number::30][:13]))
    splits = prepared(tmp_path / "text")["text"].splits
    documents = [{sentence.split()[-1] for sentence in own} for own in splits.values()]
    assert sum(map(len, documents)) == len(set.union(*documents)) == 30
    assert (len(splits["test"]), len(splits["train"])) == (39, 390 - 39 - 3 - 2 * 12)


def test_a_large_document_is_trained_on_in_every_repeat(tmp_path):
    write_lines(tmp_path / "text/large.txt", ENGLISH[700:2000])
    for number in range(25):
        write_lines(tmp_path / f"text/{number}.txt", ENGLISH[number:700:25])
    for _, data in prepare_languages(tmp_path / "text", QUIET, 260, {}):
        repeats = [data.of_repeat(seed).splits for seed in range(6)]
    assert {len(own["train"]) for own in repeats} == {2000 - 200 - 20 - 2 * 27}
    assert all(set(own["test"]) < set(ENGLISH[:700]) for own in repeats)


def test_one_huge_document_costs_neither_its_text_nor_anothers_documents(tmp_path):
    write_lines(tmp_path / "text/huge.txt", ENGLISH[100:1000])
    for number in range(25):
        write_lines(tmp_path / f"text/{number}.txt", [ENGLISH[number]])
    with pytest.warns(UserWarning, match="a few documents are nearly all of the text"):
        assert "824 training" in " ".join(glotlab.curve(tmp_path / "text", theta=0).attrs["notes"])
    for number in range(25):
        write_lines(tmp_path / f"other/{number}.txt", (f"{line} d{number}" for line in ENGLISH[number:1000:25]))
    splits = prepared([tmp_path / "text", tmp_path / "other"])["other"].splits
    train, test = ({sentence.split()[-1] for sentence in splits[name]} for name in ("train", "test"))
    assert (train & test, len(test)) == (set(), 3)


def test_a_given_training_split_is_cut_down_to_make_texts_equal(tmp_path):
    texts = {"large": with_own_splits(tmp_path / "large", 400), "small": with_own_splits(tmp_path / "small", 150, 900)}
    assert [len(own.splits["train"]) for own in prepared(texts | {"plain": ENGLISH}).values()] == [150] * 3

    def train(**changes):
        corpus = load_corpus(
            "large", replace(SAMPLE.corpus, path=str(tmp_path), split=replace(SAMPLE.corpus.split, **changes))
        )
        assert sum(map(len, corpus.splits.values())) + sum(corpus.dropped.values()) == 470
        assert corpus.splits["test"] == ENGLISH[30:70]
        return corpus.splits["train"]

    assert (len(train(train=100)), len(train(train=100, cut_train=False))) == (100, 400)
    assert set(train(train=100)) < set(train(train=150)) < set(train(train=1000))
    assert train(train=150) == prepared(texts)["large"].splits["train"] != ENGLISH[70:220]


def test_unequal_sizes_are_compared_as_numbers(tmp_path):
    texts = {"a": with_own_splits(tmp_path / "a", 1150), "b": with_own_splits(tmp_path / "b", 150)}
    with pytest.warns(UserWarning, match=r"differ in size \(a 1,150, b 150\)"):
        glotlab.curve(texts, theta=0, split=(2000, 5, 5), vocab_size=300)


def test_perturb_follows_the_language_in_a_files_name(tmp_path):
    for name in "tr.txt", "en.txt":
        write(tmp_path / name, "IŞIK yandı ILIK su aktı\n")
    clean_by_name = [
        glotlab.perturb(tmp_path / name, perturbation="original")["text"][0] for name in ("tr.txt", "en.txt")
    ]
    assert clean_by_name == ["ışık yandı ılık su aktı", "işik yandı ilik su aktı"]
    named, told = (run("perturb", tmp_path / "tr.txt", "--theta", 0, *given)[0] for given in ([], ["--language", "tr"]))
    assert named == told != []


@pytest.mark.parametrize(
    "function",
    [
        partial(glotlab.curve, theta=0),
        glotlab.explain,
        partial(glotlab.train, learner="ngram"),
        partial(glotlab.perturb, theta=0),
    ],
    ids=["curve", "explain", "train", "perturb"],
)
def test_python_warns_of_dropped_text_and_refuses_to_lose_much(function):
    with warnings.catch_warnings(action="error"):
        function([*ENGLISH[:200], "", " "])
    with pytest.warns(UserWarning, match="lines dropped: 3 too_long"):
        function([*ENGLISH[:200], *[PARAGRAPH] * 3])
    with pytest.raises(glotlab.InputError, match=r"639 of its 1,000 lines or cells have over 80 words"):
        function([*ENGLISH[:361], *[PARAGRAPH] * 639])
    with pytest.raises(glotlab.InputError, match="Split the text into sentences"):
        function([*ENGLISH[:200], *[f"{PARAGRAPH} " * 3] * 12])


def test_a_low_limit_on_words_drops_sentences_on_purpose():
    assert 0 < len(clean(ENGLISH[:200], replace(SAMPLE.corpus.cleaning, max_words=10))) < 100


@pytest.mark.parametrize(("given", "best"), [("lower_is_better", "de"), ("higher_is_better", "fi")])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_perplexity_is_ranked_only_once_its_direction_is_stated(given, best, tmp_path):
    table = pd.DataFrame({"source": ["de", "en", "fi", "dev"], "target": "nl", "perplexity": [12.0, 20.0, 45.0, 1.0]})
    table.to_csv(file := tmp_path / "scores.csv", index=False)
    for call in partial(glotlab.rank, "nl"), partial(glotlab.choose, ["nl"], 1), glotlab.evaluate:
        with pytest.raises(glotlab.InputError, match="'perplexity' suggests that lower scores are better"):
            call(matrix=table)
    assert glotlab.rank("nl", matrix=table, **{given: True})["code"].tolist()[0] == best
    printed, _ = run("rank", "nl", "--matrix", file, f"--{given.replace('_', '-')}", "--top", 1)
    assert f"({best})" in " ".join(printed)
    with pytest.raises(glotlab.InputError, match="cannot both hold"):
        glotlab.rank("nl", matrix=table, lower_is_better=True, higher_is_better=True)


def test_the_published_table_of_perplexities_needs_its_direction(reference_data, tmp_path):
    packed = reference_data / "matrices/protasov-perplexity.csv.gz"
    write(table := tmp_path / packed.stem, gzip.decompress(packed.read_bytes()))
    with pytest.raises(glotlab.InputError, match=r"'protasov-perplexity\.csv' suggests that lower scores are better"):
        glotlab.rank("Faroese", matrix=table, rows="source")


def test_pilots_that_are_losses_cannot_join_a_published_table():
    with pytest.raises(glotlab.InputError, match="pilots must measure what the table that they add to does"):
        glotlab.rank("fo", pilots=pd.DataFrame({"source": ["no"], "target": "fo", "perplexity": 40}))


def test_the_yardstick_is_the_trigram_whatever_the_studys_ngram():
    data, original = prepared(ENGLISH[:150])["text"], Variant("original", None, 0)
    neural, ngram = models = [ModelSpec(name, 300, original) for name in ("transformer", "ngram")]
    fit, learners = partial(fit_and_score, INLINE), {"transformer": TINY_LEARNER, "ngram": Ngram(2, 0.3)}
    scores = scores_with_trigram(data, models, learners, fit, 300)
    trigram = sentence_scores(data, [ngram], {"ngram": TRIGRAM}, fit)[ngram].nats
    assert scores[neural].ngram_nats.tolist() == trigram.tolist() != scores[ngram].nats.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "diagnosis"),
    [({"epochs": 8, "weight_decay": 0}, "overfitting"), ({"max_steps": 5}, "too little training")],
)
def test_a_learner_that_loses_is_told_once_what_its_curves_show(settings, diagnosis):
    texts = {"one": ENGLISH[:200], "two": ENGLISH[200:400]}
    with pytest.warns(UserWarning, match=f"beats the transformer in one, two.* show {diagnosis}") as warned:
        glotlab.curve(texts, theta=0, learner="transformer", vocab_size=600, settings=settings)
    assert len(warned) == 1


def test_one_epoch_cannot_overfit_and_a_winner_is_told_nothing():
    gaps = pd.DataFrame(
        [{"language": "en", "learner": "lstm", "gap": 0.2, "gap_low": 0.1, "surprisal": 6, "train_loss": 5}]
    )
    assert "overfitting" in losing_note(gaps, SAMPLE.lstm)
    assert "too little training" in losing_note(gaps, replace(SAMPLE.lstm, epochs=1))
    assert losing_note(gaps.assign(gap_low=-0.1), SAMPLE.lstm) == ""


@pytest.mark.slow
def test_train_leaves_torch_as_it_would_be_even_if_it_imports_it_first():
    script = """
import builtins, sys, glotlab

def state():
    torch = sys.modules["torch"]
    return torch.get_num_threads(), torch.initial_seed(), torch.get_rng_state().tolist()

def import_and_record(name, *arguments, plain_import=builtins.__import__, **options):
    is_first = name.partition(".")[0] == "torch" and "torch" not in sys.modules
    module = plain_import(name, *arguments, **options)
    if is_first:
        builtins.__import__ = plain_import
        fresh.append(state())
    return module

fresh, builtins.__import__ = [], import_and_record
assert "torch" not in sys.modules
glotlab.train([f"a b {i}" for i in range(120)], learner="lstm", settings={"max_steps": 1, "device": "cpu"})
assert fresh == [state()]
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={"OMP_NUM_THREADS": "2"})
