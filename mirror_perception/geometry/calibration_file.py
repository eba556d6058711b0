"""The YAML that ROS's camera_calibration writes."""

from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat

from mirror_perception.documents import read_yaml, validate
from mirror_perception.errors import InputError
from mirror_perception.geometry.camera import Camera


class Coefficients(BaseModel):
    data: list[FiniteFloat] = []


class Matrix(BaseModel):
    data: list[FiniteFloat] = Field(min_length=9, max_length=9)


class CalibrationFile(BaseModel):
    image_width: int = Field(gt=0)
    image_height: int = Field(gt=0)
    camera_matrix: Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: Coefficients = Coefficients()


def read_calibration(path: Path) -> Camera:
    stored = validate(CalibrationFile, read_yaml(path), path)
    size, lens = (stored.image_width, stored.image_height), stored.distortion_model
    try:
        return Camera.calibrated(*size, stored.camera_matrix.data, stored.distortion_coefficients.data, lens)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
