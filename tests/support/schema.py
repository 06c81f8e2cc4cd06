"""Holds a report to docs/report.schema.json, with the few keywords that it uses.

It is stricter than the schema, which leaves room for later fields: here every field must be known.
"""

import json
from pathlib import Path

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
TYPES = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    type(None): {"null"},
}


def faults(value, schema=SCHEMA, path=""):
    if "$ref" in schema:
        schema = SCHEMA["$defs"][schema["$ref"].removeprefix("#/$defs/")]
    allowed = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if not TYPES[type(value)].intersection(allowed) or value not in schema.get("enum", [value]):
        return [f"{path} is {value!r}"]
    if isinstance(value, list) and "items" in schema:
        return [fault for each in value for fault in faults(each, schema["items"], f"{path}[]")]
    if not isinstance(value, dict) or "properties" not in schema:
        return []
    known = schema["properties"]
    found = [f"{path} lacks {key}" for key in schema.get("required", []) if key not in value]
    for key, each in value.items():
        found += (
            faults(each, known[key], f"{path}.{key}") if key in known else [f"{path} has {key}"]
        )
    return found
