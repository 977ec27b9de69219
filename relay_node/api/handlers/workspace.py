"""Joining an Agent Relay workspace, and sharing agents with it."""
