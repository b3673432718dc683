// `itertools`: count, repeat and cycle, which need never end.
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

bool is_number(Value value) {
    const Slots& slots = type_of(value).slots;
    return has_index(value) || slots.to_float != nullptr || slots.unary[UnaryOp::absolute] != nullptr;
}

struct Count : EndlessSource {
    void visit(Visitor& visit) { visit(value, step); }

    Status start(Context& cx, Value first, Value stride) {
        if (!is_number(first) || !is_number(stride)) return raise<TypeError>(cx, "a number is required");
        value = first;
        step = stride;
        return ok;
    }

    New<> next(Context& cx) {
        Ref<> following = TRY(binary_op(cx, BinaryOp::add, Ref<>(value), step));
        return std::exchange(value, std::move(following));
    }

    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, value, step)); }

    Ref<> value;
    Ref<> step;
};

New<Str> represent_count(Context& cx, Count& self) {
    const Str& name = *self.type->name;
    if (self.step == Value::small(1)) return format_str(cx, "{}({})", name, Repr{self.value});
    return format_str(cx, "{}({}, {})", name, Repr{self.value}, Repr{self.step});
}

void define_count(TypeBuilder& type) {
    define<Count, "(start=0, step=1)">(type);
    type.slots.repr = slot<represent_count>;
}

struct Repeat : EndlessSource {
    void visit(Visitor& visit) { visit(item); }

    Status start(Context& cx, Value object, Value times) {
        item = object;
        if (times.empty()) return ok;
        const Size count = TRY(to_int64(cx, times));
        left = larger(count, 0);
        return ok;
    }

    New<> next(Context& /*cx*/) {
        if (left == 0) return Value();
        if (left > 0) --left;
        return item;
    }

    New<> reduce(Context& cx) {
        if (is_endless()) return pack(cx, type, pack(cx, item));
        return pack(cx, type, pack(cx, item, left));
    }

    [[nodiscard]] bool is_endless() const { return left < 0; }

    Ref<> item;
    Size left = -1;
};

Result<Size> count_remaining(Context& cx, Repeat& self) {
    if (self.is_endless()) return raise<TypeError>(cx, "len() of unsized object");
    return self.left;
}

New<Str> represent_repeat(Context& cx, Repeat& self) {
    const Str& name = *self.type->name;
    if (self.is_endless()) return format_str(cx, "{}({})", name, Repr{self.item});
    return format_str(cx, "{}({}, {})", name, Repr{self.item}, self.left);
}

void define_repeat(TypeBuilder& type) {
    define<Repeat, "(object, times=<absent>)">(type);
    type.method("__length_hint__()", count_remaining);
    type.slots.repr = slot<represent_repeat>;
}

// Saves the source's items as it passes them on, and then goes round those.
struct Cycle : EndlessSource {
    void visit(Visitor& visit) { visit(source, saved); }

    Status start(Context& cx, Value iterable) {
        saved = TRY(make<List>(cx));
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    New<> next(Context& cx) {
        Ref<> item = TRY(draw(cx, source));
        if (!item.empty()) {
            if (!is_all_saved) TRY(saved->append(cx, item));
            return item;
        }
        if (saved->size() == 0) return Value();
        const Size place = index % saved->size();
        ++index;
        return saved->items[place];
    }

    New<> reduce(Context& cx) {
        const Ref<List> round = TRY(to_list(cx, saved));  // a copy, since a shallow copy of this would add to it too
        if (!source.empty()) return pack(cx, type, pack(cx, source), pack(cx, round, is_all_saved));
        const Size first = round->size() == 0 ? 0 : index % round->size();
        const Ref<Tuple> rest = TRY(tuple_from(cx, round->items.values().after(first)));
        return pack(cx, type, pack(cx, rest), pack(cx, round, true));
    }

    Status restore(Context& cx, Value given) {
        const Tuple& parts = *TRY(parts_of(cx, given, 2, 2));
        if (!is<List>(parts[0]))
            return raise<TypeError>(cx, "the saved items must be a list, not {}", type_name(parts[0]));
        is_all_saved = TRY(to_int64(cx, parts[1])) != 0;
        index = 0;
        saved = parts[0].as<List>();
        return ok;
    }

    Ref<> source;
    Ref<List> saved;
    Size index = 0;
    bool is_all_saved = false;  // so the source holds only the rest of one round
};

void define_module(ModuleBuilder& module) { module.add_types<Count, Repeat, Cycle>(); }

const BuiltinType<Count> count_type{"itertools.count", define_count};
const BuiltinType<Repeat> repeat_type{"itertools.repeat", define_repeat};
const BuiltinType<Cycle> cycle_type{"itertools.cycle", define<Cycle, "(iterable, /)">};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
