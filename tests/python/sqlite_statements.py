"""sqlite3: connections, cursors, transactions, values, rows and errors."""
import datetime
import gc
import os
import pathlib
import pickle
import sqlite3
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence

from checks import equal, raises, run_tests


def numbers(count=3, **options):
    connection = sqlite3.connect(":memory:", **options)
    connection.execute("create table t (n integer primary key, word text)")
    connection.executemany("insert into t values (?, ?)", ((n, f"w{n}") for n in range(count)))
    connection.commit()
    return connection


def one(connection, sql, *parameters):
    return connection.execute(sql, parameters).fetchone()[0]


def test_values():
    connection = numbers()
    for value in None, 0, -2**63, 2**63 - 1, 1.5, float("inf"), "", "a\0b", "é€😀", b"", b"\0\xff", "x" * 100_000:
        equal(one(connection, "select ?", value), value)
    for given, stored in (True, 1), (bytearray(), b""), (memoryview(b"ab"), b"ab"), (float("nan"), None):
        equal(one(connection, "select ?", given), stored)
    with raises(OverflowError, "too large to convert to SQLite INTEGER"):
        one(connection, "select ?", 2**63)
    with raises(UnicodeEncodeError):
        one(connection, "select ?", "\ud800")
    with raises(BufferError):
        one(connection, "select ?", memoryview(b"abcd")[::2])
    with raises(sqlite3.ProgrammingError, "Error binding parameter 2: type 'list' is not supported"):
        one(connection, "select ?, ?", 1, [])


def test_bound_values_outlive_the_call():
    changing = bytearray(b"ab")
    cursor = numbers().execute("select ?, ? from t", ["".join(["x", "y"] * 50), changing])
    changing[:] = b"other"
    equal(cursor.fetchall(), [("xy" * 50, b"ab")] * 3)


def test_parameters():
    connection = numbers()
    equal(connection.execute("select :a, @b, $a", {"a": 1, "b": 2}).fetchall(), [(1, 2, 1)])
    equal(connection.execute("select :a", defaultdict(int)).fetchall(), [(0,)])
    equal(connection.execute("select ?, ?", range(2)).fetchall(), [(0, 1)])
    for sql, parameters, message in [
        ("select ?", (), "uses 1, and there are 0 supplied"),
        ("select ?", {}, "Binding 1 has no name"),
        ("select :a", {}, "binding parameter :a."),
        ("select ?", 5, "parameters are of unsupported type"),
        ("select 1; select 2", (), "one statement at a time"),
        ("select 1\0", (), "null character"),
    ]:
        with raises(sqlite3.ProgrammingError, message):
            connection.execute(sql, parameters)
    for sql in "", " -- nothing", "/* open", "select 1 where 0; /* a */ -- b\n":
        equal(connection.execute(sql).fetchall(), [])
    with raises(TypeError):
        connection.execute(b"select 1")


def test_cursor():
    connection = numbers(6)
    cursor = connection.cursor()
    equal((cursor.description, cursor.rowcount, cursor.lastrowid, cursor.fetchone()), (None, -1, None, None))
    assert cursor.execute("select n as a from t") is cursor and cursor.connection is connection
    equal(cursor.description, (("a", None, None, None, None, None, None),))
    equal((cursor.fetchone(), next(cursor), cursor.fetchmany()), ((0,), (1,), [(2,)]))
    cursor.arraysize = 2
    equal((cursor.fetchmany(), cursor.fetchmany(size=9), cursor.fetchall()), ([(3,), (4,)], [(5,)], []))
    cursor.execute("/* first */ INSERT into t values (50, '')")
    equal((cursor.description, cursor.rowcount, cursor.lastrowid), (None, 1, 50))
    cursor.executemany("update t set word = 'x' where n < ?", [(2,), (3,)])
    equal(cursor.rowcount, 5)
    equal(cursor.execute("delete from t where n > 3 returning n").fetchall(), [(4,), (5,), (50,)])
    equal((cursor.rowcount, connection.total_changes), (3, 15))
    with raises(sqlite3.ProgrammingError, "only execute DML"):
        cursor.executemany("select ?", [(1,)])
    with raises(sqlite3.ProgrammingError, "Recursive use"):
        cursor.executemany("delete from t where n = ?", (cursor.execute("select 1") for _ in "a"))
    assert weakref.ref(cursor)() is cursor
    cursor.close()
    with raises(sqlite3.ProgrammingError, "closed cursor"):
        cursor.fetchall()


