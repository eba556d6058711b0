from mirror_perception.detection.detector import Detector
from mirror_perception.detection.lookup import find_model
from mirror_perception.engines.selection import load_engine
from mirror_perception.settings import Settings


def load_detector(settings: Settings) -> Detector:
    engine = load_engine(find_model(settings.model), settings.backend, settings.threads)
    return Detector(engine, settings.threshold)
