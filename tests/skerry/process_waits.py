"""What is particular to Skerry in `multiprocessing`: its one start method, and waits that park only their task."""
import multiprocessing
import sys
from multiprocessing.pool import ThreadPool

import csp
from checks import equal, raises, run_tests


def test_a_pool_of_threads_starts_no_process():
    with ThreadPool(2) as pool:
        equal(pool.map(abs, [-1]), [1])
    assert "multiprocessing.resource_tracker" not in sys.modules


def test_spawn_is_the_only_method():
    equal(multiprocessing.get_start_method(), "spawn")
    equal(multiprocessing.get_all_start_methods(), ["spawn"])
    for method in "fork", "forkserver":
        with raises(ValueError, "cannot fork"):
            multiprocessing.get_context(method)
        with raises(ValueError, "cannot fork"):
            multiprocessing.set_start_method(method, force=True)


def start_waiting(wait):
    """Tasks run in order, so the first has begun to wait once a later one has ended."""
    task = csp.go(wait)
    csp.go(int).join()
    return task


def test_other_tasks_run_during_a_wait():
    semaphore = multiprocessing.Semaphore(0)
    waiters = [start_waiting(semaphore.acquire) for _ in range(20)]
    for _ in waiters:
        semaphore.release()
    equal([waiter.join() for waiter in waiters], [True] * 20)
    equal(semaphore.get_value(), 0)


def test_a_cancel_ends_a_wait_and_loses_nothing():
    semaphore = multiprocessing.Semaphore(0)
    first, second, third = [start_waiting(semaphore.acquire) for _ in range(3)]
    for task in second, first:
        task.cancel()
        with raises(csp.Stopped):
            task.join()
    semaphore.release()
    equal(third.join(), True)


def echo(requests, answers):
    answers.put(requests.get())


def test_a_task_waits_for_a_process():
    requests, answers = multiprocessing.Queue(), multiprocessing.Queue()
    process = multiprocessing.Process(target=echo, args=(requests, answers))
    process.start()
    getter, joiner = start_waiting(answers.get), start_waiting(process.join)
    requests.put("hello")
    equal(getter.join(), "hello")
    joiner.join()
    equal(process.exitcode, 0)


if __name__ == "__main__":
    run_tests(globals())
