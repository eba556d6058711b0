"""Writes message fields to a rosbag2 folder."""

import array
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from mirror_perception.messages.fields import Fields
from mirror_perception.relay.topics import LATCHED

STORE = get_typestore(Stores.ROS2_JAZZY)
UNSET = QosTime(0, 0)
LATCHED_QOS = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    UNSET, UNSET, QosLiveliness.AUTOMATIC, UNSET, False,
)  # fmt: skip
ZEROS = {"string": "", "bool": False, "float32": 0.0, "float64": 0.0}


class BagWriter(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self.callback(self._writer.close)  # after an error too, so that what was written stays readable
        self._connections: dict[str, Any] = {}

    def write(self, topic: str, type_name: str, logged_ns: int, fields: Fields) -> None:
        if topic not in self._connections:
            offered = [LATCHED_QOS] if topic in LATCHED or topic[1:] in LATCHED else []
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=STORE, offered_qos_profiles=offered
            )
        self._writer.write(
            self._connections[topic], logged_ns, STORE.serialize_cdr(build(type_name, fields), type_name)
        )


def build(type_name: str, fields: Fields) -> Any:
    """A rosbags message; fields that are left out get their zero."""
    return STORE.types[type_name](
        **{name: _value(kind, fields.get(name)) for name, kind in STORE.fielddefs[type_name][1]}
    )


def _value(kind: Any, given: Any) -> Any:
    node, detail = kind
    if node == Nodetype.NAME:
        return build(detail, given or {})
    if node == Nodetype.BASE:
        return ZEROS.get(detail[0], 0) if given is None else given
    (item_node, item_detail), length = detail
    if item_node == Nodetype.NAME:
        return [build(item_detail, item) for item in given or []]
    if given is None:
        return np.zeros(length if node == Nodetype.ARRAY else 0, item_detail[0])
    return np.frombuffer(given, item_detail[0]) if isinstance(given, array.array) else given
