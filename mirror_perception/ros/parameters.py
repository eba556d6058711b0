"""Declares the settings as ROS parameters, and validates changes to them."""

from collections.abc import Iterable

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from mirror_perception.settings import Settings, constraints, parse_settings


def declare_settings(node: Node) -> Settings:
    # rclpy has no public list of what was passed in, and ignores a misspelt name without a word.
    settings = changed_settings(Settings(), node._parameter_overrides.values())
    for name, field in Settings.model_fields.items():
        # Dynamic typing lets `threshold: 1` pass for a float; the schema still checks the type.
        descriptor = ParameterDescriptor(
            description=field.description, additional_constraints=constraints(name), dynamic_typing=True
        )
        node.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
    return settings


def changed_settings(settings: Settings, parameters: Iterable[Parameter]) -> Settings:
    return parse_settings(settings.model_dump() | {item.name: item.value for item in parameters})
