"""What `ast` offers to type checkers and linters: type comments, older grammars, and the checks on a tree."""
import ast
import symtable
import warnings

from checks import equal, raises, run_tests

COMMENTED = """\
x = []  # type: list[int]
def f(a,  # type: int
      *b  #type:str
      ):
    # type: (...) -> None
    for i in a:  # type: int
        with b as c:  # type: bytes
            pass  # type: ignore[name]
"""


def test_type_comments():
    def comments(tree):
        return sorted(node.type_comment for node in ast.walk(tree) if getattr(node, "type_comment", None))

    tree = ast.parse(COMMENTED, type_comments=True)
    equal(comments(tree), ["(...) -> None", "bytes", "int", "int", "list[int]", "str"])
    equal([(each.lineno, each.tag) for each in tree.type_ignores], [(8, "[name]")])
    compile(tree, "", "exec")
    equal(comments(ast.parse(COMMENTED)), [])
    for misplaced in "pass  # type: int", "# type: int\nx = 1", "def f():  # type: a\n # type: b\n pass":
        with raises(SyntaxError):
            ast.parse(misplaced, type_comments=True)


def test_function_types():
    tree = ast.parse("(int, *str, **bytes) -> None", mode="func_type")
    equal(ast.unparse(tree), "(int, str, bytes) -> None")
    for wrong in "(*a, b) -> c", "(a,) -> c", "(a)":
        with raises(SyntaxError):
            ast.parse(wrong, mode="func_type")
    with raises(ValueError, "PyCF_ONLY_AST"):
        compile("() -> a", "", "func_type")


def test_older_grammars():
    since = {"a @ b": 5, "a: int": 6, "1_0": 6, "f''": 6, "f'{a=}'": 8, "(a := 1)": 8, "lambda a, /: 0": 8,
             "with (a as b): pass": 9, "match a:\n case 1: pass": 10, "try: pass\nexcept* A: pass": 11}
    for source, minor in since.items():
        ast.parse(source, feature_version=(3, minor))
        with raises(SyntaxError, f"only supported in Python 3.{minor} and greater"):
            ast.parse(source, feature_version=(3, minor - 1))
    tree = ast.parse("async def f():\n await x\nawait = async", feature_version=(3, 6))
    equal([type(tree.body[0].body[0].value), type(tree.body[1])], [ast.Await, ast.Assign])


def test_trees_that_no_source_gives():
    def compile_pattern(pattern):
        match = ast.Match(ast.Constant(1), [ast.match_case(pattern, None, [ast.Pass()])])
        compile(ast.fix_missing_locations(ast.Module([match], [])), "", "exec")

    for pattern in ast.MatchStar("a"), ast.MatchOr([]), ast.MatchSingleton(1), ast.MatchAs(None, "_"):
        with raises(ValueError):
            compile_pattern(pattern)
    tree = ast.parse("a")
    tree.body[0].lineno = 2
    with raises(ValueError, "line range (2, 1) is not valid"):
        compile(tree, "", "exec")
    with raises(TypeError, "multiple values for argument 'id'"):
        ast.Name("a", id="b")


def test_classes_show_their_grammar():
    equal(ast.Assign.__doc__, "Assign(expr* targets, expr value, string? type_comment)")
    equal(ast.boolop.__doc__, "boolop = And | Or")
    equal(ast.mod.__doc__.splitlines()[1], "    | Interactive(stmt* body)")


def test_symbol_tables():
    top = symtable.symtable("import a\ndef f(b):\n global c\n def g():\n  return lambda: b + d", "", "exec")
    outer = top.lookup("f").get_namespace()
    middle, = outer.get_children()
    inner, = middle.get_children()
    assert top.lookup("a").is_imported() and outer.lookup("c").is_declared_global()
    equal((outer.get_parameters(), outer.get_locals(), middle.get_frees()), (("b",), ("b", "g"), ("b",)))
    equal((inner.get_name(), inner.get_lineno(), inner.get_globals(), inner.is_nested()), ("lambda", 5, ("d",), True))
    with raises(SyntaxError, "nonlocal"):
        symtable.symtable("nonlocal a", "", "exec")


def test_missed_commas():
    with warnings.catch_warnings(record=True, action="always") as caught:
        compile("[(1, 2) (3, 4)], [[a] [b, c]], {a} [0], (lambda: 0)(), {}[()], 'ab'[0]", "", "eval")
    equal([str(each.message).removesuffix("; perhaps you missed a comma?") for each in caught],
          ["'tuple' object is not callable", "list indices must be integers or slices, not tuple",
           "'set' object is not subscriptable"])


def test_messages():
    for source, message in ("match x\n case 1: pass", "expected ':'"), ("f(**x for x in y)", "invalid syntax"):
        with raises(SyntaxError) as caught:
            ast.parse(source)
        equal(caught.error.msg, message)


run_tests(globals())