def test_statement_cache():
    for size in 0, 1, 3, 128:
        connection = numbers(cached_statements=size)
        cursors = [connection.execute(f"select n + {number % 5} from t") for number in range(12)]
        equal([[n for n, in cursor] for cursor in cursors], [[n + k % 5 for n in range(3)] for k in range(12)])
        equal(len(connection.execute("select * from t").description), 2)
        connection.execute("alter table t add column more")
        equal(len(connection.execute("select * from t").description), 3)
        connection.execute("drop table t")  # no dropped cursor is still reading it


def test_transactions():
    connection = numbers()
    statements = []
    connection.set_trace_callback(statements.append)
    with raises(sqlite3.IntegrityError), connection:
        connection.execute("delete from t where n = ?", (0,))
        assert connection.in_transaction
        connection.execute("insert into t (n) values (1)")
    connection.isolation_level = "immediate"
    equal(connection.isolation_level, "IMMEDIATE")
    connection.execute("replace into t (n) values (1)")
    connection.executescript("select 1; create table u (a);")
    connection.execute("delete from u")
    connection.isolation_level = None
    connection.execute("delete from u")
    assert not connection.in_transaction
    equal([text.strip() for text in statements],
          ["BEGIN", "delete from t where n = 0", "insert into t (n) values (1)", "ROLLBACK", "BEGIN IMMEDIATE",
           "replace into t (n) values (1)", "COMMIT", "select 1;", "create table u (a);", "BEGIN IMMEDIATE",
           "delete from u", "COMMIT", "delete from u"])
    with raises(ValueError, "isolation_level string"):
        connection.isolation_level = "sometimes"
    with raises(TypeError):
        connection.isolation_level = 1


def test_failed_commit_rolls_back():
    connection = numbers()
    connection.executescript("pragma foreign_keys = on; create table u (n references t deferrable initially deferred)")
    with raises(sqlite3.IntegrityError, "FOREIGN KEY"), connection:
        connection.execute("insert into u values (99)")
    assert not connection.in_transaction


def test_rows():
    connection = numbers()
    connection.row_factory = sqlite3.Row
    row, other = connection.execute("select n, word as Word, 1 as É from t").fetchmany(2)
    equal((row[0], row[-2], row["WORD"], row["É"], row[:2], len(row)), (0, "w0", "w0", 1, (0, "w0"), 3))
    equal((dict(other), list(reversed(row))), ({"n": 1, "Word": "w1", "É": 1}, [1, "w0", 0]))
    again = connection.execute("select n, word as Word, 1 as É from t").fetchone()
    assert row == again and hash(row) == hash(again) and row != other and row != tuple(row)
    assert isinstance(row, Sequence) and "w0" in row
    for key in 3, "é", 1.0, 2**100:
        with raises(IndexError):
            row[key]
    for subject in row, connection, connection.cursor():
        with raises(TypeError, "pickle"):
            pickle.dumps(subject)
    connection.row_factory = lambda cursor, values: (cursor.description[0][0], values)
    equal(connection.execute("select 1 as a").fetchone(), ("a", (1,)))


def test_text_factory():
    connection = numbers()
    for hexadecimal in "ff", "eda080":
        with raises(sqlite3.OperationalError, "Could not decode to UTF-8 column 'a' with text '\ufffd"):
            one(connection, f"select cast(x'{hexadecimal}' as text) as a")
    for factory, expected in (bytes, b"\xc3\xa9"), (bytearray, bytearray(b"\xc3\xa9")), (len, 2):
        connection.text_factory = factory
        equal(one(connection, "select 'é'"), expected)


