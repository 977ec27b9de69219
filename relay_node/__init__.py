"""Fork any coding-agent conversation on your computer, from your phone."""

__version__ = "0.1.0"
