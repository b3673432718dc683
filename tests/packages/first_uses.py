"""What a new user would try first with packages whose own tests Debian does not ship. run.py runs it under pytest."""
import asyncio
import contextlib
import io
import json
import shutil
import socket
import subprocess
import sys
import textwrap
import threading
import wsgiref.simple_server

import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into a new working folder."""
    def write(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text).lstrip())

    monkeypatch.chdir(tmp_path)
    return write


def python(*arguments, status=0, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def running(*command, ready, **options):
    """A server, from when it has printed those words."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as server:
        try:
            said = ""
            while ready not in said:
                line = server.stdout.readline()
                assert line, said
                said += line
            yield server
        finally:
            server.terminate()
            server.communicate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_pytest_rewrites_assertions(project):
    project(test_sample='''
        import pytest, warnings
        @pytest.mark.parametrize("n", [1, 2])
        def test_lists(n, tmp_path, capsys, caplog):
            print("said")
            assert capsys.readouterr().out == "said\\n"
            assert [1, abs(-n)] == [1, 1]
        def test_raises():
            with pytest.raises(KeyError), pytest.warns(UserWarning):
                warnings.warn("careful")
                {}[0]
        def double(n):
            """
            >>> double(2)
            4
            """
            return n * 2
        ''')
    report = python("-m", "pytest", "--doctest-modules", "--showlocals", "--junitxml=report.xml", status=1)
    assert "E       assert [1, 2] == [1, 1]" in report
    assert "At index 1 diff: 2 != 1" in report
    assert "1 failed, 3 passed" in report
    debugged = python("-m", "pytest", "--last-failed", "--pdb", input="p n * 21\nquit\n", status=2)
    assert "(Pdb) 42" in debugged


def test_coverage_finds_lines_and_branches(project):
    project(sample='''
        import asyncio, contextlib
        def sign(n):
            if n < 0:
                return -1
            elif n == 0:
                pass
            return 1
        def items(limit):
            for n in range(limit):
                if n == 99:
                    break
                yield n
            else:
                yield from [n for n in "ab"]
        async def wait():
            try:
                await asyncio.sleep(0)
            except KeyError:
                raise
            finally:
                sign(1)
        class Unused:
            def method(self):
                "Only a docstring."
        def guarded(n):
            while (n and
                   n < 3):
                n += 1
            with contextlib.suppress(KeyError):
                {}[n]
            match n:
                case 3:
                    return "three"
                case _:
                    return None
        list(items(2)), asyncio.run(wait()), guarded(1)
        ''')
    python("-m", "coverage", "run", "--branch", "--include=sample.py", "sample.py")
    row = python("-m", "coverage", "report", "--show-missing").splitlines()[2]
    assert row.split(None, 6) == ["sample.py", "32", "7", "16", "4", "77%", "4, 6, 11, 18-19, 34-35"]
    python("-m", "coverage", "html")


def test_cloudpickle_sends_functions_and_classes(project):
    project(sender='''
        import cloudpickle, dataclasses, enum, math, pathlib
        SCALE = 10
        class Colour(enum.Enum):
            RED = 1
        @dataclasses.dataclass
        class Box:
            size: int
            def area(self):
                return [math.floor(self.size * SCALE) for _ in "a"], Colour.RED.name
        def make(step):
            return lambda size: Box(size + step).area()
        pathlib.Path("sent").write_bytes(cloudpickle.dumps(make(1)))
        ''')
    python("sender.py")
    assert python("-c", "import pickle; print(pickle.load(open('sent', 'rb'))(2))") == "([30], 'RED')\n"


def test_jinja_caches_bytecode_and_shows_template_lines(tmp_path):
    import jinja2

    def environment():
        return jinja2.Environment(loader=jinja2.DictLoader({"page": "{{ n }}\n{{ 6 // n }}"}),
                                  bytecode_cache=jinja2.FileSystemBytecodeCache(tmp_path))

    assert environment().get_template("page").render(n=2) == "2\n3"
    second = environment()
    second.compile = None
    with pytest.raises(ZeroDivisionError) as caught:
        second.get_template("page").render(n=0)
    assert caught.traceback[-1].lineno + 1 == 2


