"""`revert`, `commit`, `push` and `pr`."""

import re
import sys
from typing import Any

import click

from relay_node.cli import output
from relay_node.cli.comparing import print_files
from relay_node.cli.paths import from_the_top
from relay_node.cli.running import Run, agent_argument, text_or_stdin, with_client
from relay_node.cli.sections import Sectioned
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

_FILES_SHOWN = 40
_PARTS = {
    "agent_lines": "only the agent's lines; yours stay uncommitted",
    "both": "whole, with your changes too",
    "yours": "your own changes",
}
_WHY_LEFT = {
    "entangled": "Left out, since the agent's changes and yours meet (name a file to commit all of it)",
    "nested": "Left out, since they lie in a repository of their own",
    "not_chosen": "Not chosen",
    "yours": "Your own changes stay uncommitted",
}
_SECTIONS = {"After a refusal": "--allow-settings --despite-prompts"}
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)

_paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1)
_preview_option = click.option("--preview", is_flag=True, help="Only say what would happen.")
_patch_option = click.option("--patch", is_flag=True, help="Preview, and show the lines.")
_mark_option = click.option("--mark", help="From --preview: do what that showed, or nothing.")
_remote_option = click.option("--remote", metavar="NAME", help="A remote, if not the one that git would use.")
_allow_option = click.option("--allow-settings", is_flag=True, help="Allow hooks and settings that an agent changed.")
_despite_option = click.option("--despite-prompts", is_flag=True, help="Go ahead although a terminal asks something.")


@click.command(cls=Sectioned, sections=_SECTIONS)
@agent_argument(or_terminal=True)
@_paths_argument
@click.option("--turn", metavar="TURN", help="A turn's number, or its message's id. It and all later ones go.")
@click.option("--all", "from_start", is_flag=True, help="Go back to before its first turn.")
@click.option("--rewind", is_flag=True, help="Take the conversation back to there too.")
@click.option("--undo", is_flag=True, help="Undo the last revert.")
@_preview_option
@_patch_option
@_mark_option
@_despite_option
@with_client
async def revert(
    run: Run, name: str, paths: tuple[str, ...], undo: bool, preview: bool, patch: bool, **options: Any
) -> None:
    """Take back an agent's last change to files, and keep yours.

    PATH is from the top of the repository, or from here. A conflict changes nothing.
    """
    preview, which = preview or patch, {key: options.pop(key) for key in ("turn", "from_start", "rewind")}
    options |= {"agent": name, "preview": preview, "show": "" if patch else None}
    if undo and (paths or any(which.values())):
        raise click.UsageError("--undo goes with no PATH, --turn, --all or --rewind.")
    if undo:
        result = await run.ask(methods.AGENT_UNREVERT, **options)
    else:
        result = await run.ask(methods.AGENT_REVERT, paths=await from_the_top(run, name, paths), **which, **options)
    run.show(result, lambda result: _print_reverted(result, name, undo=undo, preview=preview))


@click.command(cls=Sectioned, sections=_SECTIONS)
@agent_argument(or_terminal=True)
@_paths_argument
@click.option("--message", "-m", help="The commit's message. - reads it from stdin.")
@click.option("--branch", help="First make this branch, and switch to it.")
@click.option("--whole", is_flag=True, help="Where you both changed a file, commit your changes too.")
@click.option("--draft", is_flag=True, help="Only ask the agent for a message, and print it.")
@_preview_option
@_patch_option
@_mark_option
@_allow_option
@_despite_option
@with_client
async def commit(
    run: Run,
    name: str,
    paths: tuple[str, ...],
    message: str | None,
    draft: bool,
    preview: bool,
    patch: bool,
    allow_settings: bool,
    **options: Any,
) -> None:
    """Commit an agent's changes, or the files named.

    Your other edits and staged work stay as they are.
    PATH is from the top of the repository, or from here. Your hooks and signing run as for `git commit`.
    """
    options |= {"agent": name, "paths": await from_the_top(run, name, paths)}
    if draft:
        if message is not None:
            raise click.UsageError("--draft only prints a message. Pass that to --message.")
        drafted = await _drafted(run, name, options["paths"], options["whole"])
        return run.show({"message": drafted}, drafted)
    if message is None and not (preview or patch):
        raise click.UsageError("Give --message. --draft asks the agent for one, and --preview shows what goes in.")
    options["message"] = text_or_stdin(message or "")
    if run.as_json and not (preview or patch or allow_settings):
        return run.show(await run.ask(methods.GIT_COMMIT, **options), _print_commit)
    shown = await run.ask(methods.GIT_COMMIT, **options, preview=True, show="" if patch else None)
    if preview or patch:
        return run.show(shown, _print_commit)
    if shown.hooks and not run.as_json and not shown.problem:
        output.remark(f"Hooks: {', '.join(shown.hooks)}")
    confirm = shown.confirmation if allow_settings or _is_allowed(run, shown) else None
    options["mark"] = options["mark"] or (shown.mark if confirm else None)
    return run.show(await run.ask(methods.GIT_COMMIT, **options, confirm=confirm), _print_commit)


