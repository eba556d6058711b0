"""Reads YAML files against a schema, with errors that name the place."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from mirror_perception.errors import InputError

Schema = TypeVar("Schema", bound=BaseModel)

MAX_YAML_BYTES = 256 * 1024
MAX_NESTING = 16


class StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value would be lost without a word, and endless nesting."""

    def fetch_flow_collection_start(self, TokenClass: Any) -> None:
        if self.flow_level > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem="brackets nest too deep", problem_mark=self.get_mark())
        super().fetch_flow_collection_start(TokenClass)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        keys = set()
        for key, _ in node.value:
            if (
                key.tag.endswith(":merge") or str(key.value) in keys
                if isinstance(key, yaml.ScalarNode)
                else True
            ):
                problem = "this key is repeated, merged or not plain text"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.add(key.value)


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        text = file.read(MAX_YAML_BYTES + 1)
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"{path} is over {MAX_YAML_BYTES // 1024} KiB")
    try:
        return yaml.load(text, StrictLoader)
    except (
        yaml.YAMLError,
        ValueError,
        RecursionError,
        KeyError,
        IndexError,
        AttributeError,
        OverflowError,
    ) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''} is not valid YAML: {reason}"
        ) from error


def validate(schema: type[Schema], document: Any, source: object) -> Schema:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one; its spelling is the cause.
        fault = min(error.errors(include_input=False), key=lambda fault: fault["type"] != "extra_forbidden")
        place = ".".join(map(str, fault["loc"])) or "the top level"
        if fault["type"] != "extra_forbidden":
            raise InputError(f"{source}: {place}: {fault['msg']}") from None
        layout = schema.model_json_schema()
        known = [
            key for part in (layout, *layout.get("$defs", {}).values()) for key in part.get("properties", ())
        ]
        nearest = difflib.get_close_matches(str(fault["loc"][-1]), known, n=1, cutoff=0)[0]
        raise InputError(f"{source}: unknown key '{place}'; did you mean '{nearest}'?") from None
