# docs/parameters.md explains every key. `glotlab preset smoke|sample` rewrites the values.

# Word order

languages: [en, fr, pt, sv, da, lv, cs, hu, et, fi]

corpus:
  path: src/glotlab/resources/europarl-sample  # a folder of <language>.txt or <language>.txt.gz
  encoding: utf-8
  cleaning:
    normalization: NFC
    lowercase: true
    strip_punctuation: true
    max_words: 80
  split:
    train: 1600
    validation: 50
    test: 200
    allow_short: false
    seed: 0

permutations:  # the original order and reversal are always there
  thetas: [-2.5, -1, -0.28, 0, 0.28, 1, 2.5]
  seeds: [0]

tokenizer:
  vocab_size: 1000

train:
  model:
    layers: 1
    width: 48
    heads: 3
    kv_heads: 1
    feed_forward: 192
  epochs: 3
  batch_tokens: 512
  learning_rate: 0.01
  warmup: 0.1
  weight_decay: 0.1
  evaluations: 12

vocabulary:
  top: 100
  max_rank: 1000
  rank_points: 50

analysis:
  free: [lv, cs, hu, et, fi]
  fixed: [en, fr, pt, sv, da]
  alternative: two-sided
  resamples: 2000
  seed: 0
  pls:
    components: 2
    permutations: 1999

# Transfer

matrix:
  orientation: figure  # or paper, which reads the figure's rows as sources

cldf: {}  # such as {grambank: ../grambank/cldf, wals: ../wals/cldf}

features:
  coverage_floor: 0.7

lolo:
  trees: 200
  max_features: 0.5
  wals_max_features: log2
  seed: 42

# This machine. Results do not depend on it.

run:
  workers: auto
