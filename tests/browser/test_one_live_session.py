"""A plain `claude`, `codex` or `pi` in a real terminal, used from the desk and from the app at once."""

from contextlib import nullcontext

import psutil
import pytest
from playwright.sync_api import expect

from tests.harnesses.codex.desk import shared_server
from tests.support.nodes import NPM_CLIS
from tests.support.processes import alive, eventually
from tests.support.terminals import ASKING, DIALOG, READY, Tmux, with_first_start_answered

pytestmark = [pytest.mark.real, pytest.mark.timeout(300)]


@pytest.fixture
def programs():
    return NPM_CLIS


@pytest.fixture
def computer(computer):
    return with_first_start_answered(computer)


@pytest.fixture
def tmux(cli, computer):
    with shared_server(computer) if cli == "codex" else nullcontext(), Tmux(computer.env) as tmux:
        yield tmux


@pytest.mark.thorough_but("claude")
def test_the_desk_and_the_phone_share_one_session(cli, computer, model, node, app, tmux):
    def told(prompt):
        return [request for request in model.requests if request.prompt == prompt and not request.results]

    def dialog_is_open():
        return DIALOG[cli] in tmux("capture-pane", "-p")

    project, card = computer.project, app.page.get_by_role("button", name="Allow", exact=True)
    node.json("terminals", "install")
    tmux("new-session", "-d", "-x", "150", "-y", "50", "-c", project, cli, *ASKING[cli])
    tmux.shows(READY[cli])
    tmux.enter("the code word is heron", until=lambda: told("the code word is heron"))
    [terminal] = node.until(lambda: [each for each in node.call("terminal.list") if "heron" in each["last_words"]])
    app.open(terminal["name"])
    expect(app.replies).to_have_text(["echo: the code word is heron"])

    # The phone answers, and the terminal's dialog closes.
    app.say("ESCALATE: touch from-phone")
    eventually(dialog_is_open)
    card.click()
    eventually(lambda: (project / "from-phone").exists() and not dialog_is_open())
    expect(app.status).to_contain_text("Idle")

    # The node restarts under the next prompt. The desk answers, and the card closes.
    app.say("ESCALATE: touch from-desk")
    eventually(dialog_is_open)
    expect(card).to_be_visible()
    node.restart(kill=True)
    assert node.approval()["agent_id"] == terminal["id"]
    app.page.get_by_text("touch from-desk").last.wait_for()
    expect(card).to_be_enabled()
    tmux("send-keys", "Enter")
    expect(card).to_have_count(0)
    eventually((project / "from-desk").exists)
    expect(app.status).to_contain_text("Idle")

    # A message goes past a half-typed one.
    tmux("send-keys", "-l", "half a thought")
    tmux.shows("half a thought")
    app.say("What is the code word?")
    expect(app.replies.last).to_have_text("The code word is heron.")
    tmux.shows("What is the code word?")
    tmux.shows("half a thought")
    assert len(told("What is the code word?")) == 1
    assert not any("half a thought" in request.text for request in model.requests)
    expect(app.messages.get_by_text("What is the code word?")).to_have_count(1)

    # Stop ends a command.
    app.say("ESCALATE: sh -c 'echo $$ > pid; exec sleep 600'")
    card.click()
    command = psutil.Process(int(eventually(lambda: (project / "pid").exists() and (project / "pid").read_text())))
    app.press("Stop")
    eventually(lambda: not alive([command]))
    expect(app.status).to_contain_text("Idle")

    assert computer.transcripts() == {computer.transcript(cli, terminal["session_id"])}
    assert node.call("agent.list") == []
