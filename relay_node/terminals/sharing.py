"""The terminals that this node shares: taking them in, finding one by name, and letting it go."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec
from anyio.abc import TaskGroup

from relay_node.agents.activity import Activity
from relay_node.agents.agent import Agent
from relay_node.agents.approvals import Approvals
from relay_node.agents.protected import installations, protected_paths
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.claims import Claims
from relay_node.errors import invalid
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Launch
from relay_node.harnesses.sharing import Offer, SharedSession, Terms
from relay_node.net.events import Events
from relay_node.process import processes
from relay_node.profiles.homes import AgentHome
from relay_node.profiles.profile import Profile
from relay_node.storage.home import Home
from relay_node.storage.logs import logged
from relay_node.storage.settings import Settings
from relay_node.terminals.notified import Notified
from relay_node.terminals.remembered import Entry, Remembered, matching
from relay_node.terminals.setup import Setup
from relay_node.terminals.terminal import SharedTerminal
from relay_node.turns.recording import Turns
from relay_protocol import RelayError, names
from relay_protocol import messages as m

ID_PREFIX = "t-"
MAX_TERMINALS = 200
_SETUP_SECONDS = 10
_RETURN_SECONDS = 15
_LOOK_SECONDS = 0.05
_ANOTHERS = "Another installation shares this terminal."


@dataclass
class Terminals:
    home: Home
    _settings: Settings
    _harnesses: Mapping[str, Harness]
    _setup: Setup
    _roster: Roster
    _catalog: Catalog
    _approvals: Approvals
    _claims: Claims
    _turns: Turns
    _events: Events
    _tasks: TaskGroup

    def __post_init__(self) -> None:
        chosen = self._settings.terminals
        self._terms = Terms(
            "full" if chosen.above_ceiling else self._settings.permission_ceiling,
            chosen.pi_permissions,
            lambda conversation: AgentHome.of_conversation(self.home, conversation).attachments,
        )
        self._by_key: dict[str, SharedTerminal] = {}
        self._named_for: dict[str, tuple[str, bool]] = {}
        self._joining = anyio.Lock()
        self.remembered = Remembered(self.home.terminals_folder / "shared.json")
        self.notified = Notified(self.home.terminals_folder / "notified.json")
        self._secret = self.home.key_pair("node").private
        self.installed = self._setup.is_installed()

    async def keep_sharing(self) -> None:
        for harness in self._harnesses.values():
            if harness.sharing:
                self._tasks.start_soon(harness.sharing.keep_looking, self)
        while True:
            await anyio.sleep(_SETUP_SECONDS)  # Another installation, or a command, may change the set-up.
            await self.follow_setup()

    async def follow_setup(self) -> None:
        self.installed = self._setup.is_installed()
        for terminal in list(self._by_key.values()):
            if not self.installed and not terminal.offer.invited:
                await self._let_go(terminal)

    async def share(self, offer: Offer) -> SharedSession:
        if offer.key not in self._by_key and self._claims.is_taken(offer.key):  # Cheap, as it will be offered again.
            raise HarnessError(_ANOTHERS)
        if not offer.invited and not self._setup.is_installed():
            raise HarnessError("This installation does not share terminals.")
        protected = await reading(lambda: protected_paths(installations(self.home)))
        async with self._joining:
            agent = self._attached_to(offer)
            if earlier := self._by_key.get(offer.key):
                if offer.by_hook:
                    return earlier.session
                if earlier.agent is agent:
                    replaced = earlier.session
                    self._turns.note_gap(earlier.id)
                    earlier.go_on_with(offer, session := self._session_for(offer, earlier, protected), self._tasks)
                    await replaced.close()
                    return session
                await self._let_go(earlier)
            if len(self._by_key) >= MAX_TERMINALS:
                raise HarnessError(f"This node shares its limit of {MAX_TERMINALS} terminals.")
            id = agent.record.id if agent else _id_for(offer.key)
            activity, harness = agent.activity if agent else Activity(id, self._events), self._harnesses[offer.cli]
            salt = hmac.digest(self._secret, f"questions of {offer.key}".encode(), "sha256").hex()
            terminal = SharedTerminal(
                id, offer, harness, agent, activity, self._approvals, self.notified, salt, self._terms, self._changed
            )
            terminal.session = self._session_for(offer, terminal, protected)
            if not agent:
                activity.on_turn = lambda working: self._turns.hear(terminal.as_worker(), working=working)
            if not self._claims.take(offer.key, offer.key):
                raise HarnessError(_ANOTHERS)
            self._by_key[offer.key] = terminal
            self._tasks.start_soon(self._follow, terminal)
        return terminal.session

    async def let_go_of(self, agent: Agent) -> None:
        """It has left its terminal, or the roster. A terminal that goes on joins again, as any other."""
        for terminal in [each for each in self._by_key.values() if each.agent is agent]:
            await self._let_go(terminal)

    def all(self) -> list[SharedTerminal]:
        """Those of attached agents too."""
        return [terminal for terminal in self._by_key.values() if terminal.session.session_id]

    def describe(self, terminal: SharedTerminal) -> m.Agent:
        return terminal.describe(self._settings.name)

    def with_id(self, id: str) -> SharedTerminal | None:
        return next((terminal for terminal in reversed(self.all()) if terminal.id == id), None)

    def conversation_of(self, id: str) -> str | None:
        """Not for an attached agent."""
        terminal = self.with_id(id)
        return terminal.session.session_id if terminal and not terminal.agent else None

    def on(self, conversation: str) -> SharedTerminal | None:
        return next((terminal for terminal in self.all() if terminal.session.session_id == conversation), None)

    def marked(self, found: m.Conversation) -> m.Conversation:
        terminal = self.on(found.session_id)
        state = terminal.state().state if terminal else found.state
        id, carries_on = terminal.id if terminal else None, found.session_id in self.remembered
        return msgspec.structs.replace(found, state=state, terminal_id=id, carries_on=carries_on)

    def any_works(self) -> bool:
        return any(terminal.state().state == "working" for terminal in self.all())

    def pids(self) -> set[int]:
        """The processes that the commands of shared terminals descend from."""
        return {pid for terminal in self._by_key.values() if (pid := terminal.session.pid)}

    async def find(self, reference: str) -> SharedTerminal | None:
        """A name on the roster comes first, and means a terminal only while its agent is attached."""
        if agent := self._roster.named(reference):
            return self.with_id(agent.record.id) if agent.record.terminal else None
        if (agent := self._roster.pinned_to(names.folded(reference))) and agent.awake:
            return None
        if not (found := self._matching(reference)):
            for terminal in self.all():  # A terminal does not say when it is given a title.
                await self._read_name(terminal)
            found = self._matching(reference)
        if len(found) > 1:
            raise ambiguous(reference, found, are_open=True)
        return self.with_id(found[0].terminal) if found else None

    def left_by(self, reference: str) -> list[Entry]:
        """What is remembered under a name. A terminal that has gone over to another installation is that one's."""
        found = self.remembered.called(reference)
        elsewhere = set(map(_id_for, self._claims.taken() - self._by_key.keys())) if found else set()
        return [entry for entry in found if entry.terminal not in elsewhere]

    def _session_for(self, offer: Offer, terminal: SharedTerminal, protected: tuple[str, ...]) -> SharedSession:
        launch = Launch(terminal.id, "", offer.home, Path("/"), Profile("full"), None, protected=protected)
        return offer.session(launch, terminal.listener(), self._terms)

    def _matching(self, reference: str) -> list[Entry]:
        entries = [Entry(each.session.session_id, each.id, each.title) for each in self.all()]
        as_shown = [Entry(each.session.session_id, each.id, each.name) for each in self.all()]
        return matching(entries, reference) or matching(as_shown, reference)

    def _attached_to(self, offer: Offer) -> Agent | None:
        for agent in self._roster.all():
            held = agent.record.terminal
            if held and offer.pid and agent.record.cli == offer.cli and processes.is_within(offer.pid, held.pid):
                return agent
        return None

    async def _follow(self, terminal: SharedTerminal) -> None:
        """If the node stops, nothing is told to have ended: the terminal goes on, and joins the next."""
        key, session = terminal.offer.key, None
        try:
            while session is not terminal.session:
                session = terminal.session
                with logged("terminal.not_followed"):
                    await session.run()
                with anyio.move_on_after(_RETURN_SECONDS):
                    while session is terminal.session and session.may_return:  # noqa: ASYNC110
                        await anyio.sleep(_LOOK_SECONDS)
        finally:
            del self._by_key[key]
            self._named_for.pop(key, None)
            self._claims.release(key)
        terminal.end()
        if terminal.agent:
            other = self.with_id(terminal.id)
            self._roster.show(terminal.agent, terminal=other.state() if other else None)
        elif conversation := terminal.session.session_id:
            self._events.publish(m.TerminalClosed(terminal.id, conversation))

    async def _let_go(self, terminal: SharedTerminal) -> None:
        while not terminal.closed.is_set():  # It may join again just now.
            await terminal.session.close()
            with anyio.move_on_after(_LOOK_SECONDS):
                await terminal.closed.wait()

    def _changed(self, terminal: SharedTerminal) -> None:
        key = terminal.offer.key
        if self._by_key.get(key) is not terminal or not (conversation := terminal.session.session_id):
            return None
        if terminal.agent:
            if terminal.last_words not in ("", terminal.agent.record.last_words) and not terminal.agent.removed:
                terminal.agent.amend(last_words=terminal.last_words, updated_at=terminal.updated_at)
            return self._roster.show(terminal.agent, terminal=terminal.state())
        self._events.publish(m.TerminalChanged(self.describe(terminal)))
        title = terminal.title or (terminal.first_words and terminal.name)
        self.remembered.note(Entry(conversation, terminal.id, title, terminal.offer.pid, terminal.joined_at))
        if self._named_for.get(key) != (moment := (conversation, terminal.working)):
            self._named_for[key] = moment
            self._tasks.start_soon(self._read_name, terminal)
        return None

    async def _read_name(self, terminal: SharedTerminal) -> None:
        conversation, before = terminal.session.session_id, (terminal.name, terminal.last_words)
        with logged("terminal.not_read"):
            saved = await reading(lambda: [*self._catalog.summarized(filter(None, [terminal.transcript()]))])
            title = (saved[0].summary.title if saved else None) or await reading(terminal.session.unsaved_title)
            if conversation == terminal.session.session_id:
                terminal.title = title or (None if saved else terminal.title)
                for found in saved:
                    terminal.first_words = found.summary.first_prompt or terminal.first_words
                    terminal.last_words = terminal.last_words or found.summary.last_words
        if before != (terminal.name, terminal.last_words):
            self._changed(terminal)


def _id_for(key: str) -> str:
    return f"{ID_PREFIX}{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def ambiguous(reference: str, found: list[Entry], *, are_open: bool) -> RelayError:
    """The id of a terminal that has gone on would mean another of its conversations."""
    what, lister = ("terminals", "ls") if are_open else ("conversations", "ls --all")
    return invalid(
        f"{len(found)} {what} match {names.bare(reference)}. Use the id of one: `relay-node {lister}` lists them.",
        candidates=[
            {
                "id": each.terminal if are_open else each.conversation,
                "session_id": each.conversation,
                "name": each.title,
            }
            for each in found[:20]
        ],
    )
