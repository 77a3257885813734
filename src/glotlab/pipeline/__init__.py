"""All that knows of `params.yaml`, the files under `data/`, DVC or MLflow. The stages call it."""
