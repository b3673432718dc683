"""`multiprocessing` and ProcessPoolExecutor with the start method `spawn`."""
import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor

from checks import equal, raises, run_tests

spawn = multiprocessing.get_context("spawn")


def answer(queue, pipe, lock, semaphore, event):
    queue.put((os.getppid(), lock.acquire(False)))
    event.wait()
    with lock:
        pipe.send(pipe.recv() * 2)
    semaphore.release()
    raise SystemExit(3)


def fill(shared):
    shared["from"] = os.getpid()
    return os.getpid()


def test_a_process_shares_queues_pipes_and_locks():
    queue, lock, semaphore, event = spawn.Queue(), spawn.Lock(), spawn.Semaphore(0), spawn.Event()
    near, far = spawn.Pipe()
    process = spawn.Process(target=answer, args=(queue, far, lock, semaphore, event))
    with lock:
        process.start()
        equal(queue.get(), (os.getpid(), False))
        event.set()
    equal(semaphore.acquire(timeout=0.03), False)
    near.send(b"ab" * 100_000)
    equal(near.recv(), b"ab" * 200_000)
    equal(semaphore.acquire(), True)
    process.join()
    equal(process.exitcode, 3)


def test_a_pool_and_a_manager():
    with spawn.Pool(2) as pool, spawn.Manager() as manager:
        equal(pool.map(abs, range(-50, 0)), list(range(50, 0, -1)))
        with raises(ValueError, "invalid literal"):
            pool.apply(int, ["x"])
        shared = manager.dict()
        equal(pool.apply(fill, [shared]), shared["from"])
        assert shared["from"] != os.getpid()


def test_an_executor():
    with ProcessPoolExecutor(2, spawn) as executor:
        equal(list(executor.map(pow, [2, 3], [5, 2])), [32, 9])


def square_all(count, numbers):
    with count.get_lock():
        count.value += len(numbers)
    numbers[:] = [number * number for number in numbers]


def test_a_process_shares_values_and_arrays():
    count, numbers = spawn.Value("i", 1), spawn.Array("d", [1.5, -2])
    process = spawn.Process(target=square_all, args=(count, numbers))
    process.start()
    process.join()
    equal((count.value, numbers[:]), (3, [2.25, 4.0]))


def test_the_rules_of_each_kind_of_lock():
    with raises(ValueError, "too many times"):
        spawn.BoundedSemaphore(2).release()
    with raises(OSError):
        spawn.Semaphore(-1)
    lock = spawn.RLock()
    with raises(AssertionError, "not owned"):
        lock.release()
    taken = []
    with lock, lock:
        other = threading.Thread(target=lambda: taken.append(lock.acquire(timeout=-1)))
        other.start()
        other.join()
    equal(taken, [False])
    equal(repr(lock), "<RLock(None, 0)>")


if __name__ == "__main__":
    run_tests(globals())
