"""What agents do by writing files, done for them."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path


def drop_mail(node, sender, text):
    """The node takes only a file that has been left alone for a moment, and looks when its agent changes."""
    agent = node.agent(sender)
    draft = Path(agent["home"], "outbox/.draft")
    draft.write_text(text)
    os.utime(draft, (time.time() - 5,) * 2)
    draft.rename(draft.with_name(f"{time.time_ns()}.md"))
    node.call("agent.configure", agent=sender, group=agent["group"] or "")


def sign(folder, identity, words):
    """Add a line to a project's FLEET_FEED.md."""
    with (folder / "FLEET_FEED.md").open("a") as feed:
        feed.write(f"{datetime.now(UTC):%FT%TZ} {identity}: {words}\n")
