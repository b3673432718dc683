"""Dates and times cross between interpreters, and survive odd use."""
from datetime import date, datetime, time, timedelta, timezone, tzinfo

import csp
from checks import equal, raises, run_tests
from pickled_values import describe, samples


def test_crossing():
    for name, value in samples().items():
        returned = csp.spawn(lambda given: given, value).join()
        equal(describe(returned, 4), describe(samples()[name], 4))
    assert csp.spawn(lambda zone: zone is timezone.utc, timezone.utc).join()


def test_interpreters_share_the_constants():
    def hashes():
        return [hash(value) for value in (datetime.min, datetime.max, time.max, date.max, timedelta.max, timezone.utc)]
    for handle in [csp.spawn(hashes) for _ in range(3)]:
        equal(handle.join(), hashes())


def test_a_method_of_date_makes_a_whole_datetime():
    equal(date.replace(datetime(2020, 1, 2, 3), day=5), datetime(2020, 1, 5))


def test_a_subclass_keeps_its_fold():
    class Moment(datetime):
        pass
    equal(Moment.combine(date.min, time(fold=1)).fold, 1)


def test_a_zone_that_asks_itself():
    class Circular(tzinfo):
        utcoffset = staticmethod(datetime.utcoffset)
    with raises(RecursionError):
        hash(datetime(2020, 1, 1, tzinfo=Circular()))


def test_the_fields_of_a_corrupt_pickle_do_no_harm():
    equal(datetime(b"\xff\xff\x0c" + b"\xff" * 7).isoformat(), "5535-12-55T55:55:55.777215")
    for state in b"\0\0\1" + b"\0" * 7, b"\xff\xff\x0c" + b"\xff" * 7:
        corrupt = datetime(state, timezone.max)
        assert corrupt.weekday() in range(7) and corrupt.isocalendar().weekday in range(1, 8)
        equal(len(corrupt.ctime()), 24)
        with raises(OverflowError):
            corrupt + timedelta(0)


run_tests(globals())
