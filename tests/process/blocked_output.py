"""A program whose output nobody reads still answers signals and limits, and runs its other tasks."""
import os
import select
import signal
import subprocess
import time
from pathlib import Path

from checks import equal, run_tests
from launch import SKERRY

PATIENCE = 60
PROLOGUE = "import csp, os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


def launch(source, writer, *flags):
    return subprocess.Popen([SKERRY, *flags, "-c", PROLOGUE + source], stdout=writer, stderr=subprocess.DEVNULL)


def process_state(process):
    return {stat.read_text().split()[2] for stat in Path(f"/proc/{process.pid}/task").glob("*/stat")}


def status_after_ctrl_c(open_ends, statement, leave, *flags):
    reader, writer = open_ends()
    process = launch(f"try:\n while True: {statement}\nexcept KeyboardInterrupt: {leave}(7)", writer, *flags)
    try:
        assert select.select([reader], [], [], PATIENCE)[0]
        while process_state(process) != {"S"} and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        return process.wait(PATIENCE)
    finally:
        process.kill()
        os.close(reader)
        os.close(writer)


def test_ctrl_c():
    for open_ends in os.pipe, os.openpty:
        for statement in "print('x' * 100)", "sys.stdout.buffer.write(bytes(99999))", "os.write(1, bytes(99999))":
            equal(status_after_ctrl_c(open_ends, statement, "os._exit"), 7)


def test_an_interrupted_write_does_not_hold_up_the_exit():
    equal(status_after_ctrl_c(os.pipe, "print('x' * 999999)", "sys.exit"), 7)


def status_with_no_reader(source, *flags):
    reader, writer = os.pipe()
    process = launch(source, writer, *flags)
    try:
        return process.wait(PATIENCE)
    finally:
        process.kill()
        os.close(reader)
        os.close(writer)


def test_a_time_limit():
    equal(status_with_no_reader("while True: print('x' * 100)", "--time-limit", "1"), 124)


def test_other_tasks_run_and_can_cancel():
    source = """
import select
writer = csp.go(print, 'x' * 999999)
while select.select([], [1], [], 0)[1]:
    csp.go(int).join()
writer.cancel()
try:
    writer.join()
except BaseException as error:
    sys.exit(7 if writer.done() else 8)
"""
    equal(status_with_no_reader(source), 7)


def test_lines_stay_whole_while_writers_wait():
    source = """
def talk(letter):
    for _ in range(20):
        print(letter * 30000)
for handle in [csp.go(talk, 'a'), csp.go(talk, 'b'), csp.spawn(talk, 'c')]:
    handle.join()
"""
    lines = launch(source, subprocess.PIPE).communicate()[0].splitlines()
    equal(sorted(lines), [letter * 30000 for letter in (b"a", b"b", b"c") for _ in range(20)])


run_tests(globals())
