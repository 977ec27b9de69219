"""A scripted model behind both the Anthropic and the OpenAI API. `script.py` describes the language."""

from fakes.models.request import ModelRequest
from fakes.models.server import ModelServer

__all__ = ["ModelRequest", "ModelServer"]
