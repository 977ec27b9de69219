"""A scripted model behind the Anthropic API and both OpenAI APIs. `script.py` describes the language."""

from fakes.models.request import ModelRequest
from fakes.models.server import ModelServer

__all__ = ["ModelRequest", "ModelServer"]
