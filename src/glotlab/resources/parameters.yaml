# What each key of params.yaml means, in one line. `make reference` writes docs/reference.md from this file, with the
# choices of pipeline/schema.py and the values of defaults.yaml. Keys that share a meaning share a line.

Studies and word order:
  studies: The studies to run.
  languages: Codes or names, such as `fi` or `Old Norse`.
  labels.free labels.fixed: The languages of free and of fixed word order. Any other stays out of that comparison.
  labels.families: Each language's family.
  labels.covariates: "Numbers to correlate with ΔS, such as `{cases: {en: 2, fi: 15}}`."
  labels.catalogue: Take missing families from Glottolog.
  labels.grambank: Add Grambank's word-order features to the covariates.
  download.manifest: Each language's `url`, `bytes` and `sha256`.
  corpus.path: A folder with each language's file or folder. `data/sources/europarl` and `data/sources/ebible` ask for a download.
  corpus.files: A file or folder by language, which overrules `corpus.path`.
  corpus.encoding: "For all files, or by language, as in `{cs: cp1250}`."
  corpus.column: A table's text column, for all files or by language.
  corpus.verses: For files in eBible's format, `new_testament`.
  corpus.cleaning.rules: How a line becomes words. `simple` splits at white space only, and ignores trees.
  corpus.cleaning.normalization: The Unicode normal form.
  corpus.cleaning.lowercase corpus.cleaning.strip_punctuation: Whether to lowercase, and to remove punctuation.
  corpus.cleaning.max_words: Longer sentences are dropped.
  corpus.cleaning.allow_loss: Accept a text that is largely in lines of over 80 words.
  corpus.split.train corpus.split.validation corpus.split.test: Sentences in each split.
  corpus.split.cut_train: Cut a corpus's own training split down to `train`.
  corpus.split.allow_short: Accept a language that cannot fill `train`.
  corpus.split.by_document: Hold out whole documents, if there are 20 or more.
  corpus.split.common_documents: Use only the documents that every language has.
  corpus.split.aligned: Take the same lines of line-parallel files.
  corpus.split.seed: Decides the splits.
  grid.transformer.thetas grid.ngram.thetas grid.lstm.thetas grid.module.thetas: Each learner's θ. The original order and reversal are always added.
  grid.transformer.seeds grid.ngram.seeds grid.lstm.seeds grid.module.seeds: Each draws permutations, weights and batches. A learner with none is off.
  grid.transformer.redraw_split grid.ngram.redraw_split grid.lstm.redraw_split grid.module.redraw_split: Each seed but 0 draws its own split.
  tokenizer.vocab_size: At least 258.
  tokenizer.prefix_space: Give a sentence's first word a leading space.
  train.model.layers train.model.width train.model.feed_forward: The transformer's size.
  train.model.heads train.model.kv_heads: Query heads and key-value heads.
  train.epochs lstm.epochs module.epochs: Passes over the training split.
  train.batch_tokens lstm.batch_tokens module.batch_tokens: The most tokens in a batch, padding included.
  train.learning_rate lstm.learning_rate module.learning_rate: The peak rate.
  train.embedding_rate: The embeddings' rate, as a multiple of that.
  train.momentum: AdamW's β₁.
  train.warmup lstm.warmup module.warmup: The share of steps before the peak rate.
  train.weight_decay lstm.weight_decay module.weight_decay: Applies to matrices only.
  train.weight_decay_steps lstm.weight_decay_steps module.weight_decay_steps: An epoch of more steps gets proportionally less decay in each.
  train.evaluations lstm.evaluations module.evaluations: Points on the loss curves.
  train.max_steps lstm.max_steps module.max_steps: Shortens training to this many steps.
  train.device lstm.device module.device: See [GPU](scale-up.md#gpu).
  train.precision: "`auto` is `bfloat16` on GPUs from Ampere on."
  train.compile: On those GPUs, `auto` compiles large models, given Triton and a C compiler.
  ngram.order: At most 4 above a vocabulary of 4,096, and 3 above 65,536.
  ngram.discount: Kneser-Ney's discount.
  lstm.layers lstm.width: The LSTM's size.
  lstm.dropout: Its dropout in training.
  module.source: Your own network, as `FILE.py:CLASS` or a `config.json`.
  module.options: Its keyword arguments.
  vocabulary.top: Coverage is the share of this many top types.
  vocabulary.max_rank vocabulary.rank_points: The coverage curves' last rank, and their number of points.
  analysis.learner: Whose curves give `metrics/order.json`.
  analysis.end_token: Count the end token in the surprisal.
  analysis.alternative: For the Wilcoxon and Mann-Whitney tests.
  analysis.resamples: Bootstrap draws of the test sentences.
  analysis.seed: Decides the bootstrap and the permutation test.
  analysis.pls.components: At least two fewer than the languages.
  analysis.pls.permutations: Draws of its permutation test.
  subword.learner sweep.learner impossible.learner: Each experiment's learner. `null` turns it off.
  subword.thetas: The θ at which to shuffle subwords, if not all of the learner's.
  sweep.vocab_sizes: The sizes to compare, in `robustness` too.
  impossible.perturbations: Names as for `--perturbation`.
  impossible.unit: What they move.
  robustness.enabled: Try [other choices of method](methods.md#other-choices-of-method).
  robustness.thetas robustness.seeds: Its θ and seeds.
  ladder.enabled: Run [the scale ladder](scale-up.md#the-scale-ladder).
  ladder.learner ladder.thetas ladder.seeds: Its learner, θ and seeds.
  ladder.rungs: Each has `sentences`, ascending, and optionally `vocab_size` and the learner's `settings`.

Transfer:
  matrix.path: ATLAS's folder, or your own score table.
  matrix.orientation: "`figure` reads ATLAS's rows as targets, and `paper` as sources."
  matrix.layout.sheet matrix.layout.source matrix.layout.target matrix.layout.score matrix.layout.rows: As the options of `rank`.
  matrix.layout.pair_features: Further columns for `evaluate`.
  matrix.layout.lower_is_better matrix.layout.higher_is_better: The direction of the scores.
  typology.source: "`packaged` reads Grambank from `urielplus`. `releases` downloads Grambank v1.0.3 and WALS v2020.4."
  cldf: Folders for `grambank` or `wals`, which overrule `typology.source`.
  features.coverage_floor: The share of Grambank's features that a language needs.
  distances.text: Where the lexical baselines get text.
  distances.folder: A text for each language, named by its ATLAS code. The folder must exist.
  distances.wikipedia.api: The address of `api.php`.
  distances.wikipedia.articles: Random articles for each language.
  distances.wikipedia.contact: Your email address or URL.
  distances.sizes.subwords distances.sizes.characters distances.sizes.words: BPE vocabulary size; top words that give character 1- to 3-grams; top words.
  forest.engine: "`pairs` is fast, and `sklearn` gives the paper's exact figures."
  forest.trees: Trees in every forest.
  forest.max_features lolo.wals_max_features: The share of columns per split, in the tuned forest and on WALS alone.
  forest.seed: Decides this study's random draws.
  lolo.resamples: Bootstrap draws of the languages.
  tuning.grid.max_features tuning.grid.max_depth tuning.grid.min_samples_leaf tuning.grid.max_samples: Values to try, as in scikit-learn.
  tuning.finalists tuning.seeds: How many best settings run again, on how many seeds.
  nested.enabled: Tune inside each fold.
  holdout.group_sizes: The k of leave k out.
  holdout.unseen_folds: Folds with both languages unseen.
  holdout.repeats: Random partitions for those protocols.
  holdout.coverage_floors: Further values of `features.coverage_floor`.
  controls.shuffled_scores controls.shuffled_profiles controls.shuffled_wals controls.noise: Draws of each control.
  selection.top: How many best features to keep.
  selection.budget_sets: Random sets of 5 among the best 15.
  bias.shuffled_scores: Runs of the ranking on shuffled scores.
  bias.mantel_permutations: Draws of the Mantel tests.
  evaluate.enabled: Run `glotlab evaluate` on the table.

The report:
  report.names: "Names to show for languages, such as `{fi: suomi}`."
  report.citation: Your corpus or scores, for the credits.

Where the work runs:
  run.workers: Processes, each of 0.3 GB on the sample. `auto` is one for each core or GPU, and at times a spare.
  run.save_minutes: How often a model in training saves its state.
  run.cluster: A Dask scheduler's address, or `slurm`.
  run.slurm.jobs: The most jobs at once, each one worker.
  run.slurm.memory run.slurm.walltime: What each job asks for.
  run.slurm.directives: Further options of `sbatch`.
  run.slurm.interface: The network interface that reaches the nodes, such as `ib0`.
