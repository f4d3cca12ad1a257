"""Prints a template for each resource type, with every property and attribute that cfn-lint's copy of its registry schema has."""
import json

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas

REGION = "us-east-1"
SCALARS = {"string": "1", "integer": 1, "number": 1.5, "boolean": True}


def sample(schema, node, path, only_required=False):
    """Returns a value for a schema's node, or None where it is read-only, too deep or has no one form."""
    if path in schema.get("readOnlyProperties", ()) or path.count("/") > 7:
        return None
    while "$ref" in node:
        ref, node = node["$ref"], schema
        for step in ref.split("/")[1:]:
            node = node[step]
    kind = node.get("type")
    if isinstance(kind, list):
        kind = kind[0]
    if "properties" in node:
        names = node.get("required", ()) if only_required else node["properties"]
        members = {n: sample(schema, node["properties"].get(n, {}), path + "/" + n) for n in names}
        required = node.get("required", ())
        return {n: {"Ref": "Open"} if v is None else v for n, v in members.items() if v is not None or n in required}
    if kind == "array":
        item = sample(schema, node.get("items", {}), path + "/*")
        return [] if item is None else [item]
    return SCALARS.get(kind)


for name in sorted(schemas.get_resource_types(REGION)):
    if not name.startswith("AWS::") or name.startswith("AWS::Serverless::"):
        continue
    typ = schemas.get_resource_schema(REGION, name)
    attributes = [a.replace("\\..*", ".Any").replace(".*", ".0") for a in typ.get_atts if a != ".*"]
    print(json.dumps({
        "Parameters": {"Open": {"Type": "String"}},
        "Resources": {
            "Full": {"Type": name, "Properties": sample(typ.schema, typ.schema, "/properties") or {}},
            "Least": {"Type": name, "Properties": sample(typ.schema, typ.schema, "/properties", True) or {},
                      "Metadata": [{"Fn::GetAtt": ["Full", a]} for a in attributes]},
        },
    }))
