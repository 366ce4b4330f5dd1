"""The config's JSON Schema, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from monitor.config.document import read_config as read_config
from monitor.config.parts import NO_DEFAULT
from monitor.config.root import Config
from monitor.config.source import Source
from monitor.config.values import as_list

_VARIABLE_SCHEMA = {"type": "string", "pattern": r"\$\{\w+\}"}


class _AsWritten(GenerateJsonSchema):
    """Allows the short forms that the loader does."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        given = super().function_before_schema(schema)
        if schema["function"]["function"] is as_list:
            return {"anyOf": [given["items"], given]}
        return given

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [super().int_schema(schema), _VARIABLE_SCHEMA]}

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [super().float_schema(schema), _VARIABLE_SCHEMA]}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        section = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]).items():
            if key := section["properties"].get(schema["cls"].model_fields[name].alias or name):
                key["description"] = text
        return {"anyOf": [section, {"type": "string"}]} if schema["cls"] is Source else section

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        # Only plain defaults help in an editor, and a secret's is masked.
        plain = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if plain else self.generate_inner(schema["schema"])


def _docstrings(section: type) -> dict[str, str]:
    # Pydantic can read these itself, but would then do so at every start.
    body = next(node for node in ast.walk(ast.parse(inspect.getsource(section))) if isinstance(node, ast.ClassDef)).body
    return {
        ast.unparse(field.target): " ".join(str(ast.literal_eval(after.value)).split())
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    model = schema["$defs"]["Model"]
    # Any key of a model may come from `defaults`.
    del model["required"]
    shared = {key: value for key, value in model["properties"].items() if key not in NO_DEFAULT}
    schema["properties"]["defaults"] |= {"properties": shared, "additionalProperties": False}
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "monitor.yaml"}
