"""The models that the `grid` stage planned."""

from glotlab.order.variants import Learner, Model
from glotlab.pipeline.files import read_json


def read_models(*learners: Learner) -> list[Model]:
    return [
        Model.from_dict(model) for learner in learners for model in read_json(f"data/grid/{learner}.json")["models"]
    ]
