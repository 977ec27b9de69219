"""The harnesses' own terminal interfaces, in a tmux server of the test's own."""

import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from relay_protocol.messages import TurnEnded
from tests.support.processes import eventually

# For each harness: the flags with which it asks before a command, and what it shows when it is ready and when it asks.
ASKING = {"claude": ("--permission-mode", "default"), "codex": ("-s", "read-only", "-a", "on-request"), "pi": ()}
READY = {"claude": "for shortcuts", "codex": "mock-model", "pi": "mock-model"}
DIALOG = {"claude": "Do you want to proceed?", "codex": "Would you like to", "pi": "Allow bash?"}
_REFUSED_IN_A_TURN = "while a task is in progress"  # Codex shows a reply before its turn has ended.
_RESTS_BETWEEN_TRIES = 10


class Tmux:
    def __init__(self, env):
        self._env = env

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("kill-server")

    def __call__(self, *arguments):
        while True:
            done = subprocess.run(["tmux", *arguments], env=self._env, capture_output=True, text=True)
            if "server exited unexpectedly" not in done.stderr:  # It was on its way out, with its last window.
                return done.stdout

    @property
    def screen(self):
        return self("capture-pane", "-p")

    def shows(self, text):
        self._wait(lambda: text in self.screen, f"No {text!r}")

    def hides(self, text):
        self._wait(lambda: text not in self.screen, f"Still {text!r}")

    def submit(self, text):
        """With one Enter, since a second could answer the menu or the dialog that the first has opened."""
        self._paste(text)
        self("send-keys", "Enter")

    def enter(self, text, until, *, confirming=True):
        """Submit a text, and wait for its effect. `confirming` presses Enter at whatever stands in the way."""
        refusals = self.screen.count(_REFUSED_IN_A_TURN)

        def try_again():
            nonlocal refusals
            if (now := self.screen.count(_REFUSED_IN_A_TURN)) > refusals:
                refusals = now
                self("send-keys", "C-u")
                self.submit(text)
            elif confirming:
                self("send-keys", "Enter")

        self.submit(text)
        self._insist(try_again, until, f"{text!r} had no effect")

    def press_until(self, key, until):
        """A dialog ignores keys for its first moment. `until` should look at the screen, which is the first to tell."""
        self("send-keys", key)
        self._insist(lambda: self("send-keys", key), until, f"{key} had no effect")

    def _paste(self, text):
        """After typed keys, Codex takes an Enter for part of a paste, and Pi for the choice of a completion."""
        before = self.screen
        self("set-buffer", "--", text, ";", "paste-buffer", "-p")
        self._wait(lambda: text.splitlines()[-1] in (now := self.screen) and now != before, f"No {text!r}")

    def _insist(self, try_again, until, failure):
        """Only time in which the program has nothing to do counts, so a slow one gets no key twice."""
        rests = 0

        def look():
            nonlocal rests
            rests += self._is_at_rest()
            if not (value := until()) and rests >= _RESTS_BETWEEN_TRIES:
                rests = 0
                try_again()
            return value

        self._wait(look, failure)

    def _is_at_rest(self):
        pid = self("list-panes", "-F", "#{pane_pid}").strip()
        with suppress(OSError):
            threads = Path(f"/proc/{pid}/task").glob("*/stat")
            return not any(stat.read_text().rpartition(") ")[2][0] in "RD" for stat in threads)
        return False

    def _wait(self, condition, failure):
        try:
            eventually(condition)
        except AssertionError:
            raise AssertionError(f"{failure} in:\n{self.screen}") from None


@contextmanager
def turn_that_adds(node, id, repo, *paths):
    """The turn inside is on record with these files and its prompt, and without what the person wrote before it."""

    def turn_ended():
        new = node.call("turn.list", source=id)[len(earlier) :]
        return new and new[0]["ended_at"] and new[0]

    earlier = node.call("turn.list", source=id)
    repo.write({"a.txt": "the person's own\n"})
    yield
    turn = eventually(turn_ended)
    files = node.call("changes.list", source=id, turn=turn["id"])["files"]
    assert [(file["path"], file["status"]) for file in files] == [(path, "added") for path in paths]
    assert paths[0] in turn["prompt"]


@contextmanager
def line_cut(node):
    """Claude Code or Pi has to tell something meanwhile. It then loses its line, and joins again."""

    def sockets():
        return [each for each in psutil.Process(node.process.pid).net_connections("unix") if socket.name in each.laddr]

    socket = node.home / "terminals.sock"
    away = socket.rename(socket.with_suffix(".away"))
    try:
        yield
        eventually(lambda: len(sockets()) == 1)  # The one that listens.
    finally:
        away.rename(socket)


def card_after(node, act):
    """Return the one approval that waits, which has the same id and mark once `act()` has replaced the node."""
    [before] = node.until(lambda: node.call("approval.list"))
    act()
    [after] = node.until(lambda: node.call("approval.list"))
    assert (after["id"], after["mark"]) == (before["id"], before["mark"])
    return after


def outcomes_of(node, act):
    """Of the turns whose end the node published while `act()` ran."""
    return [event.result.outcome for event in node.events_of(act) if isinstance(event, TurnEnded)]


def with_first_start_answered(computer):
    computer.env |= {"TMUX_TMPDIR": computer.env["TMPDIR"], "TERM": "xterm-256color"}
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(computer.project): {"hasTrustDialogAccepted": True}},
    }
    (computer.home / ".claude.json").write_text(json.dumps(answers))
    with (computer.codex_home / "config.toml").open("a") as config:
        config.write(f'\n[projects."{computer.project}"]\ntrust_level = "trusted"\n')
    return computer
