"""Where a run came from, and its record in MLflow."""
