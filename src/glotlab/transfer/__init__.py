"""The transfer study: how well the benefit of a source language to a target can be predicted.

Start with `evaluation.py`, the loop that every experiment uses. A pair's *ends* are its source and its target. LOLO is
cross-validation that leaves one language out at a time. "The paper" is Harmsen et al., whose study this repeats.
"""
