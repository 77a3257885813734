"""A file for each topic of the transfer study, with its `TOPICS` and the metrics `COMPARED` with the paper's."""
