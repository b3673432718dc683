"""The environment, the time zone and the locale, used by several interpreters at once."""
import locale
import os
import socket
import subprocess
import time

import csp
from checks import equal, run_tests

NEW_YEAR = (2020, 1, 1, 0, 0, 0, 0, 1, 0)
NEW_YEAR_IN_UTC = 1577836800.0
HOUR = 3600


def churn(prefix):
    for step in range(1500):
        os.putenv(f"{prefix}{step}", "x")
        os.unsetenv(f"{prefix}{step // 2}")


def test_a_variable_stays_visible_while_others_change():
    os.environ["TZ"] = "AAA-3"
    writers = [csp.spawn(churn, prefix) for prefix in ("FIRST_", "SECOND_")]
    while not all(writer.done() for writer in writers):
        for _ in range(50):
            equal(time.mktime(NEW_YEAR), NEW_YEAR_IN_UTC - 3 * HOUR)
        equal(socket.getaddrinfo("127.0.0.1", 80)[0][4], ("127.0.0.1", 80))
        equal(subprocess.check_output(["printenv", "TZ"]), b"AAA-3\n")
    for writer in writers:
        writer.join()
    names = csp.spawn(lambda: list(os.environ)).join()
    equal(sum(name.startswith(("FIRST_", "SECOND_")) for name in names), 1500)


def test_the_time_zone_changes_while_it_is_read():
    def travel():
        for zone in ["AAA-3", "BBB-5"] * 500:
            os.putenv("TZ", zone)
            time.tzset()

    os.environ["TZ"] = "AAA-3"
    time.tzset()
    traveller = csp.spawn(travel)
    while not traveller.done():
        assert time.strftime("%Z", NEW_YEAR) in ("AAA", "BBB")
        assert NEW_YEAR_IN_UTC - time.mktime(NEW_YEAR) in (3 * HOUR, 5 * HOUR)
        local = time.localtime(0)
        assert (local.tm_zone, local.tm_hour) in (("AAA", 3), ("BBB", 5))
    traveller.join()


def test_each_interpreter_has_its_own_locale():
    def choose():
        locale.setlocale(locale.LC_ALL, "C.UTF-8")
        return locale.setlocale(locale.LC_TIME), format(1234.5, "n"), time.strftime("%b", NEW_YEAR)

    equal(csp.spawn(choose).join(), ("C.UTF-8", "1234.5", "Jan"))
    equal(locale.setlocale(locale.LC_TIME), "C")


run_tests(globals())
