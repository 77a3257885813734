# What a params.yaml of format 1 meant by each key that it lacked. These values never change.

studies: [order, transfer]
labels: {covariates: {}, catalogue: false, grambank: false}
corpus:
  column: null
  verses: null
  cleaning: {rules: simple, allow_loss: true}
  split: {cut_train: false}
grid:
  transformer: {redraw_split: false}
  ngram: {redraw_split: false}
  lstm: {redraw_split: false}
  module: {redraw_split: false}
train: {embedding_rate: 1, momentum: 0.9, weight_decay_steps: null}
lstm:
  layers: 1
  width: 96
  dropout: 0
  epochs: 3
  batch_tokens: 512
  learning_rate: 0.02
  warmup: 0.1
  weight_decay: 0.1
  weight_decay_steps: null
  evaluations: 12
  max_steps: null
  device: auto
module:
  options: {}
  epochs: 3
  batch_tokens: 512
  learning_rate: 0.003
  warmup: 0.1
  weight_decay: 0.1
  weight_decay_steps: null
  evaluations: 12
  max_steps: null
  device: auto
ladder:
  enabled: false
  learner: transformer
  rungs: []
  thetas: [-1, 0, 1]
  seeds: [0]
matrix:
  layout: {higher_is_better: false}
distances:
  wikipedia: {contact: null}
report:
  names: {}
  citation: null
run:
  save_minutes: 5
  cluster: null
  slurm:
    jobs: 8
    memory: 8GB
    walltime: "12:00:00"
    directives: []
    interface: null
