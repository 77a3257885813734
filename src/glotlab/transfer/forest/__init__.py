"""The fast random forest for designs of 0s and 1s.

It is scikit-learn's algorithm, down to its details: a leaf's size counts distinct rows, constant columns count as
tried, and ties are broken at random. Gains are compared in single precision, so two that differ by less than about one
part in a million may count as tied. It is faster for four reasons:

- It grows only the nodes that the rows to predict reach.
- A source or target column has a value for each language, not each pair, so a node scores all such columns from its
  sums by language. Columns that repeat or complement each other are scored once.
- The columns to try are not drawn one by one. Only the best of the draw matters, and its rank has a known distribution.
- One deep forest serves every `max_depth`.
"""
