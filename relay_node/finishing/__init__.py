"""Finishing an agent's work: taking it back, committing it, pushing it, and opening a pull request."""
