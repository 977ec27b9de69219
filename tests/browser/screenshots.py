"""Makes the pictures in the docs: `python -m tests.browser.screenshots`.

With a folder, it puts every screen there, at a phone's size or, with `desktop` after it, at a desktop's,
and prints whatever axe-core finds on each. After those, `forks`, `review` or `fleet` picks one scene.
The app, node, relay and harnesses are real. The model is scripted: its words are written below.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path
from unittest import mock

from playwright.sync_api import expect

from fakes.computer import Computer
from fakes.models import ModelServer, anthropic, script
from fakes.models.request import Part
from tests.browser import fleet_tour
from tests.browser.app import DESKTOP, IPHONE_AGENT, PHONE, App, chromium
from tests.support.nodes import REAL_CLIS, World
from tests.support.repositories import Repo

DOCS = Path(__file__).parents[2] / "docs/screenshots"
SCREENS = {"phone": PHONE | {"device_scale_factor": 2}, "desktop": DESKTOP}
IN_DOCS = dict.fromkeys(["roster", "fork", "compare", "changes", "groups", "clone"], "light") | dict.fromkeys(
    ["conversation", "approval", "mail-sheet", "feed"], "dark"
)

WHY = "Why do some customers get charged twice?"
TRY_KEYS = "Try idempotency keys instead"
NO_RETRIES = "What if we never retry?"
TRY_INDEX = "Let the database refuse the second charge"
MIGRATE = "Add the index for order search"
USE_KEYS = "Make a retry safe"
CHECKOUT = """def pay(order):
    for attempt in range(3):
        try:
            return gateway.charge(order.total)
        except Timeout:
            sleep(1)
