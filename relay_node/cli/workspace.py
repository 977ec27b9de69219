"""The commands for an Agent Relay workspace."""

import click

COMMANDS: list[click.Command] = []
