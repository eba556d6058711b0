from glob import glob

from setuptools import find_packages, setup

NAME = "mirror_perception"
TORCH = ["torch>=2.8", "onnx>=1.16", "onnxscript>=0.3", "transformers>=5.0"]
SIMULATION = ["mitsuba>=3.6", "scikit-image"]

setup(
    name=NAME,
    version="0.1.0",
    description="Finds mirrors in camera streams, for ROS 2 robots",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "cameras.yaml", "weights/*", "replay/*.j2"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", [*glob("config/*.*"), f"{NAME}/cameras.yaml"]),
        # Where `ros2 run` and `ros2 launch` look, after colcon and after pip alike.
        (f"lib/{NAME}", ["scripts/mirror-perception"]),
    ],
    entry_points={"console_scripts": [f"mirror-perception = {NAME}.cli.main:main"]},
    install_requires=[
        "jinja2>=3",
        "lz4",
        "mcap>=1.2",
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "openvino>=2025.1",
        "pillow>=10",
        "pydantic>=2.5",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11",
        "typer>=0.19",
        "zstandard",
    ],
    extras_require={
        "tensorrt": ["onnx>=1.16", "cuda-bindings>=12.8"],
        "torch": TORCH,
        "train": TORCH,
        "simulation": SIMULATION,
        "bench": [*TORCH, *SIMULATION],
    },
)
