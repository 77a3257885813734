# The default: both studies on the embedded data, in minutes on a laptop.
order:
  languages: [en, fr, pt, sv, da, lv, cs, hu, et, fi]
  labels:
    free: [lv, cs, hu, et, fi]
    fixed: [en, fr, pt, sv, da]
    families:
      en: Germanic
      sv: Germanic
      da: Germanic
      fr: Romance
      pt: Romance
      lv: Balto-Slavic
      cs: Balto-Slavic
      hu: Uralic
      et: Uralic
      fi: Uralic
  download: {manifest: src/glotlab/resources/europarl-v8.tsv}
  corpus:
    path: src/glotlab/resources/europarl-sample
    encoding: utf-8
    cleaning: {normalization: NFC, lowercase: true, strip_punctuation: true, max_words: 80}
    split: {train: 1600, validation: 50, test: 200, allow_short: false, by_document: true, aligned: false, seed: 0}
  grid:
    transformer:
      thetas: [-2.5, -1, -0.28, 0, 0.28, 1, 2.5]
      seeds: [0]
    ngram:
      thetas: [-9, -5.8, -3.8, -2.5, -1.6, -1, -0.67, -0.44, -0.28, -0.18, -0.12, -0.077, -0.05, 0, 0.05, 0.077, 0.12, 0.18, 0.28, 0.44, 0.67, 1, 1.6, 2.5, 3.8, 5.8, 9]
      seeds: [0, 1, 2]
  tokenizer: {vocab_size: 1000}
  train:
    model: {layers: 1, width: 48, heads: 3, kv_heads: 1, feed_forward: 192}
    epochs: 3
    batch_tokens: 512
    learning_rate: 0.01
    warmup: 0.1
    weight_decay: 0.1
    evaluations: 12
    max_steps: null
  ngram: {order: 3, discount: 0.75}
  vocabulary: {top: 100, max_rank: 1000, rank_points: 50}
  analysis:
    learner: transformer
    alternative: two-sided
    resamples: 2000
    seed: 0
    pls: {components: 2, permutations: 1999}
  subword: {learner: ngram}
  sweep:
    learner: ngram
    vocab_sizes: [258, 500, 1000, 2000, 4000, 8000]
  impossible:
    learner: ngram
    unit: word
    perturbations: [reverse, partial_reverse, even_odd, local_3, local_5, local_10, fresh_shuffle]
transfer:
  matrix: {orientation: figure}
  features: {coverage_floor: 0.7}
  lolo: {trees: 200, max_features: 0.5, wals_max_features: log2, seed: 42}
