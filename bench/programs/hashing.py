"""64-bit integer arithmetic: FNV-1a and a xorshift generator."""
MASK = (1 << 64) - 1


def main() -> object:
    state, digest = 88172645463325252, 0xcbf29ce484222325
    for _ in range(500_000):
        state ^= state << 13 & MASK
        state ^= state >> 7
        state ^= state << 17 & MASK
        digest = (digest ^ state & 255) * 0x100000001b3 & MASK
    return digest
