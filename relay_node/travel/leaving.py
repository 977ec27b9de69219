"""On the source's computer: planning a fork as usual, and packing it instead of starting it."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from relay_node.conversations.catalog import reading
from relay_node.git import ignored
from relay_node.git.modes import unusual_modes
from relay_node.git.partial import among
from relay_node.git.repository import GITLINK, GitError, joined, some_of, split
from relay_node.git.versions import versions_in
from relay_node.harnesses.display import one_line
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.session import Fork
from relay_node.profiles.attachments import given_name
from relay_node.profiles.layers import LayerFolder
from relay_node.spawn import converting
from relay_node.spawn.fanout_points import stem_of_attempt
from relay_node.spawn.isolating import Original
from relay_node.spawn.planning import Plan
from relay_node.spawn.sources import FOR_SPAWN, lookup_limit
from relay_node.travel import clones
from relay_node.travel.bench import Bench, shallow_commits
from relay_node.travel.manifests import CarriedFork, Files, Ticket
from relay_node.travel.parcels import Packer, packing, scratch_folder, too_big
from relay_node.travel.parts import Parts
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m
from relay_protocol.keys import key_to_text

MAX_REPOSITORY_BYTES = 512 * 2**20
_ABOUT_LOCAL_COPIES = ("ignored_left_behind", "ignored_copied", "copy_points_at_source")
_NO_FILES = m.Notice("no_files", "The source works in no git repository, so only its conversation has travelled.")
_NO_ATTACHMENTS = "- The files that were attached to earlier messages did not come along. Ask for any that you need."


async def describe(parts: Parts, reference: str) -> m.Project:
    with lookup_limit(FOR_SPAWN):
        source = await parts.sources.find(reference, FOR_SPAWN)

    def commits() -> tuple[str, ...] | None:
        if not source.cwd or not os.path.isdir(source.cwd):
            return ()  # Packing says what is wrong.
        try:
            return clones.commits_of(parts.worktrees.repository_around(Path(source.cwd).resolve()))
        except GitError as error:
            if error.reason == "not_a_repository":
                return None
            raise

    return m.Project(source.cli, await reading(commits))


async def pack(parts: Parts, params: m.PackParams) -> m.Parcel:
    fork = params.fork
    where = {"fork_from": fork.fork_from, "fork_before": fork.fork_before, "fork_branch": fork.fork_branch}
    asked = msgspec.convert(where | {"cli": fork.cli, "worktree": not params.without_files}, m.SpawnParams)
    plan = parts.spawner.points.shared(params.fanout, await parts.spawner.planner.plan(asked))
    harness, into = parts.harnesses[plan.cli], names.folded(fork.fork_into or plan.cli)
    if not (harness.converts or (into == plan.cli and harness.carrier)):
        raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"{harness.program.label}'s conversations cannot travel.")
    warnings = [each for each in (*plan.warnings, *await plan.late_warnings()) if each.code not in _ABOUT_LOCAL_COPIES]
    try:
        return await anyio.to_thread.run_sync(_pack, parts, params, plan, into, warnings)
    except GitError as error:
        raise RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, error.message, **error.data) from None


def _pack(parts: Parts, params: m.PackParams, plan: Plan, into: str, warnings: list[m.Notice]) -> m.Parcel:
    source, harness = plan.forked_from, parts.harnesses[plan.cli]
    converted = into != plan.cli or not harness.carrier
    fork = plan.origin if isinstance(plan.origin, Fork) else None
    assert source
    with packing(parts.home) as packer:
        files = _add_files(parts, params, plan, plan.original, packer, warnings) if plan.original else None
        if converted:
            place = (fork.transcript, fork.mark) if fork else (None, None)
            packer.add_lines("conversation", converting.recollect(harness, *place).lines())
        elif fork and harness.carrier and (mark := fork.mark or harness.history.tip(fork.transcript)):
            packer.add_lines("conversation", harness.carrier.pack(fork.transcript, mark))
        target = parts.harnesses.get(into)
        warnings += _about_rules(harness, plan, params.ignored, converted=converted)
        told = converting.about_instructions(harness, target, plan.cwd) if converted and target else []
        instructions = _instructions(parts, plan, warnings, told)
        if attached := [os.fsencode(given_name(file)) for file in parts.equipment.attachments_remembered(source)]:
            stayed = f"Attached files stayed behind: {some_of(attached, 5)}. Attach again those that the fork needs."
            warnings.append(m.Notice("attachments_left_behind", stayed))
            told.append(_NO_ATTACHMENTS)
        manifest = CarriedFork(
            node=parts.settings.name,
            address=key_to_text(parts.home.key_pair("node").public),
            agent_id=source.agent_id,
            name=source.name[:200],
            session_id=source.session_id,
            title=source.title and source.title[:200],
            cli=into,
            converted=converted,
            name_stem=stem_of_attempt(plan, params.number) if params.number else plan.name_stem,
            permissions=plan.profile.permissions,
            model=None if converted else plan.profile.model,
            effort=None if converted else plan.profile.effort,
            instructions=instructions,
            newest=plan.expected.newest,
            cut_before=plan.expected.cut_before,
            unfinished=plan.unfinished,
            warnings=warnings if files else [*warnings, _NO_FILES],
            told=told,
            files=files,
        )
        return packer.close(manifest)


def _about_rules(harness: Harness, plan: Plan, ticked: Iterable[str], *, converted: bool) -> list[m.Notice]:
    """A project's rules travel among its files, unless git ignores them. Another harness reads none of them."""

    def travels(file: Path) -> bool:
        if converted or not plan.original or not file.is_relative_to(root := plan.original.repository.root):
            return False
        path = bytes(file.relative_to(root))
        is_ignored = any(ignored.is_within(path, each) for each in plan.original.point.ignored)
        return not is_ignored or any(ignored.is_within(path, os.fsencode(each)) for each in ticked)

    rules = harness.converter.own_rules(plan.home, plan.cwd) if harness.converts else []
    stayed = ", ".join(str(file) for file in rules if not travels(file))
    return [m.Notice("restriction_not_carried", f"The rules in these files stay behind: {stayed}.")] if stayed else []