@click.command()
@agent_argument(or_terminal=True)
@_remote_option
@_preview_option
@_mark_option
@_allow_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask, on a terminal.")
@with_client
async def push(
    run: Run, name: str, remote: str | None, preview: bool, mark: str | None, allow_settings: bool, yes: bool
) -> None:
    """Push the branch of an agent's folder.

    It shows the address and every outgoing commit, and never forces.
    """
    options: dict[str, Any] = {"agent": name, "remote": remote}
    shown = await run.ask(methods.GIT_PUSH, **options, preview=True)
    if shown.guarded and (allow_settings or (not preview and _is_allowed(run, shown))):
        options["confirm"] = shown.confirmation
        shown = await run.ask(methods.GIT_PUSH, **options, preview=True)
    if preview:
        return run.show(shown, _print_push_preview)
    if not run.as_json and not shown.problem and (not shown.guarded or "confirm" in options):
        _print_outgoing(shown)
        if _can_ask(run) and not (yes or mark or shown.up_to_date):
            click.confirm("Push?", abort=True, err=True)
    return run.show(await run.ask(methods.GIT_PUSH, **options, mark=mark or shown.mark), _print_pushed)


@click.command()
@agent_argument(or_terminal=True)
@click.option("--title", help="By default, the last commit's subject.")
@click.option("--body", help="By default, the last commit's. - reads it from stdin.")
@click.option("--base", metavar="BRANCH", help="The branch to merge into, if not the default one.")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@_remote_option
@_preview_option
@_mark_option
@with_client
async def pr(run: Run, name: str, body: str | None, **options: Any) -> None:
    """Open a pull request for an agent's pushed branch.

    Where `gh` is not logged in, it prints the link that opens one.
    """
    result = await run.ask(methods.GIT_PULL_REQUEST, agent=name, body=body and text_or_stdin(body), **options)
    run.show(result, _print_pull_request)


async def _drafted(run: Run, name: str, paths: list[str], whole: bool) -> str:
    node, sent = await run.find(methods.GIT_DRAFT, agent=name, paths=paths, whole=whole)
    turn = await node.call(methods.AGENT_WAIT, m.WaitParams(sent.agent_id, sent.message_id))
    if turn.outcome != "completed" or not (reply := turn.reply.strip()):
        raise RelayError(ErrorCode.HARNESS_FAILED, turn.problem or f"{output.called(name)} gave no message.")
    return fenced[1] if (fenced := _FENCED.fullmatch(reply)) else reply


def _can_ask(run: Run) -> bool:
    return not run.as_json and sys.stdin.isatty() and sys.stderr.isatty()


def _is_allowed(run: Run, shown: m.Committed | m.GitPushed) -> bool:
    if not shown.guarded or shown.problem or not _can_ask(run):
        return False
    _warn_of_guarded(shown)
    return click.confirm("Go ahead with them?", abort=True, err=True)


def _warn_of_guarded(shown: m.Committed | m.GitPushed) -> None:
    if shown.guarded:
        output.warn("An agent has changed these hooks or settings, which can run commands unasked:")
        output.warn("\n".join(f"  {_on_one_line(name)}" for name in shown.guarded))


def _on_one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _print_patch(diff: m.Diff | None) -> None:
    if diff and diff.text:
        output.say(diff.text.removesuffix("\n"))
    if diff and diff.shortened:
        output.remark("There is more: name fewer files.")