def test_adapters_and_converters():
    class Conforming:
        def __conform__(self, protocol):
            return "conformed" if protocol is sqlite3.PrepareProtocol else None

    sqlite3.register_adapter(complex, str)
    sqlite3.register_converter("Complex", lambda data: complex(data.decode()))
    connection = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES | sqlite3.PARSE_COLNAMES)
    connection.execute("create table t (z complex(2), day date, at timestamp not null, nothing_yet date)")
    values = 1 + 2j, datetime.date(2020, 2, 29), datetime.datetime(2020, 1, 2, 3, 4, 5, 6), None
    connection.execute("insert into t values (?, ?, ?, ?)", values)
    equal(connection.execute("select * from t").fetchall(), [values])
    cursor = connection.execute('select 5 as "z [complex]", ? as "a [unknown]"', [Conforming()])
    equal((cursor.fetchone(), cursor.description[0][0]), ((5 + 0j, "conformed"), "z"))
    equal((sqlite3.adapt(2j), sqlite3.adapt(1, sqlite3.PrepareProtocol, "other")), ("2j", "other"))
    with raises(sqlite3.ProgrammingError, "can't adapt"):
        sqlite3.adapt(1)
    sqlite3.register_adapter(int, float)
    equal(one(connection, "select ?", 1), 1.0)
    del sqlite3.adapters[int, sqlite3.PrepareProtocol]


def test_errors():
    connection = numbers()
    with raises(sqlite3.IntegrityError, "UNIQUE constraint failed: t.n") as caught:
        connection.execute("insert into t (n) values (1)")
    equal((caught.error.sqlite_errorcode, caught.error.sqlite_errorname), (1555, "SQLITE_CONSTRAINT_PRIMARYKEY"))
    with raises(connection.OperationalError, "syntax error"):
        connection.executescript("select 1; nonsense")
    cursor = connection.execute("select abs(-9223372036854775807 - n) from t")
    with raises(sqlite3.OperationalError, "integer overflow"):
        cursor.fetchall()
    assert issubclass(sqlite3.DataError, sqlite3.DatabaseError) and not issubclass(sqlite3.Warning, sqlite3.Error)
    assert sqlite3.complete_statement("select 1;") and not sqlite3.complete_statement("select ';")


def test_limits():
    connection = numbers()
    equal(connection.getlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH), 50_000)
    connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, 20)
    equal(connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 20), 1_000_000_000)
    with raises(sqlite3.DataError, "query string is too large"):
        connection.execute("select 1" + " " * 20)
    with raises(sqlite3.DataError, "too big"):
        one(connection, "select ?", "x" * 21)
    with raises(sqlite3.ProgrammingError, "out of bounds"):
        connection.getlimit(99)


def test_files():
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "données.db")
        with raises(sqlite3.OperationalError, "unable to open database file") as caught:
            sqlite3.connect(f"file:{path}?mode=ro", uri=True)
        equal(caught.error.sqlite_errorname, "SQLITE_CANTOPEN")
        writer, reader = sqlite3.connect(path), sqlite3.connect(os.fsencode(path), timeout=0.02)
        numbers(2000).backup(writer)
        writer.execute("begin exclusive")
        with raises(sqlite3.OperationalError, "database is locked"):
            reader.execute("select * from t")
        writer.close()
        equal([one(reader, "pragma busy_timeout" + rest) for rest in ("", " = 70", "")], [20, 70, 70])
        reader.close()

        image = path.read_bytes()
        blanked = image[:8192].ljust(len(image))
        for damaged, message in (b"rubbish" * 99, "not a database"), (blanked, "malformed"):
            path.write_bytes(damaged)
            with raises(sqlite3.DatabaseError, message) as caught:
                sqlite3.connect(path).execute("select * from t").fetchall()
            equal(type(caught.error), sqlite3.DatabaseError)


def test_closed_and_uninitialized():
    connection = numbers()
    cursor = connection.execute("select * from t")
    connection.close()
    connection.close()
    for action in cursor.fetchone, cursor.close, connection.commit, connection.cursor, connection.interrupt:
        with raises(sqlite3.ProgrammingError, "closed database"):
            action()
    with raises(sqlite3.ProgrammingError, "Base Connection.__init__ not called"):
        sqlite3.Connection.__new__(sqlite3.Connection).cursor()
    with raises(sqlite3.ProgrammingError, "Base Cursor.__init__ not called"):
        sqlite3.Cursor.__new__(sqlite3.Cursor).fetchone()
    with raises(TypeError):
        sqlite3.Blob()