def _instructions(parts: Parts, plan: Plan, warnings: list[m.Notice], told: list[str]) -> str:
    """Its class's and its own, which are only words. All that names or runs something on this computer stays."""
    profile, agent = plan.profile, plan.layers_from
    folders = [LayerFolder.of_class(parts.home, profile.agent_class)] if profile.agent_class else []
    folders += [LayerFolder.of_agent(parts.home, agent.id, agent.name)] if agent else []
    layers = [folder.read() for folder in folders]
    text = "\n\n".join(filter(None, (layer.instructions.strip() for layer in layers)))
    too_long = len(text.encode()) > m.MAX_INSTRUCTIONS_BYTES
    has = {"custom arguments": profile.arguments, "extra folders": profile.directories, "instructions": too_long}
    stayed = [what for what, any_ in has.items() if any_]
    if skills := sorted({os.fsencode(skill.name) for layer in layers for skill in layer.skills}):
        stayed.append(f"skills ({some_of(skills, 5)})")
        told.append(one_line(f"- These skills of yours did not come along: {some_of(skills, 5)}.", 500))
    if stayed:
        warnings.append(m.Notice("not_carried", f"These stay on {parts.settings.name}: its {', '.join(stayed)}."))
    return "" if too_long else text


def _add_files(
    parts: Parts, params: m.PackParams, plan: Plan, original: Original, packer: Packer, warnings: list[m.Notice]
) -> Files:
    repository, point, shallow = original.repository, original.point, shallow_commits(original.repository)
    folder, head = parts.worktrees.snapshots(repository.place), point.head
    with folder.held(), scratch_folder(parts.home) as scratch:
        reads = (folder.vault.objects, repository.common_dir / "objects")
        bench = Bench(scratch, repository.environ, point.files.tree, reads, shallow)
        if head and head not in params.has:
            commits = bench.pack([head], repository.sizes_of(params.has))
            packer.add("commits", commits if params.has else _whole(commits, repository.root))
        tree = _as_the_clone_would_have_it(bench, original, set(params.filters), warnings)
        ticked = [
            path for path in ignored.files_in(folder, list(map(os.fsencode, params.ignored))) if path[-1:] != b"/"
        ]
        _check_ticked(repository.root, params.ignored, ticked)
        extra = bench.tree_of(repository.root, ticked) if ticked else None
        packer.add("files", bench.pack(filter(None, (tree, extra)), [f"{head}^{{tree}}"] if head else []))
    asked = list(map(os.fsencode, params.ignored))
    if left := [path for path in point.ignored if not any(ignored.is_within(path, each) for each in asked)]:
        advice = "Tick those that a fork needs, or name them with --with-ignored."
        warnings.append(m.Notice("ignored_left_behind", f"Ignored files stayed behind: {some_of(left, 5)}. {advice}"))
    modes = [(path, mode & 0o777) for path, mode in (point.modes | unusual_modes(repository.root, ticked)).items()]
    agent_id = plan.forked_from.agent_id if plan.forked_from else None
    ticket = Ticket.issued(parts.home, f"far-{secrets.token_hex(6)}", str(repository.root), agent_id)
    return Files(ticket, head, tree, extra, modes, str(plan.cwd.relative_to(repository.root)), shallow)


