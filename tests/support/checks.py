"""Assertions for test scripts. They import nothing, so that a test of the language needs no library."""


def equal(actual, expected):
    assert type(actual) is type(expected) and actual == expected, f"expected {expected!r}, got {actual!r}"


class raises:
    """`with raises(KeyError, "text") as caught:` needs that error, with that text in its message."""

    def __init__(self, kind, text=""):
        self.kind, self.text = kind, text

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        assert kind is not None, f"{self.kind!r} was not raised"
        if not issubclass(kind, self.kind):
            return False
        assert self.text in str(error), f"expected {self.text!r} in {str(error)!r}"
        self.error = error
        return True


def run_tests(namespace):
    """Calls each function whose name starts with test_. End a script with `run_tests(globals())`."""
    tests = [test for name, test in namespace.items() if name.startswith("test_")]
    assert tests, "no tests"
    for test in tests:
        test()


def effort(amount):
    """How much of a random test to run: `amount`, times $SKERRY_EFFORT if scripts/soak has set that."""
    import os
    return int(amount * float(os.environ.get("SKERRY_EFFORT", 1)))
