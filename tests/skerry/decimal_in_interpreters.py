"""Decimals cross between interpreters, and their arithmetic answers to limits."""
import decimal
import gc
from decimal import Context, Decimal

import csp
from checks import equal, raises, run_tests


class Money(Decimal):
    pass


def test_crossing():
    context = Context(prec=5, rounding=decimal.ROUND_UP, flags=[decimal.Inexact])
    values = [Decimal("-1.50"), Decimal("9" * 60), Decimal("-sNaN7"), Money("2.5"), Decimal(3).as_tuple(), context]
    returned = csp.spawn(lambda given: given, values).join()
    equal([(type(value), repr(value)) for value in returned], [(type(value), repr(value)) for value in values])
    equal(csp.spawn(lambda flags: flags[decimal.Inexact], context.flags).join(), True)
    with raises(decimal.DivisionByZero):
        csp.spawn(lambda number: number / 0, Decimal(1)).join()


def test_a_decimal_is_a_number_where_it_arrives():
    def is_number(value):
        import numbers
        return isinstance(value, numbers.Number)
    equal(csp.spawn(is_number, Decimal(1)).join(), True)


def test_each_interpreter_has_its_own_contexts():
    def third():
        decimal.DefaultContext.prec = 3
        return Decimal(1) / 3
    equal(csp.spawn(third).join(), Decimal("0.333"))
    equal(decimal.DefaultContext.prec, 28)


def test_flags_outlive_their_context():
    flags = Context(flags=[decimal.Inexact]).flags
    gc.collect()
    flags[decimal.Rounded] = True
    equal([signal for signal in flags if flags[signal]], [decimal.Inexact, decimal.Rounded])


def test_memory_limit():
    def compute(digits, name, *operands):
        return getattr(Context(prec=digits, Emax=decimal.MAX_EMAX), name)(*operands)
    for digits in 10 ** 9, decimal.MAX_PREC:
        for call in ("divide", 1, 3), ("sqrt", 2), ("exp", 1), ("ln", 2), ("power", 3, 10 ** 9), ("next_plus", 1):
            with raises(MemoryError):
                csp.spawn(compute, digits, *call, memory_limit=16 << 20).join()


def test_time_limit():
    for work in (lambda: Context(prec=10 ** 6).ln(2)), (lambda: pow(Decimal(3), Decimal("1E+999999999999"), 7)):
        with raises(csp.Stopped):
            csp.spawn(work, time_limit=0.2).join()


run_tests(globals())
