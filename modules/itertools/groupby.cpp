// `itertools.groupby`. It and its groups draw from one source, and share the one item that has been drawn ahead. That
// stays in hand until a group with its key takes it, or the search for the next group drops it.
#include "eval/object/protocols/iterators.hpp"
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

struct GroupBy : Object {
    void visit(Visitor& visit) { visit(function, source, group_key, key, item); }

    Status start(Context& cx, Value iterable, Value key_function) {
        function = key_function;
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    // Whether there is an item in hand, fetching one if need be.
    Result<bool> has_item(Context& cx) {
        if (!item.empty()) return true;
        const Ref<> fetched = TRY(next_item(cx, source));
        if (fetched.empty()) return false;
        key = function.is_none() ? fetched : TRY(call(cx, function, fetched));
        item = fetched;
        return true;
    }

    Result<bool> is_in_group(Context& cx) {
        if (group_key.empty()) return false;
        return same_or_equal(cx, Ref<>(group_key), Ref<>(key));
    }

    New<> next(Context& cx);

    New<> reduce(Context& cx) {
        if (item.empty() || group_key.empty()) return pack(cx, type, pack(cx, source, function));
        return pack(cx, type, pack(cx, source, function), pack(cx, key, item, group_key));
    }

    Status restore(Context& cx, Value given) {
        const Tuple& parts = *TRY(parts_of(cx, given, 3, 3));
        key = parts[0];
        item = parts[1];
        group_key = parts[2];
        return ok;
    }

    Ref<> function;
    Ref<> source;
    Ref<> group_key;  // of the current group
    Ref<> key;        // of the item in hand
    Ref<> item;
    Size group_number = 0;
};

struct Grouper : Object {
    void visit(Visitor& visit) { visit(parent); }

    // Only the newest group of a parent has items.
    Status start(Context& /*cx*/, GroupBy& groups, Value key) {
        parent = groups;
        ++groups.group_number;
        number = groups.group_number;
        groups.group_key = key;
        return ok;
    }

    [[nodiscard]] bool is_current() const { return parent->group_number == number; }

    New<> next(Context& cx) {
        if (!is_current()) return Value();
        if (!TRY(parent->has_item(cx))) return Value();
        if (!TRY(parent->is_in_group(cx))) return Value();
        return std::move(parent->item);
    }

    New<> reduce(Context& cx) {
        if (!is_current()) return reduce_iterator(cx, empty_tuple());
        return pack(cx, type, pack(cx, parent, parent->group_key));
    }

    Ref<GroupBy> parent;
    Size number = 0;
};

New<> GroupBy::next(Context& cx) {
    ++group_number;  // which ends the last group
    while (true) {
        if (!TRY(has_item(cx))) return Value();
        if (!TRY(is_in_group(cx))) break;
        item.reset();
    }
    Ref<Grouper> group = TRY(make<Grouper>(cx));
    const Ref<> shared_key = key;
    TRY(group->start(cx, *this, shared_key));
    return tuple_of(cx, shared_key, group);
}

void define_module(ModuleBuilder& module) { module.add_types<GroupBy, Grouper>(); }

const BuiltinType<GroupBy> group_by_type{"itertools.groupby", define<GroupBy, "(iterable, key=None)">};
const BuiltinType<Grouper> grouper_type{"itertools._grouper", define<Grouper, "(parent, key, /)">};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
