"""A new thread has what its creator has, and nothing of an earlier thread's."""
import os
import threading
import time

from checks import equal, run_tests

NAME_FILE = "/proc/thread-self/comm"


def on_a_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def traits():
    with open(NAME_FILE) as name:
        return os.nice(0), os.sched_getaffinity(0), name.read()


def rename():
    with open(NAME_FILE, "w") as name:
        name.write("renamed")


CHANGES = [
    lambda: os.nice(1),
    lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
    rename,
]


def test_nothing_is_left_from_an_earlier_thread():
    for change in CHANGES * 5:
        on_a_thread(change)
        equal(on_a_thread(traits), traits())


def test_the_creator_s_changes_are_inherited():
    def change_and_create():
        on_a_thread(int)
        change()
        return on_a_thread(traits), traits()

    for change in CHANGES * 5:
        equal(*on_a_thread(change_and_create))


def test_the_cpu_clock_starts_afresh():
    def burn():
        while time.thread_time() < budget:
            pass

    budget = 0.1
    for _ in range(3):
        on_a_thread(burn)
        assert on_a_thread(time.thread_time) < budget


run_tests(globals())
