"""Coding agents that speak the Agent Client Protocol: OpenCode, Gemini CLI, and any that the settings name."""
