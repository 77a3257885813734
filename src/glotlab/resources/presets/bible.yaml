# The word-order study alone, on 24 New Testaments that are aligned by verse. Other values are the defaults.
studies: [order]
languages: [en, de, da, pt, ro, cs, pl, uk, bgc, ht, et, fi, hu, tr, he, ha, bwo, sw, ee, luo, id, mni, csy, quc]
labels:  # Only the paper's languages are labelled free or fixed.
  free: [cs, hu, et, fi]
  fixed: [en, pt, da]
  families: {}
  grambank: true
download: {manifest: src/glotlab/resources/ebible.tsv}
corpus:
  path: data/sources/ebible
  verses: new_testament
  split: {train: 6000, validation: 100, test: 500, allow_short: true, aligned: true}
grid:
  transformer:
    thetas: [-1, 0, 1]
analysis: {learner: ngram}
subword: {learner: null}
sweep: {learner: null}
impossible: {learner: null}
