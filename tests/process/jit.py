"""The JIT compiler's flags, its graphs, and the other tests' scripts under its stress modes."""
import os
import platform
import re
import signal
import sys
from pathlib import Path

from checks import effort, equal, run_tests
from launch import ROOT, program, skerry, start

HOT_LOOP = """
    def spin():
        total = 0
        for n in range(20_000):
            total += n
        return total
    print(spin())
"""
STRESSED = ["python/hot_code.py", "python/language.py", "python/common_cases.py", "python/finalizers_and_caches.py",
            "python/traced_lines.py"]


def log_of(source, *flags):
    return program(source, "--jit", "on", *flags).stderr


def steady_loop(source, name):
    """The operations, in order, of the deepest loop in the last graph of this function."""
    log = log_of(source, "-X", "jit_log=graphs")
    graph = re.findall(rf"jit: {name}, line \d+: graph\n(.*?)\n\n", log, re.DOTALL)[-1]
    blocks = re.findall(r"  b\d+: depth (\d)\n((?:    .*\n?)*)", graph)
    deepest = max(depth for depth, _ in blocks)
    lines = [line for depth, body in blocks if depth == deepest for line in body.splitlines()]
    return [re.match(r" +(?:v\d+:\w+ = )?((?:branch|guard) (?:not )?\w+|\w+)", line)[1] for line in lines]


def test_the_flag():
    compiled = program(HOT_LOOP, "--jit", "on", "-X", "jit_log")
    equal(compiled.stdout, "199990000\n")
    assert re.fullmatch(r"jit: spin, line 4: compiled, to \d+ nodes\n", compiled.stderr), compiled.stderr
    equal(program(HOT_LOOP, "--jit", "off", "-X", "jit_log").stderr, "")
    assert "--jit takes on or off, not 'maybe'" in program("", "--jit", "maybe", status=2).stderr


def test_the_log_says_why_code_exits():
    log = log_of("""
        def double(x):
            return x + x
        for x in [1] * 15_000 + [0.5] * 5000:
            list(map(double, [x]))
    """, "-X", "jit_log")
    equal([re.sub(r", to \d+ nodes", "", line) for line in log.splitlines() if "double" in line],
          ["jit: double, line 2: compiled", "jit: double, line 3: exits at add: wrong guess",
           "jit: double, line 2: compiled"])


def test_the_map_for_perf():
    done = program(HOT_LOOP + "    import os; print(os.getpid())", "--jit", "on", "-X", "perf")
    path = Path(f"/tmp/perf-{done.stdout.split()[-1]}.map")
    lines = path.read_text()
    path.unlink()
    assert re.search(r"^[0-9a-f]+ [0-9a-f]+ py::spin$", lines, re.MULTILINE), lines


def test_no_page_is_writable_and_executable():
    maps = program(HOT_LOOP + "    print(open('/proc/self/maps').read())", "--jit", "on").stdout
    assert " r-xp 00000000 00:00 0" in maps and " rwx" not in maps, maps


def test_ctrl_c_reaches_a_compiled_loop():
    child = start("""
        def spin(rounds):
            count = 0
            while count != rounds:
                count = (count + 1) & 0xfffff
        try:
            spin(20_000)
            print(flush=True)
            spin(-1)
        except KeyboardInterrupt:
            print("interrupted")
    """, "--jit", "on")
    child.stdout.readline()
    child.send_signal(signal.SIGINT)
    equal(child.communicate(timeout=200), ("interrupted\n", ""))


def test_a_loop_of_floats_has_no_guard_but_the_poll():
    operations = steady_loop("""
        def integrate(x, step):
            while x < 20000.0:
                x = x + step * 0.5
            return x
        integrate(0.0, 1.0)
    """, "integrate")
    equal(operations, ["phi", "branch not less", "add", "guard is_quiet", "jump"])


def test_calls_are_inlined_and_their_guards_leave_the_loop():
    operations = steady_loop("""
        class Counter:
            def __init__(self):
                self.count = 0
            def step(self):
                self.count = split(self.count + 1)
        def halves(n):
            return n >> 1, n & 1
        def split(n):
            high, low = halves(n)
            return (high * 2 + low) & 0xffff
        def run(counter):
            for _ in range(20_000):
                counter.step()
        run(Counter())
    """, "run")
    equal([name for name in operations if name.split()[0] in ("call", "enter", "perform", "retain", "release")], [])
    equal([name for name in operations if name.startswith("guard_field")], [])


def test_scripts_pass_under_stress():
    everything = sorted(path.relative_to(ROOT / "tests") for path in ROOT.glob("tests/python/[a-z]*.py"))
    for script in everything if effort(1) > 1 else STRESSED:
        for seed in 0, effort(1):
            skerry("--jit", "on", ROOT / "tests" / script, env=os.environ | {"SKERRY_JIT_STRESS": str(seed)})


os.environ.pop("SKERRY_JIT_STRESS", None)
if not log_of(HOT_LOOP, "-X", "jit_log"):
    print(f"This build for {platform.machine()} has no JIT compiler")
    sys.exit()
run_tests(globals())
