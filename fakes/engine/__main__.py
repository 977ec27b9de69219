"""Run an engine until it is interrupted, with one member called `me`."""

import json
import threading
from contextlib import suppress

from fakes.engine import Engine

with Engine() as engine, suppress(KeyboardInterrupt):
    owner = engine.workspace.add_agent("me", "human")
    print(json.dumps({"url": engine.url, "key": engine.workspace.key, "owner": "me", "token": owner.token}), flush=True)
    threading.Event().wait()
