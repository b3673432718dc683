"""csp.Pool. Jobs that must be under way say so on a channel, and wait on another."""
import asyncio
import atexit
import concurrent.futures as futures
import functools
import gc
import itertools
import random
import sys
import threading
import traceback

import csp
from checks import effort, equal, raises, run_tests


def square(n):
    return n * n


def worker_id(_=None):
    return threading.get_ident()


def hold(started, gate):
    started.send(None)
    return gate.recv()


def holding(pool):
    """Gives a future whose job is running, and the channel that gives it its result."""
    started, gate = csp.Channel(), csp.Channel(1)
    future = pool.submit(hold, started, gate)
    started.recv()
    return future, gate


def spin():
    while True:
        pass


def test_it_is_an_executor():
    assert issubclass(csp.Pool, futures.Executor) and "Pool" in dir(csp) and not hasattr(csp, "Puddle")
    assert {"Pool", "spawn"} <= set(csp.__all__)
    with csp.Pool(2) as pool:
        jobs = [pool.submit(square, n) for n in range(200)]
        assert isinstance(jobs[0], futures.Future)
        equal(sorted(job.result() for job in futures.as_completed(jobs)), [n * n for n in range(200)])
        equal(futures.wait(jobs).not_done, set())
        equal(pool.submit(dict, a=1, fn=2).result(), {"a": 1, "fn": 2})
        equal(pool.submit(functools.partial(int, base=2), "11").result(), 3)
        equal(pool.submit(functools.partial(int, base=2), "11", base=3).result(), 4)
        equal(pool.submit("a-b".split, "-").result(), ["a", "b"])
        told = csp.Channel(1)
        pool.submit(square, 5).add_done_callback(lambda job: told.send(job.result()))
        equal(told.recv(), 25)
    with raises(RuntimeError, "after shutdown"):
        pool.submit(square, 1)
    pool.shutdown()


def test_bad_options():
    for options in {"workers": 0}, {"max_jobs": 0}, {"memory_limit": -1}, {"time_limit": 0}:
        with raises(ValueError, *options):
            csp.Pool(**options)
    for options in {"workers": 1.5}, {"initializer": 1}, {"time_limit": "1"}:
        with raises(TypeError):
            csp.Pool(**options)
    with raises(csp.NotShareableError):
        csp.Pool(initializer=print, initargs=[threading.Lock()])


def test_a_failure_belongs_to_its_job():
    class Unbuildable:
        def __reduce__(self):
            return int, ("x", )

    def fail():
        raise KeyError("key")

    lock = threading.Lock()
    with csp.Pool(1) as pool:
        first = pool.submit(worker_id).result()
        error = pool.submit(fail).exception()
        equal([entry.name for entry in traceback.extract_tb(error.__traceback__)], ["fail"])
        equal(error.args, ("key", ))
        for kind, text, *call in [(SystemExit, "3", sys.exit, 3), (TypeError, "not callable", 5),
                                  (csp.NotShareableError, "lock", id, lock),
                                  (csp.NotShareableError, "variable 'lock'", lambda: lock),
                                  (csp.NotShareableError, "result", threading.Lock),
                                  (csp.ReceiveError, "", id, Unbuildable()), (csp.ReceiveError, "", Unbuildable)]:
            future = pool.submit(*call)
            with raises(kind, text):
                future.result()
        equal(pool.submit(worker_id).result(), first)


def test_time_limit_is_for_each_job():
    with csp.Pool(1, time_limit=1) as pool:
        before, overrun, after = pool.submit(worker_id), pool.submit(csp.Channel().recv), pool.submit(worker_id)
        equal(overrun.exception().reason, "time_limit")
        # The last has waited for longer than the limit.
        assert after.result() != before.result()


def test_memory_limit():
    def hoard():
        global kept
        kept = []
        while True:
            kept.append(bytearray(100_000))

    with csp.Pool(1, memory_limit=8 << 20) as pool:
        equal(type(pool.submit(hoard).exception()), MemoryError)
        # The collector is held up, so results that together pass the limit wait for it.
        first, gate = holding(pool)
        all_done = csp.Channel()
        first.add_done_callback(lambda _: all_done.recv())
        jobs = [pool.submit(bytearray, 1 << 20) for _ in range(12)]
        pool.submit(all_done.send, None)
        gate.send(None)
        equal([len(job.result()) for job in jobs], [1 << 20] * 12)


def test_max_jobs_and_the_initializer():
    def set_up(log, value):
        global setting
        setting = value
        log.send(None)

    log = csp.Channel(None)
    with csp.Pool(1, max_jobs=3, initializer=set_up, initargs=(log, 7)) as pool:
        results = list(pool.map(lambda _: (worker_id(), setting), range(8)))
    equal([len(list(group)) for _, group in itertools.groupby(results)], [3, 3, 2])
    equal(({value for _, value in results}, len(log)), ({7}, 3))


def test_a_failed_initializer_breaks_the_pool():
    gate = csp.Channel()
    with csp.Pool(1, initializer=lambda: 1 / gate.recv()) as pool:
        waiting = pool.submit(square, 2)
        gate.send(0)
        equal(type(waiting.exception()), futures.BrokenExecutor)
        with raises(futures.BrokenExecutor, "as it started") as caught:
            pool.submit(square, 2)
        equal(type(caught.error.__cause__), ZeroDivisionError)
    with raises(futures.BrokenExecutor), csp.Pool(1, memory_limit=1000) as pool:
        pool.submit(square, 2).result()


