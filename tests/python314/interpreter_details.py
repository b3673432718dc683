"""The main thread, the end of the program, pickles and the pool's map, as on CPython 3.14."""
import copy
import itertools
import pickle
import subprocess
import sys
from concurrent import interpreters
from concurrent.futures import InterpreterPoolExecutor

from checks import equal, raises, run_tests


def output_of(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


def test_code_runs_as_the_main_thread():
    other = interpreters.create()
    other.exec("import threading; assert threading.current_thread() is threading.main_thread()")
    other.exec("assert threading.current_thread().name == 'MainThread' and not threading.Thread().daemon")
    other.close()


def test_exit_waits_for_threads():
    # The sleep is longer than the time that a cancelled interpreter gets.
    script = "import threading, time; threading.Thread(target=lambda: (time.sleep(1.5), print('finished'))).start()"
    equal(output_of(f"from concurrent import interpreters as i; kept = i.create(); kept.exec({script!r})"),
          "finished\n")


def test_atexit_can_use_an_interpreter():
    equal(output_of("from concurrent import interpreters as i; import atexit; other = i.create()\n"
                    "atexit.register(other.close); atexit.register(other.exec, 'print(1)')"), "1\n")


def test_pickles_and_hashes():
    other, queue = interpreters.create(), interpreters.create_queue()
    for subject in other, queue, interpreters.get_main():
        assert pickle.loads(pickle.dumps(subject)) is subject
        assert copy.deepcopy(subject) is subject
        equal(hash(subject), hash(subject.id))
    other.prepare_main(pickled=pickle.dumps(queue))
    other.exec("import pickle; queue = pickle.loads(pickled); queue.put(1)")
    equal(queue.get(), 1)
    other.close()


def test_bad_arguments():
    other, queue = interpreters.create(), interpreters.create_queue()
    for kind, action in [(TypeError, lambda: interpreters.Interpreter("a")),
                         (ValueError, lambda: interpreters.Interpreter(-1)),
                         (TypeError, lambda: interpreters.create_queue(1.5)),
                         (ValueError, lambda: queue.get(timeout=-1)),
                         (ValueError, lambda: queue.put(1, timeout=-1)),
                         (TypeError, lambda: other.prepare_main({1: 2}))]:
        with raises(kind):
            action()
    other.close()


def test_map_reads_only_a_buffer_ahead():
    numbers = itertools.count()
    with InterpreterPoolExecutor(2) as pool:
        results = pool.map(abs, numbers, buffersize=4)
        equal(list(itertools.islice(results, 3)), [0, 1, 2])
        equal(next(numbers), 7)
        equal(list(pool.map(pow, [2, 3, 4], [2, 2], buffersize=1)), [4, 9])
        with raises(ValueError, "buffersize"):
            pool.map(abs, [], buffersize=0)
        with raises(TypeError, "buffersize"):
            pool.map(abs, [], buffersize=1.0)
        with raises(ValueError, "invalid literal"):
            list(pool.map(int, ["1", "x"], buffersize=1))


run_tests(globals())
