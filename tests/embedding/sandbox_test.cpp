// The sandbox's list, checked from the inside against a second list.
#include "fixture.hpp"

TEST_CASE("each native function is open on purpose, or refused") {
    const Interpreter python = Runtime().create({.sandbox = true});
    python.exec(R"(
import sys
OPEN = """_abc _ast _asyncio _bisect _blake2 _codecs _collections _contextvars _csv _disassembler _functools _hashlib
    _heapq _iconv _json _md5 _operator _pickle _queue _random _sha1 _sha256 _sha3 _sha512 _sre _string _struct _warnings
    _weakref array atexit binascii builtins cmath gc itertools marshal math unicodedata zlib
    _bz2 _elementtree _lsprof _lzma _stat _symtable _zoneinfo pyexpat
    _datetime _decimal _imp _locale sys""".split()
ALL_BUT = {"_io": "open_code FileIO", "_thread": "interrupt_main start_new start_new_thread",
           "time": "clock_settime clock_settime_ns pthread_getcpuclockid",
           "csp": "select_async spawn pmap connect dump stuck StuckTask simulate explore"}
ONLY = {
    "_signal": "getsignal default_int_handler strsignal valid_signals",
    "_socket": """htons htonl ntohs ntohl inet_aton inet_ntoa inet_pton inet_ntop CMSG_LEN CMSG_SPACE
        getdefaulttimeout setdefaulttimeout""",
    "_ssl": "txt2obj nid2obj",
    "grp": "struct_group", "pwd": "struct_passwd", "resource": "getpagesize struct_rusage",
    "posix": """fspath strerror urandom getrandom getpid getppid getuid geteuid getgid getegid uname times cpu_count
        sysconf confstr sched_getaffinity sched_yield major minor makedev WCOREDUMP WIFEXITED WIFSIGNALED WIFSTOPPED
        WIFCONTINUED WEXITSTATUS WTERMSIG WSTOPSIG waitstatus_to_exitcode uname_result times_result waitid_result
        stat_result statvfs_result terminal_size"""}

def should_be_open(module, name):
    if module in ALL_BUT:
        return name not in ALL_BUT[module].split()
    return module in OPEN or name in ONLY.get(module, "").split()

# The sandbox is asked before the arguments are looked at, so nothing is done.
def is_open(function):
    try:
        function(no_such_parameter=None)
    except PermissionError:
        return False
    except Exception:
        pass
    return True

def can_be_called(name, member):
    if isinstance(member, type):
        return "__new__" in vars(member) and not issubclass(member, BaseException)
    return isinstance(member, type(len)) and "breakpoint" not in name and name != "help"

members = [(module, name, member) for module in sys.builtin_module_names if module != "_ctypes"
           for name, member in vars(__import__(module)).items() if can_be_called(name, member)]
wrong = [f"{module}.{name}" for module, name, member in members if is_open(member) != should_be_open(module, name)])");
    CHECK(python.eval<int>("len(members)") > 700);
    CHECK(python.eval<std::vector<std::string>>("wrong") == std::vector<std::string>());
}

TEST_CASE("a sandbox runs the library's pure parts, and the host's modules") {
    const Runtime runtime;
    runtime.add(Module("host").def("twice", [](int number) { return 2 * number; }));
    const Interpreter python = runtime.create({.sandbox = true});
    python.exec(R"(
import decimal, hashlib, host, io, os, queue, random, re, selectors, socket, threading, time, zlib
import ssl
assert ssl.Purpose.SERVER_AUTH.shortname == "serverAuth"
assert host.twice(2) == 4 and socket.htons(0) == 0 and os.getpid() > 0
assert io.TextIOWrapper(io.BytesIO(b"text")).read() == "text" and re.match("a+", "aa").end() == 2
assert zlib.decompressobj().decompress(zlib.compress(b"data")) == b"data" and hashlib.md5().digest()
assert random.Random(1).random() < 1 and time.gmtime(0).tm_year == 1970
assert str(decimal.Decimal("1.10") / 2) == "0.55" and decimal.getcontext().traps[decimal.Overflow]
with threading.Condition():
    queue.Queue().put(1))");
}

TEST_CASE("a sandbox has dates, local time and ordered dicts") {
    const Runtime runtime;
    const Interpreter python = runtime.create({.sandbox = true});
    python.exec(R"(
import collections, copy, datetime
moment = datetime.datetime.strptime("2020-01-02 +0100", "%Y-%m-%d %z")
assert copy.deepcopy(moment.astimezone()) == moment and moment.isocalendar().week == 1
assert list(reversed(collections.OrderedDict(a=1).items())) == [("a", 1)])");
    CHECK(python.eval<std::string>("f'{moment + datetime.timedelta(1):%d %z}'") == "03 +0100");
}

TEST_CASE("a sandbox has no ctypes, even once another interpreter has") {
    const Runtime runtime;
    runtime.create().exec("import ctypes");
    const Interpreter python = runtime.create({.sandbox = true});
    python.exec(R"(
def refusal(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__

data, = [kind for kind in object.__subclasses__() if kind.__name__ == "_CData"]
refusals = {refusal(action) for base in data.__subclasses__()
            for action in (base, lambda: type(base)("Kind", (base,), {}), lambda: base.from_address(8))})");
    CHECK(python.eval<std::string>("refusal(lambda: __import__('ctypes'))") == "ImportError");
    CHECK(python.eval<std::vector<std::string>>("list(refusals)") == std::vector<std::string>{"PermissionError"});
}

TEST_CASE("a sandbox cannot open a database") {
    const Interpreter python = Runtime().create({.sandbox = true});
    python.exec(R"(
import _sqlite3
refusals = 0
for opener in _sqlite3.connect, _sqlite3.Connection:
    try:
        opener(":memory:")
    except PermissionError:
        refusals += 1)");
    CHECK(python.eval<int>("refusals") == 2);
}

TEST_CASE("a sandbox cannot join a cluster") {
    const Interpreter python = Runtime().create({.sandbox = true});
    python.exec(R"(
import _cluster, csp
refusals = 0
for opener in csp.connect, _cluster.open_link, _cluster.link_of:
    try:
        opener(None)
    except PermissionError:
        refusals += 1)");
    CHECK(python.eval<int>("refusals") == 3);
}

TEST_CASE("a sandbox cannot build code from bytes") {
    const Interpreter python = Runtime().create({.sandbox = true});
    python.exec(R"(
import marshal
code = (lambda x: x).__code__
refusals = 0
for build in lambda: marshal.loads(marshal.dumps(code)), lambda: code.replace(co_posonlyargcount=1):
    try:
        build()
    except PermissionError:
        refusals += 1)");
    CHECK(python.eval<int>("refusals") == 2);
    CHECK(python.eval<std::string>("code.replace(co_name='renamed').co_name") == "renamed");
}
