// The built-in functions, types and methods whose calls become a few nodes. Each is immortal, so it is known by its
// address, and none is looked up by the name that a program gave it.
#include <algorithm>
#include <cmath>

#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {
namespace {

constexpr Kinds sized =
    kind::str | kind::bytes | kind::byte_array | kind::tuple | kind::list | kind::dict | kind::set | kind::frozen_set;
constexpr double surely_small = 1e15;  // below Value::largest_small

using RealFunction = double (*)(double);

RealFunction library_function(std::string_view name) {
    if (name == "sin") return std::sin;
    if (name == "cos") return std::cos;
    if (name == "exp") return std::exp;
    if (name == "log") return std::log;
    return nullptr;
}

}  // namespace

// Each of these may give false only before it has done more than guard. A guard that has ended the path does no harm.
bool Builder::build_native_call(Value callable, const std::vector<int>& arguments) {
    guard(is(peek(now().b), callable));
    if (is_exactly<NativeMethod>(callable)) return build_native_method(*callable.as<NativeMethod>().spec, arguments);
    if (callable == type_for<Range>) return build_range_loop(arguments);
    if (callable == type_for<Super>) return arguments.empty() && build_super_method();
    if (is_exactly<Type>(callable))
        return arguments.size() == 1 && build_conversion(callable.as<Type>(), peek(arguments[0]));
    if (!is_exactly<NativeFunction>(callable)) return false;
    const NativeSpec& function = *callable.as<NativeFunction>().spec;
    if (function.module == nullptr || arguments.empty()) return false;
    if (function.module->equals("builtins")) return build_builtin(function.name->latin1(), arguments);
    return function.module->equals("math") && arguments.size() == 1 &&
           build_math(function.name->latin1(), peek(arguments[0]));
}

bool Builder::build_quiet_call(const NativeSpec& method, std::string_view parameters,
                               const std::vector<int>& arguments) {
    if (seen().has(Feedback::unusual) || !std::has_single_bit(seen().a) || arguments.size() > parameters.size() + 1)
        return false;
    if (seen().a == kind::other) {
        guard({Condition::has_type, peek_boxed(arguments[0]), constant(*method.owner)});
    } else {
        expect(peek(arguments[0]), seen().a);
    }
    for (std::size_t index = 1; index < arguments.size(); ++index) {
        const char letter = parameters[index - 1];
        if (letter != '*') expect(peek(arguments[index]), letter == 'i' ? kind::small : kind::str);
    }
    Inputs inputs{context_, address(&method), nullptr};
    for (std::size_t index = 0; index < 3; ++index)
        inputs.push_back(index < arguments.size() ? peek_boxed(arguments[index]) : constant(Value()));
    inputs[2] = held_finalizers();
    Node* const result =
        checked(call(helper::call_quietly, kind::any, std::move(inputs)), kind::value, seen().a == kind::str);
    if (seen().a == kind::list || seen().a == kind::byte_array) forget(alias::sizes | alias::items);
    finish(result, Hold::owned);
    return true;
}

bool Builder::build_native_method(const NativeSpec& method, const std::vector<int>& arguments) {
    if (arguments.empty()) return false;
    if (const char* const parameters = helper::quiet_parameters(method))
        return build_quiet_call(method, parameters, arguments);
    Node* const self = peek(arguments[0]);
    const Kinds one = likely(self, seen().a);
    if (!std::has_single_bit(one) || !may_be(one, kind::list | kind::dict | kind::set) ||
        method.owner != &type_of_kind(one))
        return false;
    const std::string_view name = method.name->latin1();
    if (one == kind::list && name == "append" && arguments.size() == 2) {
        append(expect(self, one), arguments[1], true, [this] { finish(constant(none)); });
        return true;
    }
    if (seen().has(Feedback::unusual)) return false;
    if (one == kind::set && name == "add" && arguments.size() == 2) {
        add_to_set(expect(self, one), arguments[1]);
        finish(constant(none));
        return true;
    }
    if (one != kind::dict || name != "get" || arguments.size() < 2 || arguments.size() > 3) return false;
    Node* const fallback = arguments.size() == 3 ? peek_boxed(arguments[2]) : constant(none);
    Node* const found = call(helper::find_value, kind::any, {context_, expect(self, one), peek_boxed(arguments[1])});
    guard_sure(found);
    finish(select(is(found, Value()), fallback, found));
    return true;
}

