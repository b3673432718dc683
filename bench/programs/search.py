"""Backtracking over sets, and shortest paths with a heap and tuples as keys."""
import heapq

PUZZLE = "800000000003600000070090200050007000000045700000100030001000068008500010090000400"


def solve(board: list[int], used: list[set[int]], blanks: list[int]) -> bool:
    if not blanks:
        return True
    cell = blanks.pop()
    row, column = divmod(cell, 9)
    groups = used[row], used[9 + column], used[18 + row // 3 * 3 + column // 3]
    for digit in range(1, 10):
        if any(digit in group for group in groups):
            continue
        board[cell] = digit
        for group in groups:
            group.add(digit)
        if solve(board, used, blanks):
            return True
        for group in groups:
            group.remove(digit)
    blanks.append(cell)
    return False


def sudoku() -> list[int]:
    board = [int(digit) for digit in PUZZLE]
    used: list[set[int]] = [set() for _ in range(27)]
    for cell, digit in enumerate(board):
        for group in cell // 9, 9 + cell % 9, 18 + cell // 27 * 3 + cell % 9 // 3:
            used[group].add(digit)
    solve(board, used, [cell for cell in reversed(range(81)) if not board[cell]])
    return board[:9]


def cheapest_way(size: int) -> int:
    cost = {(x, y): (x * 31 + y * y * 17) % 9 + 1 for x in range(size) for y in range(size)}
    best = {(0, 0): 0}
    frontier = [(0, 0, 0)]
    while frontier:
        spent, x, y = heapq.heappop(frontier)
        for dx, dy in (0, 1), (1, 0), (0, -1), (-1, 0):
            place = x + dx, y + dy
            if place in cost and spent + cost[place] < best.get(place, 10**9):
                best[place] = spent + cost[place]
                heapq.heappush(frontier, (best[place], *place))
    return best[size - 1, size - 1]


def main() -> object:
    return sudoku(), cheapest_way(200)
