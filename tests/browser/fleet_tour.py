"""The screens of a fleet, for `tests.browser.screenshots`."""

from playwright.sync_api import expect

from fakes.engine import Engine
from tests.browser.fleet import drop_mail, sign
from tests.support.fleet import add_skill, allowing, run_allowed

REVIEW = "Review the refund change"
SEARCH = "Speed up order search"
LEDGER = "Keep refunds and charges together"
SCRIPTS = {
    "[relay-node] The owner has split": "SAY: I have handed the refunds over, with my notes.",
    "[relay-node] Mail from": "SAY: Partial refunds now round once.",
    "[relay-node] You have not checked in": "SAY: Invoices are sent at midnight.",
    LEDGER: "SAY: Refunds and charges now share one ledger.",
    REVIEW: "DELEGATE: Read the tests\nDELEGATE: Check the migration\nSAY: Two findings, both in refunds.py.",
    SEARCH: "SAY: Search now takes 40 ms, down from 2 s.",
}
CHECK_IN = 'RUN: echo "$RELAY_NODE_IDENTITY checked in" > "$RELAY_NODE_AGENT_HOME/status"\nSAY: I have the refunds now.'


def tour(app, node, computer, shop, shoot):
    node.settings('claude.arguments = { no-web = ["--disallowedTools", "WebFetch"], verbose = ["--verbose"] }')
    node.json("restart")
    node.call("class.save", name="reviewer", description="Reads and comments", cli="claude", permissions="read-only")
    node.call("layer.write", instructions="Run the tests before you say that something works.\n")
    add_skill(node.call("layer.get")["folder"], "release", "Tag and publish a version")
    node.spawn(cli="claude", cwd=shop, name="checkout", group="Payments", permissions="edit")
    node.spawn(agent_class="reviewer", cwd=shop, name="critic", group="Payments")
    node.spawn(cli="codex", cwd=shop, name="search")
    node.spawn(cli="pi", cwd=shop, name="nightly", group="Chores", start=False)
    node.ask("checkout", LEDGER)
    node.ask("search", SEARCH)
    run_allowed(node, "critic", REVIEW)
    app.pair(node).roster.get_by_role("button", name="Chores 1").click()
    tour_specialists(app, node, computer, shop, shoot)
    tour_menus(app, shoot)
    tour_feed(app, node, shop, shoot)
    tour_settings(app, node, shoot)


def tour_specialists(app, node, computer, shop, shoot):
    app.open("checkout").press("Fork")
    app.sheet.get_by_label("Name").fill("refunds")
    app.sheet.get_by_role("switch", name="Split off a specialist").check()
    app.sheet.get_by_label("Role").fill("Refunds and disputes")
    shoot(app, "split", app.sheet.get_by_text("% full"))
    app.sheet.get_by_label("Task").fill(CHECK_IN)
    app.press("Split off")
    expect(app.title).to_have_text("refunds")
    allowing(node, lambda: "I have the refunds" in node.agent("refunds")["last_words"])
    drop_mail(node, "critic", "To: @refunds\nA partial refund rounds down twice. See refunds.py.")
    shoot(app, "mail-card", app.button("Deliver"))
    app.back()
    shoot(app, "mail-waits", app.row("refunds").get_by_text("Mail waits"))
    app.roster.get_by_role("button", name="Mail for refunds").click()
    expect(app.button("Deliver")).to_be_enabled()
    shoot(app, "mail-sheet", app.sheet)
    app.press("Deliver")
    shoot(app, "mail", app.open("refunds").replies.get_by_text("round once"))
    app.back()
    with computer.open("claude", title="invoices", cwd=shop) as terminal:
        terminal.say("SAY: Invoices are sent at midnight.")
        app.open("invoices").press("Fork")
        app.sheet.get_by_label("Name").fill("tax")
        app.sheet.get_by_role("switch", name="Split off a specialist").check()
        app.sheet.get_by_label("Role").fill("Tax rates")
        app.press("Split off")
        shoot(app, "heads-up", app.button("I have pasted it"))
        app.press("Close")
        shoot(app, "flagged", app.page.get_by_role("alert"))
        app.act("Identity")
        shoot(app, "identity", app.sheet)
        app.press("Close")
        app.back()
        shoot(app, "flagged-row", app.row("tax"))
    node.call("agent.remove", agent="tax")


def tour_menus(app, shoot):
    for each in ("checkout", "refunds"):
        expect(app.row(each)).to_contain_text("Idle")
    app.roster.locator(".scroller").evaluate("list => list.scrollTo(0, 0)")
    shoot(app, "groups", app.row("critic").get_by_text("Check the migration"))
    app.act("Clone options", on="checkout")
    shoot(app, "clone", app.sheet.get_by_text("Custom"))
    app.choose("Custom")
    shoot(app, "custom-clone", app.sheet.get_by_label("Class"))
    app.press("Close")
    app.act("Set-up", on="checkout")
    shoot(app, "set-up", app.sheet.get_by_text("Rename"))
    app.choose("Class and settings")
    shoot(app, "agent-settings", app.sheet.get_by_text("no-web"))
    app.press("Close")
    app.press("Actions for the group Payments")
    shoot(app, "group-menu", app.sheet)
    app.choose("Select")
    shoot(app, "selection", app.button("Done"))
    app.press("Group")
    shoot(app, "group", app.sheet)
    app.press("Close")
    app.press("Clear")
    shoot(app, "clear", app.sheet)
    app.press("Close")
    app.press("Done")
    app.press("New agent")
    app.sheet.get_by_label("Class").select_option("reviewer")
    shoot(app, "new-from-class", app.sheet)
    app.press("Close")


def tour_feed(app, node, shop, shoot):
    phantom = node.agent("critic")["identity"][:-2] + "09"
    drop_mail(node, "search", "To: #feed\nOrder search has its index, and takes 40 ms.")
    drop_mail(node, "critic", f"To: #feed\nFrom: {phantom}\nReviewed the refund change.")
    sign(shop, phantom, "checked the migration")
    app.page.get_by_role("link", name="Feed").click()
    expect(app.page.get_by_text("Signed as")).to_be_visible()
    app.page.get_by_label("Your post").fill("No deploys after four today.")
    app.press("Post")
    shoot(app, "feed", app.page.get_by_text("You", exact=True))
    app.page.get_by_role("link", name="Check identities").click()
    shoot(app, "lint", app.button("Fold back").first)
    app.button("Fold back").first.click()
    shoot(app, "fold", app.sheet)
    app.press("Close")
    app.page.go_back()


def tour_settings(app, node, shoot):
    with Engine() as engine:
        engine.workspace.add_agent("me", "human")
        node.call("workspace.join", url=engine.url, key=engine.workspace.key, owner="me")
        app.act("Set-up", "Share in Agent Relay", on="search")
        shoot(app, "share", app.button("Share"))
        app.press("Share")
        app.page.get_by_role("link", name="Settings").click()
        shoot(app, "fleet-settings", app.page.get_by_text("1 agent shared"))
        node.call("workspace.leave")
    app.press("Edit the common instructions")
    shoot(app, "instructions", app.sheet.get_by_text("release"))
    app.press("Close")
    app.press("Edit the classes")
    shoot(app, "classes", app.button("New class"))
    app.sheet.get_by_role("button", name="Edit reviewer").click()
    shoot(app, "class", app.sheet.get_by_text("no-web"))
