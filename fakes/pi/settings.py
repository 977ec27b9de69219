"""`settings.json` and `models.json` in Pi's home."""

import json
import sys
from pathlib import Path

from fakes.wire import Json


class Settings:
    def __init__(self, home: Path, *, logged_in: bool) -> None:
        self._values = _read(home / "settings.json")
        self._models: list[Json] = [
            {"name": model["id"], **model, "provider": name, "api": provider["api"], "baseUrl": provider["baseUrl"]}
            for name, provider in _read(home / "models.json").get("providers", {}).items()
            for model in provider.get("models", [])
        ]
        self.available = self._models if logged_in else []

    def model(self, name: str | None) -> Json:
        wanted = name or self._values.get("defaultModel")
        for model in self._models:
            if wanted in (model["id"], f"{model['provider']}/{model['id']}"):
                return model
        if name is None:
            return {"id": "unknown", "provider": "unknown"}
        provider, _, id = name.partition("/")
        for model in self._models:
            if model["provider"] == provider:  # Pi trusts a known provider to have any model.
                return {**model, "id": id, "name": id}
        sys.exit(f'Error: Model "{name}" not found. Use --list-models to see available models.')


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
