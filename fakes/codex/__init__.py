"""A stand-in for the Codex app-server: `python -m fakes.codex app-server`."""
