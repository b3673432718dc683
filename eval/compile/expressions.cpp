// Getting values into registers, and the operators, attributes and subscripts.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

struct ArithmeticOps {
    Op general;
    Op with_constant;
};

ArithmeticOps ops_for(Operator op) {
    switch (op) {
        case Operator::Add: return {Op::add, Op::add_constant};
        case Operator::Sub: return {Op::subtract, Op::subtract_constant};
        case Operator::Mult: return {Op::multiply, Op::multiply_constant};
        case Operator::MatMult: return {Op::matrix_multiply, Op::matrix_multiply_constant};
        case Operator::Div: return {Op::true_divide, Op::true_divide_constant};
        case Operator::Mod: return {Op::remainder, Op::remainder_constant};
        case Operator::Pow: return {Op::power, Op::power_constant};
        case Operator::LShift: return {Op::shift_left, Op::shift_left_constant};
        case Operator::RShift: return {Op::shift_right, Op::shift_right_constant};
        case Operator::BitOr: return {Op::bit_or, Op::bit_or_constant};
        case Operator::BitXor: return {Op::bit_xor, Op::bit_xor_constant};
        case Operator::BitAnd: return {Op::bit_and, Op::bit_and_constant};
        case Operator::FloorDiv: break;
    }
    return {Op::floor_divide, Op::floor_divide_constant};
}

UnaryArithmetic arithmetic_for(UnaryOperator op) {
    if (op == UnaryOperator::USub) return UnaryArithmetic::negative;
    return op == UnaryOperator::UAdd ? UnaryArithmetic::positive : UnaryArithmetic::invert;
}

// In a chain of several lines, the attribute belongs to the line that has its name.
Span span_of_access(const Attribute& node) {
    const Span& whole = node.span;
    if (whole.line == whole.end_line) return whole;
    const int column = std::max(whole.end_column - static_cast<int>(node.attr.size()), 0);
    return {whole.end_line, column, whole.end_line, whole.end_column};
}

}  // namespace

void Unit::load(const Source& source, Register destination) {
    if (source.expression != nullptr) {
        expression(*source.expression, destination);
    } else if (source.literal) {
        emit(Op::load_constant, destination, {}, {}, constant(*source.literal));
    } else if (source.operand.reg != destination) {
        emit(Op::move, destination, source.operand);
    }
}

// Puts the value in a new temporary.
Operand Unit::fresh(const Source& source) {
    const Register reg = temporary();
    load(source, reg);
    return Operand::spent(reg);
}

// A variable is used where it lies. Anything else goes into `usable`, if that is a temporary, or else into a new one.
Operand Unit::operand(const Expr& node, std::optional<Register> usable) {
    if (const std::optional<Register> variable = local_register(node)) {
        const auto here = at(node.span);
        pass_through(node.span);
        check_bound(*variable);
        return *variable;
    }
    const Register holder = usable && is_temporary(*usable) ? *usable : temporary();
    expression(node, holder);
    return Operand::spent(holder);
}

void Unit::intrinsic(Intrinsic which, Register destination, std::initializer_list<Source> arguments) {
    const auto temporaries = scratch();
    const Register first = next_temporary();
    for (const Source& argument : arguments) fresh(argument);
    emit(Op::intrinsic, destination, first, static_cast<int>(arguments.size()), static_cast<std::uint64_t>(which));
}

// For one that gives None, or nothing, which need not be cleared.
void Unit::run_intrinsic(Intrinsic which, std::initializer_list<Source> arguments) {
    const auto temporaries = scratch();
    intrinsic(which, temporary(), arguments);
}

bool Unit::load_if_known(const Expr& node, Register destination) {
    std::optional<Literal> value = fold(node);
    if (!value) return false;
    load(std::move(*value), destination);
    return true;
}

