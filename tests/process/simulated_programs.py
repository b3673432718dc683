"""--simulate and --explore, and that a seed means the same in every process."""
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from checks import effort, equal, run_tests
from launch import ROOT, program, skerry, start

RACE = """
import csp
order = []
for task in [csp.go(order.append, name) for name in "abc"]:
    task.join()
print(*order)
assert order != ["c", "b", "a"]
"""
CHANCE = """
import csp, random, threading, time

class Thing:
    def __init__(self, number):
        self.number = number

def main():
    log = []
    def work(name):
        for step in range(3000):
            if step % 500 == 0:
                log.append(name)
    threads = [threading.Thread(target=work, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    things = [thing.number for thing in {Thing(number) for number in range(20)}]
    return log, things, list(set("abcdefghij")), hash("a"), hash((int, b"b")), random.random(), time.time()
"""


def with_hash_seed(number):
    return {**os.environ, "PYTHONHASHSEED": str(number)}


def test_a_seed_gives_the_same_run_in_any_process():
    for source, flags in ("print(csp.simulate(main, seed=3))", []), ("print(main())", ["--simulate", "3"]):
        runs = {program(CHANCE + source, *flags, "--jit", jit, env=with_hash_seed(number)).stdout
                for number, jit in enumerate(["on", "off", "on"])}
        equal(len(runs), 1)
    assert program(CHANCE + "print(main())", "--simulate", "4").stdout not in runs


def test_explore_prints_a_command_that_replays_the_failure():
    for option in ["--explore", "500"], ["--explore=500"]:
        found = program(RACE, "-B", *option, status=1)
        equal(found.stdout, "c b a\n")
        assert "AssertionError" in found.stderr
        command = found.stderr.partition("To replay it:\n")[2]
        replayed = subprocess.run(command, shell=True, capture_output=True, text=True)
        equal((replayed.returncode, replayed.stdout), (1, "c b a\n"))


def test_explore_passes_a_sound_program():
    done = program("import time; time.sleep(1000); print('awake')", "--explore", "20")
    equal((done.stdout, done.stderr), ("", "skerry: no failure in 20 runs\n"))


def test_threads_that_never_end_are_a_failure():
    source = "import threading; threading.Thread(target=threading.Event().wait).start()"
    assert "Deadlock" in program(source, "--simulate", "0", status=1).stderr


def test_mistakes():
    for flags in (["--simulate", "-1"], ["--simulate", "x"], ["--explore", "0"], ["--explore", "1", "--simulate", "1"],
                  ["--explore", "1", "-i"]):
        assert program("pass", *flags, status=2).stderr.startswith("skerry: ")


def test_a_trace_shows_the_run():
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        program("import csp; csp.go(abs, 1, name='member').join()", "--simulate", "1", "--trace", trace)
        events = json.loads(trace.read_text())["traceEvents"]
    assert any(event["name"] == "member" for event in events)


def test_ctrl_c_ends_a_simulation():
    spin = "import csp, os\ndef spin():\n os.write(1, b'running\\n')\n while True: pass\n"
    for source, flags in (spin + "csp.explore(spin)", []), (spin + "spin()", ["--explore", "5"]):
        with start(source, *flags) as process:
            equal(process.stdout.readline(), "running\n")
            process.send_signal(signal.SIGINT)
            equal(process.wait(), -signal.SIGINT)


def test_every_classic_bug_is_found_and_no_twin_is_accused():
    lines = skerry(ROOT / "examples/classic_bugs.py", max(effort(200), 100)).stdout.splitlines()
    assert len(lines) >= 12
    for line in lines:
        assert " at seed " in line and line.endswith("twin passes"), line


run_tests(globals())
