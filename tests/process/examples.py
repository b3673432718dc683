from checks import equal, run_tests
from launch import ROOT, skerry


def lines(name, *arguments):
    done = skerry(ROOT / "examples" / name, *arguments)
    equal(done.stderr, "")
    return done.stdout.splitlines()


def test_sieve():
    equal(lines("sieve.py", 200), [str(n) for n in range(2, 1224) if all(n % d for d in range(2, n))])


def test_pipeline():
    equal(lines("pipeline.py"), [f"sum of squares: {sum(n * n for n in range(1001))}"])


def test_fan_out():
    equal(lines("fan_out.py"), ["the longest chain starts at 26623 and takes 307 steps"])


def test_select_timeout():
    equal(lines("select_timeout.py"), ["the quick service answered", "gave up on the slow service"])


def test_philosophers():
    equal([line.split()[1:] for line in lines("philosophers.py")], [["ate", "100", "meals"]] * 5)


def test_mandelbrot():
    picture = lines("mandelbrot.py")
    equal([len(row) for row in picture], [78] * 31)
    equal(picture[15][3:61], "@" * 58)
    assert "@" not in picture[0]


def test_countdown():
    equal([line.split()[0] for line in lines("countdown.py", 100000)], ["workers", "1", "2", "4"])


run_tests(globals())
