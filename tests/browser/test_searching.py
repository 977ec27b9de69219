from playwright.sync_api import expect

from tests.support import transcripts


def test_a_word_in_the_middle_is_found_opened_at_its_message_and_forked_there(computer, app):
    source = computer.converse(
        "claude", "first", "Well. Use the Zoë <b>cache</b>.", transcripts.PROMPT, title="billing"
    )
    transcripts.repeat_last_turn("claude", computer.transcript("claude", source), 60)

    app.page.get_by_role("searchbox").fill("zoe")
    expect(app.row("billing")).to_contain_text("Agent: Use the Zoë <b>cache</b>.")
    expect(app.row("billing").locator("mark")).to_have_text("Zoë")
    assert app.accessibility_findings() == []
    app.open("billing")
    found = app.messages.locator("[aria-current]")
    expect(found).to_contain_text("echo: Well. Use the Zoë")
    expect(found).to_be_in_viewport()

    app.back()
    app.press("Fork billing there")
    app.confirm_fork("scout")
    expect(app.title).to_have_text("scout")
    expect(app.messages.get_by_role("article").last).to_contain_text("echo: Well. Use the Zoë")
