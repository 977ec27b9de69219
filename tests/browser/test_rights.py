import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

# All that the app keeps, as one text.
STORED = """async () => {
    const done = request => new Promise(resolve => request.onsuccess = () => resolve(request.result));
    const kept = [{ ...localStorage }];
    for (const { name } of await indexedDB.databases()) {
        const database = await done(indexedDB.open(name));
        for (const store of database.objectStoreNames)
            kept.push(await done(database.transaction(store).objectStore(store).getAll()));
    }
    return JSON.stringify(kept);
}"""


def with_talk_and_a_draft(app, node):
    node.ask("worker", "private talk")
    app.open("worker")
    expect(app.replies).to_have_text(["echo: private talk"])
    app.box.fill("private draft")


def shows_nothing_of_it(app, notice):
    for _ in ("at once", "after a reload"):
        expect(app.page.get_by_role("main").get_by_text(notice)).to_be_visible()
        assert [word for word in ("private", "worker") if word in app.page.content()] == []
        expect(app.box).to_have_count(0)
        app.page.reload()


@pytest.mark.parametrize("away", [False, True], ids=["connected", "away"])
@pytest.mark.thorough_but("connected")
def test_a_revoked_device_wipes_what_it_holds(node, worker, roaming_app, network, away):
    app = roaming_app
    with_talk_and_a_draft(app, node)
    if away:
        network.cut()
        expect(app.status).not_to_have_text("Idle")
        app.say("private message that waits")
        app.box.fill("private draft")
    assert "private" in app.page.evaluate(STORED)

    node.call("device.revoke", device=node.call("device.list")[0]["id"])
    network.mend()

    expect(app.messages).to_have_count(0)
    network.cut()  # What follows needs no word from the node.
    shows_nothing_of_it(app, "desk has revoked this device")
    assert [word for word in ("private", "worker") if word in app.page.evaluate(STORED)] == []
    assert app.accessibility_findings() == []
    network.mend()
    app.pair(node, through=network.url).open("worker")
    expect(app.replies).to_have_text(["echo: private talk"])
    expect(app.box).to_have_value("")


def test_a_relays_word_alone_hides_everything_and_deletes_nothing(node, worker, app):
    with_talk_and_a_draft(app, node)
    lying = True
    app.page.route_web_socket(
        "**/v1/connect/*", lambda line: line.close(code=4401) if lying else line.connect_to_server()
    )

    app.page.reload()

    expect(app.status).to_have_text("Not paired")
    expect(app.box).to_have_count(0)
    shows_nothing_of_it(app, "does not seem to know this device")
    assert all(word in app.page.evaluate(STORED) for word in ("private draft", "worker"))
    lying = False
    app.page.reload()
    expect(app.replies).to_have_text(["echo: private talk"])
    expect(app.box).to_have_value("private draft")


def test_an_owner_is_asked_before_a_viewers_link_is_spent(node, app, new_app):
    link = node.link("viewer")

    app.page.goto(link)

    expect(app.page.get_by_role("heading", name="Become a viewer?")).to_be_visible()
    assert app.accessibility_findings() == []
    app.press("Stay an owner")
    app.connected(node).pair(node)  # An owner's link asks nothing.
    tablet = new_app()
    tablet.page.goto(link)
    tablet.connected(node)
    assert [device["role"] for device in node.call("device.list")] == ["owner", "viewer"]


@pytest.mark.thorough
def test_saving_instructions_that_changed_on_the_computer_shows_both_and_erases_neither(node, app):
    app.page.get_by_role("link", name="Settings").click()
    for draft in ("open", "left", "left by an earlier version"):
        file = Path(node.call("layer.write", instructions=draft)["folder"], "AGENTS.md")
        app.press("Edit the common instructions")
        expect(app.sheet.get_by_label("AGENTS.md")).to_have_value(draft)
        app.sheet.get_by_label("AGENTS.md").fill("from the phone")
        file.write_text("from the desk")
        if draft == "left by an earlier version":
            [key] = app.page.evaluate("Object.keys(localStorage).filter(key => key.includes('/layer/'))")
            app.page.evaluate(
                "([key, value]) => localStorage[key] = value", [key, json.dumps(json.dumps("from the phone"))]
            )
        if draft != "open":
            app.page.reload()
            app.press("Edit the common instructions")

        app.press("Save")

        expect(app.sheet.get_by_role("alert")).to_contain_text("Not saved")
        expect(app.sheet.get_by_label("On desk now")).to_have_value("from the desk")
        expect(app.sheet.get_by_label("AGENTS.md")).to_have_value("from the phone")
        assert (file.read_text(), app.accessibility_findings()) == ("from the desk", []), draft
        file.write_text("from the desk again")
        app.press("Save mine over it")
        expect(app.sheet.get_by_label("On desk now")).to_have_value("from the desk again")
        app.sheet.get_by_label("AGENTS.md").fill("from both")
        app.press("Save mine over it")
        expect(app.sheet).to_have_count(0)
        assert file.read_text() == "from both", draft


def test_saving_a_class_that_changed_on_the_computer_shows_what_changed(node, app):
    node.call("class.save", name="reviewer", permissions="edit")
    app.page.get_by_role("link", name="Settings").click()
    app.press("Edit the classes")
    app.sheet.get_by_role("button", name="Edit reviewer").click()
    app.sheet.get_by_label("Description").fill("from the phone")
    narrowed = node.call("class.save", name="reviewer", permissions="read-only")

    app.press("Save")

    expect(app.sheet.get_by_role("region", name="Changed meanwhile")).to_contain_text("Permissions: read-only")
    assert (node.call("class.list"), app.accessibility_findings()) == ([narrowed], [])
    app.press("Save mine over it")
    expect(app.button("New class")).to_be_visible()
    assert node.call("class.list")[0]["description"] == "from the phone"
