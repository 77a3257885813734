# Every stage, on too little data for its numbers to mean anything. Other values are the sample's.
order:
  languages: [en, hu, fi]
  corpus:
    split: {train: 300, validation: 20, test: 40}
  grid:
    transformer:
      thetas: [-1, 0, 1]
    ngram:
      thetas: [-1, 0, 1]
      seeds: [0, 1]
  tokenizer: {vocab_size: 400}
  train:
    model: {width: 16, heads: 2, feed_forward: 32}
    epochs: 1
    evaluations: 4
  analysis:
    resamples: 200
    pls: {components: 1, permutations: 99}
  sweep:
    vocab_sizes: [258, 400]
transfer:
  lolo: {trees: 5}
