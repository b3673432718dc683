"""asyncio tasks that await each other."""
import asyncio


async def fan_out(depth: int) -> int:
    if depth == 0:
        await asyncio.sleep(0)
        return 1
    return sum(await asyncio.gather(*[fan_out(depth - 1) for _ in range(5)]))


def main() -> object:
    return asyncio.run(fan_out(6))
