"""Prints, as one object, some of the registry's schemas, which cfn-lint ships."""
import json

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas

TYPES: list[str] = ["AWS::ApiGateway::Deployment", "AWS::ApiGateway::RestApi", "AWS::ApiGatewayV2::Api", "AWS::Lambda::Function", "AWS::Lambda::LayerVersion"]

named: dict[str, dict] = {name: schemas.get_resource_schema("us-east-1", name).schema for name in TYPES}
named["AWS::Lambda::Function"]["writeOnlyProperties"].append("/properties/LoggingConfig")  # moto does not keep it.
print(json.dumps(named))