def test_mypy(project):
    project(sample='''
        def double(n: int) -> int:
            return n * 2
        double("a")
        double("b")  # type: ignore
        items = []  # type: list[str]
        items.append(1)
        ''')
    report = python("-m", "mypy", "sample.py", status=1)
    assert [line.split(":")[1] for line in report.splitlines()[:-1]] == ["3", "6"]


def test_hypothesis_shrinks():
    from hypothesis import given, settings, strategies

    @settings(database=None, deadline=None, derandomize=True)
    @given(strategies.lists(strategies.integers()).filter(lambda items: len(items) < 9), strategies.text())
    def sums_are_small(items, text):
        tried.append((items, text))
        assert sum(items) < 100

    tried = []
    with pytest.raises(AssertionError):
        sums_are_small()
    assert tried[-1] == ([100], "")


def test_attrs_with_slots_and_super():
    import attrs

    @attrs.define
    class Base:
        size: int = attrs.field(validator=attrs.validators.gt(0))

        def describe(self):
            return f"size {self.size}"

    @attrs.define
    class Derived(Base):
        tags: list = attrs.Factory(list)

        def describe(self):
            return super().describe() + "!"

    assert attrs.evolve(Derived(1), size=2).describe() == "size 2!"
    assert attrs.asdict(Derived(1)) == {"size": 1, "tags": []}
    with pytest.raises(ValueError):
        Derived(1).size = 0


def test_pydantic():
    import datetime
    import decimal
    import pydantic

    class Order(pydantic.BaseModel):
        when: datetime.datetime
        prices: list[decimal.Decimal]
        count: pydantic.conint(gt=0) | None = None

    order = Order.parse_raw('{"when": "2020-01-02T03:04:05Z", "prices": ["1.10"]}')
    assert json.loads(order.json()) == {"when": "2020-01-02T03:04:05+00:00", "prices": [1.1], "count": None}
    assert Order.schema()["required"] == ["when", "prices"]
    with pytest.raises(pydantic.ValidationError, match="3 validation errors"):
        Order(when="never", prices=["free"], count=0)


def test_click():
    import click.testing

    @click.command()
    @click.option("--count", default=1, help="How often.")
    @click.option("--name", prompt=True)
    def greet(count, name):
        click.secho(name * count, fg="red")

    runner = click.testing.CliRunner()
    assert runner.invoke(greet, ["--count", "2"], input="é\n").output == "Name: é\néé\n"
    assert "How often." in runner.invoke(greet, ["--help"]).output
    assert runner.invoke(greet, ["--count", "x"]).exit_code == 2


def test_rich():
    import rich.console
    import rich.markdown
    import rich.progress

    console = rich.console.Console(file=io.StringIO(), width=100)
    console.print(rich.markdown.Markdown("# Title\n```python\nx = 1\n```"), {"key": [1.5]})
    rich.inspect({}, methods=True, console=console)
    for divisor in rich.progress.track([0], console=console):
        try:
            1 / divisor
        except ZeroDivisionError:
            console.print_exception(show_locals=True)
    for words in "Title", "{'key': [1.5]}", "setdefault", "divisor = 0", "100%":
        assert words in console.file.getvalue()


