// Tuples, lists, sets, dicts and f-strings.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

// A longer display of constants is filled from one constant tuple.
constexpr std::size_t most_constants_loaded_singly = 8;

}  // namespace

bool has_starred(Expressions items) {
    return std::any_of(items.begin(), items.end(), [](const Expr* item) { return item->is<Starred>(); });
}

void Unit::emit_collection(ExprKind kind, Register destination, Register first, int count) {
    if (kind == ExprKind::Set) {
        emit(Op::intrinsic, destination, first, count, static_cast<std::uint64_t>(Intrinsic::make_set));
        return;
    }
    emit(kind == ExprKind::Tuple ? Op::build_tuple : Op::build_list, destination, first, count);
}

void Unit::add_items(Expressions items, bool is_set, Register collection) {
    for (const Expr* item : items) {
        const auto temporaries = scratch();
        if (const auto* starred = item->as_if<Starred>()) {
            const Intrinsic extend = is_set ? Intrinsic::set_update : Intrinsic::list_extend;
            intrinsic(extend, collection, {Operand(collection), starred->value});
            continue;
        }
        const Operand value = operand(*item);
        emit(is_set ? Op::set_add : Op::list_append, collection, value);
    }
}

// A short display is built at once from consecutive temporaries. Any other grows item by item, a tuple as a list. The
// last `given` temporaries hold items that go before `items`.
void Unit::sequence(Expressions items, ExprKind kind, Register destination, int given) {
    const auto temporaries = scratch();
    const Register first = next_temporary() - given;
    const bool may_fold = items.size() > most_constants_loaded_singly && given == 0;
    const std::optional<Literal> known = may_fold ? fold_items(items, Literal::Kind::tuple) : std::nullopt;
    if (!known && items.size() <= most_display_registers && !has_starred(items)) {
        for (const Expr* item : items) fresh(item);
        emit_collection(kind, destination, first, top_ - first);
        return;
    }
    const bool is_set = kind == ExprKind::Set;
    const Register built = temporary();
    emit_collection(is_set ? ExprKind::Set : ExprKind::List, built, first, given);
    if (known) {
        intrinsic(is_set ? Intrinsic::set_update : Intrinsic::list_extend, built, {Operand(built), *known});
    } else {
        add_items(items, is_set, built);
    }
    if (kind == ExprKind::Tuple) {
        intrinsic(Intrinsic::to_tuple, destination, {Operand::spent(built)});
        return;
    }
    load(Operand::spent(built), destination);
}

// The dict starts with as many entries as fit in registers, up to the first `**`. The rest are added one by one.
void Unit::dict(const Dict& node, Register destination) {
    const std::size_t most_at_once = std::min(node.keys.size(), most_display_registers / 2);
    const Register first = next_temporary();
    std::size_t index = 0;
    for (; index < most_at_once && node.keys[index] != nullptr; ++index) {
        fresh(node.keys[index]);
        fresh(node.values[index]);
    }
    emit(Op::build_dict, destination, first, top_ - first);
    for (; index < node.keys.size(); ++index) {
        top_ = first;
        if (node.keys[index] == nullptr) {
            intrinsic(Intrinsic::dict_update, destination, {Operand(destination), node.values[index]});
            continue;
        }
        const Operand key = operand(*node.keys[index]);
        const Operand value = operand(*node.values[index]);
        emit(Op::set_item, destination, key, value);
    }
}

void Unit::joined_string(const JoinedStr& node, Register destination) {
    if (node.values.size() == 1) {
        expression(*node.values[0], destination);
        return;
    }
    const Register first = next_temporary();
    for (const Expr* part : node.values) {
        const int gathered = top_ - first;
        if (static_cast<std::size_t>(gathered) == most_call_registers) {
            // What there is so far becomes the first part of the rest.
            emit(Op::build_string, first, first, gathered);
            top_ = first + 1;
        }
        fresh(part);
    }
    emit(Op::build_string, destination, first, top_ - first);
}

void Unit::formatted_value(const FormattedValue& node, Register destination) {
    const Operand value = operand(*node.value, destination);
    const bool is_specified = node.format_spec != nullptr;
    const Operand specification = is_specified ? operand(*node.format_spec) : Operand();
    const int conversion = std::max(node.conversion, 0);
    emit_variant(is_specified, Op::format, destination, value, specification, conversion);
}

}  // namespace skerry::compile
