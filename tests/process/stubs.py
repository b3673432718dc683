"""mypy, with modules/stubs, must object to each line that is marked, for that reason, and to no other."""
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import equal
from launch import ROOT

PROGRAM = '''
import time
import csp

def repeat(text: str, times: int = 2) -> str:
    return text * times

def six(a: int, b: int, c: int, d: int, e: int, f: str) -> None: ...

numbers = csp.Channel[int](1)
numbers.send(1)
numbers.send("one")  # arg-type
word: str = numbers.recv()  # assignment
for number in numbers:
    number.upper()  # attr-defined

handle: csp.Handle[str] = csp.spawn(repeat, "a", 3, name="three", time_limit=1, gil="classic")
csp.spawn(repeat, "a").join().upper()
csp.spawn(lambda n: n + 1, 1)
csp.go(time.sleep, 1)
print(csp.spawn(sum, numbers).join(), csp.go(max, 1, 2).join())
csp.go(print, 1, 2, 3, 4, 5, 6, 7, 8)
csp.spawn(repeat, 3)  # arg-type
csp.spawn(repeat)  # arg-type
csp.spawn(repeat, "a", 3, 4)  # arg-type
csp.spawn(six, 1, 2, 3, 4, 5, 6)  # arg-type
csp.spawn(repeat, "a", times=3)  # call-overload
csp.go(repeat, "a", time_limit=1)  # call-overload
csp.go(repeat, "a", "b")  # arg-type
handle.join() + 1  # operator
wrong: csp.Handle[int] = csp.spawn(repeat, "a")  # assignment

with csp.Group() as group:
    group.go(repeat, "a").join().upper()
    group.spawn(repeat, 1.5)  # arg-type

with csp.Pool(2, time_limit=1) as pool:
    pool.submit(repeat, "a", times=1).result().upper()
    pool.submit(repeat, 1)  # arg-type
    next(pool.map_unordered(repeat, "ab", buffersize=2)) + 1  # operator

try:
    handle.join()
except csp.Stopped as stopped:
    stopped.where.splitlines()
    stopped.reason == "timeout"  # comparison-overlap

async def main() -> None:
    await numbers.send_async(await numbers.recv_async(timeout=1))
    await numbers.send_async("one")  # arg-type
    numbers.send_async(1)  # unused-coroutine
    (await handle) + 1  # operator
    await csp.select_async(numbers, (numbers, 1), handle, None, timeout=1)
    await csp.select_async(1)  # arg-type
    async for each in numbers:
        each.upper()  # attr-defined
'''

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull, "program.py"],
                          cwd=folder, env=os.environ | {"MYPYPATH": str(ROOT / "modules/stubs")},
                          capture_output=True, text=True)
print(done.stdout, done.stderr)
found = re.findall(r"^(.*):(\d+): error: .*\[([a-z-]+)\]$", done.stdout, re.MULTILINE)
marked = [("program.py", str(number), line.rpartition("# ")[2])
          for number, line in enumerate(PROGRAM.splitlines(), 1) if "# " in line]
equal(found, marked)
