"""The commands that change one agent."""

import click

from relay_node.cli import efforts, output
from relay_node.cli.running import Run, agent_argument, branch_option, class_option, profile_options, with_client
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol.messages import Agent, ModelOption, Rewound, WaitParams


@click.command()
@agent_argument()
@profile_options
@class_option
@with_client
async def configure(run: Run, name: str, **changes: object) -> None:
    """Show or change an agent's settings.

    A class gives an agent that exists only its instructions and skills.
    """
    run.show(agent := await run.ask(methods.AGENT_CONFIGURE, agent=name, **changes), _print_settings)
    await efforts.warn_if_unknown(run, agent.id, changes["effort"])


def _print_settings(agent: Agent) -> None:
    facts = f"{agent.model or 'the default model'}, {agent.effort or 'default'} effort, {agent.permissions} permissions"
    output.say(f"{agent.name}: {facts}.")
    if pending := agent.pending_permissions:
        output.say(
            f"It gets {pending} permissions when this turn ends. To end it now: relay-node interrupt {agent.name}",
            colour="yellow",
        )
    output.print_facts(
        {
            "identity": agent.identity,
            "class": agent.agent_class,
            "group": agent.group,
            "arguments": ", ".join(agent.arguments),
            "also works in": ", ".join(map(output.short_path, agent.directories)),
            "persistent": None if agent.persistent else "no",
            "role": agent.specialty and agent.specialty.role,
            "shares": agent.specialty and output.short_path(agent.specialty.shared),
            "home": agent.home and output.short_path(agent.home),
        }
    )


@click.command()
@agent_argument()
@click.argument("new_name")
@with_client
async def rename(run: Run, name: str, new_name: str) -> None:
    """Give an agent another name. It is told, and keeps its identity."""
    agent = await run.ask(methods.AGENT_RENAME, agent=name, name=new_name)
    run.show(agent, f"{names.bare(name)} is now {agent.name}.")


@click.command()
@agent_argument()
@click.option("--before", metavar="ID", help="Go on from just before this message; see `history`.")
@branch_option()
@with_client
async def rewind(run: Run, name: str, **point: str | None) -> None:
    """Take an agent back to an earlier message or branch.

    What it leaves stays in `tree`. Its files stay as they are: `revert --rewind` takes those back too.
    """
    if not any(point.values()):
        raise click.UsageError("Give --before, a message's id from `history`, or --branch, one from `tree`.")
    run.show(await run.ask(methods.AGENT_REWIND, agent=name, **point), _print_rewound)


def _print_rewound(rewound: Rewound) -> None:
    name = rewound.agent.name
    output.warn_of(rewound.warnings)
    if rewound.draft is None:
        output.say(f"{name} is on that branch.", bold=True)
    else:
        output.say(f"{name} is back before this message:", bold=True)
        output.say(output.quoted(rewound.draft))
    output.say(f"Its files were not put back. `relay-node tree {name}` shows its branches.", dim=True)


@click.command()
@agent_argument()
@with_client
async def compact(run: Run, name: str) -> None:
    """Have an agent sum up its conversation, to free its context."""
    node, agent = await run.find(methods.AGENT_COMPACT, agent=name)
    if not run.as_json:
        output.remark(f"Compacting {agent.name}. This can take minutes.")
    result = await node.call(methods.AGENT_WAIT, WaitParams(agent.id))
    if result.outcome != "completed":
        raise RelayError(ErrorCode.HARNESS_FAILED, result.problem or "It was stopped.", outcome=result.outcome)
    run.show(result, result.reply or f"Compacted {agent.name}.")


@click.command()
@click.argument("harness")
@with_client
async def models(run: Run, harness: str) -> None:
    """List a harness's models, for --model and --effort."""
    run.show(await run.ask_first(methods.MODEL_LIST, cli=harness), _print_models)


def _print_models(offered: list[ModelOption]) -> None:
    if not offered:
        return output.say("It offers none. `relay-node doctor` says whether it is logged in.")
    rows = ((model.id, model.name, " ".join(model.efforts)) for model in offered)
    return output.print_table(("MODEL", "NAME", "EFFORTS"), rows, squeeze=["NAME"])
