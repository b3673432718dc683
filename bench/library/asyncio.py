"""asyncio: workers on a queue, with a lock and timeouts, and lines echoed over a pair of sockets."""
import asyncio
import socket


async def through_queue(count: int) -> int:
    queue: asyncio.Queue[int] = asyncio.Queue(10)
    lock = asyncio.Lock()
    seen = []

    async def work() -> None:
        while (number := await queue.get()) >= 0:
            async with lock:
                await asyncio.sleep(0)
            seen.append(await asyncio.wait_for(asyncio.create_task(asyncio.sleep(0, number)), 60))

    workers = [asyncio.create_task(work()) for _ in range(8)]
    for number in [*range(count), *[-1] * len(workers)]:
        await queue.put(number)
    await asyncio.gather(*workers)
    return sum(seen)


async def through_sockets(count: int) -> int:
    near, far = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=near)
    far_reader, far_writer = await asyncio.open_connection(sock=far)

    async def echo() -> None:
        async for line in far_reader:
            far_writer.write(line)
        far_writer.close()

    server = asyncio.create_task(echo())
    total = 0
    for number in range(count):
        writer.write(b"line %d\n" % number)
        await writer.drain()
        total += len(await reader.readline())
    writer.close()
    await server
    return total


def main() -> object:
    return asyncio.run(through_queue(3000)), asyncio.run(through_sockets(2000))
