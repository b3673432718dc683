"""The structures that keep notes so that repeated changes take linear time. bench/growth.py times them."""
import gc
import itertools
import random
import sys
import types

from checks import equal, raises, run_tests


def test_a_dict_is_walked_correctly_over_any_gaps():
    choices = random.Random(1)
    for _ in range(60):
        keys = list(range(choices.randrange(1, 60)))
        table, fresh = dict.fromkeys(keys), itertools.count(100)
        while keys:
            if choices.random() < 0.2:
                keys.append(next(fresh))
                table[keys[-1]] = None
            else:
                del table[keys.pop(choices.choice([0, -1, choices.randrange(len(keys))]))]
            equal(list(table), keys)
            equal(list(reversed(table)), keys[::-1])
            equal(list(table.copy()), keys)


def test_subclasses_keep_their_order_as_others_go():
    first, second = type("First", (), {}), type("Second", (), {})
    children = [type(f"Child{number}", (first, second), {}) for number in range(9)]
    del children[::2]
    gc.collect()
    equal(first.__subclasses__(), children)
    children[1].__bases__ = (second,)
    equal(first.__subclasses__(), [children[0], *children[2:]])
    equal(second.__subclasses__(), [children[0], *children[2:], children[1]])
    second.added = 1
    equal([child.added for child in children], [1] * 4)


def test_a_loop_of_tracebacks_is_refused():
    def entry(following):
        return types.TracebackType(following, sys._getframe(), 0, 1)

    last = entry(None)
    with raises(ValueError, "loop"):
        last.tb_next = last
    last = entry(None)
    with raises(ValueError, "loop"):
        last.tb_next = entry(entry(last))
    last = entry(None)
    try:
        raise KeyError().with_traceback(last)
    except KeyError as error:
        with raises(ValueError, "loop"):
            last.tb_next = error.__traceback__


def test_a_loop_of_contexts_is_cut():
    def raise_while_handling(handled, error):
        try:
            try:
                raise handled
            except Exception:
                raise error
        except Exception:
            pass

    for link in raise_while_handling, lambda earlier, later: setattr(later, "__context__", earlier):
        first, second = KeyError(), OSError()
        link(first, second)
        raise_while_handling(second, first)
        assert first.__context__ is second and second.__context__ is None


def test_strip_with_many_characters():
    many = "".join(map(chr, range(0x100, 0x300)))
    equal((many + "a\u0300\U0001f600" + many[::-1]).strip(many), "a\u0300\U0001f600")
    equal(b"ab?c@ba".strip(b"ab" * 200), b"?c@")


def test_permutations_of_a_large_pool():
    expected = [(one, other) for one in range(70) for other in range(70) if one != other]
    equal(list(itertools.permutations(range(70), 2)), expected)


def test_a_union_has_each_member_once():
    equal(((int | str | list[int]) | (list[int] | bytes | str)).__args__, (int, str, list[int], bytes))


run_tests(globals())
