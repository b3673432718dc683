"""What is measured. A command prints its figure and then a result, on which all who did the same work must agree."""
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from peers import BUILD, find_gunicorn, find_packages

HERE = Path(__file__).resolve().parent
SKERRY = str(BUILD / "skerry")
HOST_CALLS = "bench/host_calls"  # within a build folder
CORES = len(os.sched_getaffinity(0))
SUBINTERPRETERS = ["cpython3.14", "cpython3.15", "free-threaded"]
# The unit, and the count for Skerry, for Go and for CPython. Zero where there is no counterpart.
CHANNELS = {
    "interpreter_start": ("ns", 5000, 0, 30),
    "interpreter_create": ("ns", 5000, 0, 0),
    "interpreter_idle": ("KiB", 10_000, 0, 30),
    "interpreter_imports": ("ns", 20, 0, 20),
    "task_start": ("ns", 10**6, 10**6, 30_000),
    "task_idle": ("KiB", 10**5, 10**5, 10**5),
    "round_trip_across": ("ns", 200_000, 200_000, 200_000),
    "round_trip_within": ("ns", 10**6, 10**6, 30_000),
    "ring_of_1000": ("ns", 10**6, 10**6, 0),
    "stream_ints": ("ns", 4 * 10**6, 4 * 10**6, 300_000),
    "stream_records": ("ns", 500_000, 0, 50_000),
    "stream_blobs": ("ns", 500_000, 0, 3000),
    "many_to_many": ("ns", 2 * 10**6, 2 * 10**6, 0),
    "many_to_many_unordered": ("ns", 2 * 10**6, 2 * 10**6, 0),
    "select_ready": ("ns", 4 * 10**6, 4 * 10**6, 0),
    "select_2": ("ns", 2 * 10**6, 2 * 10**6, 0),
    "select_16": ("ns", 480_000, 480_000, 0),
    "pmap_tiny": ("ns", 3 * 10**6, 0, 10_000),
}
PACKAGES = ["docutils", "html5lib", "jinja2", "mako", "markupsafe", "mpmath", "pyparsing", "roman", "six", "sqlparse",
            "sympy", "webencodings", "yaml"]
# The count for Go with each goroutine pinned to a thread.
PINNED = {"round_trip_across": 10_000, "ring_of_1000": 20_000}


@dataclass
class Case:
    name: str
    unit: str
    commands: dict[str, list[str]]
    timed_outside: bool = False  # the figure is the life of the whole process
    search_path: Path = HERE.parent / "examples"


def add_baseline(case: Case, baseline: Path) -> None:
    """Has another build of Skerry run what this one does, straight after it."""
    program, *arguments = case.commands["skerry"]
    if SKERRY in arguments:
        swapped = [str(baseline) if argument == SKERRY else argument for argument in arguments]
        case.commands = {"skerry": [program, *arguments], "baseline": [program, *swapped]} | case.commands
        return
    if program == sys.executable:
        return
    counterpart = baseline if program == SKERRY else baseline.parent / HOST_CALLS
    if not counterpart.exists():
        print(f"Skipping the baseline for {case.name}: there is no {counterpart}", file=sys.stderr)
        return
    case.commands = {"skerry": [program, *arguments], "baseline": [str(counterpart), *arguments]} | case.commands


