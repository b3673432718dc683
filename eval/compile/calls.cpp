// Calls. The callable and its arguments lie in consecutive temporaries. If there is a `*` or a `**`, or the arguments
// are too many for that, they are gathered in an iterable and a mapping.
#include <algorithm>
#include <unordered_set>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

bool is_unpacked(const Keyword* keyword) { return !is_present(keyword->arg); }

bool needs_gathering(Expressions arguments, Sequence<Keyword*> keywords, std::size_t most_registers) {
    if (arguments.size() + keywords.size() > most_registers) return true;
    return has_starred(arguments) || std::any_of(keywords.begin(), keywords.end(), is_unpacked);
}

std::string_view type_of_literal(Literal::Kind kind) {
    switch (kind) {
        case Literal::Kind::none: return "NoneType";
        case Literal::Kind::ellipsis: return "ellipsis";
        case Literal::Kind::boolean: return "bool";
        case Literal::Kind::real: return "float";
        case Literal::Kind::complex: return "complex";
        case Literal::Kind::str: return "str";
        case Literal::Kind::bytes: return "bytes";
        case Literal::Kind::tuple: return "tuple";
        case Literal::Kind::frozen_set: return "frozenset";
        default: return "int";
    }
}

// The name of the type that an expression has by its form alone, or else nothing.
std::string_view evident_type(const Expr& node) {
    switch (node.kind) {
        case ExprKind::Constant: return type_of_literal(literal_of(node.as<ConstantExpr>().value).kind);
        case ExprKind::Tuple: return "tuple";
        case ExprKind::List:
        case ExprKind::ListComp: return "list";
        case ExprKind::Dict:
        case ExprKind::DictComp: return "dict";
        case ExprKind::Set:
        case ExprKind::SetComp: return "set";
        case ExprKind::GeneratorExp: return "generator";
        case ExprKind::Lambda: return "function";
        case ExprKind::JoinedStr: return "str";
        default: return {};
    }
}

constexpr const char* comma_hint = "; perhaps you missed a comma?";

}  // namespace

// As in `[(1, 2) (3, 4)]`.
void Unit::warn_of_missed_comma(const Call& node) {
    const std::string_view callee = evident_type(*node.func);
    if (callee.empty() || callee == "function") return;
    warn(quote(callee) + " object is not callable" + comma_hint);
}

// As in `[[1, 2] [3, 4]]`.
void Unit::warn_of_missed_comma(const Subscript& node) {
    const std::string_view container = evident_type(*node.value);
    if (container.empty() || container == "dict") return;
    const bool is_sequence = container == "str" || container == "bytes" || container == "tuple" || container == "list";
    if (!is_sequence) {
        warn(quote(container) + " object is not subscriptable" + comma_hint);
        return;
    }
    const std::string_view index = evident_type(*node.slice);
    if (index.empty() || index == "int" || index == "bool") return;
    warn(std::string(container) + " indices must be integers or slices, not " + std::string(index) + comma_hint);
}

void Unit::call(const Call& node, Register destination) {
    warn_of_missed_comma(node);
    // The call may start in its own destination, if no temporary lies above that.
    const bool is_on_top = is_temporary(destination) && destination + 1 == top_;
    const Register callable = is_on_top ? destination : temporary();
    const auto* method = node.func->as_if<Attribute>();
    if (method == nullptr || needs_gathering(node.args, node.keywords, most_call_registers)) {
        expression(*node.func, callable);
        finish_call(destination, callable, 0, false, node.args, node.keywords);
        return;
    }
    const Operand owner = operand(*method->value, callable);
    emit_attribute(Op::get_method, callable, owner, *method);
    temporary();  // for `self`
    // The call starts where the method is named.
    const Site& named = code_->sites.back();
    const auto here = at({named.line, named.column, span_.end_line, span_.end_column});
    finish_call(destination, callable, 0, true, node.args, node.keywords);
}

// Checks the names, and gives them as a tuple.
Literal Unit::keyword_names(Keywords keywords) {
    Literal names{.kind = Literal::Kind::tuple};
    std::unordered_set<std::string_view> seen;
    for (const Keyword* keyword : keywords) {
        if (is_unpacked(keyword)) continue;
        const auto here = at(keyword->span);
        check_assignable(keyword->arg);
        const bool is_new = seen.insert(keyword->arg).second;
        if (!is_new) fail("keyword argument repeated: " + std::string(keyword->arg));
        names.items.push_back(text_literal(keyword->arg));
    }
    return names;
}

// The last `given` temporaries, which follow the callable, hold the first arguments.
void Unit::finish_call(Register destination, Register callable, int given, bool is_method, Expressions arguments,
                       Keywords keywords) {
    const Literal names = keyword_names(keywords);
    if (needs_gathering(arguments, keywords, most_call_registers)) {
        unpacked_call(destination, callable, given, arguments, keywords);
        return;
    }
    for (const Expr* argument : arguments) expression(*argument, temporary());
    for (const Keyword* keyword : keywords) expression(*keyword->value, temporary());
    const int count = given + static_cast<int>(arguments.size() + keywords.size());
    if (keywords.empty()) {
        emit(is_method ? Op::call_method : Op::call, destination, callable, count);
        return;
    }
    emit_variant(is_method, Op::call_keywords, destination, callable, count, constant(names));
}

void Unit::unpacked_call(Register destination, Register callable, int given, Expressions arguments, Keywords keywords) {
    const bool is_lone_iterable = given == 0 && arguments.size() == 1 && arguments[0]->is<Starred>();
    // If arguments are given, the tuple takes the place of the first.
    const Register positional = given > 0 ? callable + 1 : temporary();
    if (is_lone_iterable) {
        expression(*arguments[0]->as<Starred>().value, positional);
    } else {
        sequence(arguments, ExprKind::Tuple, positional, given);
    }
    top_ = positional + 1;
    const Register mapping = temporary();
    if (!keywords.empty()) gather_keywords(keywords, callable, mapping);
    emit_variant(!keywords.empty(), Op::call_unpacked, destination, callable);
}

// Each keyword is merged as a dict of its own, so that a name given twice is an error, which names the callable.
void Unit::gather_keywords(Keywords keywords, Register callable, Register mapping) {
    if (keywords.size() == 1 && is_unpacked(keywords[0])) {
        expression(*keywords[0]->value, mapping);
        return;
    }
    emit(Op::build_dict, mapping);
    for (const Keyword* keyword : keywords) {
        const auto temporaries = scratch();
        const Register part = next_temporary();
        if (!is_unpacked(keyword)) fresh(text_literal(keyword->arg));
        fresh(keyword->value);
        if (!is_unpacked(keyword)) emit(Op::build_dict, part, part, top_ - part);
        intrinsic(Intrinsic::merge_keywords, mapping, {Operand(mapping), Operand::spent(part), Operand(callable)});
    }
}

}  // namespace skerry::compile
