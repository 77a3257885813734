"""The experiments of the transfer study. The stage `experiments` runs every module here that defines `EXPERIMENT`."""