def _print_reverted(result: m.Reverted, name: str, *, undo: bool, preview: bool) -> None:
    folder, to = output.short_path(result.folder), "" if undo else f" to before turn {result.turn}"
    doing = {(False, False): "Reverted", (False, True): "This would revert", (True, False): "Restored"}
    if result.file_count:
        output.say(f"{doing.get((undo, preview), 'This would restore')} in {folder}{to}:", bold=True)
        print_files(result.files, result.file_count, _FILES_SHOWN)
    elif not result.conflicts:
        output.say(f"There is nothing to {'restore' if undo else 'revert'} in {folder}.")
    _print_patch(result.diff)
    output.warn_of(result.warnings)
    if result.rewound:
        output.say(f"{result.agent} is back before this message:", bold=True)
        output.say(output.quoted(result.draft or ""))
    if result.conflicts:
        output.warn(f"But the same lines have changed since in {_on_one_line(', '.join(result.conflicts))}.")
        output.warn("Nothing would be changed." + " Name the other files to revert only those." * (not undo))
    elif result.file_count and preview:
        output.say(f"For just this, add --mark {result.mark}", dim=True)
    elif result.file_count and not undo:
        output.say(f"`relay-node revert {output.as_argument(name)} --undo` brings the files back.", dim=True)


def _print_commit(result: m.Committed) -> None:
    where = f"{result.branch or 'no branch'} in {output.short_path(result.folder)}"
    if result.files:
        doing = f"Committed {result.commit[:8]}" if result.commit else "This would be committed"
        output.say(f"{doing} to {where}:", bold=True)
    for file in result.files[:_FILES_SHOWN]:
        lines = "binary" if file.added is None else f"+{file.added} -{file.removed}"
        output.say(f"  {file.status:8}{_on_one_line(file.path)}  ", end="")
        output.say(lines + (f"  ({_PARTS[file.part]})" if file.part in _PARTS else ""), dim=True)
    if result.file_count > _FILES_SHOWN:
        output.say(f"  and {result.file_count - _FILES_SHOWN:,} more", dim=True)
    _print_patch(result.diff)
    for why, words in _WHY_LEFT.items():
        if paths := [_on_one_line(file.path) for file in result.left if file.why == why]:
            text = f"{words}: {', '.join(paths[:10])}" + " and more" * (len(paths) > 10)
            output.warn(text) if why in ("entangled", "nested") else output.say(text, dim=True)
    if result.output:
        output.say(output.quoted(result.output), dim=True)
    output.warn_of(result.warnings)
    if result.problem:
        output.warn(result.problem)
    elif not result.commit:
        facts = {"Author": result.author, "Signed": result.signed and "yes", "Hooks": ", ".join(result.hooks) or "none"}
        output.print_facts(facts)
        _warn_of_guarded(result)
        output.say(f"For just this, add --mark {result.mark}", dim=True)


def _print_outgoing(shown: m.GitPushed) -> None:
    there = f"{'a new' if shown.new_branch else 'the'} branch {shown.remote_branch}"
    output.say(f"{shown.branch} goes to {there} at {' and '.join(shown.addresses)}", bold=True)
    for each in shown.commits:
        output.say(f"  {each.id[:8]}  {each.subject}  ", end="")
        output.say(f"{each.author}, {output.ago(each.at)}", dim=True)
    if more := shown.commit_count - len(shown.commits):
        output.say(f"  and {more:,} older ones", dim=True)
    if shown.hooks and not shown.up_to_date:
        output.say(f"Hooks: {', '.join(shown.hooks)}", dim=True)


def _print_push_preview(shown: m.GitPushed) -> None:
    _print_outgoing(shown)
    _warn_of_guarded(shown)
    if shown.problem:
        output.warn(shown.problem)
    else:
        output.say("It is up to date." if shown.up_to_date else f"For just this, add --mark {shown.mark}", dim=True)


def _print_pushed(result: m.GitPushed) -> None:
    if result.output:
        output.say(output.quoted(result.output), dim=True)
    output.say(f"Pushed {output.counted(result.commit_count, 'commit')}." if result.pushed else "It is up to date.")
    if result.link and result.new_branch:
        output.say(f"`relay-node pr {output.as_argument(result.agent)}` opens a pull request.", dim=True)


def _print_pull_request(result: m.PullRequest) -> None:
    if result.exists:
        output.say("Opened a pull request:" if result.created else f"{result.branch} has a pull request already:")
    elif result.with_gh:
        output.say(f"`gh` would open this in {result.repository}, for {result.branch}:", bold=True)
        output.say(output.quoted(f"{result.title}\n\n{result.body}"))
        return output.say(f"For just this, add --mark {result.mark}", dim=True)
    else:
        output.say("`gh` is not logged in there, so open the pull request on this page:")
    return output.say(result.url)
