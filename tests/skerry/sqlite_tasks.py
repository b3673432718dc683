"""sqlite3 among tasks: waits, cancels, limits, small stacks, and callbacks that misuse their connection."""
import contextlib
import gc
import os
import signal
import sqlite3
import tempfile
import threading
import weakref

import csp
from checks import equal, raises, run_tests

ENDLESS = "with recursive c(n) as (select announce() union all select n + 1 from c) select count(*) from c"


def numbers(name=":memory:", **options):
    connection = sqlite3.connect(name, check_same_thread=False, **options)
    connection.executescript("create table if not exists t as select 1 as n union select 2 union select 3")
    return connection


def one(connection, sql, *parameters):
    return connection.execute(sql, parameters).fetchone()[0]


@contextlib.contextmanager
def locked_file():
    """Gives the connection that holds the lock, another, and an event that is set as that starts a statement."""
    with tempfile.TemporaryDirectory() as folder:
        holder, waiter = (numbers(os.path.join(folder, "db"), timeout=600) for _ in range(2))
        holder.execute("begin immediate")
        started = threading.Event()
        waiter.set_trace_callback(lambda sql: started.set())
        yield holder, waiter, started


def start_endless(connection, sql=ENDLESS):
    started = threading.Event()
    connection.create_function("announce", 0, started.set)
    task = csp.go(lambda: connection.execute(sql).fetchall())
    started.wait()
    return task


def cancel(task):
    task.cancel()
    with raises(csp.Stopped):
        task.join()


def test_a_task_counts_as_a_thread():
    with raises(sqlite3.ProgrammingError, "same thread"):
        csp.go(sqlite3.connect(":memory:").cursor).join()


def test_a_lock_parks_only_the_task():
    with locked_file() as (holder, waiter, started):
        waiter.execute("pragma busy_timeout = 500000")
        started.clear()
        task = csp.go(waiter.executescript, "delete from t")
        started.wait()
        holder.commit()
        task.join()
        equal(one(holder, "select count(*) from t"), 0)


def test_cancel_ends_a_wait_for_a_lock():
    with locked_file() as (holder, waiter, started):
        task = csp.go(waiter.executescript, "delete from t")
        started.wait()
        cancel(task)
        holder.commit()
        equal(one(waiter, "select count(*) from t"), 3)


def test_a_signal_ends_a_wait_and_a_query():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with locked_file() as (holder, waiter, started):
        waiter.create_function("announce", 0, int)
        for sql in "delete from t", ENDLESS:
            with raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                waiter.executescript(sql)
    signal.signal(signal.SIGALRM, earlier)


def test_cancel_ends_a_long_query():
    connection = numbers()
    for sql in ENDLESS, ENDLESS.replace("count(*)", "n"), "insert into t " + ENDLESS:
        task = start_endless(connection, sql)
        queued = csp.go(one, connection, "select count(*) from t")
        cancel(task)
        equal(queued.join(), 3)


def test_cancel_passes_through_a_callback():
    connection, started = numbers(), threading.Event()
    connection.create_function("stall", 0, lambda: started.set() or threading.Event().wait())
    task = csp.go(one, connection, "select stall()")
    started.wait()
    cancel(task)


def test_cursors_dropped_during_a_query_are_reset_afterwards():
    connection, started = numbers(), threading.Event()
    connection.create_function("announce", 0, started.set)
    cursor = connection.execute("select * from t")
    task = csp.go(one, connection, ENDLESS)
    started.wait()
    del cursor
    equal((connection.in_transaction, connection.total_changes), (False, 0))
    cancel(task)
    connection.execute("drop table t")


def test_connections_that_share_a_cache():
    name = "file:shared?mode=memory&cache=shared"
    first, second, third = (numbers(name, uri=True) for _ in range(3))
    task = start_endless(first, ENDLESS + ", t")
    queued = csp.go(one, second, "select count(*) from t")
    del third
    gc.collect()
    cancel(task)
    equal(queued.join(), 3)
    first.close()
    second.close()
    equal(one(sqlite3.connect(name, uri=True), "select count(*) from sqlite_master"), 0)


