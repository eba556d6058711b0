"""Declares the settings as ROS parameters, and validates changes to them."""

from collections.abc import Iterable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from mirror_perception.settings import Settings, constraints, parse_settings

FOREIGN_PREFIXES = ("use_sim_time", "qos_overrides.", "start_type_description_service")


def declare_settings(node: Node) -> Settings:
    # rclpy has no public list of what was passed in, and ignores a misspelt name without a word.
    given = _ours(node._parameter_overrides.values())
    settings = parse_settings(**given)
    for name, field in Settings.model_fields.items():
        # Dynamic typing lets `threshold: 1` pass for a float; the schema still checks the type.
        descriptor = ParameterDescriptor(
            description=field.description, additional_constraints=constraints(name), dynamic_typing=True
        )
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings


def changed_settings(settings: Settings, parameters: Iterable[Parameter]) -> Settings:
    return parse_settings(**(settings.model_dump() | _ours(parameters)))


def _ours(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {item.name: item.value for item in parameters if not item.name.startswith(FOREIGN_PREFIXES)}
