"""What the random comparison of `decimal` does not reach: pickles, contexts, signals and extreme sizes."""
import contextvars
import decimal
import numbers
import pickle
from decimal import Context, Decimal

from checks import equal, raises, run_tests


def test_it_is_native():
    import _decimal
    assert Decimal is _decimal.Decimal
    assert isinstance(Decimal(1), numbers.Number) and not isinstance(Decimal(1), numbers.Real)


def test_pickles_of_the_python_module_still_load():
    stored = (
        b'\x80\x02]q\x00(cdecimal\nDecimal\nq\x01X\x05\x00\x00\x00-1.50q\x02\x85q\x03Rq\x04h\x01X\x06\x00\x00\x00'
        b'sNaN12q\x05\x85q\x06Rq\x07cdecimal\nContext\nq\x08(K\x05X\x0f\x00\x00\x00ROUND_HAL'
        b'F_EVENq\tJ\xc1\xbd\xf0\xffJ?B\x0f\x00K\x01K\x00]q\ncdecimal\nInexact\nq\x0ba]q\x0ccd'
        b'ecimal\nOverflow\nq\ratq\x0eRq\x0fcdecimal\nDecimalTuple\nq\x10K'
        b'\x00K\x01\x85q\x11K\x00\x87q\x12\x81q\x13cdecimal\nDivisionByZero\nq\x14X\x05\x00\x00\x00x / 0'
        b'q\x15\x85q\x16Rq\x17e.')
    number, nan, context, parts, error = pickle.loads(stored)
    equal([str(number), str(nan)], ["-1.50", "sNaN12"])
    equal(repr(context), repr(Context(prec=5, flags=[decimal.Inexact], traps=[decimal.Overflow])))
    equal(parts, decimal.DecimalTuple(0, (1,), 0))
    equal((type(error), error.args), (decimal.DivisionByZero, ("x / 0",)))


def test_form_of_pickles():
    equal(pickle.dumps(Decimal("1.5"), 0), b"cdecimal\nDecimal\np0\n(V1.5\np1\ntp2\nRp3\n.")
    equal(Context(prec=3, traps=[decimal.Inexact]).__reduce__(),
          (Context, (3, "ROUND_HALF_EVEN", -999999, 999999, 1, 0, [], [decimal.Inexact])))


def test_signals():
    equal(decimal.Underflow.__bases__, (decimal.Inexact, decimal.Rounded, decimal.Subnormal))
    with raises(decimal.Subnormal) as caught:
        Context(Emin=-5, traps=[decimal.Underflow]).divide(Decimal("1E-9"), 3)
    equal(type(caught.error), decimal.Underflow)
    with raises(decimal.InvalidOperation) as caught:
        Decimal("twelve")
    equal(caught.error.args, ([decimal.ConversionSyntax],))


def test_the_current_context_follows_context_variables():
    def third(digits):
        decimal.setcontext(Context(prec=digits))
        return str(Decimal(1) / 3)
    with decimal.localcontext(prec=4):
        equal(str(Decimal(1) / 3), "0.3333")
        equal(contextvars.copy_context().run(third, 2), "0.33")
        equal(str(Decimal(1) / 3), "0.3333")
    equal(decimal.getcontext().prec, 28)


def test_negative_zero_in_formats():
    equal([format(Decimal(text), "z.1f") for text in ("-0", "-0.04", "-0.06")], ["0.0", "0.0", "-0.1"])


def test_far_exponents_need_no_memory():
    far = 10 ** 17
    huge, tiny = Decimal(f"1E{far}"), Decimal(f"1E-{far}")
    with decimal.localcontext(prec=3, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[]):
        equal(str(huge - tiny), f"1.00E+{far}")
        equal([str(result) for result in (tiny % huge, huge % tiny, huge.quantize(tiny))], [str(tiny), "NaN", "NaN"])
        equal([str(result) for result in (tiny.exp(), huge.exp(), huge.ln())], ["1.00", "Infinity", "2.30E+17"])
        equal([str(result) for result in (2 ** tiny, 2 ** huge, huge.sqrt())], ["1.00", "Infinity", f"1E+{far // 2}"])
        equal((int(tiny), float(tiny), float(huge), f"{tiny:.1f}"), (0, 0.0, float("inf"), "0.0"))
        assert tiny < 1 < huge
        equal(hash(huge), pow(10, far, 2 ** 61 - 1))


def test_long_numbers_ignore_the_limit_on_int_text():
    text = "7" * 6000
    equal(str(Decimal(text)), text)
    equal(Decimal(int(Decimal(text))), Decimal(text))


run_tests(globals())
