"""Lists as grids: Life, edit distance, relaxation and a sieve."""


def live(cells: list[list[int]]) -> list[list[int]]:
    size = len(cells)
    after = [[0] * size for _ in range(size)]
    for y in range(size):
        above, row, below = cells[y - 1], cells[y], cells[(y + 1) % size]
        for x in range(size):
            right = (x + 1) % size
            near = above[x - 1] + above[x] + above[right] + row[x - 1] + row[right]
            near += below[x - 1] + below[x] + below[right]
            after[y][x] = 1 if near == 3 or (near == 2 and row[x]) else 0
    return after


def edit_distance(first: str, second: str) -> int:
    previous = list(range(len(second) + 1))
    for row, left in enumerate(first, 1):
        current = [row]
        for column, right in enumerate(second, 1):
            current.append(min(previous[column] + 1, current[-1] + 1, previous[column - 1] + (left != right)))
        previous = current
    return previous[-1]


def relax(size: int, rounds: int) -> float:
    heat = [[float(x * y % 7) for x in range(size)] for y in range(size)]
    for _ in range(rounds):
        for y in range(1, size - 1):
            for x in range(1, size - 1):
                heat[y][x] = 0.25 * (heat[y - 1][x] + heat[y + 1][x] + heat[y][x - 1] + heat[y][x + 1])
    return heat[size // 2][size // 2]


def count_primes(limit: int) -> int:
    is_prime = [True] * limit
    count = 0
    for number in range(2, limit):
        if is_prime[number]:
            count += 1
            for multiple in range(number * number, limit, number):
                is_prime[multiple] = False
    return count


def main() -> object:
    cells = [[(x * x + y * 5) % 7 // 4 for x in range(80)] for y in range(80)]
    for _ in range(60):
        cells = live(cells)
    distance = edit_distance("intention " * 60, "execution!" * 60)
    return sum(sum(row) for row in cells), distance, round(relax(100, 50), 6), count_primes(500_000)
