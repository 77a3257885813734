"""Questions beside the main curve. Each module here that defines `EXPERIMENT` is run by the pipeline."""
