"""examples/csv_job.py."""
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, skerry

PRODUCTS = 'sku,name,price\nA1,Thé vert,2.50\nB2,"Mug, large",10\n'


def run_job(products, orders, *options, status=0, output="out.csv"):
    """Gives what it printed, and the files that it made or changed."""
    given = {"products.csv": products, "orders.csv": orders, "out.csv": "earlier"}
    given = {name: text.encode("utf-8", "surrogateescape") for name, text in given.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in given.items():
            Path(folder, name).write_bytes(data)
        done = skerry(ROOT / "examples/csv_job.py", "products.csv", "orders.csv", output, "--workers", 2, *options,
                      status=status, cwd=folder)
        found = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    return done, {name: data.decode() for name, data in found.items() if data != given.get(name)}


def test_many_batches_stay_in_order():
    numbers = range(1, 4500)
    done, files = run_job(PRODUCTS, "id,sku,quantity\n" + "".join(f"{n},B2,{n}\n" for n in numbers), "--progress")
    rows = "".join(f'{n},B2,{n},"Mug, large",{n}0\r\n' for n in numbers)
    equal(files, {"out.csv": "id,sku,quantity,name,total\r\n" + rows})
    equal(done.stdout, "4,499 rows written, 0 bad\n")
    assert "2,000 rows written, 0 bad, in " in done.stderr


def test_files_as_a_spreadsheet_saves_them():
    done, files = run_job("\ufeffPrice\tSKU\tName\r\n2.50\tA1\tThé vert\r\n",
                          '\ufeffsku\tquantity\tnote\r\n\r\nA1\t3\t"two\r\nlines"\r\n', "--delimiter", "\t")
    equal(files["out.csv"], 'sku\tquantity\tnote\tname\ttotal\r\nA1\t3\t"two\r\nlines"\tThé vert\t7.50\r\n')
    equal(done.stderr, "")


def test_bad_rows_are_reported_and_the_rest_are_kept():
    orders = 'sku,quantity\nZ9,1\nA1,-1\nA1\nA1,2\n\udce9,1\n"A1"x,1\nB2,1\n"A1,1\nA1,1\n'
    done, files = run_job(PRODUCTS, orders, status=1)
    equal(files["out.csv"].splitlines()[1:], ["A1,2,Thé vert,5.00", 'B2,1,"Mug, large",10'])
    equal(done.stderr.splitlines(), [
        "orders.csv:2: there is no product 'Z9'", "orders.csv:3: '-1' is not a quantity",
        "orders.csv:4: there are 1 fields, not 2", "orders.csv:6: it is not UTF-8",
        "orders.csv:7: ',' expected after '\"'", "orders.csv:9: unexpected end of data, in lines 9 to 10"])


def test_a_job_that_cannot_be_done_changes_no_file():
    for products, orders, output, complaint in [
        (PRODUCTS + "C3,Pen,free\n", "sku,quantity\n", "out.csv", "products.csv:4: 'free' is not a price"),
        (PRODUCTS, "sku,amount\n", "out.csv", "orders.csv:1: there must be one column named 'quantity'"),
        (PRODUCTS, "sku,quantity\n", "orders.csv", "orders.csv is one of the inputs"),
    ]:
        done, files = run_job(products, orders, status=2, output=output)
        assert done.stderr.startswith(complaint) and not files, (done.stderr, files)


run_tests(globals())