def test_factories_and_cycles():
    class Own(sqlite3.Connection):
        def __init__(self, *arguments, label, **options):
            super().__init__(*arguments, **options)
            self.create_function("label", 0, lambda: label)

    class OwnCursor(sqlite3.Cursor):
        pass

    connection = sqlite3.connect(":memory:", factory=Own, label="mine")
    connection.kept = connection.cursor(OwnCursor).execute("select label() union all select 2")
    equal((type(connection.kept), connection.kept.fetchone()), (OwnCursor, ("mine",)))
    with raises(TypeError, "factory must return a cursor, not int"):
        connection.cursor(lambda _: 1)
    reference = weakref.ref(connection)
    del connection
    gc.collect()
    assert reference() is None


def test_threads():
    own, shared = numbers(), numbers(0, check_same_thread=False, isolation_level=None)
    refusals = []

    def work():
        with raises(sqlite3.ProgrammingError, "same thread") as caught:
            own.cursor()
        refusals.append(caught.error)
        shared.executemany("insert into t (word) values (?)", [("w",)] * 100)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    equal((len(refusals), one(shared, "select count(*) from t")), (3, 300))


def test_blobs():
    connection = sqlite3.connect(":memory:")
    connection.executescript("create table t (b); insert into t values (zeroblob(8))")
    with connection.blobopen("t", "b", 1) as blob:
        blob.write(b"abcdef")
        blob.seek(-3, os.SEEK_CUR)
        equal((blob.read(2), blob.tell(), blob.read(), blob.read(), len(blob)), (b"de", 5, b"f\0\0", b"", 8))
        blob[-1] = 255
        blob[0:2] = b"AB"
        equal((blob[-1], blob[1:4], blob[:6:2], blob[5:2]), (255, b"Bcd", b"Ace", b""))
        for kind, action in [(ValueError, lambda: blob.write(b"x")), (ValueError, lambda: blob.seek(9)),
                             (ValueError, lambda: blob.seek(0, 7)), (IndexError, lambda: blob[8]),
                             (ValueError, lambda: blob.__setitem__(0, 256)), (TypeError, lambda: blob["a"]),
                             (IndexError, lambda: blob.__setitem__(slice(2), b"x")), (TypeError, lambda: 1 in blob),
                             (TypeError, lambda: blob.__delitem__(0))]:
            with raises(kind):
                action()
    with raises(sqlite3.ProgrammingError, "closed blob"):
        blob.read()
    equal(one(connection, "select b from t"), b"ABcdef\0\xff")
    blob = connection.blobopen("t", "b", 1, readonly=True)
    with raises(sqlite3.OperationalError, "readonly"):
        blob.write(b"x")
    connection.execute("update t set b = x'00'")
    with raises(sqlite3.OperationalError):
        blob.read()
    with raises(sqlite3.OperationalError, "no such rowid"):
        connection.blobopen("t", "b", 2)
    connection.close()
    with raises(sqlite3.ProgrammingError, "closed database"):
        blob.read()


def test_copies():
    source, target, reports = numbers(1000), sqlite3.connect(":memory:"), []
    source.backup(target, pages=2, progress=lambda *report: reports.append(report))
    pages = one(source, "pragma page_count")
    equal((reports[0], reports[-1]), ((sqlite3.SQLITE_OK, pages - 2, pages), (sqlite3.SQLITE_DONE, 0, pages)))
    equal(list(target.iterdump()), list(source.iterdump()))
    with raises(ZeroDivisionError):
        source.backup(target, pages=1, progress=lambda *report: 1 / 0)
    with raises(ValueError, "same connection"):
        source.backup(source)
    with raises(sqlite3.OperationalError, "unknown database"):
        source.backup(target, name="other")
    target.deserialize(numbers(7).serialize())
    equal(one(target, "select count(*) from t"), 7)
    target.deserialize(b"rubbish" * 100)
    with raises(sqlite3.DatabaseError, "not a database"):
        target.execute("select * from sqlite_master")


run_tests(globals())
