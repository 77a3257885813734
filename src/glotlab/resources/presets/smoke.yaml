# Every stage, on too little data for its numbers to mean anything. Other values are the sample's.
order:
  languages: [en, fr, hu, fi]
  corpus:
    split: {train: 300, validation: 20, test: 40}
  permutations:
    thetas: [-1, 0, 1]
  tokenizer: {vocab_size: 400}
  train:
    model: {width: 16, heads: 2, feed_forward: 32}
    epochs: 1
    evaluations: 4
  analysis:
    resamples: 200
    pls: {permutations: 99}
transfer:
  lolo: {trees: 5}
