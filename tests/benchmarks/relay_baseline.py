"""The least that holds a WebSocket, for the relay's benchmark to stand beside."""

from websockets.asyncio.server import serve


async def echo(websocket):
    async for frame in websocket:
        await websocket.send(frame)


async def serve_bare():
    async with serve(echo, "127.0.0.1", 0, compression=None, backlog=1024) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()
