"""Committing an agent's changes, once the owner has seen what goes in and what runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import anyio
from msgspec.structs import replace

from relay_node.agents.protected import installations, protected_paths
from relay_node.changes.showing import FILES_LISTED, as_lines, diff_of, listed
from relay_node.errors import unavailable
from relay_node.finishing import committing
from relay_node.finishing.choosing import Choice, choose
from relay_node.finishing.edits import Step, trees_of
from relay_node.finishing.hook_edits import hook_edits, note_hook_edits
from relay_node.finishing.programs import branch_of, hooks_among
from relay_node.finishing.workplace import Guard, Workplace, Workplaces
from relay_node.git.guarded import guarded_among
from relay_node.git.repository import GitError, shown, some_of
from relay_node.marks import check_mark
from relay_node.turns.records import Turn
from relay_protocol import messages as m

_NO_IDENTITY = "Git does not know who you are. On the computer, set `user.name` and `user.email` with `git config`."


@dataclass
class Committer:
    _workplaces: Workplaces

    async def commit(self, params: m.CommitParams) -> m.Committed:
        if params.preview:
            return await anyio.to_thread.run_sync(self._preview, await self._workplaces.of(params.agent), params)
        async with self._workplaces.undisturbed(params.agent, params.despite_prompts, "commit") as at:
            # A node that stops does not wait for a hook. The commit goes on without it.
            return await anyio.to_thread.run_sync(self._commit, at, params, abandon_on_cancel=True)

    async def request_for_message(self, params: m.DraftParams) -> str:
        """The words that ask the agent for one."""
        shown = await self.commit(m.CommitParams(params.agent, preview=True, paths=params.paths, whole=params.whole))
        if not shown.files:
            raise unavailable("nothing_to_commit", _why_nothing(shown))
        asking = "Draft a commit message for the uncommitted changes in these files:"
        how = "Keep to this project's style. Reply with the message alone, as plain text. Change and commit nothing."
        return "\n".join([asking, *as_lines(shown.files, shown.file_count), how])

    def _preview(self, at: Workplace, params: m.CommitParams) -> m.Committed:
        with at.steps() as (steps, missing):
            return self._described(at, params, _choice(at, params, steps), missing)[0]

    def _commit(self, at: Workplace, params: m.CommitParams) -> m.Committed:
        with at.steps() as (steps, missing):
            choice = _choice(at, params, steps)
            result, guard = self._described(at, params, choice, missing)
            check_mark(params.mark, result.mark, result, "committed")
            if result.problem:
                raise unavailable("no_identity" if result.files else "nothing_to_commit", result.problem)
            guard.check(params.confirm, "committed", "relay-node commit NAME --message M")
            guard.accept()
            entries, before = committing.bring_in(at.folder, choice), at.folder.vault.hold(choice.tree)
        try:  # The folder is not held meanwhile, since hooks can take minutes.
            made = committing.commit(at.repository, choice.head, entries, params.message, params.branch)
        finally:
            if result.hooks:
                with suppress(GitError), at.folder.held():
                    note_hook_edits(at.folder, at.owner, before.tree, entries.committed)
        notice = m.Notice("changed_by_hooks", f"A hook changed what was committed of {some_of(made.changed_by_hooks)}.")
        warnings = result.warnings + (notice,) * bool(made.changed_by_hooks)
        return replace(result, commit=made.id, output=made.output, warnings=warnings)

    def _described(
        self, at: Workplace, params: m.CommitParams, choice: Choice, missing: list[Turn]
    ) -> tuple[m.Committed, Guard]:
        repository, current = at.repository, branch_of(at.repository)
        if params.branch:
            committing.check_new_branch(repository, params.branch)
        protected = protected_paths(installations(self._workplaces.worktrees.home))
        # With no record of a turn, any file that goes in may be the agent's.
        unknown = [file.change.path for file in choice.files] if missing or not at.subject.turns else []
        guarded = guarded_among(repository, {*choice.touched, *unknown}, protected)
        guard = at.guard((shown(path), choice.now[path].id) for path in guarded)
        old, new = trees_of(at.folder, [file.change for file in choice.files])
        changes, parts = at.folder.changes(old, new), {file.change.path: file.part for file in choice.files}
        hooks = hooks_among(repository, committing.HOOKS)
        branch_hooks = tuple(hook for hook in hooks if hook.endswith("post-checkout"))
        left = choice.left[:FILES_LISTED]
        result = m.Committed(
            agent=at.subject.name,
            folder=str(at.folder.root),
            branch=params.branch or (current and shown(current.encode(errors="replace"))),
            files=[
                m.CommitFile(file.path, file.status, file.added, file.removed, parts[change.path])
                for change, file in zip(changes, listed(changes), strict=False)
            ],
            file_count=len(changes),
            left=[
                m.LeftFile(file.path, file.status, why)
                for file, (_, why) in zip(listed([change for change, _ in left]), left, strict=True)
            ],
            left_count=len(choice.left),
            hooks=tuple(hook for hook in hooks if params.branch or hook not in branch_hooks),
            branch_hooks=branch_hooks,
            author=committing.author_in(repository),
            signed=committing.is_signed(repository),
            guarded=guard.names,
            confirmation=guard.confirmation,
            mark=choice.mark(current, hooks),
            warnings=tuple(_warnings(choice, params.branch or current, missing)),
            diff=None if params.show is None else diff_of(at.folder, old, new, params.show),
        )
        problem = _why_nothing(result) if not changes else None if result.author else _NO_IDENTITY
        return replace(result, problem=problem), guard


def _choice(at: Workplace, params: m.CommitParams, steps: list[Step]) -> Choice:
    steps = sorted([*steps, *hook_edits(at.folder, at.owner)], key=lambda step: step.began)
    return choose(at.folder, steps, params.paths, whole=params.whole, agent_staged=at.traces.staged(at.repository))


def _why_nothing(shown: m.Committed) -> str:
    if entangled := [file.path for file in shown.left if file.why == "entangled"]:
        names = ", ".join(entangled[:3])
        return f"In {names}, the changes of {shown.agent} cannot be told from yours. Choose a file to commit all of it."
    if any(file.why == "yours" for file in shown.left):
        return f"No uncommitted change is known to be the work of {shown.agent}. Choose the files to commit."
    if shown.left:
        return f"The changes of {shown.agent} lie in a repository inside {shown.folder}. Commit them there."
    return f"There is nothing to commit in {shown.folder}."


def _warnings(choice: Choice, branch: str | None, missing: list[Turn]) -> Iterator[m.Notice]:
    if not branch:
        yield m.Notice("no_branch", "No branch is checked out, so none holds this commit. Name a new one.")
    if choice.doubtful:
        why = "since someone else was at work there, or a checkpoint came late"
        yield m.Notice("other_writers", f"{some_of(choice.doubtful)} may hold another's changes, {why}.")
    if missing and choice.left:
        yield m.Notice("no_checkpoint", "Some turns have no checkpoint, so their changes count as yours.")
    if opaque := [file.change.path for file in choice.files if file.filtered and file.change.status == "M"]:
        why = "since a filter such as Git LFS stores it"
        yield m.Notice("filtered", f"{some_of(opaque)} goes in whole, {why}: also any change of yours from before.")
    if staged := [file.change.path for file in choice.files if not file.staged]:
        advice = "That stays staged, and lacks what is committed: see `git diff --cached`."
        yield m.Notice("staged", f"You have staged another version of {some_of(staged)}. {advice}")
