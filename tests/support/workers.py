"""An agent whose turns change whatever a test changes while they run."""

import uuid
from contextlib import asynccontextmanager

import anyio


class Worker:
    def __init__(self, core, model, name, repo):
        self.name, self.repo, self._core, self._model = name, repo, core, model

    @asynccontextmanager
    async def turn(self):
        key = uuid.uuid4().hex
        sent = await self.call("agent.send", text=f"HOLD: {key}")
        await anyio.to_thread.run_sync(self._model.wait_for, key)
        try:
            yield sent["message_id"]
        finally:
            self._model.release(key)
        await self.call("agent.wait", message_id=sent["message_id"])

    async def writes(self, files):
        async with self.turn() as message_id:
            self.repo.write(files)
        return message_id

    async def call(self, method, **params):
        return await self._core.call(method, agent=self.name, **params)

    async def error(self, method, **params):
        return await self._core.error(method, agent=self.name, **params)

    async def commit(self, **params):
        return await self.call("git.commit", message="Work", **params)
