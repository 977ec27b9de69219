from playwright.sync_api import expect

from tests.support import acp


def test_what_a_configured_agent_cannot_do_is_absent_and_its_fork_says_what_it_is(world, computer, model, new_app):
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
    acp.check_messages(computer)
