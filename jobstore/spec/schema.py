"""The JSON Schema of job.yaml as users write it, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from jobstore.spec.job import JobSpec
from jobstore.spec.mounts import KINDS


class _AsWritten(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        # Python's defaults are seconds and bytes, which a file may not hold.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = JobSpec.model_json_schema(schema_generator=_AsWritten)
    keys, sections = schema["properties"], schema["$defs"]
    bare_default = {"type": ["string", "number", "boolean", "array", "null"]}
    keys["parameters"]["additionalProperties"] = {"anyOf": [bare_default, {"$ref": "#/$defs/Parameter"}]}
    for may_be_bare in ("DeclaredRole", "Stage", "Preset"):
        sections[may_be_bare]["type"] = ["object", "null"]
    sections["Mount"] |= {
        "required": ["path"],
        "oneOf": [{"required": [kind]} for kind in KINDS],
    }
    roles_with_commands = {"minProperties": 1, "additionalProperties": {"required": ["command"]}}
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **schema,
        "title": "Runyard job",
        "anyOf": [
            {"required": ["command"]},
            {"required": ["stages"]},
            {"required": ["roles"], "properties": {"roles": roles_with_commands}},
        ],
        "not": {"anyOf": [{"required": ["environment", "image"]}, {"required": ["nodes", "roles"]}]},
    }