void Unit::expression(const Expr& node, Register destination) {
    program_.options.stack.check();
    const auto here = at(node.span);
    const auto temporaries = scratch();
    if (load_if_known(node, destination)) return;
    switch (node.kind) {
        case ExprKind::Name: load_name(node.as<syntax::Name>().id, destination); break;
        case ExprKind::Attribute: attribute(node.as<Attribute>(), destination); break;
        case ExprKind::Subscript: subscript(node.as<Subscript>(), destination); break;
        case ExprKind::BinOp: binary(node.as<BinOp>(), destination); break;
        case ExprKind::UnaryOp: unary(node.as<UnaryOp>(), destination); break;
        case ExprKind::IfExp: conditional(node.as<IfExp>(), destination); break;
        case ExprKind::Call: call(node.as<Call>(), destination); break;
        case ExprKind::Tuple: sequence(node.as<Tuple>().elts, node.kind, destination); break;
        case ExprKind::List: sequence(node.as<List>().elts, node.kind, destination); break;
        case ExprKind::Set: sequence(node.as<Set>().elts, node.kind, destination); break;
        case ExprKind::Slice: slice_object(node.as<Slice>(), destination); break;
        case ExprKind::Lambda: lambda(node.as<Lambda>(), destination); break;
        case ExprKind::ListComp:
        case ExprKind::SetComp:
        case ExprKind::DictComp:
        case ExprKind::GeneratorExp: comprehension(node, destination); break;
        case ExprKind::JoinedStr: joined_string(node.as<JoinedStr>(), destination); break;
        case ExprKind::FormattedValue: formatted_value(node.as<FormattedValue>(), destination); break;
        case ExprKind::Await: await_expression(node.as<Await>(), destination); break;
        case ExprKind::Yield:
        case ExprKind::YieldFrom: yield(node, destination); break;
        case ExprKind::Starred: fail("can't use starred expression here");
        case ExprKind::Compare:
            if (node.as<Compare>().ops.size() == 1) {
                comparison(node.as<Compare>(), destination);
                return;
            }
            in_steps(node, destination);
            break;
        case ExprKind::Dict:
        case ExprKind::NamedExpr:
        case ExprKind::BoolOp: in_steps(node, destination); break;
        case ExprKind::Constant: return;  // always known
    }
}

// These write their result before they are done, so they build it in a temporary if the destination is a variable.
void Unit::in_steps(const Expr& node, Register destination) {
    const Register built = is_temporary(destination) ? destination : temporary();
    if (const auto* display = node.as_if<Dict>()) {
        dict(*display, built);
    } else if (const auto* chain = node.as_if<Compare>()) {
        comparison(*chain, built);
    } else if (const auto* named = node.as_if<NamedExpr>()) {
        expression(*named->value, built);
        assign(*named->target, built);
    } else {
        short_circuit(node.as<BoolOp>(), built);
    }
    if (built != destination) emit(Op::move, destination, Operand::spent(built));
}

void Unit::attribute(const Attribute& node, Register destination) {
    const Operand owner = operand(*node.value, destination);
    emit_attribute(Op::get_attribute, destination, owner, node);
}

void Unit::emit_attribute(Op op, Operand a, Operand b, const Attribute& node) {
    const auto here = at(span_of_access(node));
    if (op == Op::set_attribute) check_assignable(node.attr);
    emit(op, a, b, {}, name_index(mangled(node.attr)));
}

void Unit::binary(const BinOp& node, Register destination) {
    const Operand left = operand(*node.left, destination);
    arithmetic(node.op, destination, left, *node.right, false);
}

void Unit::arithmetic(Operator op, Register destination, Operand left, const Expr& right, bool in_place) {
    const ArithmeticOps ops = ops_for(op);
    if (const std::optional<Literal> known = fold(right)) {
        pass_through(right.span);
        emit_variant(in_place, ops.with_constant, destination, left, {}, constant(*known));
        return;
    }
    const Operand other = operand(right);
    emit_variant(in_place, ops.general, destination, left, other);
}

void Unit::unary(const UnaryOp& node, Register destination) {
    if (node.op == UnaryOperator::Not) {
        truth_value(destination, [&](Label if_false) { branch(node, false, if_false); });
        return;
    }
    const Operand value = operand(*node.operand, destination);
    emit(Op::unary, destination, value, static_cast<int>(arithmetic_for(node.op)));
}

// Gives the first of three new temporaries.
Register Unit::slice_bounds(const Slice& slice) {
    const Register first = next_temporary();
    for (const Expr* bound : {slice.lower, slice.upper, slice.step}) {
        fresh(bound != nullptr ? Source(bound) : Source(Literal()));
    }
    return first;
}

void Unit::slice_object(const Slice& slice, Register destination) {
    const Register bounds = slice_bounds(slice);
    emit(Op::intrinsic, destination, bounds, top_ - bounds, static_cast<std::uint64_t>(Intrinsic::make_slice));
}

void Unit::subscript(const Subscript& node, Register destination) {
    warn_of_missed_comma(node);
    const Operand container = operand(*node.value, destination);
    if (const auto* slice = node.slice->as_if<Slice>()) {
        const Register bounds = slice_bounds(*slice);
        emit(Op::get_slice, destination, container, bounds);
    } else if (const std::optional<Literal> known = fold(*node.slice)) {
        pass_through(node.slice->span);
        emit(Op::get_item_constant, destination, container, {}, constant(*known));
    } else {
        const Operand key = operand(*node.slice);
        emit(Op::get_item, destination, container, key);
    }
}

}  // namespace skerry::compile