bool Builder::build_builtin(std::string_view name, const std::vector<int>& arguments) {
    Node* const first = peek(arguments[0]);
    const Kinds kinds = likely(first, seen().a);
    if (arguments.size() == 2) {
        if (name == "min" || name == "max") return build_extremum(name == "min", first, peek(arguments[1]));
        if (name == "divmod") return build_divmod(first, peek(arguments[1]));
        if (name != "isinstance" || seen().has(Feedback::unusual)) return false;
        Node* const instance = peek_boxed(arguments[0]);
        Node* const answer = call(helper::is_instance, kind::any, {context_, instance, peek_boxed(arguments[1])});
        guard_sure(answer);
        answer->kinds = kind::boolean;
        finish(answer);
        return true;
    }
    if (arguments.size() != 1) return false;
    if (name == "len" && is_only(kinds, sized) && std::popcount(kinds) <= 3) {
        for_each_kind(first, kinds, [&](Kinds one) { finish(length_of(expect(first, one), one)); });
        return true;
    }
    if (name == "abs" && is_only(kinds, kind::number)) {
        for_each_kind(first, kinds, [&](Kinds one) {
            Node* const number = expect(first, one);
            if (one == kind::real) {
                finish(pure(Operation::absolute, Form::real, number));
                return;
            }
            finish(select({Condition::less, number, integer(0)}, compute(Operation::subtract, integer(0), number, true),
                          number));
        });
        return true;
    }
    if (name == "chr" && kinds == kind::small && !is_cautious()) {
        Node* const code = expect(first, kinds);
        guard({Condition::below, code, integer(UINT8_MAX + 1)});
        finish(character_for(code));
        return true;
    }
    if (name == "ord" && kinds == kind::str && !is_cautious()) {
        guard({Condition::equal, length_of(expect(first, kinds), kinds), integer(1)});
        guard_field(first, field::str_width, integer(1));
        finish(load(load(first, field::raw(offsetof(StrFields, data))), field::raw(0, alias::fixed, 1)));
        return true;
    }
    return false;
}

// Each keeps the first of two that are equal, or that cannot be ordered.
bool Builder::build_extremum(bool is_least, Node* first, Node* second) {
    const Kinds one = likely(first, seen().a) | likely(second, seen().c);
    if (one != kind::small && one != kind::real) return false;
    first = expect(first, one);
    second = expect(second, one);
    const Test takes_second{is_least ? Condition::less : Condition::greater, second, first};
    if (one == kind::small) {
        finish(select(takes_second, second, first));
        return true;
    }
    narrow(first);
    narrow(second);
    Path keeps_first = fork(takes_second);
    finish(second);
    resume(std::move(keeps_first));
    finish(first);
    return true;
}

bool Builder::build_math(std::string_view name, Node* argument) {
    const Kinds kinds = likely(argument, seen().a);
    const RealFunction function = library_function(name);
    if (!is_only(kinds, kind::number) || (function == nullptr && name != "sqrt" && name != "fabs" && name != "floor"))
        return false;
    for_each_kind(argument, kinds, [&](Kinds one) {
        narrow(argument);
        Node* const number = to_real(argument, one);
        if (function != nullptr) {
            finish(call_on_reals(reinterpret_cast<const void*>(function), {number}));
        } else if (name == "sqrt") {
            guard({Condition::greater_equal, number, real(0)});
            Node* const root = pure(Operation::square_root, Form::real, number);
            learn(root, kind::real);
            finish(root);
        } else if (name == "fabs") {
            finish(pure(Operation::absolute, Form::real, number));
        } else {
            Node* const whole = truncate(number);
            const Test was_rounded_up{Condition::greater, to_real(whole, kind::small), number};
            finish(select(was_rounded_up, compute(Operation::subtract, whole, integer(1)), whole));
        }
    });
    return true;
}

Node* Builder::truncate(Node* number) {
    guard({Condition::less, pure(Operation::absolute, Form::real, number), real(surely_small)});
    constexpr auto limit = static_cast<std::int64_t>(surely_small);
    return as_small(pure(Operation::truncate, Form::integer, number), {-limit, limit});
}

