"""A child's streams, environment and errors, and the arguments of os.exec*."""
import errno
import os
import pathlib
import subprocess
import sys
import tempfile

from checks import equal, raises, run_tests

MISSING = "/no/such/program"


def output_of(source):
    prologue = "import os, subprocess; talk = ['sh', '-c', 'echo out; echo err >&2']\n"
    done = subprocess.run([sys.executable, "-c", prologue + source], capture_output=True, text=True, check=True)
    return done.stdout, done.stderr


def failure(*arguments, **options):
    with raises(OSError) as caught:
        subprocess.run(*arguments, **options)
    return caught.error.errno, caught.error.filename


def test_crossed_streams():
    equal(output_of("subprocess.run(talk, stdout=2, stderr=1)"), ("err\n", "out\n"))
    equal(output_of("print(subprocess.run(talk, stdout=subprocess.PIPE, stderr=1).stdout)"), ("err\nb'out\\n'\n", ""))
    equal(output_of("os.dup2(1, 0); subprocess.run(talk, stdin=subprocess.DEVNULL, stdout=0, stderr=0)"),
          ("out\nerr\n", ""))


def test_pipes_that_get_low_descriptors():
    equal(output_of("report = os.dup(1); os.close(0); os.close(1); os.close(2)\n"
                    "done = subprocess.run(['sh', '-c', 'cat; echo err >&2'], input=b'in', capture_output=True)\n"
                    "os.write(report, done.stdout + done.stderr)"), ("inerr\n", ""))


def test_errors_name_the_cause():
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "plain")
        file.touch()
        equal(failure([f"{file}/program"]), (errno.ENOTDIR, f"{file}/program"))
        equal(failure([file]), (errno.EACCES, file))
        equal(failure(["name"], executable=MISSING), (errno.ENOENT, MISSING))
        equal(failure(["name"], executable="no-such-program"), (errno.ENOENT, "no-such-program"))
        equal(failure(["plain"], env={"PATH": f"{folder}:/no/such"}), (errno.EACCES, "plain"))
        equal(failure(["true"], cwd=file), (errno.ENOTDIR, file))
        equal(failure(["true"], cwd=MISSING), (errno.ENOENT, MISSING))
        equal(failure(["true"], pass_fds=[987]), (errno.EBADF, None))
        equal(failure(["true"], stdout=987), (errno.EBADF, None))


def test_exec_checks_its_arguments():
    for arguments, kind in ([], ValueError), ([""], ValueError), (["a\0"], ValueError), ("ab", TypeError):
        with raises(kind):
            os.execv(MISSING, arguments)
        with raises(kind):
            os.execve(MISSING, arguments, {})
    for environment in {"A=B": "c"}, {"": "c"}, {"A\0": "c"}, {"A": "c\0"}:
        with raises(ValueError):
            os.execve(MISSING, ["name"], environment)
    for environment in None, {"A": 1}:
        with raises(TypeError):
            os.execve(MISSING, ["name"], environment)
    with raises(FileNotFoundError):
        os.execve(MISSING, ["name"], {"A": "b=c"})


def test_changes_to_the_environment_reach_a_child():
    expected = {}
    for step in range(600):
        name = f"PROBE_{step * 7 % 31}"
        if step % 3 == 0:
            os.unsetenv(name)
            expected.pop(name, None)
        else:
            os.putenv(name, str(step))
            expected[name] = str(step)
    found = [line for line in subprocess.check_output(["env"], text=True).splitlines() if line.startswith("PROBE_")]
    equal(sorted(found), sorted(f"{name}={value}" for name, value in expected.items()))
    with raises(ValueError):
        os.putenv("A=B", "c")
    for change in lambda: os.putenv("", "c"), lambda: os.unsetenv(""), lambda: os.unsetenv("A=B"):
        with raises(OSError, "Invalid argument"):
            change()


run_tests(globals())
