from mirror_perception.cli.common import DEFAULTS, BackendOption, ModelOption
from mirror_perception.detection.lookup import find_model
from mirror_perception.engines.selection import build_engine


def build(model: ModelOption = DEFAULTS.model, backend: BackendOption = DEFAULTS.backend) -> None:
    """Build and cache this machine's engine ahead of time, and print its path."""
    print(build_engine(find_model(model), backend))
