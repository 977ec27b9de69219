"""The OpenRPC document. `python -m relay_protocol.openrpc` prints it."""

import json
from typing import Any

import msgspec

from relay_protocol.errors import ErrorCode
from relay_protocol.messages import EVENT_NOTIFICATION, NumberedEvent, PushNotice
from relay_protocol.methods import METHODS, Method

PROTOCOL_VERSION = "1.0.0"
_SCHEMAS = "#/components/schemas/"


def document() -> dict[str, Any]:
    types = [kind for method in METHODS.values() for kind in (method.params, method.result)]
    types += [NumberedEvent, PushNotice]
    references, schemas = msgspec.json.schema_components(types, ref_template=_SCHEMAS + "{name}")
    reference_to = dict(zip(types, references, strict=True))

    def parameters(struct: type) -> dict[str, Any]:
        schema = schemas[struct.__name__]
        fields = schema["properties"].items()
        return {
            "paramStructure": "by-name",
            "params": [{"name": name, "required": name in schema["required"], "schema": of} for name, of in fields],
            "x-params": reference_to[struct],
        }

    def describe(method: Method[Any, Any]) -> dict[str, Any]:
        return {
            "name": method.name,
            "summary": method.summary,
            **parameters(method.params),
            "result": {"name": "result", "schema": reference_to[method.result]},
            "x-callers": sorted(method.callers),
        }

    return {
        "openrpc": "1.3.2",
        "info": {"title": "relay-node", "version": PROTOCOL_VERSION},
        "methods": [describe(method) for method in METHODS.values()],
        "x-notifications": [{"name": EVENT_NOTIFICATION, **parameters(NumberedEvent)}],
        "components": {
            "schemas": dict(sorted(schemas.items())),
            "errors": {code.value: {"code": code.number, "message": code.value} for code in ErrorCode},
        },
    }


def render() -> str:
    return json.dumps(document(), indent=2) + "\n"


if __name__ == "__main__":
    print(render(), end="")
