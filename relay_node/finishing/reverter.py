"""Taking an agent's changes back, with or without its conversation, and undoing that."""

from collections.abc import Iterator
from dataclasses import dataclass

import anyio
from msgspec.structs import replace

from relay_node.agents import brief
from relay_node.agents.controls import check_able
from relay_node.changes.holdups import agents_in
from relay_node.changes.showing import diff_of, listed, tell_of_files
from relay_node.errors import invalid, unavailable
from relay_node.finishing import reverting
from relay_node.finishing.reverting import Revert
from relay_node.finishing.workplace import Workplace, Workplaces
from relay_node.git.merges import Merge
from relay_node.git.repository import GitError, shown, some_of
from relay_node.marks import check_mark
from relay_node.spawn.rewinding import rewind
from relay_node.spawn.sources import Sources
from relay_node.turns.records import Turn
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m


@dataclass
class Reverter:
    _workplaces: Workplaces
    _sources: Sources

    async def revert(self, params: m.RevertParams) -> m.Reverted:
        if params.preview:
            return (await anyio.to_thread.run_sync(_revert, await self._workplaces.of(params.agent), params))[0]
        async with self._workplaces.undisturbed(params.agent, params.despite_prompts, "revert") as at:
            result, turn = await anyio.to_thread.run_sync(_revert, at, params)
            if params.rewind and (agent := at.subject.agent):
                try:
                    point = m.RewindParams(agent.record.id, turn.message_id)
                    rewound = await rewind(agent, point, self._sources, brief.REWOUND_WITH_FILES)
                except RelayError:
                    if result.file_count:
                        await anyio.to_thread.run_sync(_undo, at, m.UnrevertParams(params.agent))
                    raise
                warnings = (*result.warnings, *rewound.warnings)
                result = replace(result, rewound=True, draft=rewound.draft, warnings=warnings)
            await self._tell(at, result, f"The owner took back changes that {at.subject.name} had made in your folder.")
        return result

    async def undo(self, params: m.UnrevertParams) -> m.Reverted:
        if params.preview:
            return await anyio.to_thread.run_sync(_undo, await self._workplaces.of(params.agent), params)
        async with self._workplaces.undisturbed(params.agent, params.despite_prompts, "revert --undo") as at:
            result = await anyio.to_thread.run_sync(_undo, at, params)
            await self._tell(at, result, f"The owner restored the changes of {at.subject.name} that were taken back.")
        return result

    async def _tell(self, at: Workplace, result: m.Reverted, news: str) -> None:
        agents = agents_in(self._workplaces.roster, [at.repository.place])
        await tell_of_files(agents, news, result.files, result.file_count)


def _revert(at: Workplace, params: m.RevertParams) -> tuple[m.Reverted, Turn]:
    subject = at.subject
    with at.steps() as (steps, missing):
        ids, asked = [step.id for step in steps], subject.chosen(params.turn) if params.turn else None
        if asked and not asked.ended:
            raise unavailable("working", f"That turn of {subject.name} is still running. Wait for it, or stop it.")
        if not steps or (asked and asked.id not in ids):
            which = f"turn {asked.number}" if asked else "any turn"
            why = "so it is not known what the files held before"
            raise GitError("no_checkpoint", f"There is no checkpoint of {which} of {subject.name} here, {why}.")
        at.repository.check_settled()
        first = ids.index(asked.id) if asked else 0 if params.from_start else None
        revert = reverting.plan_revert(at.folder, steps, first, params.paths)
        turn = next(turn for turn in subject.turns if turn.id == revert.turn.id)
        if params.rewind:
            _check_can_rewind(at, turn)
        lacking = [each for each in missing if params.from_start or each.began > turn.began]
        result = _described(at, revert.plan, params)
        result = replace(result, turn=turn.number, turns=len(revert.steps), warnings=(*_warnings(at, revert, lacking),))
        if not params.preview:
            check_mark(params.mark, result.mark, result, "reverted")
            _check_clean(result, "so nothing was reverted. Name the other files to revert only those.")
            if revert.plan.changes:
                reverting.apply_revert(at.folder, at.owner, revert.plan)
    return result, turn


def _undo(at: Workplace, params: m.UnrevertParams) -> m.Reverted:
    with at.folder.held():
        if not (done := reverting.reverts_of(at.folder, at.owner)):
            raise unavailable("not_reverted", f"{at.subject.name} has no revert to undo.")
        at.repository.check_settled()
        result = _described(at, plan := reverting.plan_undo(at.folder, done[-1]), params)
        if not params.preview:
            check_mark(params.mark, result.mark, result, "undone")
            _check_clean(result, "so the revert cannot be undone. Nothing was changed.")
            reverting.apply_undo(at.folder, done[-1], plan)
    return result


def _described(at: Workplace, plan: Merge, params: m.UnrevertParams) -> m.Reverted:
    changes = plan.clean_changes()
    return m.Reverted(
        agent=at.subject.name,
        folder=str(at.folder.root),
        files=listed(changes),
        file_count=len(changes),
        mark=plan.mark,
        conflicts=tuple(map(shown, plan.conflicts)),
        diff=None if params.show is None else diff_of(at.folder, plan.before, plan.after, params.show),
    )


def _warnings(at: Workplace, revert: Revert, lacking: list[Turn]) -> Iterator[m.Notice]:
    ids = {step.id for step in revert.steps}
    turns = [turn for turn in at.subject.turns if turn.id in ids]
    if others := dict.fromkeys(name for turn in turns for name in turn.others):
        yield m.Notice("other_writers", f"{', '.join(others)} worked there too, and those changes go back as well.")
    if any(turn.switched for turn in turns):
        yield m.Notice("switched", "The agent switched, pulled or reset, and what that brought goes back as well.")
    elif turns and turns[0].commit != at.repository.head():
        yield m.Notice("committed", "There have been commits since. They stay: only the files change.")
    if lacking:
        numbers = ", ".join(str(turn.number) for turn in lacking[-10:])
        yield m.Notice("no_checkpoint", f"The changes of these turns stay, since they have no checkpoint: {numbers}.")
    if revert.uncovered:
        why = "Git ignored these before, so they may have been there all along"
        yield m.Notice("was_ignored", f"{why}, and they stay: {some_of(revert.uncovered)}.")


def _check_clean(result: m.Reverted, so: str) -> None:
    if result.conflicts:
        raise RelayError(ErrorCode.MERGE_CONFLICT, f"The same lines have changed since, {so}", files=result.conflicts)


def _check_can_rewind(at: Workplace, turn: Turn) -> None:
    if not at.subject.agent:
        raise invalid(f"{at.subject.name} is no agent of this node, so only its files can go back.")
    check_able(at.subject.agent, "fork", "go back in a conversation")
    if not turn.message_id:
        raise invalid(f"No message began turn {turn.number}, so only the files can go back to before it.")
