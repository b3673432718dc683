"""Prices a file of orders on all cores, against a table of products that is in memory only once.

usage: csv_job.py PRODUCTS ORDERS OUTPUT [--workers N] [--delimiter C] [--progress]

PRODUCTS has the columns sku, name and price, and ORDERS has sku and quantity among any others. OUTPUT is ORDERS, in
the same order, with name and total added. It appears only once it is whole. The files are UTF-8.

A bad order is left out, and reported with its line on stderr. The exit status is then 1. It is 2 if nothing could be
done, as when a product is bad. Orders are read only a little ahead of the output, so there may be any number.
"""
import argparse
import csv
import functools
import io
import itertools
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, TextIO

import csp

ROWS_IN_A_BATCH = 2000
BATCHES_AHEAD = 4  # for each worker
# Within these, a total has fewer digits than `decimal` keeps, and is exact.
PRICE = re.compile(r"[0-9]{1,12}(\.[0-9]{1,6})?")
QUANTITY = re.compile(r"0*([1-9][0-9]{0,8})")
UNDECODABLE = re.compile("[\udc80-\udcff]")

Products = Mapping[str, Sequence[str]]  # the name and price of each sku
# Its first line, and its fields or else why it could not be read.
Row = tuple[int, list[str] | str]


class BadRow(Exception):
    pass


class BadFile(Exception):
    pass


@dataclass(frozen=True)
class Layout:
    header: list[str]
    places: list[int]  # of the columns that are wanted
    delimiter: str

    def check(self, fields: list[str] | str) -> list[str]:
        if isinstance(fields, str):
            raise BadRow(fields)
        if len(fields) != len(self.header):
            raise BadRow(f"there are {len(fields)} fields, not {len(self.header)}")
        if any(map(UNDECODABLE.search, fields)):
            raise BadRow("it is not UTF-8")
        return fields

    def pick(self, fields: list[str]) -> list[str]:
        return [fields[place].strip() for place in self.places]


class Priced(NamedTuple):
    text: str
    good_rows: int
    complaints: list[tuple[int, str]]


def open_table(path: Path) -> TextIO:
    """Bytes that are not UTF-8 are let through, so that they spoil only their own row."""
    return open(path, encoding="utf-8-sig", errors="surrogateescape", newline="")


