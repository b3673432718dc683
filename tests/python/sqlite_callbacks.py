"""sqlite3: functions, aggregates, window functions, collations, the authorizer and the progress handler."""
import sqlite3
import sys
import threading
import weakref

from checks import equal, raises, run_tests

ENDLESS = "with recursive c(n) as (select 1 union all select n + 1 from c) select count(*) from c"


def numbers():
    connection = sqlite3.connect(":memory:")
    connection.executescript("create table t (n); insert into t values (1), (2), (3), (4)")
    return connection


def column(connection, sql, *parameters):
    return [row[0] for row in connection.execute(sql, parameters)]


class Total:
    def __init__(self):
        self.total = 0

    def step(self, number):
        self.total += number

    def inverse(self, number):
        self.total -= number

    def value(self):
        return self.total

    def finalize(self):
        return self.total


def fail(*arguments):
    raise KeyError


def test_functions():
    connection = numbers()
    connection.create_function("same", 1, lambda value: value, deterministic=True)
    for value in None, 2**62, 0.5, "", "é\0x", b"", b"\0":
        equal(column(connection, "select same(?)", value), [value])
    connection.execute("create index by_same on t (same(n))")
    connection.create_function("count_arguments", -1, lambda *arguments: len(arguments))
    equal(column(connection, "select count_arguments(1, 2, 3)"), [3])
    connection.create_function("below", 1, lambda n: column(connection, "select count(*) from t where n < ?", n)[0])
    equal(column(connection, "select below(n) from t"), [0, 1, 2, 3])
    with raises(sqlite3.OperationalError, "Error creating function"):
        connection.create_function("f", -2, len)
    for function, kind, message in [(fail, sqlite3.OperationalError, "user-defined function raised exception"),
                                    (list, sqlite3.OperationalError, "user-defined function raised exception"),
                                    (lambda: 2**70, sqlite3.DataError, "too big")]:
        connection.create_function("f", 0, function)
        with raises(kind, message):
            connection.execute("select f()")


def test_replaced_functions_are_released():
    connection = numbers()
    references = []
    for _ in range(2):
        def function():
            pass
        connection.create_function("f", 0, function)
        references.append(weakref.ref(function))
    del function
    equal([reference() is None for reference in references], [True, False])
    connection.close()
    assert references[1]() is None


def test_tracebacks():
    connection, reports = numbers(), []
    connection.create_function("f", 0, fail)
    sys.unraisablehook = reports.append
    for enabled in True, False:
        sqlite3.enable_callback_tracebacks(enabled)
        with raises(sqlite3.OperationalError):
            connection.execute("select f()")
    sys.unraisablehook = sys.__unraisablehook__
    equal([(report.exc_type, report.object) for report in reports], [(KeyError, fail)])


def test_aggregates():
    connection = numbers()
    connection.create_aggregate("total_of", 1, Total)
    equal(column(connection, "select total_of(n) from t group by n % 2"), [6, 4])
    equal(column(connection, "select total_of(n) from t where 0"), [None])
    for method in "__init__", "step", "finalize":
        connection.create_aggregate("broken", 1, type("Broken", (Total,), {method: fail}))
        with raises(sqlite3.OperationalError, f"user-defined aggregate's '{method}' method raised error"):
            connection.execute("select broken(n) from t")
    connection.create_aggregate("broken", 1, object)
    with raises(sqlite3.OperationalError, "'step' method not defined"):
        connection.execute("select broken(n) from t")


def test_window_functions():
    connection = numbers()
    query = "select moving(n) over (order by n rows between 1 preceding and current row) from t"
    connection.create_window_function("moving", 1, Total)
    equal(column(connection, query), [1, 3, 5, 7])
    equal(connection.execute(query).fetchone(), (1,))
    for method in "value", "inverse":
        connection.create_window_function("moving", 1, type("Broken", (Total,), {method: fail}))
        with raises(sqlite3.OperationalError, f"'{method}' method raised error"):
            column(connection, query)
    connection.create_window_function("moving", 1, None)
    with raises(sqlite3.OperationalError):
        column(connection, query)
    with raises(sqlite3.ProgrammingError):
        connection.create_window_function("moving", -9, Total)


def test_collations():
    connection = numbers()
    query = "select cast(n as text) as word from t order by word collate backwards"
    connection.create_collation("backwards", lambda left, right: (int(right) - int(left)) * 2**40)
    equal(column(connection, query), ["4", "3", "2", "1"])
    connection.create_collation("backwards", None)
    with raises(sqlite3.OperationalError, "no such collation sequence"):
        column(connection, query)
    with raises(TypeError, "must be callable"):
        connection.create_collation("backwards", 1)


def test_authorizer():
    connection, asked = numbers(), []

    def hide(*request):
        asked.append(request)
        return sqlite3.SQLITE_IGNORE if request[0] == sqlite3.SQLITE_READ else sqlite3.SQLITE_OK

    connection.set_authorizer(hide)
    equal(column(connection, "select n from t"), [None] * 4)
    equal(asked, [(sqlite3.SQLITE_SELECT, None, None, None, None), (sqlite3.SQLITE_READ, "t", "n", "main", None)])
    for authorizer in fail, lambda *request: sqlite3.SQLITE_DENY, lambda *request: 0.0, lambda *request: 2**32:
        connection.set_authorizer(authorizer)
        with raises(sqlite3.DatabaseError, "not authorized"):
            column(connection, "select n from t")
    connection.set_authorizer(None)
    equal(column(connection, "select n from t"), [1, 2, 3, 4])


def test_progress_handler():
    connection, calls = numbers(), []
    query = "with recursive c(n) as (select 1 union all select n + 1 from c limit 2000) select count(*) from c"
    counts = []
    for steps in 100, 1000:
        connection.set_progress_handler(lambda: calls.append(steps), steps)
        connection.execute(query)
        counts.append(calls.count(steps))
    assert 9 < counts[0] / counts[1] < 11, counts
    for handler in fail, lambda: True:
        connection.set_progress_handler(handler, 10)
        with raises(sqlite3.OperationalError, "interrupted"):
            connection.execute(ENDLESS)
    connection.set_progress_handler(None, 1)
    equal(column(connection, query), [2000])


def test_interrupt_from_another_thread():
    connection, started = numbers(), threading.Event()
    connection.create_function("announce", 0, started.set)
    thread = threading.Thread(target=lambda: started.wait() and connection.interrupt())
    thread.start()
    with raises(sqlite3.OperationalError, "interrupted"):
        connection.execute(ENDLESS.replace("select 1", "select announce()"))
    thread.join()


run_tests(globals())