"""
SCRIPTS = {
    USE_KEYS: "RUN: sed -i.old 's/total)/total, key=key_for(order))/; s/(1)/(2**attempt)/' checkout.py; rm *.old\n"
    r'WRITE: keys.py def key_for(order):\n    return f"charge-{order.id}"'
    "\nSAY: Each retry now sends the same key.",
    WHY: "SAY: When the payment call times out we **retry it**, but the first one may have gone through. "
    "I can hold a lock on the order while it is charged.",
    "Do that, and add a test": "HOLD: forever",
    TRY_KEYS: "RUN: grep -r gateway.charge .\n"
    "WRITE: keys.py def key_for(order):\\n    return f'charge-{order.id}'\n"
    r"SAY: A retry now sends the same key, so it is charged **once**:\n\n```python\ngateway.charge(\n"
    r"    order.total, key=key_for(order)\n)\n```\n\nThat needs no lock at all.",
    NO_RETRIES: "SAY: Then the webhook has to settle every charge that timed out.",
    TRY_INDEX: "SAY: A unique index on the order does that.",
    MIGRATE: r"WRITE: 0042_search.sql CREATE INDEX CONCURRENTLY\n  orders_by_customer"
    r"\n  ON orders (customer_id, placed_at);",
    "Why is order search slow?": "SAY: It scans all of `orders`: nothing indexes the customer and the date together.",
    "Check the guide for dead links": "SAY: Fixed 7 dead links in the guide.",
    "Set up the cache": "ASK: Where should the cache live? | In memory | In Redis",
    "Plan the move to Postgres": r"PLAN: 1. Write to **both** databases\n2. Copy old orders\n3. Read from Postgres",
    "Cache it in memory": r"WRITE: checkout.py from functools import cache\n\ngateway.charge(cache(order.total))\n"
    "\nSAY: Totals are now cached for the life of the process.",
    "Cache it in Redis": r"WRITE: totals.py def total(order):\n    return redis.get(order.id) or add_up(order)\n"
    "\nSAY: Totals now live in Redis, so every worker shares them.",
    "Store the total on the order": r"WRITE: 0043_total.sql ALTER TABLE orders\n  ADD total numeric;\n"
    "\nSAY: The total is a column now, and needs no cache.",
    "Clean up": "RUN: rm -r build",
    **fleet_tour.SCRIPTS,
}


def script_for(prompt):
    return next((lines for opening, lines in SCRIPTS.items() if prompt.startswith(opening)), prompt)


def scripted(request, translate, answer=script.answer):
    parts = (Part(p.kind, script_for(p.text)) if p.kind == "prompt" else p for p in request.parts)
    return answer(dataclasses.replace(request, parts=tuple(parts)), translate)


def tour_branches(app, shoot):
    app.open("retry-keys").act("Conversation", "Export")
    shoot(app, "export", app.sheet.get_by_role("switch"))
    app.press("Export", app.sheet)
    shoot(app, "exported", app.button("Done"))
    app.press("Done")
    for name, action in [("compact", "Compact"), ("tmux", "Open in tmux")]:
        app.act("Conversation", action)
        shoot(app, name, app.button("Cancel"))
        app.press("Cancel")
    app.act_on(TRY_KEYS)
    shoot(app, "message", app.sheet)
    app.press("Fork from here")
    shoot(app, "fork-from-here", app.sheet.get_by_text("% full"))
    app.confirm_fork("no-retries")
    shoot(app, "draft", app.title.get_by_text("no-retries"))
    app.say(NO_RETRIES)
    expect(app.replies).to_contain_text("webhook")
    app.back()
    app.open("retry-keys").act_on(TRY_KEYS, "Rewind to here")
    shoot(app, "rewind", app.button("Rewind"))
    app.press("Rewind")
    expect(app.box).to_have_value(TRY_KEYS)
    app.say(TRY_INDEX)
    expect(app.replies).to_contain_text("unique")
    app.act("Branches and forks")
    shoot(app, "tree", app.sheet.get_by_text("Left behind"))
    app.sheet.get_by_text("Left behind").click()
    shoot(app, "branch", app.replies.get_by_text("no lock"))
    app.page.get_by_role("link", name="Back").click()
    app.back()


def tour_isolation(app, node, shop, shoot):
    node.call("agent.interrupt", agent="order-search")
    app.open("order-search").act("Try several ways")
    app.press("Add a way")
    for number, task in enumerate(["Cache it in memory", "Cache it in Redis", "Store the total on the order"], start=1):
        app.sheet.get_by_label(f"Task {number}").fill(task)
    app.sheet.get_by_role("radio", name="Edit").check()
    shoot(app, "fanout", app.sheet.get_by_text("K tokens"))
    app.press("Start 3 forks")
    expect(app.page.get_by_role("table").get_by_text("Idle")).to_have_count(3)
    app.press("Run checks")
    expect(app.page.get_by_role("table").get_by_text("Failed")).to_have_count(2)
    app.page.locator("summary").get_by_text("checkout.py").click()
    shoot(app, "compare", app.page.get_by_text("+from functools"))
    app.button("Merge").nth(1).click()
    shoot(app, "merge", app.sheet.get_by_text("totals.py"))
    app.press("Merge", app.sheet)
    shoot(app, "merge-waits", app.button("Merge when it is done"))
    app.press("Close")
    app.button("Discard").first.click()
    app.press("Remove", app.sheet)
    shoot(app, "discard", app.sheet.get_by_text("not merged"))
    app.press("Discard", app.sheet)
    app.page.get_by_role("heading", name="order-search-try-2").click()
    shoot(app, "isolated", app.page.get_by_role("link", name="Compare and merge"))
    app.back()


def tour_cards(app, node, shop, shoot):
    for name, task, permissions, button in [
        ("question", "Set up the cache", "ask", "Answer"),
        ("plan", "Plan the move to Postgres", "read-only", "Approve"),
        ("command", "Clean up", "ask", "Allow"),
    ]:
        node.spawn(cli="claude", cwd=shop, name=name, task=task, permissions=permissions)
        app.open(name)
        shoot(app, name, app.button(button))
        app.back()


def tour_obstacles(app, node, shoot):
    app.open("dead-links")
    shoot(app, "closed", app.replies)
    app.press("Continue here")
    shoot(app, "continue", app.sheet)
    app.press("Close")
    app.press("Fork it")
    app.confirm_fork("retry-keys")
    shoot(app, "fork-failed", app.sheet.get_by_role("alert"))
    app.press("Close")
    app.back()
    app.page.get_by_role("searchbox").fill("retry")
    shoot(app, "search", app.page.get_by_text("by name or id"))
    app.page.get_by_role("searchbox").fill("")
    app.open("no-retries").act("Pause")
    expect(app.status).to_have_text("Paused")
    app.say("Which webhook?")
    shoot(app, "refused", app.button("Try again"))
    app.back()
    app.open("retry-keys")
    node.stop()
    app.say("Now remove the old retry loop")
    shoot(app, "offline", app.status.get_by_text("Offline"))
    app.back()


def tour(new_device, node, shop, shoot):

    app = new_device(IPHONE_AGENT)
    app.page.goto(node.url)
    shoot(app, "welcome", app.button("Pair"))
    app.page.goto(node.link())
    shoot(app, "install", app.button("Copy the link"))
    app.page.goto(node.link()[:-1])
    shoot(app, "broken-link", app.page.get_by_role("alert"))

    app = new_device("Android").pair(node).open("double-charge")
    shoot(app, "terminal", app.replies.first)
    app.press("Fork")
    app.sheet.get_by_label("Name").fill("retry-keys")
    app.sheet.get_by_label("Task").fill(TRY_KEYS)
    app.sheet.get_by_role("radio", name="Edit").check()
    app.sheet.get_by_role("heading").focus()
    shoot(app, "fork", app.sheet.get_by_text("% full"))
    app.confirm_fork()
    expect(app.replies).to_contain_text("no lock")
    shoot(app, "conversation", app.status.get_by_text("Idle"))
    app.messages.get_by_text("Write keys.py", exact=True).click()
    app.messages.get_by_text("grep -r").click()
    app.box.fill("/")
    shoot(app, "unfolded", app.page.get_by_role("list", name="Commands"))
    app.press("Actions")
    shoot(app, "actions", app.sheet)
    app.choose("Set-up", "Model and permissions")
    shoot(app, "configure", app.sheet.get_by_role("group", name="Model"))
    app.press("Close")
    app.box.fill("")
    app.back()
    shoot(app, "roster", app.row("retry-keys"))
    app.open("order-search")
    expect(app.button("Allow")).to_be_enabled()
    shoot(app, "approval", app.button("Allow"))
    app.back()
    app.press("New agent")
    shoot(app, "new-agent", app.sheet)
    app.press("Close")

    tour_branches(app, shoot)
    tour_isolation(app, node, shop, shoot)
    tour_cards(app, node, shop, shoot)
    app.page.get_by_role("link", name="Settings").click()
    shoot(app, "settings", app.page.get_by_text("This device", exact=True))
    app.press("Check laptop")
    app.press("Back up now")
    shoot(app, "health", app.sheet.get_by_text("GiB free"))
    app.press("Show the log")
    shoot(app, "log", app.sheet.get_by_text("node.started"))
    app.press("Close")
    app.back()
    tour_obstacles(app, node, shoot)
    app.swipe("retry-keys", release=False)
    shoot(app, "swipe", app.page.locator(".swipe-action.armed"))


def forks(new_device, node, computer, shop, shoot):
    (handbook := computer.home / "handbook").mkdir()
    computer.converse("codex", "Check the guide for dead links", title="dead-links", cwd=handbook)
    node.settings('projects."~/shop".checks.tests = "test -e totals.py"')
    node.json("restart")
    node.spawn(cli="claude", cwd=shop, name="order-search")
    node.ask("order-search", "Why is order search slow?")
    node.call("agent.send", agent="order-search", text=MIGRATE)
    with computer.open("claude", title="double-charge", cwd=shop) as terminal:
        terminal.say(WHY)
        terminal.begin("Do that, and add a test")
        tour(new_device, node, shop, shoot)


def review(new_device, node, computer, shop, shoot):
    Repo(shop, computer.env).commit({"checkout.py": CHECKOUT})
    node.spawn(cli="codex", cwd=shop, name="retry-keys", permissions="edit")
    node.ask("retry-keys", USE_KEYS)
    app = new_device("Android").pair(node).open("retry-keys")
    app.messages.locator(".turn-line").click()
    app.page.locator(".patch [data-row]").filter(has_text="2**attempt").click()
    app.page.get_by_role("textbox", name="Note on").fill("Add some jitter to this.")
    app.press("Done")
    shoot(app, "changes", app.page.locator(".patch .is-keyword").last)
    app.press("Send 1 note…")
    shoot(app, "notes", app.button("Send as one message"))


def fleet(new_device, *rest):
    fleet_tour.tour(new_device("Android"), *rest)


def main(everything_to=None, screen="phone", only=None):
    for scene in (forks, review, fleet):
        if only in (None, scene.__name__):
            play(scene, everything_to, screen)


def play(scene, everything_to, screen):
    folder = Path(everything_to or DOCS)
    folder.mkdir(exist_ok=True)

    def new_device(user_agent):
        return App(browser.new_context(**SCREENS[screen], user_agent=user_agent, reduced_motion="reduce"))

    def shoot(app, name, ready):
        expect(ready).to_be_visible()
        for offer in app.page.get_by_label("Dismiss the offer").all() if name in IN_DOCS else ():
            offer.dispatch_event("click")
        assert name not in IN_DOCS or root not in app.page.locator("body").inner_text(), f"{name} shows a real path"
        for finding in app.accessibility_findings() if everything_to else ():
            print(name, *finding)
        for scheme in ("dark", "light"):
            if everything_to or IN_DOCS.get(name) == scheme:
                app.page.emulate_media(color_scheme=scheme)
                app.page.screenshot(path=folder / (f"{name}-{scheme}.png" if everything_to else f"{name}.png"))

    with (
        tempfile.TemporaryDirectory(prefix="") as root,
        mock.patch.object(script, "answer", scripted),
        mock.patch.dict(anthropic.USAGE, input_tokens=124_000),
        ModelServer() as model,
        World(Path(root)) as world,
        chromium() as browser,
    ):
        computer = Computer(Path(root), model.url, REAL_CLIS)
        (shop := computer.home / "shop").mkdir()
        Repo(shop, computer.env).init({"checkout.py": "gateway.charge(order.total)\n"})
        scene(new_device, world.installation(computer).up(name="laptop"), computer, shop, shoot)


if __name__ == "__main__":
    main(*sys.argv[1:])
