"""Whose model a bare name means.

Pi refuses a name that two providers have. Told a provider that lacks the model, it sends the request there anyway.
"""

from dataclasses import replace

import anyio
from msgspec import structs

from relay_node.harnesses.pi import settings
from relay_node.harnesses.pi.flags import GRAMMAR
from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Fork, Launch, Resume


async def with_provider(program: Program, launch: Launch) -> Launch:
    """The agent's provider if that has the model, else the person's default, else whichever Pi finds."""
    profile = launch.profile
    if not profile.model or "/" in profile.model or await anyio.to_thread.run_sync(_is_settled, launch):
        return launch
    # Its built-in models are in its code, so Pi itself has to be started and asked.
    in_its_home = replace(program, environ={**program.environ, program.home_variable: str(launch.home)})
    try:
        listed = (await in_its_home.output("--list-models")).stdout.decode(errors="replace")
    except HarnessError:
        return launch  # The start itself may yet work, or will say why not.
    having = [row[0] for row in map(str.split, listed.splitlines()) if row[1:2] == [profile.model]]
    if not having:  # Part of a name, or a model that Pi does not list.
        return launch
    preferred = (profile.provider, await anyio.to_thread.run_sync(settings.default_provider, launch.home))
    provider = next((each for each in preferred if each in having), None)
    return replace(launch, profile=structs.replace(profile, provider=provider))


def _is_settled(launch: Launch) -> bool:
    """Whether asking Pi could change nothing."""
    model, provider = launch.profile.model or "", launch.profile.provider
    if provider is None:
        is_given = any(option.name == "--provider" for option in GRAMMAR.parse(launch.arguments))
        return is_given or not settings.default_provider(launch.home) or bool(settings.provider_of(launch.home, model))
    return settings.declares(launch.home, provider, model) or _last_used(launch) == (provider, model)


def _last_used(launch: Launch) -> tuple[str, str] | None:
    try:
        entries = Chain(launch.origin.transcript.path) if isinstance(launch.origin, Resume | Fork) else ()
        return next((entry.names_model for entry in entries if entry.names_model), None)
    except OSError:
        return None  # Opening it will say why.
