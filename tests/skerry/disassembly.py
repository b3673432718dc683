"""`dis` shows Skerry's bytecode for each kind of thing that has some."""
import dis
import io
import os
import subprocess
import sys
import tempfile


def shown(subject, **options):
    file = io.StringIO()
    dis.dis(subject, file=file, **options)
    return file.getvalue()


class Sample:
    def method(self):
        return lambda: self.inner

    @staticmethod
    def items(step):
        yield step * "text"


assert shown("a + 1").split()[:5] == ["1", "0", "load_name", "%1,", "a"]
assert "; LOAD_GLOBAL (shown)" in shown(lambda: shown)
assert "store_name" in shown("a = 1")
assert "inner" in shown(Sample().method)
assert "inner" not in shown(Sample.method, depth=0)
assert shown(Sample.items(1)) == shown(Sample.items.__code__) == dis.Bytecode(Sample.items).dis()
assert "Disassembly of items:" in shown(Sample)
assert "Disassembly of Sample:" in shown(sys.modules[__name__])
assert "'other'" in shown(Sample.items.__code__.replace(co_consts=(None, "other")))
assert "GENERATOR" in dis.code_info(Sample.items)

try:
    Sample.missing
except AttributeError as error:
    listing = dis.Bytecode.from_traceback(error.__traceback__).dis()
assert ["missing" in line for line in listing.splitlines() if "-->" in line and "'" not in line] == [True]

for subject, refusal in ((1, TypeError), (b"d\0", NotImplementedError), ("a b", SyntaxError)):
    try:
        shown(subject)
    except refusal:
        continue
    raise AssertionError(subject)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "é.py")
    with open(path, "wb") as file:
        file.write("\ufeffdef f():\r\n\treturn 'é'\r\n".encode())
    output = subprocess.check_output([sys.executable, "-m", "dis", path], encoding="utf-8")
assert "make_function" in output and "'é'" in output, output
