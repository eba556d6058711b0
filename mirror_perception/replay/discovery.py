"""Works out which topics of a bag play which input."""

import os
from collections.abc import Callable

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


def choose_topics(bag: Bag, given: dict[str, str], excluded: list[str]) -> dict[str, str]:
    """By input name. `given` holds the user's choices, which always win."""
    for role, topic in given.items():
        require_topic(
            bag, topic, (INPUTS[role], COMPRESSED_IMAGE) if role in COMPRESSED_SUFFIXES else (INPUTS[role],)
        )
    ours = tuple(f"/{topic}" for topic in OUTPUTS)

    def of_type(*types: str) -> list[str]:
        return sorted(
            t for t, kind in bag.types.items() if kind in types and t not in excluded and not t.endswith(ours)
        )

    samples = {
        topic: sample
        for topic in of_type(IMAGE, COMPRESSED_IMAGE, CAMERA_INFO)
        if (sample := bag.first(topic))
    }
    frames = {topic: read_header(sample).frame for topic, sample in samples.items()}
    pictures = [topic for topic in samples if bag.types[topic] != CAMERA_INFO]
    encodings = {
        t: (getattr(samples[t], "encoding", "") or getattr(samples[t], "format", "")).lower()
        for t in pictures
    }
    depths = [t for t in pictures if _is_depth(t, encodings[t])]
    colours = [t for t in pictures if t not in depths and not any(word in t.lower() for word in NOT_A_CAMERA)]

    def best(topics: list[str], *preferences: Callable[[str], object]) -> list[str]:
        for preference in preferences:
            top = max(map(preference, topics), default=None)  # type: ignore[type-var]
            topics = [topic for topic in topics if preference(topic) == top]
        return topics

    def beside(topic: str) -> Callable[[str], int]:
        return lambda other: len(os.path.commonprefix([topic.split("/"), other.split("/")]))

    def raw(topic: str) -> bool:
        return bag.types[topic] == IMAGE

    chosen = dict(given)
    if "image" not in chosen:
        # One camera may come raw and compressed, and with infrared beside it.
        colours = [t for t in colours if "infra" not in t.lower() and "/ir/" not in t] or colours
        colours = [
            t for t in colours if raw(t) or not any(raw(o) and frames[o] == frames[t] for o in colours)
        ]
        if len({(frames[t], t.rpartition("/")[0]) for t in colours}) == 1:
            colours = best(colours, lambda t: "rect" not in t, lambda t: "color" in t)
        chosen["image"] = _only(colours, "colour camera", "--image")
    image = chosen["image"]
    if "depth" not in chosen and depths:
        own = best(depths, lambda t: frames[t] == frames.get(image), beside(image), raw)
        # Another camera's depth would be masked in the wrong place.
        if (
            len(colours) <= 1
            or frames[own[0]] == frames.get(image)
            or image in best(colours, beside(own[0]))[:1] == best(colours, beside(own[0]))
        ):
            chosen["depth"] = _only(own, "depth image", "--depth")
    for role, source in (("camera_info", image), ("depth_camera_info", chosen.get("depth"))):
        if source and role not in chosen:
            infos = [t for t in of_type(CAMERA_INFO) if t in frames and frames[t] in (frames.get(source), "")]
            infos = [
                t for t in infos if role != "camera_info" or not ("depth" in t.lower() and frames[t] == "")
            ]
            if infos := best(
                infos or [t for t in of_type(CAMERA_INFO) if source.startswith(t.rpartition("/")[0] + "/")],
                beside(source),
            ):
                chosen[role] = infos[0]
    if "scan" not in chosen and (scans := of_type(LASER_SCAN)):
        chosen["scan"] = _only(best(scans, lambda t: t == "/scan"), "laser scan", "--scan")
    for role in ("/tf", "/tf_static"):
        if found := best([t for t in of_type(TF) if f"/{t}".endswith(role)], beside(image)):
            chosen[role] = found[0]
    return chosen


def require_topic(bag: Bag, topic: str, types: tuple[str, ...]) -> None:
    if bag.types.get(topic) not in types:
        fitting = ", ".join(sorted(name for name, kind in bag.types.items() if kind in types))
        raise InputError(f"the bag has no {types[0]} on {topic}; it has: {fitting or 'none'}")


def _is_depth(topic: str, encoding: str) -> bool:
    encoding = encoding.partition(";")[0]
    return encoding in DTYPES and (encoding != "mono16" or "depth" in topic.lower())


def _only(topics: list[str], what: str, flag: str) -> str:
    if not topics:
        raise InputError(f"the bag has no {what}; name one with {flag}")
    if len(topics) > 1:
        raise InputError(f"the bag has more than one {what}: {', '.join(topics)}; pick one with {flag}")
    return topics[0]
