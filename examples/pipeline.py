"""Three stages, each on a core of its own if there is one. Closing a channel tells the next stage to finish."""
import csp


def produce(out: csp.Channel[int]) -> None:
    with out:
        for number in range(1, 1001):
            out.send(number)


def square(numbers: csp.Channel[int], out: csp.Channel[int]) -> None:
    with out:
        for number in numbers:
            out.send(number * number)


numbers: csp.Channel[int] = csp.Channel(64)
squares: csp.Channel[int] = csp.Channel(64)
csp.spawn(produce, numbers)
csp.spawn(square, numbers, squares)
print("sum of squares:", csp.spawn(sum, squares).join())
