"""Who did what: `whoami`, the feed and its lint. In a sandbox that blocks the socket, the first two use files."""

import os
import secrets
from pathlib import Path

import click

from relay_node.cli import output
from relay_node.cli.running import Run, params_for, text_or_stdin, whole_path, with_client
from relay_node.storage.home import AGENT_HOME_VARIABLE, IDENTITY_VARIABLE, Home, session_around
from relay_protocol import ErrorCode, RelayError, identities, methods
from relay_protocol import messages as m

task_option = click.option("--task", metavar="WORDS", help="For a sub-agent or a script: what it was started for.")


@click.command()
@task_option
@with_client
async def whoami(run: Run, task: str | None) -> None:
    """Print the identity of the session that this runs in."""
    params = params_for(methods.IDENTITY_WHOAMI, task=task, session_id=session_around(os.environ))
    if inherited := os.environ.get(IDENTITY_VARIABLE):
        found = m.Identity(identities.for_task(inherited, task))
    else:
        try:
            _, found = await run.client.find(methods.IDENTITY_WHOAMI, params)
        except RelayError as error:
            file = Home.of(os.environ).terminal_identity_file(params.session_id or "")
            if error.code != ErrorCode.UNREACHABLE or not file.exists():
                raise
            found = m.Identity(identities.for_task(file.read_text(), task))
    run.show(found, found.identity)


@click.command()
@click.argument("text")
@task_option
@with_client
async def post(run: Run, text: str, task: str | None) -> None:
    """Add to the feed, under this session's identity.

    TEXT may be `-`, for standard input.
    """
    params = params_for(methods.FEED_POST, text=text_or_stdin(text), task=task, session_id=session_around(os.environ))
    try:
        _, posted = await run.client.find(methods.FEED_POST, params)
        run.show(posted, f"Posted as {posted.author}.")
    except RelayError as error:
        if error.code != ErrorCode.UNREACHABLE or AGENT_HOME_VARIABLE not in os.environ:
            raise
        author = identities.for_task(os.environ.get(IDENTITY_VARIABLE, ""), task)
        _drop_in_outbox(f"To: #feed\nFrom: {author}\n\n{params.text}")
        run.show({"author": author, "queued": True}, f"Left in the outbox, to be posted as {author}.")


def _drop_in_outbox(text: str) -> None:
    file = Path(os.environ[AGENT_HOME_VARIABLE], "outbox", f"post-{secrets.token_hex(4)}.md")
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise RelayError(
            ErrorCode.UNREACHABLE, f"The node cannot be reached, nor {file.parent} written to: {error.strerror}."
        ) from None


@click.command()
@click.option("--limit", type=int, default=50, show_default=True, help="How many of the newest posts.")
@with_client
async def feed(run: Run, limit: int) -> None:
    """Print the fleet's feed."""
    run.show(await run.ask_first(methods.FEED_LIST, limit=limit), _print_posts)


def _print_posts(posts: list[m.Post]) -> None:
    if not posts:
        output.say("Nothing has been posted. An agent can, with `relay-node post TEXT`.")
    for each in posts:
        output.say(f"{output.date_and_time(each.at)}  ", dim=True, end="")
        output.say(each.author, bold=True, end="")
        own = identities.top_level(each.author) == identities.top_level(each.writer)
        output.say("" if own else f"  (written by {each.writer})", colour="yellow")
        output.say(output.quoted(each.text))


@click.command()
@click.argument("folder", required=False)
@click.option("--days", type=float, help="How far back to read. Default: 14.")
@click.option("--fold", metavar="IDENTITY", help="Put this identity's work back under its parent.")
@click.option("--into", "parent", metavar="PARENT", help="With --fold: the parent, if not the likely one.")
@click.option("--accept", metavar="IDENTITY", help="Let this identity keep its work, and retire it.")
@with_client
async def lint(
    run: Run, folder: str | None, days: float | None, fold: str | None, parent: str | None, accept: str | None
) -> int:
    """Find work that was signed with a made-up or borrowed name.

    It reads the feed, and the FLEET_FEED.md, commits and worktrees of FOLDER, or else of every project that a session
    has worked in. Without --json, it exits with 1 if it finds any.
    """
    if (fold and accept) or (parent and not fold):
        raise click.UsageError("Give --accept, or --fold with or without --into.")
    scope = {"folder": folder and whole_path(folder), "days": days}
    if identity := fold or accept:
        remedy = "fold" if fold else "accept"
        settled = await run.ask_first(methods.IDENTITY_SETTLE, identity=identity, remedy=remedy, parent=parent, **scope)
        run.show(settled, f"Posted to the feed: {settled.text}")
        return 0
    report = await run.ask_first(methods.IDENTITY_LINT, **scope)
    run.show(report, _print_lint)
    return int(bool(report.findings) and not run.as_json)


def _print_lint(report: m.Lint) -> None:
    output.warn_of(report.warnings)
    for finding in report.findings:
        output.say(finding.message, colour="red", bold=True)
        for evidence in finding.evidence:
            where = {"feed": "post ", "commit": "commit ", "worktree": "worktree "}.get(evidence.kind, "")
            output.say(f"  {output.date_and_time(evidence.at)}  {where}{evidence.place}", dim=True)
            output.say(output.quoted(evidence.text))
        if more := finding.count - len(finding.evidence):
            output.say(f"  and {more} earlier", dim=True)
        fold = f"--fold {finding.identity}{'' if finding.likely_parent else ' --into PARENT'}"
        accept = f", or --accept {finding.identity}" * (finding.kind == "phantom")
        output.say(f"  Next: relay-node lint {fold}{accept}\n")
    found = output.counted(len(report.findings), "finding") if report.findings else "Nothing wrong"
    output.say(f"{found} in {output.counted(report.checked, 'signed write')}.")
