"""Full contexts, slow forks, shortened messages and exports."""

import re

import pytest
from playwright.sync_api import expect

from fakes.models import script
from tests.support.nodes import REAL_CLIS

COMPACTED = "The conversation was compacted here."


@pytest.mark.parametrize("programs", [pytest.param(REAL_CLIS, id="real", marks=pytest.mark.real)])
def test_a_fork_is_compacted_with_progress_and_its_source_only_when_asked(node, worker, model, app, monkeypatch):
    def held_summary(request, translate, answer=script.answer):
        step = answer(request, translate)
        step.hold = "summary" if step.text.startswith("SUMMARY") else None
        return step

    monkeypatch.setattr(script, "answer", held_summary)
    node.ask("worker", "the code word is heron")
    node.ask("worker", "small talk")

    app.open("worker").press("Fork")
    expect(app.sheet).to_contain_text(re.compile(r"\d+% full · \S+ of \S+ tokens"))
    expect(app.sheet).to_contain_text("A fork does not make the context smaller")
    app.sheet.get_by_role("switch", name="Compact the fork first").check()
    app.confirm_fork("scout", "What is the code word?")
    expect(app.sheet.get_by_role("status")).to_contain_text("Claude Code is compacting")
    model.release("summary")
    expect(app.replies.last).to_have_text("The code word is heron.")
    assert "echo: the code word is heron" not in model.wait_for("What is the code word?").text

    app.back()
    expect(app.open("worker").replies.last).to_have_text("echo: small talk")
    expect(app.messages).not_to_contain_text(COMPACTED)
    app.act("Conversation", "Compact")
    app.press("Compact", app.sheet)
    expect(app.messages).to_contain_text(COMPACTED)


def test_the_rest_of_a_shortened_reply_and_tool_call_is_shown_on_request(computer, node, app):
    reply, content = "🦆 " + "word " * 41_000 + "end of the reply", "line\\n" * 4000 + "end of the file"
    node.spawn(cli="claude", cwd=computer.project, name="worker", permissions="edit")
    node.ask("worker", f"WRITE: long.txt {content}\nSAY: {reply}")

    app.open("worker")
    expect(app.replies).not_to_contain_text("end of the reply")
    app.press("Show the rest", app.replies)
    expect(app.replies).to_have_text(reply)

    tool = app.messages.locator(".tool")
    tool.get_by_text("Write long.txt").click()
    expect(tool.locator(".added").last).not_to_have_text("+end of the file")
    app.press("Show the rest", tool)
    expect(tool.locator(".added").last).to_have_text("+end of the file")
    expect(tool.locator(".added")).to_have_count(4001)
    expect(tool.locator("button")).to_have_count(0)


def test_an_export_says_what_is_inside_and_holds_tool_output_only_when_asked(computer, node, app):
    (computer.project / "keys.txt").write_text("hunter2")
    computer.converse("claude", "RUN: cat keys.txt\nSAY: I have read it.", title="builder")
    contents = app.sheet.get_by_role("list", name="What is inside").get_by_role("listitem")

    def export():
        app.press("Export", app.sheet)
        expect(app.sheet.locator("pre")).to_contain_text("~/")
        path = computer.home / app.sheet.locator("pre").inner_text().removeprefix("~/")
        app.press("Done")
        return path.read_text()

    app.open("builder").act("Export")
    expect(contents).to_have_text(["2 messagesIncluded", re.compile("1 tool call.*Left out")])
    expect(app.sheet).to_contain_text("Nothing is uploaded")
    assert app.accessibility_findings() == []
    assert [file.name for file in node.home.rglob("*.md")] == ["SKILL.md"]
    plain = export()
    assert ("I have read it." in plain, "hunter2" in plain) == (True, False)

    app.act("Export")
    app.sheet.get_by_role("switch").check()
    expect(contents.last).to_contain_text("Included")
    assert "hunter2" in export()
