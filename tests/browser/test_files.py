"""Attaching files, reading an agent's folder, and stopping its commands, from the phone."""

import os
import sys
from pathlib import Path

import pytest
import segno
from playwright.sync_api import expect

from relay_protocol import RelayError
from relay_protocol.messages import MAX_ATTACHMENT_BYTES
from tests.support.fleet import run_allowed
from tests.support.processes import eventually

# It lets a number of bytes out, and then nothing more, as a signal that fades does.
FADING = """allowed => {
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (frame) { if ((allowed -= frame.length) > 0) send.call(this, frame); };
}"""
HOSTILE = '<svg xmlns="http://www.w3.org/2000/svg" onload="fetch(\'//a.test\')"><image href="//b.test/x"/></svg>'
README = f"# Notes\n\n![far](https://c.test/x.png) {HOSTILE}\n\nSee [the picture](../logo.png).\n"


def test_an_attachment_outlasts_a_reload_and_a_cut_and_one_past_the_limit_never_leaves(
    computer, model, node, worker, network, roaming_app
):
    app, content, large = roaming_app.open("worker"), os.urandom(600_000), computer.home / "large.bin"
    picker, draft = app.page.locator("input[type=file]"), app.page.locator(".foot").get_by_role("listitem")
    with large.open("wb") as sparse:
        sparse.truncate(MAX_ATTACHMENT_BYTES + 1)

    def held():
        return [path.stat().st_size for path in node.home.glob("uploads/*/*")]

    picker.set_input_files(large)
    expect(app.page.get_by_role("alert")).to_contain_text("large.bin is over 50 MB")
    assert held() == []

    app.page.evaluate(FADING, 250_000)
    app.press("Attach")
    with app.page.expect_file_chooser() as chooser:
        app.sheet.get_by_role("button", name="File").click()
    chooser.value.set_files({"name": "../build log.txt", "mimeType": "text/plain", "buffer": content})
    expect(draft.get_by_role("progressbar")).not_to_have_attribute("value", "0")
    assert app.accessibility_findings() == []
    network.cut()
    app.page.reload()
    [part] = node.home.glob("uploads/*/*")
    begun = part.stat()
    assert 0 < begun.st_size < len(content)

    expect(draft).to_contain_text("build log.txt")
    app.say("see the log")
    expect(app.messages.locator(".outgoing")).to_contain_text("build log.txt")
    app.page.reload()
    network.mend()
    path = Path(model.wait_for("see the log").prompt.rpartition("Attached file: ")[2])
    assert (path.parent.parent, path.stat().st_ino) == (Path(worker["home"]), begun.st_ino)
    assert path.read_bytes() == content

    app.press("build_log.txt", app.messages.get_by_role("article", name="You", exact=True))
    expect(app.sheet).to_contain_text("neither text nor a picture")
    app.press("Close")
    picker.set_input_files({"name": "dropped.txt", "mimeType": "text/plain", "buffer": b"never mind"})
    expect(draft).to_have_text("dropped.txt10 B")
    app.press("Remove dropped.txt")
    eventually(lambda: held() == [])


def test_files_open_from_a_reply_and_by_name_and_nothing_in_them_runs_and_a_server_is_stopped(computer, node, app):
    project = computer.project
    for folder in ("docs", "src"):
        (project / folder).mkdir()
    (project / "src/app.py").write_text("".join(f"line_{number} = {number}\r\n" for number in range(1, 301)))
    (project / "docs/notes.md").write_text(README)
    (project / "evil.svg").write_text(HOSTILE)
    (project / "out").symlink_to(computer.home)
    segno.make("picture").save(project / "logo.png", scale=4)
    node.spawn(cli="claude", cwd=project, name="worker")
    contents, search = app.sheet.get_by_role("region", name="Contents"), app.sheet.get_by_role("searchbox")

    app.open("worker").say("SAY: I changed `app.py:250` and docs/notes.md, not `os.path` or /etc/passwd.")
    expect(app.replies.get_by_role("button")).to_have_text(["app.py:250", "docs/notes.md"])
    app.press("app.py:250")
    expect(contents.locator("[aria-current]")).to_have_text("line_250 = 250")
    expect(contents.locator("[aria-current]")).to_be_in_viewport()
    expect(contents.locator("[aria-current] span")).to_have_text("250")
    app.press("Close")
    app.press("docs/notes.md")
    expect(contents.get_by_role("heading")).to_have_text("Notes")
    expect(contents.locator("img, svg, iframe")).to_have_count(0)
    app.press("the picture")
    expect(contents.get_by_role("img")).to_have_js_property("naturalWidth", 76)
    app.press("Open the folder above")
    expect(app.sheet.get_by_role("listitem").locator("bdi")).to_have_text(
        ["docs", "src", "evil.svg", "logo.png", "out"]
    )
    assert app.accessibility_findings() == []
    app.sheet.get_by_role("button", name="out").click()
    expect(app.sheet.get_by_role("alert")).to_contain_text("leads outside")
    app.press("Back", app.sheet)
    search.fill("EVIL")
    expect(app.sheet.get_by_role("listitem")).to_have_count(1)
    app.sheet.get_by_role("button", name="evil.svg").click()
    expect(contents).to_have_text(HOSTILE)
    app.press("Close")

    (project / "serve.py").write_text(
        "import signal, socket\ns = socket.create_server(('127.0.0.1', 0))\nsignal.pause()"
    )
    run_allowed(node, "worker", f"RUN: setsid {sys.executable} -IS serve.py >/dev/null 2>&1 &")
    [server] = eventually(lambda: [each for each in node.call("command.list") if each["ports"]])
    expect(app.page.locator(".foot")).to_contain_text(f"Port {server['ports'][0]['port']}")
    node.spawn(cli="claude", cwd=project, name="other")
    with pytest.raises(RelayError, match="other has no command"):
        node.call("command.stop", agent="other", id=server["id"])
    app.press(f"Stop {server['command']}")
    expect(app.page.locator(".foot")).not_to_contain_text("In the background")
    assert node.call("command.list") == []
