from playwright.sync_api import expect

from tests.support.fleet import run_allowed

CART = 'def total(items):\n    """The sum to pay."""\n    return sum(item.price * 2 for item in items)\n'
HOSTILE = "<img src=x onerror=alert(1)>"


def test_a_turns_line_opens_its_diff_and_notes_on_it_go_as_one_message(repo, node, model, app):
    def line(text):
        return app.page.locator(".patch [data-row]").filter(has_text=text)

    def write(note):
        app.page.get_by_role("textbox", name="Note on").fill(note)

    repo.commit({"shop/cart.py": CART})
    node.spawn(cli="codex", cwd=repo.root, name="worker", permissions="edit")
    run_allowed(node, "worker", "RUN: seq 5000 > long.txt")
    repo.write({"a.txt": "the person's own\n"})
    app.open("worker").say(f"RUN: sed -i 's/2 for/rate for/' shop/cart.py; echo '{HOSTILE}' > page.html")
    lines = app.messages.locator(".turn-line")
    expect(lines).to_have_text(["1 file, +5000 \u22120", "2 files, +2 \u22121"])

    lines.last.click()
    expect(app.page.locator(".patch .is-keyword").first).to_have_text("def")
    expect(app.page.locator(".patch mark")).to_have_text(["2", "rate"])
    line("The sum to pay").click(), line("price * rate").click()
    write("Where does rate come from?")
    line(HOSTILE).click()
    write("Drop this.")
    assert app.accessibility_findings() == []
    app.page.reload()
    expect(app.page.locator(".line-note")).to_contain_text(["Drop this.", "Where does rate come from?"])

    app.page.get_by_label("Which changes").select_option(label="All turns")
    expect(app.page.locator("summary .path")).to_have_text(["long.txt", "page.html", "shop/cart.py"])
    app.page.locator("summary").get_by_text("long.txt").click()
    expect(line("+1").first).to_be_visible()
    app.page.locator("summary").get_by_text("page.html").scroll_into_view_if_needed()
    line("+5000").click()
    write("Too long.")
    assert app.page.locator(".patch [data-row]").count() < 500

    app.press("Send 3 notes…")
    app.press("Send as one message", app.sheet)
    expect(app.replies.last).to_contain_text("Too long.")
    assert model.requests[-1].prompt.split("\n\n")[-3:] == [
        "long.txt:5000\n```diff\n+5000\n```\nToo long.",
        f"page.html:1\n```diff\n+{HOSTILE}\n```\nDrop this.",
        'shop/cart.py:2-3\n```diff\n     """The sum to pay."""\n-    return sum(item.price * 2 for item in items)\n'
        "+    return sum(item.price * rate for item in items)\n```\nWhere does rate come from?",
    ]
    app.act("Changes")
    expect(app.page.locator("summary .path")).to_have_count(3)
    expect(app.page.get_by_role("button", name="note")).to_have_count(0)
