"""Runs one of the fuzzers from a few seeds. usage: run.py FUZZER TARGET"""
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import effort

TESTS = Path(__file__).resolve().parents[1]
SEEDS = {
    "compiler": [part for script in sorted(TESTS.glob("python/*.py")) for part in script.read_bytes().split(b"\n\n\n")],
    "regex": [rb"(a|b)*?(?P<n>c+)(?=d)\1" b"\nabccda", rb"(?i)^[\w-z]{2,5}+(?<!x)(?>a?)(x)?(?(1)y|\b)$" b"\nAbc"],
    "formats": [b"*^+#012,.3f", b"%-*.3s %(a)#x %c%%", b"{0!r:>{1}} {a[0].real:_b}"],
    "structs": [b"<bHiq?e3s4pxd\n0123456789abcdef", b"@nNPf2c\n"],
    "crossing": [bytes(range(256)), bytes(range(0, 256, 7))],
    "decoders": [b'{"a": [1.5e3, "\\u00e9", null]}', b"+AOk-\\N{DASH}\\x41", b"[\x02\0\0\0i\1\0\0\0N", b"0x1.8p3",
                 *(pickle.dumps([1.5, {"a": {2**70}}, (b"b",), list], protocol) for protocol in range(6))],
}

fuzzer, target = sys.argv[1:]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed)
    options = ["-seed=1", f"-runs={effort(2000)}", "-max_len=400", "-timeout=60", "-verbosity=0", "-print_funcs=0",
               "-print_final_stats=1"]
    names = {"SKERRY_FUZZ_TARGET": target, "SKERRY_FUZZ_SCRIPT": str(TESTS / "fuzz/targets.py")}
    sys.exit(subprocess.call([fuzzer, corpus, *options], env=os.environ | names))
