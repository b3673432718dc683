"""Integers and bits: a CRC, bitboards, Collatz chains and a linear congruential generator."""


def crc32(data: bytes) -> int:
    table = []
    for entry in range(256):
        for _ in range(8):
            entry = entry >> 1 ^ 0xedb88320 if entry & 1 else entry >> 1
        table.append(entry)
    state = 0xffffffff
    for byte in data:
        state = table[(state ^ byte) & 255] ^ state >> 8
    return state ^ 0xffffffff


def queens(full: int, columns: int = 0, rising: int = 0, falling: int = 0) -> int:
    if columns == full:
        return 1
    count = 0
    free = full & ~(columns | rising | falling)
    while free:
        bit = free & -free
        free ^= bit
        count += queens(full, columns | bit, (rising | bit) << 1, (falling | bit) >> 1)
    return count


def chain_length(number: int) -> int:
    steps = 0
    while number != 1:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        steps += 1
    return steps


def main() -> object:
    seed, noise = 1, bytearray()
    for _ in range(500_000):
        seed = (seed * 1103515245 + 12345) % 2147483648
        noise.append(seed >> 16 & 255)
    return crc32(bytes(noise)), queens((1 << 11) - 1), max(range(1, 20_000), key=chain_length)
