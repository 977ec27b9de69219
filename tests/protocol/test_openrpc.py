from pathlib import Path

import jsonschema

from relay_protocol import openrpc


def test_the_committed_document_is_current():
    committed = Path(__file__).parents[2] / "protocol/openrpc.json"

    assert committed.read_text() == openrpc.render(), "Run: python -m relay_protocol.openrpc > protocol/openrpc.json"


def test_the_document_accepts_a_fork_and_refuses_an_unknown_parameter():
    document = openrpc.document()
    [spawn] = [method for method in document["methods"] if method["name"] == "spawn"]
    validator = jsonschema.Draft202012Validator(spawn["x-params"] | {"components": document["components"]})

    assert validator.is_valid({"fork_from": "builder", "permissions": "ask"})
    assert not validator.is_valid({"fork_form": "builder"})