def _whole(pack: Iterable[bytes], root: Path) -> Iterator[bytes]:
    size = 0
    for piece in pack:
        if (size := size + len(piece)) > MAX_REPOSITORY_BYTES:
            raise too_big(f"The history of {root}", MAX_REPOSITORY_BYTES, "Clone the project on the other computer.")
        yield piece


def _as_the_clone_would_have_it(bench: Bench, original: Original, filters: set[str], warnings: list[m.Notice]) -> str:
    """Files that are not checked out here go as they are committed. So do those of a filter that the clone lacks.

    Or git-crypt's secrets would lie there in the clear, and go into its next commit that way.
    """
    repository, point, filtered = original.repository, original.point, list[bytes]()
    if lacking := clones.filters_of(repository) - filters:
        paths = joined(split(bench.git("ls-tree", "-r", "-z", "--name-only", point.files.tree)))
        fields = split(repository.git("check-attr", "-z", "--stdin", "filter", given=paths))
        used = {path: os.fsdecode(name) for path, name in zip(fields[::3], fields[2::3], strict=True)}
        filtered = [path for path, name in used.items() if name in lacking]
    if not filtered and not point.absent:
        return point.files.tree
    if filtered:
        which = " and ".join(sorted({used[path] for path in filtered}))
        message = f"The clone has no {which} filter, so these are as git stores them, without uncommitted changes"
        warnings.append(m.Notice("filter_missing", f"{message}: {some_of(filtered)}."))
    entries = versions_in(bench.git("ls-tree", "-r", "-z", point.head)) if point.head else {}
    committed = {path: version for path, version in entries.items() if version.mode != GITLINK}
    paths_as_committed = (*filtered, *among(point.absent, committed))
    return bench.tree_with(
        point.files.tree, ((path, committed.get(path, bench.nothing)) for path in paths_as_committed)
    )


def _check_ticked(root: Path, asked: Iterable[str], found: list[bytes]) -> None:
    for path in asked:
        if not any(ignored.is_within(file, os.fsencode(path)) for file in found):
            raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"Git ignores no file at {path} in {root}.")
    size = 0
    for file in found:
        with suppress(OSError):
            size += os.lstat(root / os.fsdecode(file)).st_size
    if size > m.MAX_UPLOAD_BYTES:
        raise too_big("What is ticked", m.MAX_UPLOAD_BYTES, "Let a set-up command make the large files there.")
