"""A spawned interpreter takes its parent's limits and warning filters, and logs through its parent's handlers."""
import contextlib
import io
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import InterpreterPoolExecutor

import csp
from checks import effort, equal, raises, run_tests

log = logging.getLogger("etl")


def there(function, *args):
    return csp.spawn(function, *args).join()


def test_limits():
    def depth(n):
        return n and 1 + depth(n - 1)

    limit, digits = sys.getrecursionlimit(), sys.get_int_max_str_digits()
    sys.setrecursionlimit(6000)
    sys.set_int_max_str_digits(0)
    equal(there(there, lambda: (depth(3000), len(str(10 ** 5000)))), (3000, 5001))
    sys.setrecursionlimit(limit)
    sys.set_int_max_str_digits(digits)
    with raises(RecursionError):
        there(depth, 3000)


class Slow(UserWarning):
    pass


def test_warning_filters():
    def warn(text, category):
        __import__("_warnings").warn(text, category)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "fatal", RuntimeWarning)
        warnings.simplefilter("error", Slow)
        warnings.simplefilter("error", ResourceWarning)
        there(warn, "mild", RuntimeWarning)
        for start in there, lambda *call: there(there, *call):
            with raises(RuntimeWarning, "Fatal"):
                start(warn, "Fatal", RuntimeWarning)
            with raises(Slow):
                start(warn, "any", Slow)
        equal(there(lambda: warnings.filters), warnings.filters)
        equal(there(lambda: [name for name in ("warnings", "re", "logging") if name in sys.modules]), [])
    equal(there(lambda: warnings.filters), warnings.filters)


def test_a_filter_imports_nothing():
    def warn():
        assert "getpass" not in sys.modules
        warnings.warn("seen", __import__("getpass").GetPassWarning)

    import getpass
    with warnings.catch_warnings(), raises(getpass.GetPassWarning):
        warnings.simplefilter("error", getpass.GetPassWarning)
        there(warn)


