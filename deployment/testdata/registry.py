"""Prints each registry schema that cfn-lint ships, with a sample of its properties as a handler takes them and as text."""
import json

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas

REGION = "us-east-1"
SCALARS = {"string": "7", "integer": 7, "number": 7.5, "boolean": True}


def sample(schema, node, path, skipped):
    """Returns a value for a schema's node, or None where it is skipped, too deep or has no one form."""
    if path in skipped or path.count("/") > 6:
        return None
    while "$ref" in node:
        ref, node = node["$ref"], schema
        for step in ref.split("/")[1:]:
            node = node[step]
    kind = node.get("type")
    if "properties" in node:
        members = {name: sample(schema, member, path + "/" + name, skipped) for name, member in node["properties"].items()}
        members = {name: value for name, value in members.items() if value is not None}
        return members if members and all(name in members for name in node.get("required", ())) else None
    if kind == "array":
        item = sample(schema, node.get("items", {}), path + "/*", skipped)
        return None if item is None else [item]
    return SCALARS.get(kind) if isinstance(kind, str) else None


def as_text(value):
    if isinstance(value, dict):
        return {name: as_text(member) for name, member in value.items()}
    if isinstance(value, list):
        return [as_text(member) for member in value]
    return 7 if value == "7" else json.dumps(value)


for name in sorted(schemas.get_resource_types(REGION)):
    if name.startswith("AWS::") and not name.startswith("AWS::Serverless::"):
        schema = schemas.get_resource_schema(REGION, name).schema
        optional_id = [path for path in schema.get("primaryIdentifier", ()) if path.split("/")[2] not in schema.get("required", ())]
        typed = sample(schema, schema, "/properties", [*schema.get("readOnlyProperties", ()), *optional_id])
        print(json.dumps({"Type": name, "Schema": schema, "Typed": typed, "Text": typed and as_text(typed)}))
