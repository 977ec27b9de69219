"""A stand-in for headless Claude Code: `python -m fakes.claude`."""
