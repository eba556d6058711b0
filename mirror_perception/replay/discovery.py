"""Works out which topics of a bag play which input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mirror_perception.errors import InputError
from mirror_perception.messages.depth import DTYPES
from mirror_perception.messages.fields import read_header
from mirror_perception.relay.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    COMPRESSED_SUFFIXES,
    IMAGE,
    INPUTS,
    LASER_SCAN,
    OUTPUTS,
    TF,
)
from mirror_perception.replay.bag_reader import Bag

NOT_A_CAMERA = ("mask", "truth", "confidence", "disparity", "segmentation")
OUR_OUTPUTS = tuple(f"/{topic}" for topic in OUTPUTS)


@dataclass(frozen=True)
class Topic:
    name: str
    type_name: str
    frame: str
    encoding: str

    @classmethod
    def sampled(cls, bag: Bag, name: str) -> "Topic":
        first = bag.first(name)
        encoding = getattr(first, "encoding", "") or getattr(first, "format", "")
        frame = read_header(first).frame if hasattr(first, "header") else ""
        return cls(name, bag.types[name], frame, encoding.lower().partition(";")[0])

    @property
    def is_raw(self) -> bool:
        return self.type_name == IMAGE

    @property
    def is_depth(self) -> bool:
        return self.encoding in DTYPES and (self.encoding != "mono16" or self.mentions("depth"))

    def mentions(self, *words: str) -> bool:
        return any(word in self.name.lower() for word in words)

    def kinship(self, other: "Topic") -> tuple[bool, int]:
        """One camera's topics share a frame, or failing that, parts of their names."""
        return self.frame == other.frame != "", len(set(self.name.split("/")) & set(other.name.split("/")))


def choose_topics(bag: Bag, given: dict[str, str], excluded: list[str]) -> dict[str, str]:
    """By input name. `given` holds the user's choices, which always win."""

    def of_type(*types: str) -> list[Topic]:
        names = sorted(name for name, type_name in bag.types.items() if type_name in types)
        return [
            Topic.sampled(bag, name)
            for name in names
            if name not in excluded and not name.endswith(OUR_OUTPUTS)
        ]

    for role, name in given.items():
        require_topic(
            bag, name, (IMAGE, COMPRESSED_IMAGE) if role in COMPRESSED_SUFFIXES else (INPUTS[role],)
        )
    chosen = {role: Topic.sampled(bag, name) for role, name in given.items()}
    pictures, infos = of_type(IMAGE, COMPRESSED_IMAGE), of_type(CAMERA_INFO)
    cameras = _cameras(
        [topic for topic in pictures if not topic.is_depth and not topic.mentions(*NOT_A_CAMERA)]
    )
    image = chosen["image"] = chosen.get("image") or _only(cameras, "colour camera", "--image")

    def is_ours(topic: Topic, rivals: list[Topic]) -> bool:
        return all(topic.kinship(image) >= topic.kinship(rival) for rival in rivals)

    # Another camera's depth would be masked in the wrong place.
    depths = [topic for topic in pictures if topic.is_depth and is_ours(topic, cameras)]
    if depths and "depth" not in chosen:
        chosen["depth"] = _only(
            _best(depths, image.kinship, lambda topic: topic.is_raw), "depth image", "--depth"
        )
    if own := _best([info for info in infos if is_ours(info, cameras)], image.kinship):
        chosen.setdefault("camera_info", own[0])
    if depth := chosen.get("depth"):
        others = [
            info for info in infos if info != chosen.get("camera_info") and info.frame in (depth.frame, "")
        ]
        if own := _best(others, depth.kinship):
            chosen.setdefault("depth_camera_info", own[0])
    if "scan" not in chosen and (scans := _best(of_type(LASER_SCAN), lambda topic: topic.name == "/scan")):
        chosen["scan"] = _only(scans, "laser scan", "--scan")
    for role in ("/tf", "/tf_static"):
        if found := _best([topic for topic in of_type(TF) if f"/{topic.name}".endswith(role)], image.kinship):
            chosen[role] = found[0]
    return {role: chosen[role].name for role in INPUTS if role in chosen}


def require_topic(bag: Bag, topic: str, types: tuple[str, ...]) -> None:
    if bag.types.get(topic) not in types:
        fitting = ", ".join(sorted(name for name, kind in bag.types.items() if kind in types))
        raise InputError(f"the bag has no {types[0]} on {topic}; it has: {fitting or 'none'}")


def _cameras(colours: list[Topic]) -> list[Topic]:
    """One topic a camera, which may also come compressed, rectified and with infrared beside it."""
    visible = _best(colours, lambda topic: not topic.mentions("infra", "/ir/"))
    return [
        topic
        for frame in dict.fromkeys(topic.frame for topic in visible)
        for topic in _best(
            [topic for topic in visible if topic.frame == frame],
            lambda topic: topic.is_raw,
            lambda topic: not topic.mentions("rect"),
        )
    ]


def _best(topics: list[Topic], *preferences: Callable[[Topic], Any]) -> list[Topic]:
    ranks = {topic: [prefer(topic) for prefer in preferences] for topic in topics}
    return [topic for topic in topics if ranks[topic] == max(ranks.values())]


def _only(topics: list[Topic], what: str, flag: str) -> Topic:
    if not topics:
        raise InputError(f"the bag has no {what}; name one with {flag}")
    if len(topics) > 1:
        names = ", ".join(topic.name for topic in topics)
        raise InputError(f"the bag has more than one {what}: {names}; pick one with {flag}")
    return topics[0]
