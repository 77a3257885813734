"""The word-order study. In reading order:

- `variants`, `grid`: which word orders and models a study has.
- `perturbations`, `rules`, `permutations`: the ways to reorder a sentence, and how one is applied to a corpus.
- `learning`, `repeats`, `checkpoints`: from a language's text to trained models and their surprisal.
- `curves`, `intervals`, `competence`, `breakdown`: from surprisal to ΔS and its uncertainty.
- `analysis`, `pls`, `ladder`, `experiments`: tests across languages, which use `labels` and `freedom`.
"""
