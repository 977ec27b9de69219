"""The OpenRPC document. `python -m relay_protocol.openrpc` prints it."""

import json
from typing import Any

import msgspec

from relay_protocol.errors import ErrorCode
from relay_protocol.messages import EVENT_NOTIFICATION, Held, NumberedEvent, PushNotice
from relay_protocol.messages.base import RequestId
from relay_protocol.methods import METHODS, Method

PROTOCOL_VERSION = "1.0.0"
_SCHEMAS = "#/components/schemas/"
_REQUEST_ID = msgspec.json.schema(RequestId | None) | {"default": None}


def document() -> dict[str, Any]:
    types = [kind for method in METHODS.values() for kind in (method.params, method.result)]
    types += [NumberedEvent, PushNotice, Held]
    references, schemas = msgspec.json.schema_components(types, ref_template=_SCHEMAS + "{name}")
    reference_to = dict(zip(types, references, strict=True))

    also_for_reads = {method.params for method in METHODS.values() if not method.changes}

    def schema_name(method: Method[Any, Any]) -> str:
        name: str = method.params.__name__
        if not method.adds_request_id:
            return name
        schema = schemas[name]
        if method.params in also_for_reads:
            name += "WithRequestId"
        schemas[name] = schema | {"title": name, "properties": schema["properties"] | {"request_id": _REQUEST_ID}}
        return name

    def parameters(name: str) -> dict[str, Any]:
        schema = schemas[name]
        fields = schema["properties"].items()
        return {
            "paramStructure": "by-name",
            "params": [{"name": key, "required": key in schema["required"], "schema": of} for key, of in fields],
            "x-params": {"$ref": _SCHEMAS + name},
        }

    def describe(method: Method[Any, Any]) -> dict[str, Any]:
        return {
            "name": method.name,
            "summary": method.summary,
            **parameters(schema_name(method)),
            "result": {"name": "result", "schema": reference_to[method.result]},
            "x-callers": sorted(method.callers),
            "x-changes": method.changes,
        }

    return {
        "openrpc": "1.3.2",
        "info": {"title": "relay-node", "version": PROTOCOL_VERSION},
        "methods": [describe(method) for method in METHODS.values()],
        "x-notifications": [{"name": EVENT_NOTIFICATION, **parameters(NumberedEvent.__name__)}],
        "components": {
            "schemas": dict(sorted(schemas.items())),
            "errors": {code.value: {"code": code.number, "message": code.value} for code in ErrorCode},
        },
    }


def render() -> str:
    return json.dumps(document(), indent=2) + "\n"


if __name__ == "__main__":
    print(render(), end="")