bool Builder::build_conversion(const Type& type, Node* argument) {
    const Kinds kinds = likely(argument, seen().a);
    if (&type == &type_for<Type> && is_only(kinds, kind::object)) {
        finish(load(expect(argument, kind::object), field::type));
        return true;
    }
    if ((&type != &type_for<Int> && &type != &type_for<Float>) || !is_only(kinds, kind::number | kind::boolean))
        return false;
    for_each_kind(argument, kinds, [&](Kinds one) {
        if (&type == &type_for<Float>) {
            finish(to_real(argument, one));
        } else {
            finish(one == kind::real ? truncate(expect(argument, one)) : to_integer(argument, one));
        }
    });
    return true;
}

// `super().method(...)` makes no super object. The call and the get_method are built as one.
bool Builder::build_super_method() {
    using VariableKind = compile::Variable::Kind;
    const compile::CodeBlock& block = scope_->block;
    const Instruction& next = block.instructions[scope_->index + 1];
    const Feedback& lookup = scope_->profile.feedback[scope_->index + 1];
    const auto is_class_cell = [](const compile::Variable& each) {
        return each.kind == VariableKind::free && each.name == "__class__";
    };
    const auto cell = std::ranges::find_if(block.variables, is_class_cell);
    const bool has_self = block.positional > 0 && block.variables[0].kind == VariableKind::local;
    const bool gets_method = next.op == Op::get_method && next.b == now().a && next.a == next.b;
    if (!has_self || !gets_method || cell == block.variables.end() || scope_->profile.code.is_replaced) return false;
    const auto is_super_method = [](const Target& target) { return target.way == Target::Way::super_method; };
    if (lookup.targets.empty() || lookup.has(Feedback::many_targets) ||
        !std::ranges::all_of(lookup.targets, is_super_method))
        return false;
    box_natural(scope_->base);
    Node* const self = expect(peek(0), kind::object);
    Node* const own_class = load(peek(static_cast<int>(cell - block.variables.begin())), field::cell_value);
    Node* const version = load(load(self, field::type), field::version);
    for (const Target& target : lookup.targets) {
        Path others = fork({Condition::equal, version, integer(static_cast<std::int64_t>(target.key))});
        expect_class(own_class, target.data);
        consume();
        put(next.a + 1, {self, Hold::borrowed});
        put(next.a, {sighted(target.found), Hold::borrowed});
        go(scope_->index + 1 + size_of(next.op));
        resume(std::move(others));
    }
    end_with_exit(ExitReason::wrong_guess);
    return true;
}

// `a, b = divmod(x, y)` makes no tuple.
bool Builder::build_divmod(Node* dividend, Node* divisor) {
    const Instruction& next = scope_->block.instructions[scope_->index + 1];
    const bool unpacks = next.op == Op::unpack && next.c == 2 && next.b == now().a && next.has(Instruction::consumes_b);
    if (!unpacks || (likely(dividend, seen().a) | likely(divisor, seen().c)) != kind::small) return false;
    dividend = expect(dividend, kind::small);
    divisor = expect(divisor, kind::small);
    Node* const quotient = operate_on_integers(BinaryOp::floor_divide, dividend, divisor);
    Node* const rest = operate_on_integers(BinaryOp::remainder, dividend, divisor);
    consume();
    put(next.a, {quotient, Hold::borrowed});
    put(next.a + 1, {rest, Hold::borrowed});
    go(scope_->index + 2);
    return true;
}

// `for x in range(...)` makes the iterator and no range.
bool Builder::build_range_loop(const std::vector<int>& arguments) {
    const Instruction& next = scope_->block.instructions[scope_->index + 1];
    const bool is_iterated = next.op == Op::iterate && next.b == now().a && next.a == now().a &&
                             next.a >= scope_->profile.code.variable_count;
    if (!is_iterated || arguments.empty() || arguments.size() > 3 || !is_only(seen().a | seen().c, kind::small))
        return false;
    std::vector<Node*> bounds;
    for (const int reg : arguments) {
        bounds.push_back(expect(peek(reg), kind::small));
        narrow(bounds.back());
    }
    if (bounds.size() == 1) bounds.insert(bounds.begin(), integer(0));
    if (bounds.size() == 2) bounds.push_back(integer(1));
    guard({Condition::not_equal, bounds[2], integer(0)});
    Node* const iterator = call(helper::make_range_iterator, kind::any, {context_, bounds[0], bounds[1], bounds[2]});
    checked(iterator, kind::range_iterator, true);
    note_contents(iterator, field::range_step, bounds[2]);
    consume();
    put(next.a, {iterator, Hold::owned});
    go(scope_->index + 2);
    return true;
}

}  // namespace skerry::py::jit