def test_parameters_may_come_from_a_task_that_uses_the_connection():
    connection, rows = numbers(), csp.Channel()
    task = csp.go(lambda: connection.executemany("insert into t values (?)", rows).rowcount)
    with rows:
        for _ in range(3):
            rows.send((one(connection, "select max(n) from t"),))
    equal(task.join(), 3)


def run_sql(sql):
    connection = sqlite3.connect(":memory:")
    connection.create_function("announce", 0, int)
    try:
        connection.executescript(sql)
    except MemoryError:
        connection.close()
        return "no memory"


def test_limits():
    with raises(csp.Stopped):
        csp.spawn(run_sql, ENDLESS, time_limit=0.5).join()
    filling = "create table t as " + ENDLESS.replace("count(*)", "zeroblob(100000)")
    for sql in filling, "select randomblob(500000000)":
        equal(csp.spawn(run_sql, sql, memory_limit=32 << 20).join(), "no memory")


def test_adapters_belong_to_the_interpreter():
    sqlite3.register_adapter(complex, str)
    assert not csp.spawn(lambda: (complex, sqlite3.PrepareProtocol) in sqlite3.adapters).join()


def recurse_in_sql():
    connection = numbers()
    equal(one(connection, "select " + "+".join(["n"] * 600) + " from t"), 600)
    equal(one(connection, "select json_valid(?)", "[" * 1000 + "]" * 1000), 1)
    with raises(sqlite3.OperationalError, "too complex"):
        one(connection, "select ? like ?", "a" * 20_000, "%a" * 20_000)
    equal(one(connection, "select ? like ?", "a" * 1000, "%a" * 1000), 1)
    chain = ", ".join(f"c{n + 1} as (select * from c{n})" for n in range(3000))
    with raises(RecursionError):
        one(connection, f"with c0 as (select 1), {chain} select * from c3000")
    connection.create_function("again", 0, lambda: one(connection, "select again()"))
    with raises(sqlite3.OperationalError, "raised exception"):
        one(connection, "select again()")


def test_the_stack_of_a_task():
    csp.go(recurse_in_sql).join()


def test_callbacks_that_close_or_replace_the_database():
    for misuse in sqlite3.Connection.close, lambda connection: connection.__init__(":memory:"):
        connection = numbers()
        connection.create_function("misuse", 0, lambda: misuse(connection))
        cursor = connection.execute("select misuse() from t")
        with raises(sqlite3.ProgrammingError, "closed database"):
            cursor.fetchall()
    connection = numbers()
    cursor = connection.execute("select * from t")
    with raises(sqlite3.OperationalError, "locked"):
        connection.deserialize(connection.serialize())
    connection.create_collation("meddling", lambda left, right: connection.execute("drop table t"))
    with raises(sqlite3.ProgrammingError, "collation"):
        one(connection, "select 'a' < 'b' collate meddling")
    with raises(sqlite3.ProgrammingError, "closed database"):
        connection.backup(sqlite3.connect(":memory:"), pages=1, progress=lambda *report: connection.close())


def test_a_function_that_holds_its_connection_is_collected():
    class Own(sqlite3.Connection):
        def name(self):
            return "own"

    connection = Own(":memory:")
    connection.create_function("name", 0, connection.name)
    reference = weakref.ref(connection)
    del connection
    gc.collect()
    assert reference() is None


def test_a_backup_waits_for_a_writer():
    source, target, waiting = numbers(), sqlite3.connect(":memory:", check_same_thread=False), threading.Event()
    source.execute("insert into t values (4)")
    task = csp.go(lambda: source.backup(target, progress=lambda *report: waiting.set(), sleep=0.001))
    waiting.wait()
    source.commit()
    task.join()
    equal(one(target, "select count(*) from t"), 4)


run_tests(globals())
