"""The app on a harness that can only talk, and that reports things of its own accord."""

import functools

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect

from relay_node.harnesses import display
from tests.agents.test_any_session import Echo
from tests.support.core import core_on


@pytest.fixture
def portal():
    with start_blocking_portal() as portal:
        yield portal


def test_the_app_offers_what_works_and_shows_what_the_session_reports(computer, new_app, portal):
    echo = portal.call(Echo, computer.env)
    with portal.wrap_async_context_manager(core_on(computer, {"echo": echo})) as core:
        portal.call(functools.partial(core.call, "spawn", cli="echo", cwd=str(computer.project), name="scout"))
        [session], app = echo.sessions, new_app()
        app.page.goto(portal.call(core.call, "device.invite")["link"])
        app.open("scout").say("fail")

        expect(app.page.get_by_role("alert")).to_contain_text("The model is down.")
        app.press("Resume")
        expect(app.status).to_have_text("Idle")
        assert "try again" in session.heard[-1]

        expect(app.messages.get_by_role("article", name="You")).to_have_text("fail")
        expect(app.page.get_by_role("button", name="Fork")).to_have_count(0)
        app.act()
        offered = ["Clone", "Changes", "Files", "Clear", "Set-up", "Pause", "Remove"]
        expect(app.sheet.get_by_role("listitem")).to_have_text(offered)
        app.press("Close")

        def report():
            session._report(profile=session.profile.at("full"), background=("npm run build",))
            post = core.node.roster.get("scout").activity.post
            post(display.note("output", "output", "**12k** of 200k tokens", None))
            post(display.note("notice", "notice", "**Its permissions were narrowed**, says a hook", None))
            post(display.note("failed", "failed", "The model is overloaded.", None))
            post(display.answered("answered", [("Which database?", "SQLite")], None))

        portal.call(report)
        expect(app.messages.locator(".callout.warning")).to_contain_text("past the computer's ceiling")
        expect(app.messages.locator(".remark strong")).to_have_text(["12k"])
        expect(app.page.locator(".foot")).to_contain_text("npm run build")
        assert app.accessibility_findings() == []
        app.back()
        expect(app.row("scout")).to_contain_text("1 in the background")