def read_rows(file: TextIO, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(file, delimiter=delimiter, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            fields = next(reader, None)
        except csv.Error as error:
            # A stray quote swallows the lines after it, which must not go unmentioned.
            extent = f", in lines {line} to {reader.line_num}" if reader.line_num > line else ""
            yield line, f"{error}{extent}"
            continue
        if fields is None:
            return
        if fields:
            yield line, fields


def read_layout(path: Path, rows: Iterator[Row], wanted: list[str], delimiter: str) -> Layout:
    line, header = next(rows, (1, "it is empty"))
    if isinstance(header, str):
        raise BadFile(f"{path}:{line}: {header}")
    if any(map(UNDECODABLE.search, header)):
        raise BadFile(f"{path}:{line}: it is not UTF-8")
    names = [name.strip().lower() for name in header]
    for name in wanted:
        if names.count(name) != 1:
            raise BadFile(f"{path}:{line}: there must be one column named {name!r} among {header}")
    return Layout(header, [names.index(name) for name in wanted], delimiter)


def load_products(path: Path, delimiter: str) -> Products:
    products: dict[str, tuple[str, str]] = {}
    with open_table(path) as file:
        rows = read_rows(file, delimiter)
        layout = read_layout(path, rows, ["sku", "name", "price"], delimiter)
        for line, fields in rows:
            try:
                sku, name, price = layout.pick(layout.check(fields))
                if sku in products:
                    raise BadRow(f"the sku {sku!r} is listed twice")
                if not PRICE.fullmatch(price):
                    raise BadRow(f"{price!r} is not a price")
            except BadRow as error:
                raise BadFile(f"{path}:{line}: {error}") from None
            products[sku] = name, price
    # Every worker reads this one copy in place, and passing it costs no more than passing a number.
    table = csp.freeze(products)
    return table


def price_order(products: Products, layout: Layout, fields: list[str]) -> list[str]:
    sku, quantity = layout.pick(fields)
    product = products.get(sku)
    if product is None:
        raise BadRow(f"there is no product {sku!r}")
    count = QUANTITY.fullmatch(quantity)
    if count is None:
        raise BadRow(f"{quantity!r} is not a quantity")
    name, price = product
    return [*fields, name, f"{Decimal(price) * int(count[1]):f}"]


def price_batch(products: Products, layout: Layout, batch: list[Row]) -> Priced:
    """Runs in a worker. It also writes the text, to leave the main interpreter as little as possible."""
    text = io.StringIO(newline="")
    writer = csv.writer(text, delimiter=layout.delimiter)
    complaints = []
    for line, fields in batch:
        try:
            writer.writerow(price_order(products, layout, layout.check(fields)))
        except BadRow as error:
            complaints.append((line, str(error)))
    return Priced(text.getvalue(), len(batch) - len(complaints), complaints)


class Progress:
    """A line on stderr that is rewritten in place, below the reports of bad rows."""

    SECONDS_BETWEEN = 0.2

    def __init__(self, is_shown: bool) -> None:
        self.is_shown = is_shown
        self.good_rows = 0
        self.bad_rows = 0
        self.start = time.monotonic()
        self.next_showing = self.start
        self.width = 0

    def counts(self) -> str:
        return f"{self.good_rows:,} rows written, {self.bad_rows:,} bad"

    def show(self) -> None:
        now = time.monotonic()
        if not self.is_shown or self.width and now < self.next_showing:
            return
        self.next_showing = now + self.SECONDS_BETWEEN
        line = f"{self.counts()}, in {now - self.start:.1f} s"
        self.width = len(line)
        print("\r" + line, end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)
        self.width = 0


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A job that fails, or is interrupted, leaves what was at the path before."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise BadFile(f"{path} is not a regular file")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    file = open(draft, "x", encoding="utf-8", newline="")
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def run(options: argparse.Namespace, progress: Progress) -> None:
    if options.output.exists() and any(map(options.output.samefile, [options.products, options.orders])):
        raise BadFile(f"{options.output} is one of the inputs")
    products = load_products(options.products, options.delimiter)
    with open_table(options.orders) as orders, replacing(options.output) as output, csp.Pool(options.workers) as pool:
        rows = read_rows(orders, options.delimiter)
        layout = read_layout(options.orders, rows, ["sku", "quantity"], options.delimiter)
        csv.writer(output, delimiter=options.delimiter).writerow([*layout.header, "name", "total"])
        batches = iter(lambda: list(itertools.islice(rows, ROWS_IN_A_BATCH)), [])
        job = functools.partial(price_batch, products, layout)
        for priced in pool.map(job, batches, buffersize=BATCHES_AHEAD * options.workers):
            output.write(priced.text)
            for line, complaint in priced.complaints:
                progress.erase()
                print(f"{options.orders}:{line}: {complaint}", file=sys.stderr)
            progress.good_rows += priced.good_rows
            progress.bad_rows += len(priced.complaints)
            progress.show()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Prices a file of orders on all cores.")
    for name in "products", "orders", "output":
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--delimiter", default=",", help="of all three files")
    parser.add_argument("--progress", action="store_true", help="show it even if stderr is no terminal")
    options = parser.parse_args()
    if options.workers < 1:
        parser.error("--workers must be at least 1")
    if len(options.delimiter) != 1:
        parser.error("--delimiter must be one character")
    return options


def main() -> int:
    options = parse_options()
    progress = Progress(options.progress or sys.stderr.isatty())
    try:
        try:
            run(options, progress)
        finally:
            progress.erase()
    except (BadFile, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(progress.counts())
    return 1 if progress.bad_rows else 0


if __name__ == "__main__":
    sys.exit(main())