def test_sqlalchemy():
    import sqlalchemy as sql
    from sqlalchemy import orm

    Base = orm.declarative_base()

    class Author(Base):
        __tablename__ = "authors"
        name = sql.Column(sql.String, primary_key=True)
        books = orm.relationship("Book", cascade="all, delete-orphan")

    class Book(Base):
        __tablename__ = "books"
        pages = sql.Column(sql.Integer, primary_key=True)
        author = sql.Column(sql.ForeignKey("authors.name"))

    def longer_than(least):
        return sql.lambda_stmt(lambda: sql.select(Book.pages).where(Book.pages > least), track_closure_variables=False)

    engine = sql.create_engine("sqlite://", future=True)
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(Author(name="é", books=[Book(pages=10), Book(pages=20)]))
        session.commit()
        assert [session.scalars(longer_than(least)).all() for least in (5, 15)] == [[10, 20], [20]]
        session.delete(session.get(Author, "é"))
        assert session.query(Book).count() == 0


def test_flask_serves_requests():
    import flask
    import requests

    app = flask.Flask("sample")
    app.secret_key = "for a test"

    @app.post("/add/<int:step>")
    def add(step):
        flask.session["total"] = flask.session.get("total", 0) + step
        return flask.render_template_string("{{ name }} {{ session.total }}", name=flask.request.files["f"].filename)

    with wsgiref.simple_server.make_server("127.0.0.1", 0, app) as server, requests.Session() as session:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/add/2"
            answers = [session.post(url, files={"f": ("<a>", b"data")}).text for _ in range(2)]
        finally:
            server.shutdown()
    assert answers == ["&lt;a&gt; 2", "&lt;a&gt; 4"]


def test_uvicorn_serves_httpx(project):
    import anyio
    import httpx

    project(site_of_ours='''
        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": scope["path"].encode()})
        ''')

    async def fetch_all():
        async with httpx.AsyncClient(base_url=url, timeout=None) as client:
            return [(await client.get(f"/{number}")).text for number in range(3)]

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = "-m", "uvicorn", "site_of_ours:app", "--port", str(port), "--lifespan", "off"
    with running(sys.executable, *command, ready="Uvicorn running") as server:
        assert httpx.get(url + "/é", timeout=None).text == "/é"
        assert anyio.run(fetch_all) == ["/0", "/1", "/2"]
    assert server.returncode == 0


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_anyio(backend):
    import anyio

    async def main():
        sender, receiver = anyio.create_memory_object_stream()
        async with anyio.create_task_group() as group:
            group.start_soon(anyio.sleep_forever)
            group.start_soon(anyio.to_thread.run_sync, anyio.from_thread.run, sender.send, "from a thread")
            message = await receiver.receive()
            child = await anyio.run_process(["echo", message])
            group.cancel_scope.cancel()
        return child.stdout

    assert anyio.run(main, backend=backend) == b"from a thread\n"


def test_django(project):
    import requests

    python("-m", "django", "startproject", "shop", ".")
    python("manage.py", "migrate")
    add_user = "from django.contrib.auth.models import User; User.objects.create_superuser('ann', password='secret')"
    python("manage.py", "shell", "--command", add_user)
    address = f"127.0.0.1:{free_port()}"
    with running(sys.executable, "-u", "manage.py", "runserver", "--noreload", address, ready="Quit the server"):
        with requests.Session() as session:
            # It says that it is ready just before it listens.
            retries = requests.adapters.Retry(backoff_factor=0.1)
            session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
            form_url = session.get(f"http://{address}/admin/auth/user/").url
            form = {"username": "ann", "password": "secret", "csrfmiddlewaretoken": session.cookies["csrftoken"]}
            assert "Select user to change" in session.post(form_url, data=form).text


@pytest.mark.skipif(shutil.which("redis-server") is None, reason="needs redis-server")
def test_redis(project):
    import redis.asyncio

    async def read():
        async with redis.asyncio.Redis(port=port) as client:
            return await client.lrange("items", 0, -1)

    port = free_port()
    with running("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", ready="Ready to accept"):
        with redis.Redis(port=port) as client:
            assert client.pipeline().rpush("items", "é", 2).incr("count").execute() == [2, 1]
        assert asyncio.run(read()) == ["é".encode(), b"2"]
