import time

from playwright.sync_api import expect

from fakes.models.plan import Plan
from tests.support.fleet import on_real_clis


@on_real_clis
def test_what_is_left_shows_beside_a_choice_and_an_agent_is_told_to_go_on_later(computer, model, node, app):
    for other in ("claude", "pi"):
        (computer.bin / other).unlink()
    model.plan = Plan(42, int(time.time()) + 3600)
    node.spawn(cli="codex", cwd=computer.project, name="builder")
    node.ask("builder", "hello")

    app.press("New agent")
    expect(app.sheet).to_contain_text("Codex: 58% left, resets")
    app.press("Close", app.sheet)
    app.page.get_by_role("link", name="Settings").click()
    app.press("Show the usage on desk")
    app.sheet.get_by_label("Agent").check()
    expect(app.sheet.get_by_role("row", name="builder").get_by_role("cell")).to_have_text(["100", "0", "10"])
    expect(app.sheet.get_by_label("Quota of Codex")).to_contain_text("90% left")
    assert app.accessibility_findings() == []
    app.press("Close", app.sheet)
    app.back()

    model.plan.used_percent = 100
    app.open("builder").say("more")
    app.press("Go on at the reset")
    expect(app.page.get_by_text("It goes on by itself at")).to_be_visible()
    assert node.agent("builder")["goes_on_at"] > model.plan.resets_at
    app.press("Cancel")
    expect(app.button("Go on at the reset")).to_be_visible()
    assert node.agent("builder")["goes_on_at"] is None
