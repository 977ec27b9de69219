from playwright.sync_api import expect


def test_the_sheet_converts_and_an_agent_out_of_quota_goes_on_elsewhere_in_one_tap(model, node, worker, app):
    node.ask("worker", "the code word is heron\nRUN: echo from-a-tool")
    app.open("worker").press("Fork")

    app.sheet.get_by_role("radio", name="Codex").check()
    expect(app.sheet).to_contain_text("thinking is left out")
    expect(app.sheet).to_contain_text("Codex's default")
    assert app.accessibility_findings() == []
    app.confirm_fork("scout", "The code word?")

    expect(app.replies.last).to_have_text("The code word is heron.")
    expect(app.page.locator(".foot")).to_contain_text("Converted from Claude Code to Codex")
    expect(app.messages).not_to_contain_text("Earlier tool call")
    assert node.agent("scout")["cli"] == "codex"

    app.say("paint the shed\nFAIL: 429")
    app.press("Go on in Pi")

    expect(app.title).to_have_text("scout-fork")
    assert node.agent("scout-fork")["cli"] == "pi"
    request = model.wait_for("its last request is now yours")
    assert request.text.index("from-a-tool") < request.text.index("paint the shed")
