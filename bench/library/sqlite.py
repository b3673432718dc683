"""sqlite3: inserting, looking up and scanning rows, in memory."""
import sqlite3


def twice(number: int) -> int:
    return 2 * number


def main() -> object:
    connection = sqlite3.connect(":memory:")
    connection.execute("create table people (id integer primary key, name text, score real)")
    with connection:
        connection.executemany("insert into people values (?, ?, ?)", ((n, f"user {n}", n / 7) for n in range(20_000)))
    total = 0
    for number in range(15_000):
        total += len(connection.execute("select name from people where id = ?", (number,)).fetchone()[0])
    connection.create_function("twice", 1, twice)
    connection.row_factory = sqlite3.Row
    total += sum(row["doubled"] for row in connection.execute("select *, twice(id) as doubled from people"))
    connection.close()
    return total
