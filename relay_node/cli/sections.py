"""A long list of options, in sections."""

from collections.abc import Mapping
from typing import Any

import click

_FOR_SCRIPTS = "--mark --request-id --node --json"


class Sectioned(click.Command):
    """Its help lists the everyday options first: those that no section names. `sections` gives flags by heading."""

    def __init__(self, *arguments: Any, sections: Mapping[str, str] | None = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.sections = {**(sections or {}), "For scripts": _FOR_SCRIPTS}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        rows = {each.opts[0]: row for each in options if (row := each.get_help_record(ctx))}
        named = {title: [rows.pop(f) for f in flags.split() if f in rows] for title, flags in self.sections.items()}
        for title, listed in {"Options": list(rows.values()), **named}.items():
            if listed:
                with formatter.section(title):
                    formatter.write_dl(listed)
