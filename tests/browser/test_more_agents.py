from playwright.sync_api import expect

from tests.support import acp


def test_what_a_configured_agent_cannot_do_is_absent_and_its_fork_says_what_it_is(
    world, computer, model, repo, new_app
):
    acp.install(computer, acp.FAKE, model.url)
    node = world.installation(computer)
    node.settings('permission_ceiling = "full"' + acp.settings_for(abilities="", asks_first=False))
    node.up().spawn(cli=acp.FAKE, cwd=computer.project, name="worker")
    node.ask("worker", "the code word is heron")
    app = new_app().pair(node).open("worker")

    expect(app.button("Attach a file")).to_be_visible()
    app.press("Fork")
    expect(app.sheet).to_contain_text("acme cannot fork, so the new agent gets the history as one message.")
    expect(app.sheet).to_contain_text("acme runs its own tools, so it always has full permissions.")
    expect(app.sheet.get_by_role("group", name="Permissions")).to_have_count(0)
    expect(app.button("Change the model")).to_have_count(0)
    app.confirm_fork("scout", "The code word?")

    expect(app.replies.last).to_have_text("The code word is heron.")
    app.back()
    expect(app.row("scout")).to_contain_text("Retold from worker")

    app.open("worker").act("Set-up", "Model and permissions")
    expect(app.sheet).to_contain_text("acme runs its own tools")
    expect(app.sheet.get_by_text("Asking which models")).to_have_count(0)
    expect(app.sheet.get_by_role("group", name="Model")).to_have_count(0)
    app.page.keyboard.press("Escape")
    app.act("Try several ways")
    expect(app.sheet).to_contain_text("acme runs its own tools")
    for way in app.sheet.get_by_role("textbox").all():
        way.fill("The code word?")
    app.press("Start 2 forks", app.sheet)

    for name in ("worker-try-1", "worker-try-2"):
        expect(app.page.get_by_role("main").get_by_role("region", name=name)).to_contain_text("The code word is heron.")
    acp.check_messages(computer)