def test_cancelling():
    def tidy(log):
        try:
            log.send("begun")
            spin()
        finally:
            log.send("tidied")

    log = csp.Channel()
    with csp.Pool(1) as pool:
        running, waiting, last = pool.submit(tidy, log), pool.submit(log.send, "ran"), pool.submit(square, 3)
        equal(log.recv(), "begun")
        assert running.running() and "running" in repr(running) and not waiting.running()
        assert waiting.cancel() and running.cancel() and running.cancel()
        assert running.cancelled() and running.done() and not running.running()
        equal(futures.wait([running, waiting]).not_done, set())
        with raises(futures.CancelledError):
            running.result()
        equal((log.recv(), last.result(), last.cancel()), ("tidied", 9, False))


def test_a_job_that_ignores_a_cancel_is_killed():
    def stubborn(started):
        try:
            hold(started, csp.Channel())
        finally:
            csp.Channel().recv()

    started = csp.Channel()
    with csp.Pool(1) as pool:
        future = pool.submit(stubborn, started)
        started.recv()
        assert future.cancel()
        equal(pool.submit(square, 2).result(), 4)


def test_a_cancel_or_a_limit_strikes_only_its_own_job():
    def work(n, steps):
        for _ in range(steps):
            pass
        return n

    chance = random.Random(1)
    for limit in None, 0.0002:
        with csp.Pool(2, time_limit=limit, max_jobs=20) as pool:
            jobs, cancelled = [], set()
            for n in range(effort(400)):
                jobs.append(pool.submit(work, n, chance.randrange(20_000)))
                victim = chance.choice(jobs[-4:])
                if chance.random() < 0.3 and victim.cancel():
                    cancelled.add(victim)
                futures.wait(jobs[-4:-3])
        for n, job in enumerate(jobs):
            equal(job.cancelled(), job in cancelled)
            if job not in cancelled and job.exception() is not None:
                assert limit is not None and job.exception().reason == "time_limit", job.exception()
            elif job not in cancelled:
                equal(job.result(), n)


def test_maps():
    with csp.Pool(2) as pool:
        equal(list(pool.map(pow, [2, 3, 4], itertools.repeat(2))), [4, 9, 16])
        equal(sorted(pool.map_unordered(square, range(50), buffersize=3)), [n * n for n in range(50)])
        for mapper in pool.map, pool.map_unordered:
            source = itertools.count()
            results = mapper(square, source, buffersize=4)
            assert next(results) in (0, 1, 4, 9)
            equal(next(source), 5)
            results.close()
            with raises(ValueError, "buffersize"):
                mapper(square, [], buffersize=0)
            with raises(ZeroDivisionError):
                list(mapper(divmod, [1, 1], [1, 0]))
            # The jobs are cancelled, or the pool could never end.
            with raises(TimeoutError):
                list(mapper(csp.Channel.recv, [csp.Channel()] * 3, timeout=0.01))
        slow, quick = csp.Channel(1), csp.Channel(1)
        quick.send("quick")
        results = pool.map_unordered(csp.Channel.recv, [slow, quick])
        equal(next(results), "quick")
        slow.send("slow")
        equal(list(results), ["slow"])


def test_shutdown():
    pool = csp.Pool(1)
    running, gate = holding(pool)
    waiting = pool.submit(square, 2)
    pool.shutdown(wait=False, cancel_futures=True)
    gate.send("finished")
    equal((running.result(), waiting.cancelled()), ("finished", True))
    pool.shutdown()
    with raises(KeyboardInterrupt), csp.Pool(1) as pool:
        running, _ = holding(pool)
        raise KeyboardInterrupt
    assert running.cancelled()


def test_a_deadlock_cancels_the_jobs():
    with raises(csp.Deadlock, "channel 'silent'"), csp.Pool(1) as pool:
        stuck = pool.submit(csp.Channel(name="silent").recv)
        stuck.result()
    assert stuck.cancelled()


def test_a_forgotten_pool_finishes_its_jobs_and_ends():
    pool = csp.Pool(2)
    collector, future = pool._foreman.collector, pool.submit(square, 3)
    del pool
    gc.collect()
    collector.join()
    equal(future.result(), 9)


def test_an_interpreter_waits_for_its_jobs_as_it_ends():
    def leave_early(log):
        global pool
        pool = csp.Pool(1)
        for n in range(20):
            pool.submit(log.send, n)

    log = csp.Channel(None)
    csp.spawn(leave_early, log).join()
    equal(len(log), 20)


def test_a_pool_refuses_jobs_once_its_tasks_have_been_stopped():
    def submit_late(pool, log):
        with raises(futures.BrokenExecutor, "the program is ending"), pool:
            pool.submit(square, 1)
        log.send("refused")

    log = csp.Channel(1)
    csp.spawn(lambda: atexit.register(submit_late, csp.Pool(1), log)).join()
    equal(log.recv(0), "refused")


def test_many_threads_share_a_pool():
    with csp.Pool(2) as pool, futures.ThreadPoolExecutor(4) as threads:
        equal(list(threads.map(lambda n: pool.submit(square, n).result(), range(200))), [n * n for n in range(200)])


def test_as_the_executor_of_an_event_loop():
    async def main(pool):
        loop = asyncio.get_running_loop()
        with raises(TimeoutError):
            await asyncio.wait_for(loop.run_in_executor(pool, spin), 0.01)
        equal(await loop.run_in_executor(pool, square, 4), 16)

    with csp.Pool(1) as pool:
        asyncio.run(main(pool))


run_tests(globals())
