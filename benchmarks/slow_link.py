"""Passes connections on to a port of loopback, and delays what comes back. Usage: slow_link.py PORT TARGET_PORT SECONDS"""

import asyncio
import contextlib
import sys


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    """Reads on while earlier bytes wait, so the delay is one of latency and not of bandwidth."""
    loop = asyncio.get_running_loop()
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while (item := await under_way.get())[1]:
            await asyncio.sleep(item[0] - loop.time())
            sink.write(item[1])
        sink.close()

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await source.read(1 << 16):
            under_way.put_nowait((loop.time() + delay, data))
    under_way.put_nowait((0, b""))
    await delivering


async def serve(port: int, target: int, delay: float) -> None:
    async def link(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target)
        await asyncio.gather(copy(from_client, to_server, 0), copy(from_server, to_client, delay))

    async with await asyncio.start_server(link, "127.0.0.1", port) as server:
        await server.serve_forever()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
