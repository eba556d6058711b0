"""Builds rclpy messages from nested dicts."""

import importlib
from functools import cache
from typing import Any

from rclpy.serialization import serialize_message

from mirror_perception.messages.fields import Fields


@cache
def message_class(name: str) -> Any:
    """From "package/Type" or "package/msg/Type"."""
    package, *_, type_name = name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), type_name)


def to_message(name: str, fields: Fields) -> Any:
    return _fill(message_class(name)(), fields)


def to_bytes(name: str, fields: Fields) -> bytes:
    return serialize_message(to_message(name, fields))


def _fill(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        declared = message.get_fields_and_field_types()[name]
        if isinstance(value, dict):
            _fill(getattr(message, name), value)
        elif isinstance(value, list):
            item_type = declared.removeprefix("sequence<").removesuffix(">")
            setattr(message, name, [to_message(item_type, item) for item in value])
        else:
            setattr(message, name, bytes([value]) if declared == "octet" else value)
    return message
