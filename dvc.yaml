# A stage, its section of params.yaml and its script in stages/ share one name.
#
# DVC does not follow imports, so `check` does: data/code/<stage>.txt lists the files that a stage runs, with their
# hashes. Depending on it reruns a stage exactly when its code changes, and only after the parameters were checked.

stages:
  check:
    cmd: python -m stages check
    deps:
      - src/glotlab
      - stages
    params:
      - params.yaml:
    outs:
      - data/code

  # Word order

  corpus:
    foreach: ${languages}
    do:
      cmd: python -m stages corpus ${item}
      deps:
        - ${corpus.path}
        - data/code/corpus.txt
      params: [corpus]
      outs:
        - data/corpus/${item}

  permutations:
    foreach: ${languages}
    do:
      cmd: python -m stages permutations ${item}
      deps:
        - data/code/permutations.txt
      params: [permutations, corpus.cleaning.max_words]
      outs:
        - data/permutations/${item}

  tokenizer:
    foreach: ${languages}
    do:
      cmd: python -m stages tokenizer ${item}
      deps:
        - data/corpus/${item}
        - data/code/tokenizer.txt
      params: [tokenizer]
      outs:
        - data/tokenizers/${item}.json

  vocabulary:
    foreach: ${languages}
    do:
      cmd: python -m stages vocabulary ${item}
      deps:
        - data/corpus/${item}
        - data/tokenizers/${item}.json
        - data/code/vocabulary.txt
      params: [vocabulary]
      outs:
        - data/vocabulary/${item}.json

  train:
    foreach: ${languages}
    do:
      cmd: python -m stages train ${item}
      deps:
        - data/corpus/${item}
        - data/permutations/${item}
        - data/tokenizers/${item}.json
        - data/code/train.txt
      params: [train, permutations]
      outs:
        - data/checkpoints/${item}

  surprisal:
    foreach: ${languages}
    do:
      cmd: python -m stages surprisal ${item}
      deps:
        - data/corpus/${item}
        - data/checkpoints/${item}
        - data/code/surprisal.txt
      params: [permutations]
      outs:
        - data/surprisal/${item}.csv
        - data/sentences/${item}.csv

  analysis:
    cmd: python -m stages analysis
    deps:
      - data/sentences
      - data/vocabulary
      - data/code/analysis.txt
    params: [analysis, languages, permutations, corpus.split.test]
    outs:
      - data/analysis
    metrics:
      - metrics/order.json: {cache: false}

  # Transfer

  matrix:
    cmd: python -m stages matrix
    deps:
      - src/glotlab/resources/atlas
      - data/code/matrix.txt
    params: [matrix]
    outs:
      - data/matrix.csv

  typology:
    cmd: python -m stages typology
    deps:
      - data/code/typology.txt
    outs:
      - data/typology/packaged

  # A stage for each folder given, because DVC has no optional dependencies.
  cldf:
    foreach: ${cldf}
    do:
      cmd: python -m stages cldf ${key}
      deps:
        - ${item}
        - data/code/cldf.txt
      outs:
        - data/typology/${key}

  features:
    cmd: python -m stages features
    deps:
      - data/typology
      - src/glotlab/resources/atlas
      - data/code/features.txt
    params: [features, cldf]
    outs:
      - data/features

  lolo:
    cmd: python -m stages lolo
    deps:
      - data/matrix.csv
      - data/features
      - data/code/lolo.txt
    params: [lolo]
    outs:
      - data/lolo
    metrics:
      - metrics/transfer.json: {cache: false}

  # Both studies

  figures:
    cmd: python -m stages figures
    deps:
      - data/corpus
      - data/analysis
      - data/lolo
      - data/code/figures.txt
    params: [train.model, matrix]
    outs:
      - plots/curves.csv: {cache: false}
      - plots/curves.png: {cache: false}
      - plots/pls.csv: {cache: false}
      - plots/pls.png: {cache: false}
      - plots/transfer.csv: {cache: false}
      - plots/transfer.png: {cache: false}

  track:
    cmd: python -m stages track
    deps:
      - data/checkpoints
      - data/surprisal
      - data/analysis
      - data/lolo
      - metrics/order.json
      - metrics/transfer.json
      - plots/curves.png
      - plots/pls.png
      - plots/transfer.png
      - data/code/track.txt
    params:
      - params.yaml:
    outs:
      - data/tracked.json: {cache: false}

plots:
  - plots/curves.csv:
      template: plots/templates/by_language.json
      title: Extra surprisal as word order is disturbed
      x: theta
      y: delta
      x_label: θ
      y_label: ΔS (nats a token)
  - plots/pls.csv:
      template: scatter
      title: Surprisal predicted from vocabulary, language held out
      x: observed
      y: held_out
      y_label: predicted
  - plots/transfer.csv:
      template: scatter
      title: Transfer score predicted from typology, target held out
      x: score
      y: predicted
      x_label: ATLAS
  - plots/curves.png
  - plots/pls.png
  - plots/transfer.png
