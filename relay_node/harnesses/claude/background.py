"""The commands and sub-agents of one Claude Code process that go on between its turns."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from relay_node.harnesses import display, shells
from relay_node.harnesses.claude.wrappers import ending_id
from relay_node.harnesses.wire import Json
from relay_protocol.messages import Message

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_WRAPPED = "&& eval "
"""Before a command, in the script that Claude Code runs it with."""
_ENDINGS = {"completed": "has finished", "failed": "has failed"}


class Background(msgspec.Struct):
    has_scheduled: bool = False
    """It stays true: Claude Code does not report when the last of them has run or been called off."""
    running: list[Json] = []
    unreported: dict[str, Json] = {}

    @property
    def descriptions(self) -> tuple[str, ...]:
        scheduled = ("Something that it has scheduled",) if self.has_scheduled else ()
        return (*map(_description, self.running), *scheduled)

    @property
    def subagents(self) -> list[str]:
        return [task["task_id"] for task in self.running if task.get("task_type") != "local_bash"]

    def changed(self, tasks: list[Json]) -> None:
        self.running = [task for task in tasks if not task.get("ambient")]
        self.unreported |= {task["task_id"]: task for task in self.running}

    def ended(self, notification: Json) -> list[Message]:
        """Work in the foreground is notified too, but its tool call tells of that."""
        task = self.unreported.pop(notification["task_id"], None)
        return [_ending(task, _ENDINGS.get(notification["status"], "was stopped"))] if task else []

    def cut_off(self) -> list[Message]:
        return [_ending(task, "ended with the agent's process") for task in self.running]


def _description(task: Json) -> str:
    return display.one_line(str(task.get("description") or task["task_id"]), 80)


def _ending(task: Json, how: str) -> Message:
    id = ending_id(task.get("run_id") or task["task_id"])
    return display.note(id, "background", f'"{_description(task)}", which ran in the background, {how}.', time.time())


def command_in(argv: Sequence[str]) -> str:
    _, wrapped, rest = (script := shells.script_in(argv)).partition(_WRAPPED)
    return (wrapped and shells.word_at(rest, 0)) or script


def is_helper(process: psutil.Process) -> bool:
    """Hooks and servers get this variable, and what a mod starts writes to a socket. It blocks."""
    if _WRAPPED in shells.script_in(process.cmdline()):
        return False
    return "CLAUDE_PROJECT_DIR" in process.environ() or any(each.fd == 1 for each in process.net_connections("unix"))


def outputs_of(pid: int) -> set[str]:
    """A command writes to a file that is named after its task. It blocks."""
    with suppress(psutil.Error):
        return {Path(file.path).stem for file in psutil.Process(pid).open_files()}
    return set()