class Keeper(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        threading.current_thread()
        self.records.append(record)

    def lines(self):
        return [self.format(record) for record in self.records]


@contextlib.contextmanager
def keeping(logger=logging.root, level=logging.INFO):
    keeper, earlier = Keeper(), logger.level
    logger.addHandler(keeper)
    logger.setLevel(level)
    try:
        yield keeper
    finally:
        logger.removeHandler(keeper)
        logger.setLevel(earlier)


def test_records_keep_their_order():
    def work(name):
        for number in range(50):
            log.info("%s %d", name, number)
        log.debug("unseen")

    threads = threading.active_count()
    with keeping() as keeper:
        log.info("before")
        with csp.Group() as group:
            group.spawn(work, "child")
            group.spawn(there, work, "grandchild")
            group.spawn(lambda: (log.name, there(work, "nephew")))
        log.info("after")
    lines = keeper.lines()
    equal((lines[0], lines[-1], len(lines), threading.active_count()), ("before", "after", 152, threads))
    for name in "child", "grandchild", "nephew":
        equal([line for line in lines if line.startswith(name)], [f"{name} {number}" for number in range(50)])


def test_a_record_is_whole():
    class Row:
        def __init__(self):
            self.lock = threading.Lock()

        def __str__(self):
            return "a row"

    def work():
        try:
            raise KeyError(threading.Lock())
        except KeyError:
            log.exception("bad: %s, 100%%", Row(), extra={"tags": ["a"], "lock": threading.Lock()}, stack_info=True)
        logging.info({"event": "done"})

    with keeping() as keeper:
        there(work)
    failure, event = keeper.records
    equal((failure.name, failure.levelname, failure.funcName, failure.tags, failure.exc_info[0], event.msg),
          ("etl", "ERROR", "work", ["a"], KeyError, {"event": "done"}))
    text = keeper.lines()[0]
    assert text.startswith("bad: a row, 100%\nTraceback") and "raise KeyError(" in text and "Stack (most" in text
    assert "lock" in failure.lock


def test_an_exception_that_cannot_cross_is_logged_as_text():
    class Fragile(Exception):
        def __reduce__(self):
            return int, ("no number",)

    def work():
        class Locked(Exception):
            lock = threading.Lock()

        for kind in Locked, Fragile:
            log.error("failed", exc_info=kind("why"))

    with keeping() as keeper:
        there(work)
    equal([line.rpartition(".")[2] for line in keeper.lines()], ["Locked: why", "Fragile: why"])


def test_a_pool_logs_through_its_parent():
    with keeping() as keeper, csp.Pool(2, max_jobs=2) as pool:
        list(pool.map(logging.info, "abcde"))
    equal(sorted(keeper.lines()), list("abcde"))


def test_a_parent_may_be_killed_as_its_children_log():
    # A record that is on its way at the kill still arrives, perhaps during a later test.
    apart = logging.getLogger("apart")
    apart.propagate = False

    def chatter(started):
        started.send(None)
        while True:
            apart.info("more")

    def parent(started):
        apart.addHandler(logging.NullHandler())
        csp.spawn(chatter, started).join()

    with keeping():
        for _ in range(effort(5)):
            started = csp.Channel()
            handle = csp.spawn(parent, started)
            started.recv()
            there(log.info, "meanwhile")
            handle.kill()
            with raises(csp.Stopped):
                handle.join()


def test_workers_follow_the_levels():
    def work(text):
        log.debug(text)
        log.log(25, text)
        return log.getEffectiveLevel()

    logging.addLevelName(25, "NOTICE")
    with keeping(level=logging.ERROR) as keeper, InterpreterPoolExecutor(1) as pool:
        equal(pool.submit(work, "first").result(), logging.ERROR)
        log.setLevel(logging.DEBUG)
        equal(pool.submit(work, "second").result(), logging.DEBUG)
        logging.disable(logging.INFO)
        pool.submit(work, "third").result()
        logging.disable(logging.NOTSET)
        log.setLevel(logging.NOTSET)
        equal(pool.submit(work, "fourth").result(), logging.ERROR)
        there(lambda: (log.setLevel(logging.DEBUG), log.debug("chosen")))
        list(csp.pmap(log.error, ["mapped"]))
    equal([(record.levelname, record.msg) for record in keeper.records],
          [("DEBUG", "second"), ("NOTICE", "second"), ("NOTICE", "third"), ("DEBUG", "chosen"), ("ERROR", "mapped")])


def test_a_childs_own_handlers_replace_those_of_that_logger():
    def work(propagates):
        stream = io.StringIO()
        log.addHandler(logging.StreamHandler(stream))
        log.propagate = propagates
        logging.basicConfig(level=logging.CRITICAL)
        log.info("own")
        return stream.getvalue()

    with keeping() as at_root, keeping(log) as at_logger:
        equal([there(work, True), there(work, False)], ["own\n", "own\n"])
        assert there(there, log.hasHandlers)
        there(lambda: (log.addHandler(logging.NullHandler()), log.info("library")))
    equal((at_root.lines(), at_logger.lines()), (["own", "library"], ["library"]))


def test_a_record_outlives_a_kill():
    def work(ready):
        log.info("last words")
        ready.send(None)
        time.sleep(60)

    with keeping() as keeper:
        ready = csp.Channel()
        handle = csp.spawn(work, ready)
        ready.recv()
        handle.kill()
    equal(keeper.lines(), ["last words"])


PROGRAM = """
import csp
def work(go, done):
    import logging
    log = logging.getLogger("w")
    log.warning("alone")
    done.send(None)
    go.recv()
    import noisy
    noisy.log.info("silenced")
    log.info("late")
    try:
        done.send(None)
        go.recv()
    finally:
        log.info("at exit")
go, done = csp.Channel(), csp.Channel()
csp.spawn(work, go, done)
done.recv()
import logging, sys
logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(name)s %(message)s")
import noisy
noisy.log.setLevel(logging.ERROR)
go.send(None)
done.recv()
"""


def test_a_parent_that_configures_late_and_ends_first():
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "noisy.py"), "w") as file:
            file.write("import logging\nlogging.basicConfig()\nlog = logging.getLogger('noisy')\nlog.setLevel(10)")
        done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=folder, capture_output=True, text=True)
    equal((done.returncode, done.stdout, done.stderr), (0, "w late\nw at exit\n", "alone\n"))


run_tests(globals())
