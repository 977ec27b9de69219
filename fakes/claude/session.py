"""The state of one Claude Code process, and the messages by which it reports and asks."""

import argparse
import asyncio
import json
import os
from collections.abc import AsyncIterator
from pathlib import Path

from fakes import runtime
from fakes.claude.permissions import Permissions
from fakes.claude.presence import Presence
from fakes.claude.transcript import SYNTHETIC, Transcript
from fakes.wire import Json, new_uuid

MODELS = {
    "default": "claude-opus-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
}
EFFORTS = ("low", "medium", "high", "xhigh", "max")


class Session:
    def __init__(
        self,
        home: Path,
        flags: argparse.Namespace,
        transcript: Transcript,
        version: str,
        *,
        logged_in: bool,
        may_bypass: bool,
    ) -> None:
        self.home = home
        self.flags = flags
        self.transcript = transcript
        self.version = version
        self.logged_in = logged_in
        self.may_bypass = may_bypass
        self.set_model(flags.model or transcript.model())
        self.set_effort(flags.effort)
        self.permissions = Permissions(flags.permission_mode, home / "plans" / f"{transcript.session_id}.md")
        self.permissions.launched = json.loads(flags.settings or "{}").get("permissions", {})
        self.permissions.folders += [
            *flags.add_dir,
            *map(Path, self.permissions.launched.get("additionalDirectories", ())),
        ]
        self.mode_before_plan = "default"
        self.queue: list[Json] = []  # Prompts that no turn has taken yet.
        self.answers: dict[str, asyncio.Future[Json]] = {}
        self._presence = Presence(home, version)
        transcript.title = flags.name or transcript.title
        transcript.close_open_turn()

    def set_model(self, model: str | None) -> None:
        name = model or "default"
        self.model = MODELS.get(name, name)

    def set_effort(self, effort: str | None) -> None:
        self.effort = effort if effort in EFFORTS else "medium"

    def set_mode(self, mode: str) -> None:
        if mode != self.permissions.mode:
            self.mode_before_plan, self.permissions.mode = self.permissions.mode, mode
            self.emit("system", subtype="status", status=None, permissionMode=mode)

    def set_status(self, status: str) -> None:
        self._presence.update(self.transcript.session_id, self.transcript.title, status)

    def request(self, messages: list[Json]) -> AsyncIterator[Json]:
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        body = {"model": self.model, "output_config": {"effort": self.effort}, "messages": messages}
        if system := self.transcript.system_prompt():
            body["system"] = [{"type": "text", "text": system}]
        headers = {"x-claude-code-session-id": self.transcript.session_id}
        return runtime.model_events(url, {**body, "stream": True}, headers)

    def attach_context(self) -> None:
        """The system prompt is recorded once for a conversation. Skills are listed again when they have changed."""
        flags, chain = self.flags, self.transcript.chain
        file = flags.append_system_prompt_file
        text = flags.append_system_prompt or (Path(file).read_text() if file else "")
        models = {record["message"].get("model") for record in chain if record["type"] == "assistant"}
        if text and models <= {None, SYNTHETIC}:  # A converted conversation has replies, but none of a model's.
            self.record("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": [text]})
        files = [(plugin, file) for plugin in flags.plugin_dir for file in sorted(plugin.glob("skills/*/SKILL.md"))]
        skills = "\n".join(f"- {plugin.name}:{file.parent.name}" for plugin, file in files)
        listing = {"type": "skill_listing", "content": skills}
        if skills and not any(record.get("attachment") == listing for record in chain):
            rendered = [{"content": f"<system-reminder>\n{skills}\n</system-reminder>"}]
            self.record("attachment", attachment=listing, rendered=rendered, renderedRole="system")

    def emit(self, kind: str, **fields: object) -> None:
        runtime.emit({"type": kind, "uuid": new_uuid(), **fields, "session_id": self.transcript.session_id})

    def report(self, prompts: list[Json], state: str) -> None:
        for prompt in prompts:
            if "uuid" in prompt:
                self.emit("command_lifecycle", command_uuid=prompt["uuid"], state=state)

    def replay(self, message: Json, uuid: str | None = None) -> None:
        if self.flags.replay_user_messages:
            self.emit("user", message=message, parent_tool_use_id=None, uuid=uuid or new_uuid(), isReplay=True)

    def record(self, kind: str, **fields: object) -> Json:
        record = self.transcript.add(kind, **fields, version=self.version)
        self.transcript.save()
        return record

    def note_command(self, name: str, arguments: str, output: str, uuid: str | None = None) -> None:
        """Add a slash command to the history, in user records that nobody typed."""
        caveat = "<local-command-caveat>The user ran the next command directly.</local-command-caveat>"
        command = (
            f"<command-name>/{name}</command-name>\n<command-message>{name}</command-message>\n"
            f"<command-args>{arguments}</command-args>"
        )
        self.transcript.add("user", message={"role": "user", "content": caveat}, isMeta=True)
        self.transcript.add("user", message={"role": "user", "content": command}, uuid=uuid or new_uuid())
        if output:
            message = {"role": "user", "content": f"<local-command-stdout>{output}</local-command-stdout>"}
            self.replay(message, self.transcript.add("user", message=message)["uuid"])

    async def ask(self, request: Json) -> Json:
        request_id = new_uuid()
        self.answers[request_id] = asyncio.get_running_loop().create_future()
        self.set_status("waiting")
        runtime.emit({"type": "control_request", "request_id": request_id, "request": request})
        try:
            return await self.answers[request_id]
        except asyncio.CancelledError:
            runtime.emit({"type": "control_cancel_request", "request_id": request_id})
            raise
        finally:
            del self.answers[request_id]
            self.set_status("busy")
