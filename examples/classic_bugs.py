"""Classic concurrency bugs, each with its corrected twin. csp.explore finds a schedule on which the first fails, and
none for the second.

usage: classic_bugs.py [RUNS]
"""
import sys
import threading
import time

import csp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def together(*functions: "Callable[[], object]") -> None:
    for handle in [csp.go(function) for function in functions]:
        handle.join()


class Account:
    def __init__(self, balance: int) -> None:
        self.balance = balance
        self.lock = threading.Lock()

    def read(self) -> int:
        return self.balance

    def write(self, balance: int) -> None:
        self.balance = balance


def lost_update(is_fixed: bool) -> None:
    """Two deposits read the same balance."""
    account = Account(0)

    def deposit() -> None:
        account.write(account.read() + 1)

    def deposit_under_lock() -> None:
        with account.lock:
            deposit()

    chosen = deposit_under_lock if is_fixed else deposit
    together(chosen, chosen)
    assert account.balance == 2


def lock_order(is_fixed: bool) -> None:
    """Two transfers each hold the lock that the other needs."""
    first, second = Account(1), Account(1)

    def transfer(source: Account, target: Account) -> None:
        outer, inner = (first, second) if is_fixed else (source, target)
        with outer.lock, inner.lock:
            source.balance -= 1
            target.balance += 1

    together(lambda: transfer(first, second), lambda: transfer(second, first))


def check_then_act(is_fixed: bool) -> None:
    """The lock is let go between the check and the withdrawal."""
    account = Account(1)

    def withdraw() -> None:
        with account.lock:
            has_enough = account.balance > 0
        with account.lock:
            if is_fixed:
                has_enough = account.balance > 0
            if has_enough:
                account.balance -= 1

    together(withdraw, withdraw)
    assert account.balance == 0


def lost_wakeup(is_fixed: bool) -> None:
    """The notification comes before the wait."""
    changed = threading.Condition()
    results: list[int] = []

    def produce() -> None:
        with changed:
            results.append(1)
            changed.notify()

    def consume() -> None:
        with changed:
            if not (is_fixed and results):
                changed.wait()

    together(consume, produce)


def stolen_wakeup(is_fixed: bool) -> None:
    """Both consumers wake for one item, and `if` does not look again."""
    changed = threading.Condition()
    items: list[int] = []

    def produce() -> None:
        for item in range(2):
            with changed:
                items.append(item)
                changed.notify_all()

    def consume() -> None:
        with changed:
            if is_fixed:
                changed.wait_for(lambda: items)
            elif not items:
                changed.wait()
            items.pop()

    together(consume, consume, produce)


def close_against_send(is_fixed: bool) -> None:
    """The first sender to finish closes the channel under the other."""
    results: csp.Channel[int] = csp.Channel(2)

    def send() -> None:
        if results.closed:
            return
        results.send(1)
        if not is_fixed:
            results.close()

    together(send, send)
    results.close()


def timeout_against_answer(is_fixed: bool) -> None:
    """The caller gives up just as the answer comes, which then has nowhere to go."""
    answers: csp.Channel[int] = csp.Channel(1 if is_fixed else 0)

    def serve() -> None:
        time.sleep(1)
        answers.send(42)

    server = csp.go(serve)
    try:
        answers.recv(timeout=1)
    except TimeoutError:
        pass
    server.join()


def double_initialization(is_fixed: bool) -> None:
    """Both find that there is no connection yet, and only then take the lock."""
    lock = threading.Lock()
    connections: list[object] = []

    def connect_once() -> None:
        if connections:
            return
        with lock:
            if not (is_fixed and connections):
                connections.append(object())

    together(connect_once, connect_once)
    assert len(connections) == 1


def early_signal(is_fixed: bool) -> None:
    """The event is set before the data is there."""
    is_ready = threading.Event()
    account = Account(0)

    def publish() -> None:
        if is_fixed:
            account.write(1)
        is_ready.set()
        account.write(1)

    publisher = threading.Thread(target=publish)
    publisher.start()
    is_ready.wait()
    assert account.read() == 1


def changed_while_iterated(is_fixed: bool) -> None:
    """One task adds to a dict while another goes through it."""
    sessions = {"first": 1, "second": 2}

    def count() -> None:
        for name in list(sessions) if is_fixed else sessions:
            assert sessions[name] > 0

    together(count, lambda: sessions.update(third=3))


def send_result(results: "csp.Channel[int]", number: int) -> None:
    results.send(number)


def assumed_order(is_fixed: bool) -> None:
    """Interpreters need not answer in the order in which they were started."""
    results: csp.Channel[int] = csp.Channel()
    for number in range(2):
        csp.spawn(send_result, results, number)
    received = [results.recv(), results.recv()]
    assert (sorted(received) if is_fixed else received) == [0, 1]


def take_job(jobs: "csp.Channel[int]", is_fixed: bool) -> None:
    if is_fixed:
        try:
            jobs.recv(timeout=0)
        except TimeoutError:
            pass
    elif len(jobs) > 0:
        jobs.recv()


def stale_length(is_fixed: bool) -> None:
    """Two interpreters see the same last job, and one waits for it for ever."""
    jobs: csp.Channel[int] = csp.Channel(1)
    jobs.send(1)
    for worker in [csp.spawn(take_job, jobs, is_fixed) for _ in range(2)]:
        worker.join()


def select_drops_work(is_fixed: bool) -> None:
    """A select chooses freely, so it may see the order to stop before the last job."""
    jobs: csp.Channel[int] = csp.Channel(1)
    stop: csp.Channel[None] = csp.Channel()
    jobs.send(1)
    stop.close()
    chosen, _ = csp.select(jobs, stop, priority=is_fixed)
    assert chosen == 0


BUGS = [lost_update, lock_order, check_then_act, lost_wakeup, stolen_wakeup, close_against_send, timeout_against_answer,
        double_initialization, early_signal, changed_while_iterated, assumed_order, stale_length, select_drops_work]


def verdict(program: "Callable[[bool], None]", is_fixed: bool, runs: int) -> str:
    try:
        csp.explore(program, is_fixed, runs=runs)
    except Exception as error:
        return f"{type(error).__name__} at seed {vars(error)['seed']}"
    return "passes"


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for program in BUGS:
        print(f"{program.__name__:24} {verdict(program, False, runs):28} twin {verdict(program, True, runs)}")


if __name__ == "__main__":
    main()
