from mirror_perception.cli.common import BackendOption, ModelOption
from mirror_perception.detection.lookup import find_model
from mirror_perception.engines.selection import build_engine
from mirror_perception.settings import parse_settings


def build(model: ModelOption = None, backend: BackendOption = None) -> None:
    """Build and cache this machine's engine ahead of time, and print its path."""
    settings = parse_settings(model=model, backend=backend)
    print(build_engine(find_model(settings.model), settings.backend))
