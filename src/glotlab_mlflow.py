"""A plug-in that lets MLflow find the artifacts of a study that has been moved.

MLflow stores each run's folder as an absolute path. The `track` stage corrects those paths, and until it next runs,
this does. It is apart from the package `glotlab`, since a study's own copy of that may be of any release.
"""

from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository


def repository(
    artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
) -> LocalArtifactRepository:
    """MLflow's own repository for a `file:` address. A folder that is gone is looked for beside the database."""
    old = Path(url2pathname(urlparse(artifact_uri).path))
    if "mlartifacts" in old.parts and not old.exists():
        # `mlflow ui` names no database here, and is started in the study's folder.
        is_local = tracking_uri and tracking_uri.startswith("sqlite:///")
        study = Path(str(tracking_uri).removeprefix("sqlite:///")).parent if is_local else Path()
        moved = study / "mlartifacts" / old.as_posix().rpartition("/mlartifacts/")[2]
        if moved.exists():
            artifact_uri = moved.resolve().as_uri()
    return LocalArtifactRepository(artifact_uri, tracking_uri, registry_uri)