def programs(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": SKERRY} | {name: path for name, path in peers.items() if name != "go"}
    timed = str(HERE / "timed.py")
    for file in sorted(HERE.glob("programs/[a-z]*.py")):
        commands = {name: [path, timed, file.stem] for name, path in pythons.items()}
        commands["jit off"] = [SKERRY, "--jit", "off", timed, file.stem]
        if "pypy" in peers:
            commands["pypy, first run"] = commands["pypy"]
            commands["pypy"] = [peers["pypy"], timed, "--warm", file.stem]
        yield Case(file.stem, "s", commands)


def applications(peers: dict[str, str]) -> Iterator[Case]:
    """Each is timed after a warm-up, on every peer."""
    packages = find_packages(PACKAGES)
    if packages is None:
        return
    pythons = {"skerry": [SKERRY]} | {name: [path] for name, path in peers.items() if name != "go"}
    pythons["jit off"] = [SKERRY, "--jit", "off"]
    for file in sorted(HERE.glob("applications/[a-z]*.py")):
        arguments = [str(HERE / "timed.py"), "--warm", f"applications.{file.stem}"]
        commands = {name: [*python, *arguments] for name, python in pythons.items()}
        yield Case(file.stem, "s", commands, search_path=packages)


def library(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": SKERRY} | {name: path for name, path in peers.items() if name.startswith("cpython")}
    files = [*HERE.glob("library/[a-z]*.py"), *HERE.glob("programs/library_*.py"), HERE / "programs/coroutines.py"]
    modules = {file.stem.removeprefix("library_"): f"{file.parent.name}.{file.stem}" for file in files}
    for title, module in sorted(modules.items()):
        yield Case(title, "s", {name: [path, str(HERE / "timed.py"), module] for name, path in pythons.items()})


def csv_job(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": SKERRY} | {name: path for name, path in peers.items() if name.startswith("cpython")}
    for figure in "time", "cpu":
        arguments = [str(HERE / "csv_job.py"), figure, "1000000"]
        yield Case(figure, "s", {name: [path, *arguments] for name, path in pythons.items()})


def crossing(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": SKERRY} | {name: path for name, path in peers.items() if name.startswith("cpython")}
    for kind in "decimals", "datetimes", "rows", "dataclasses":
        yield Case(kind, "ns", {name: [path, str(HERE / "crossing.py"), kind] for name, path in pythons.items()})


def start(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": SKERRY} | {name: path for name, path in peers.items() if name != "go"}
    yield Case("-c pass", "ms", {name: [path, "-c", "pass"] for name, path in pythons.items()}, timed_outside=True)


def channels(peers: dict[str, str]) -> Iterator[Case]:
    for work, (unit, own, go, cpython) in CHANNELS.items():
        commands = {"skerry": [SKERRY, str(HERE / "channels/on_skerry.py"), work, str(own)]}
        for name, path in peers.items():
            if name in SUBINTERPRETERS and cpython:
                commands[name] = [path, str(HERE / "channels/on_cpython.py"), work, str(cpython)]
            elif name == "go" and go:
                commands[name] = [path, work, str(go)]
                if work in PINNED:
                    commands["go, pinned"] = [path, f"{work}_pinned", str(PINNED[work])]
        yield Case(work, unit, commands)


def growth(_peers: dict[str, str]) -> Iterator[Case]:
    """The cost of each one should stay level as there come to be ten times as many."""
    for work, most in [("task_idle", 10**6), ("task_start", 10**7), ("interpreter_idle", 10**5),
                       ("interpreter_start", 10**5), ("stream_ints", 4 * 10**7)]:
        for count in most // 10, most:
            command = [SKERRY, str(HERE / "channels/on_skerry.py"), work, str(count)]
            yield Case(f"{work} {count}", CHANNELS[work][0], {"skerry": command})


def gil(peers: dict[str, str]) -> Iterator[Case]:
    pythons = {"skerry": [SKERRY], "responsive": [SKERRY, "--gil", "responsive"]}
    pythons |= {name: [path] for name, path in peers.items() if name == "cpython3.14"}
    for work, counts in [("slice_ms", [2]), ("slice_ms_at_1_ms", [2]), ("least_share_percent", [4]),
                         ("countdown_seconds", [1, 2, 4, 8]), ("hashing_seconds", [1, 2]), ("echo_requests", [0, 1, 2]),
                         ("echo_busy_loops", [1])]:
        for count in counts:
            arguments = [str(HERE / "gil.py"), work, str(count)]
            yield Case(f"{work} {count}", "", {name: python + arguments for name, python in pythons.items()})


def scaling(_peers: dict[str, str]) -> Iterator[Case]:
    counts = sorted({*(2**power for power in range(CORES.bit_length())), CORES, 2 * CORES, 4 * CORES})
    for work in "compute", "allocation", "messages":
        for unit in "threads", "tasks", "interpreters":
            for count in counts:
                command = [SKERRY, str(HERE / "scaling.py"), unit, work, str(count)]
                yield Case(f"{work}, {unit} {count}", "s", {"skerry": command})


def pmap(_peers: dict[str, str]) -> Iterator[Case]:
    ways = {"skerry": "pmap", "plain loop": "loop", "processes": "processes"}
    program = [SKERRY, str(HERE / "parallel_map.py")]
    yield Case("counting primes", "s", {name: [*program, how, "200"] for name, how in ways.items()})


def simulation(_peers: dict[str, str]) -> Iterator[Case]:
    """A run under csp.explore is compared with a real one in a new interpreter."""
    program = [SKERRY, str(HERE / "simulation.py")]
    for work in "channels", "locks", "a_day_of_sleeps":
        commands = {"skerry": [*program, work, "explore"]}
        if work != "a_day_of_sleeps":
            commands["spawn"] = [*program, work, "spawn"]
        yield Case(work, "ms", commands)


def frozen(_peers: dict[str, str]) -> Iterator[Case]:
    """Lookups are compared with a dict's, and crossing with an int's."""
    program = [SKERRY, str(HERE / "frozen.py")]
    lookups = [(work, size) for size in (1000, 300_000)
               for work in ("int_to_int", "str_to_int", "str_to_str", "str_to_record")]
    for work, size in [*lookups, ("crossing", 300_000)]:
        commands = {"skerry": [*program, "frozen", work, str(size)], "plain": [*program, "plain", work, str(size)]}
        yield Case(f"{work} {size}", "ns", commands)


def pool(peers: dict[str, str]) -> Iterator[Case]:
    """The counts are for csp.Pool, and for the pool of processes."""
    program = str(HERE / "pools.py")
    for way, own, processes in [("submit", 100_000, 2000), ("map", 100_000, 2000), ("large_global", 100_000, 2000),
                                ("one_at_a_time", 10_000, 1000), ("map_in_chunks", 100_000, 100_000)]:
        commands = {"skerry": [SKERRY, program, "Pool", way, str(own)]}
        if "cpython3.14" in peers:
            commands["cpython3.14"] = [peers["cpython3.14"], program, "ProcessPoolExecutor", way, str(processes)]
        yield Case(way, "µs", commands)
    for way in "submit", "large_global":
        command = [SKERRY, program, "InterpreterPoolExecutor", way, "2000"]
        yield Case(f"interpreter pool, {way}", "µs", {"skerry": command})


def server(peers: dict[str, str]) -> Iterator[Case]:
    def loading(workers: int, *command: str) -> list[str]:
        return [sys.executable, "-B", str(HERE / "serving.py"), str(workers), *command, "1"]

    example = SKERRY, str(HERE.parent / "examples/wsgi_server.py")
    commands = {"skerry": loading(CORES, *example), "one interpreter": loading(1, *example)}
    if gunicorn := find_gunicorn(peers):
        commands["gunicorn"] = loading(CORES, gunicorn)
    yield Case("a request that computes", "ms", commands)


def cluster(_peers: dict[str, str]) -> Iterator[Case]:
    def command(way: str, count: int) -> list[str]:
        return [SKERRY, str(HERE / "cluster.py"), way, str(count)]

    yield Case("send", "µs", {"skerry": command("send", 10_000), "C client": command("send_from_c", 10_000)})
    yield Case("map, tiny items", "µs", {"skerry": command("tiny", 200_000), "one by one": command("one_by_one", 1000)})
    yield Case("map, jobs of 10 ms", "µs", {"skerry": command("busy", 500), "pmap": command("pmap", 500)})
    for count in 300_000, 3_000_000:
        yield Case(f"memory after {count} items", "MiB", {"skerry": command("endless", count)})


def host(_peers: dict[str, str]) -> Iterator[Case]:
    skerry, pybind11, count = str(BUILD / HOST_CALLS), str(BUILD / "bench/pybind11_calls"), "5000000"
    for way, title in [("in", "host calls script"), ("out", "script calls host"), ("method", "bound method"),
                       ("property", "bound property"), ("construct", "bound constructor")]:
        commands = {"skerry": [skerry, "skerry", way, count], "pybind11": [pybind11, way, count]}
        if way in ("in", "out"):
            commands["lua"] = [skerry, "lua", way, count]
        yield Case(title, "ns", commands)
    yield Case("call within a limit", "ns", {"skerry": [skerry, "skerry", "within", count]})
    yield Case("lend 10 million items", "ns", {"skerry": [skerry, "skerry", "long_span", count],
                                               "one item": [skerry, "skerry", "short_span", count]})


def binding_build(_peers: dict[str, str]) -> Iterator[Case]:
    script = [sys.executable, str(HERE / "binding_build.py")]
    for level in "-O0", "-O2":
        commands = {name: [*script, name, level] for name in ("skerry", "pybind11")}
        yield Case(f"bind 100 methods, {level}", "ms", commands)


def tracing(_peers: dict[str, str]) -> Iterator[Case]:
    for example, *arguments in ["mandelbrot"], ["pipeline"], ["sieve"], ["sieve", "500"]:
        program = [str(HERE.parent / f"examples/{example}.py"), *arguments]
        commands = {"skerry": [SKERRY, *program]}
        for suffix in "html", "json":
            commands[f"traced to {suffix}"] = [SKERRY, "--trace", str(BUILD / f"bench.{suffix}"), *program]
        yield Case(" ".join([example, *arguments]), "ms", commands, timed_outside=True)


SUITES = {suite.__name__: suite for suite in (programs, applications, library, csv_job, start, channels, growth, gil,
                                              scaling, crossing, pmap, host, binding_build, tracing, frozen, pool,
                                              server, simulation, cluster)}
