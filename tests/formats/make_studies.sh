#!/usr/bin/env bash
# Makes the stored studies that tests/test_upgrade.py upgrades, each with the code of its own release.
# Run it in an active environment, from the root of a clone: tests/formats/make_studies.sh EMPTY_FOLDER
set -euo pipefail
project=$PWD work=$1
export GIT_AUTHOR_NAME=tests GIT_AUTHOR_EMAIL=tests@example.invalid
export GIT_COMMITTER_NAME=tests GIT_COMMITTER_EMAIL=tests@example.invalid

release() {  # The command of the release whose code is in the folder $1.
  python -c "import sys; sys.path.insert(0, '$1/src'); from glotlab.cli.main import main; main()" "${@:2}"
}

set_params() {  # Takes dotted keys with their values, as YAML.
  python - "$1" <<'PY'
import sys
from pathlib import Path
from ruamel.yaml import YAML
yaml = YAML()
yaml.width, yaml.preserve_quotes = 4096, True
params = yaml.load(Path("params.yaml"))
for key, value in yaml.load(sys.argv[1]).items():
    *sections, last = key.split(".")
    section = params
    for name in sections:
        section = section[name]
    section[last] = value
yaml.dump(params, Path("params.yaml"))
PY
}

small() {  # Estonian from the sample, and Finnish with its own splits, which have more than `train` sentences.
  release . preset smoke > /dev/null
  mkdir -p texts/fi
  gzip -dc src/glotlab/resources/europarl-sample/fi.txt.gz | sed -n 1,90p > texts/fi/train.txt
  gzip -dc src/glotlab/resources/europarl-sample/fi.txt.gz | sed -n 91,100p > texts/fi/test.txt
  set_params '{languages: [et, fi], corpus.files: {fi: texts/fi}, corpus.cleaning.max_words: 20,
    corpus.split.train: 40, corpus.split.validation: 4, corpus.split.test: 8, tokenizer.vocab_size: 270,
    grid.transformer.thetas: [0], grid.ngram.thetas: [0], sweep.learner: null, run.workers: 1,
    train.model: {layers: 1, width: 4, heads: 1, kv_heads: 1, feed_forward: 4}}'
}

run_and_store() {  # A run that is never committed, a committed one, and an experiment.
  set_params '{train.epochs: 3}' && dvc repro train@et
  set_params '{train.epochs: 1}' && dvc repro
  git add -A . ':!plots' && git commit -qm "Run the study"
  cp -r data/surprisal "$work/surprisal"
  git checkout -q -- . && git clean -qfd plots
  dvc exp run --temp --name longer -S train.epochs=2 -S corpus.split.seed=1 surprisal@et

  # What the project's own history has is left out, and so are the large files that no test reads.
  mv "$work/surprisal" .git/surprisal
  echo "$project/.git/objects" > .git/objects/info/alternates
  git remote remove origin 2> /dev/null || true
  git reflog expire --expire=now --all && git repack -qadl && git prune
  rm -rf .git/objects/info/alternates .git/hooks .git/logs .dvc/tmp .dvc/cache .git/index
  find mlartifacts -type f ! -name comparison.csv -delete && find mlartifacts -type d -empty -delete
  tar --create --xz --owner=0 --group=0 --file "$project/tests/formats/$1.tar.xz" \
    .git .work mlflow.db mlartifacts data/checkpoints
}

git clone -q "$project" "$work/63856be" && git -C "$work/63856be" checkout -q 63856be
release "$work/63856be" init "$work/study"
cd "$work/study" && small
set_params '{subword.learner: transformer, impossible.learner: transformer, impossible.perturbations: [fresh_shuffle]}'
run_and_store study-63856be

git clone -q "$project" "$work/clone" && cd "$work/clone" && git checkout -qB main 52139e1 && small
echo 4 > custom/width.txt
cat > custom/mine.py <<'PY'
from pathlib import Path


def network(vocab_size):
    from torch import nn

    width = int(Path("custom/width.txt").read_text())
    return nn.Sequential(nn.Embedding(vocab_size, width), nn.Linear(width, vocab_size))


def by_length(words, rng):
    return sorted(range(len(words)), key=lambda i: len(words[i].form))
PY
set_params '{grid.lstm: {thetas: [0], seeds: [0]}, lstm.width: 2, grid.module: {thetas: [0], seeds: [0]},
  module: {source: "custom/mine.py:network"}, train.embedding_rate: 1, grid.transformer.seeds: [0, 1],
  grid.transformer.redraw_split: true, impossible.learner: transformer,
  impossible.perturbations: ["custom/mine.py:by_length"], ladder.enabled: true, ladder.thetas: [-1, 0, 1],
  ladder.rungs: [{sentences: 20}]}'
run_and_store clone-52139e1
