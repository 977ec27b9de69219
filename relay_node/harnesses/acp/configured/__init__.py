"""Any agent that the settings name. What it cannot do by itself, it is given as one message of its history."""

import base64
import itertools
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import anyio

from relay_node.harnesses import display
from relay_node.harnesses.acp.choices import Choices
from relay_node.harnesses.acp.configured import journal
from relay_node.harnesses.acp.configured.journal import Journals, Line
from relay_node.harnesses.acp.configured.program import ConfiguredProgram
from relay_node.harnesses.acp.converting import AcpConverter
from relay_node.harnesses.acp.harness import AcpHarness, Command
from relay_node.harnesses.acp.history import Record
from relay_node.harnesses.acp.link import Link, Refused
from relay_node.harnesses.acp.margins import UNSHOWN, unshown
from relay_node.harnesses.acp.protocol import Offer
from relay_node.harnesses.acp.session import instructions_for
from relay_node.harnesses.acp.tools import Tools
from relay_node.harnesses.converter import Converter, messages_for
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.importing import write_import
from relay_node.harnesses.neutral import Recollection, picture
from relay_node.harnesses.session import Blank, Fork, Import, Launch, Prompt, Resume
from relay_node.harnesses.wire import Json
from relay_node.process.children import StartChild
from relay_node.storage.settings import AgentSettings
from relay_protocol.messages import Message

_RETOLD_BYTES = 240_000
"""Its window is not known. This is a little more than a conversion keeps in that case."""
_RETOLD = "This is the conversation so far, a message on each line. You are its assistant, and go on from here."


class Configured(AcpHarness):
    program: ConfiguredProgram
    history: Journals
    tools = Tools()
    answers_anything = False

    def __init__(
        self, name: str, environ: Mapping[str, str], settings: AgentSettings | None, start: StartChild
    ) -> None:
        super().__init__(ConfiguredProgram(name, environ, settings, start, self._ask_offer))
        self.history = Journals(name, self.margins)
        self._asks_first = settings is None or settings.asks_first

    @cached_property
    def converter(self) -> Converter:
        return AcpConverter(self.history, self.margins, journal.lines, _takes_pictures=False)

    @property
    def takes_images(self) -> bool:
        return self.program.offer is None or self.program.offer.takes_images

    @property
    def has_models(self) -> bool:
        return self.program.has_models

    @property
    def why_only_full(self) -> str | None:
        if self._asks_first:
            return None
        name = self.program.name
        return (
            f"{name} runs its own tools, so it counts as `full`. If it always asks before it changes anything, "
            f"set `asks_first = true` under [acp.{name}] in config.toml, and restart the node."
        )

    def retells(self, origin: Fork | Import | None = None, *, elsewhere: bool = False) -> bool:
        """An agent's own fork takes no place to start from, and may ignore the folder that it is given."""
        if not (self.program.offer and self.program.offer.has("fork")) or elsewhere or isinstance(origin, Import):
            return True
        return origin is not None and bool(origin.mark or not self.history.about(origin.transcript).session)

    def command(self, launch: Launch | None) -> Command:
        return Command(launch.arguments if launch else (), {})

    async def open(self, link: Link, launch: Launch, named: Callable[[str], None]) -> Json:
        self.program.remember(offer := await link.greet())
        origin = (await self.beginning(launch)).origin
        if isinstance(origin, Resume):
            named(id := origin.transcript.session_id)
            if offer.resumes and (session := await self._session_of(origin.transcript)):
                with suppress(Refused):  # It may have cleaned up.
                    return await link.resume(session, launch.cwd)
        else:
            named(id := (isinstance(origin, Import) and launch.session_id) or self.new_conversation_id())
            await anyio.to_thread.run_sync(self._write, origin, Blank(id, launch.cwd, launch.home))
        if isinstance(origin, Fork):
            elsewhere = not await self.is_in(origin.transcript, launch.cwd)
            if not await anyio.to_thread.run_sync(partial(self.retells, origin, elsewhere=elsewhere)):
                opened = await link.fork(await self._session_of(origin.transcript) or "", launch.cwd)
                self.history.add(id, Line(session=opened["sessionId"]))
                return opened
        (choices := Choices()).follow(opened := await link.new(launch.cwd))
        self.program.remember(offer, bool(choices.models()))
        if origin:
            await anyio.to_thread.run_sync(self._retell, id, launch)
        return opened

    def entitle(self, home: Path, conversation: str, title: str) -> list[Json]:
        self.history.add(conversation, Line(title=title))
        return []

    def note_prompt(self, conversation: str, session: str, prompt: Prompt, carried: list[str]) -> None:
        """With its first prompt, the agent's conversation has all that ours has."""
        images = (picture(image.media_type, base64.b64encode(image.data).decode()) for image in prompt.images)
        texts = [*(text for text in carried if not text.startswith(UNSHOWN)), prompt.text]
        record = Record(prompt.id, "user", time.time(), texts, pictures=list(filter(None, images)))
        self.history.add(conversation, Line(session=session))
        self.history.add(conversation, Line(record=record))

    def note_message(self, conversation: str, message: Message) -> None:
        texts, after = ([message.text], []) if message.role == "assistant" else ([], [message])
        self.history.add(conversation, Line(record=Record(message.id, "assistant", message.at or 0, texts, after)))

    async def _ask_offer(self) -> Offer:
        async with self.asked() as link:
            return await link.greet()

    async def _session_of(self, transcript: Transcript) -> str | None:
        return (await anyio.to_thread.run_sync(self.history.about, transcript)).session

    def _write(self, origin: Fork | Import | None, blank: Blank) -> None:
        if not isinstance(origin, Import):
            records = list(self.history.records_to(origin.transcript, origin.mark)) if origin else []
            origin = Import(partial(journal.lines, reversed(records)))
        write_import(origin, blank, self.history.file_of(blank.session_id))

    def _retell(self, conversation: str, launch: Launch) -> None:
        """For a conversation of the agent's that has nothing yet. It gets the node's latest brief again too."""
        [transcript], name = self.history.find(launch.home, conversation), self.program.name
        waiting = [held.text for held in self.history.waiting(transcript, self.margins.read(conversation))]
        self.margins.note_delivered(conversation, [text for text in waiting if text.startswith(UNSHOWN)])
        whole = Recollection(name, name).fitted(self.converter.read(transcript, None), _RETOLD_BYTES, pictures=False)
        said = [json.dumps({each.role: each.text}, ensure_ascii=False) for each in messages_for(whole, time.time())]
        parts = [_RETOLD, *said] if said else []
        if isinstance(launch.origin, Resume):
            prompts = (record for record in self.history.records(transcript) if record.role == "user")
            briefs = (text for record in prompts for text in record.texts if text.startswith(display.BRIEF_OPEN))
            parts += itertools.islice(briefs, 1)
        instructions = None if isinstance(launch.origin, Import) else instructions_for(launch)
        for text in filter(None, (instructions, unshown("\n".join(parts)) if parts else None)):
            self.margins.hold(conversation, text)
        if said:
            self.history.add(conversation, Line(session=""))
            told = f"{name} could not take this conversation up itself, so it is given it as one message."
            self.note_message(conversation, display.note(f"retold-{whole.entries[-1].at}", "notice", told, time.time()))
