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
    "cluster_messages": [
        b"\x88\x01\x38\x63\xf9\x3e\x00\xf5\xf6\x62\xc3\xa9\x41a\xa1\x82\x01\x02\xd9\x01\x02\x81\x80",
        b"\x9f\x7f\x61a\x61b\xff\xbf\x01\x5f\x41a\xff\xff\xc2\x42\x01\x00\xc4\x82\x21\xc3\x41\x07\xc1\x01\xff",
        b"\x83\xc0\x742024-01-02T03:04:05Z\xd9\x03\xec\x6a2024-01-02\xd8\x25\x50" + bytes(16),
        *(b"\xd8\x1b" + form for form in [
            b"\x83\x65tuple\x01\x80", b"\x82\x69frozenset\xd9\x01\x02\x81\x01", b"\x82\x67Decimal\x63NaN",
            b"\x83\x69dataclass\x66Record\xa1\x64link\x01", b"\x83\x64enum\x65Flags\x03", b"\x82\x63str\x41a",
            b"\x84\x64time\x6503:04\x01\xf6", b"\x84\x69timedelta\x01\x02\x03", b"\x83\x65deque\x81\x01\x02"])],
}

fuzzer, target = sys.argv[1:]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed)
    options = ["-seed=1", f"-runs={effort(2000)}", "-max_len=400", "-timeout=60", "-verbosity=0", "-print_funcs=0",
               "-print_final_stats=1"]
    names = {"SKERRY_FUZZ_TARGET": target, "SKERRY_FUZZ_SCRIPT": str(TESTS / "fuzz/targets.py")}
    sys.exit(subprocess.call([fuzzer, corpus, *options], env=os.environ | names))
