import resource
import socket
import subprocess
import tempfile
from pathlib import Path

from checks import equal, run_tests
from launch import ROOT, SKERRY, skerry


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


def test_word_count():
    with tempfile.TemporaryDirectory() as folder:
        for number in range(20):
            Path(folder, f"{number}.txt").write_bytes("Thé thé\r\ncat".encode("utf-8-sig" if number % 2 else "utf-8"))
        counts = lines("word_count.py", *Path(folder).iterdir())
    equal([line.split() for line in counts], [["40", "thé"], ["20", "cat"]])


def test_echo_server_with_5000_connections_at_once():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with subprocess.Popen([SKERRY, ROOT / "examples/echo_server.py"], stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline().split()[-1])
            clients = [socket.create_connection(("127.0.0.1", port), 60) for _ in range(5000)]
            for number, client in enumerate(clients):
                client.sendall(b"%d" % number)
            equal([int(client.recv(10)) for client in reversed(clients)], list(range(4999, -1, -1)))
        finally:
            server.terminate()


def test_hosts():
    hosts = Path(SKERRY).parent / "examples/hosts"
    equal(subprocess.check_output([hosts / "pipeline_host"], text=True).splitlines(),
          ["cart 180000 ms", "home 180000 ms", "search 270000 ms"])
    equal(subprocess.check_output([hosts / "plugin_host"], text=True).splitlines()[5:],
          ["greeter: the app saw STOP", "hoarder: MemoryError",
           "snooper: PermissionError: FileIO is not allowed in a sandbox",
           "spinner: Stopped: the call passed its time limit", "thrower: KeyError: 'stop'"])
    # On a busy machine other frames may pass their budget too.
    lines = subprocess.check_output([hosts / "game_host"], text=True).splitlines()
    equal([line for line in lines if "Stopped" not in line],
          ["scout is at 7, 0", "guard is at 2, 1", "rules.py:2: SyntaxError: '(' was never closed (rules.py, line 2)",
           "scout is at 0, 4", "guard is at 4, 0"])
    assert any(line.endswith("Stopped: the call passed its time limit") for line in lines)


def test_a_hosts_stub_checks_its_scripts():
    with tempfile.TemporaryDirectory() as folder:
        stub = subprocess.check_output([Path(SKERRY).parent / "examples/hosts/game_host", "--stub"])
        Path(folder, "game.pyi").write_bytes(stub)
        script = "import game\ndef update(entity: game.Entity) -> None: entity.head_for(1, y=entity.team)"
        checked = subprocess.run(["mypy", "--strict", "-c", script], cwd=folder, capture_output=True, text=True)
    equal([line.partition(" [")[0].strip() for line in checked.stdout.splitlines()[:-1]],
          ['<string>:2: error: Argument "y" to "head_for" of "Entity" has incompatible type "Team"; expected "int"'])


run_tests(globals())
