// `itertools.tee`: several iterators from one.
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

// The copies walk one chain of links, each of which is a list that is empty or holds an item and the next link.
// While its item is being fetched, it holds None alone. A link is freed once the slowest copy has passed it.
struct Tee : Object {
    void visit(Visitor& visit) { visit(source, link); }

    Status start(Context& cx, Value iterable) {
        const Ref<> iterator = TRY(iterate(cx, iterable));
        if (is_exactly<Tee>(iterator)) {
            source = iterator.as<Tee>().source;
            link = iterator.as<Tee>().link;
            return ok;
        }
        source = iterator;
        link = TRY(make<List>(cx));
        return ok;
    }

    // False at the end of the source, and the link then stays empty.
    Result<bool> fill(Context& cx, List& empty_link) {
        TRY(empty_link.append(cx, none));
        New<> fetched = next_item(cx, Ref<>(source));
        empty_link.items.clear();
        const Ref<> item = TRY(fetched);
        if (item.empty()) return false;
        const Ref<List> following = TRY(make<List>(cx));
        const Ref<Tuple> contents = TRY(tuple_of(cx, item, following));
        TRY(empty_link.extend(cx, contents));
        return true;
    }

    New<> next(Context& cx) {
        const Ref<List> here = link;
        if (here->size() == 0) {
            const bool has_item = TRY(fill(cx, *here));
            if (!has_item) return Value();
        }
        if (here->size() == 1) return raise<RuntimeError>(cx, "cannot re-enter the tee iterator");
        if (here->size() != 2 || !is<List>(here->items[1]))
            return raise<ValueError>(cx, "invalid state of a tee iterator");
        link = here->items[1].as<List>();
        return here->items[0];
    }

    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, empty_tuple()), pack(cx, source, link)); }

    Status restore(Context& cx, Value state) {
        const Tuple& parts = *TRY(parts_of(cx, state, 2, 2));
        TRY(check_iterator(cx, parts[0]));
        if (!is<List>(parts[1])) return raise<TypeError>(cx, "invalid state of a tee iterator");
        source = parts[0];
        link = parts[1].as<List>();
        return ok;
    }

    Ref<> source;
    Ref<List> link;
};

void define_tee(TypeBuilder& type) {
    define<Tee, "(iterable, /)">(type);
    type.flags(Type::weakly_referenceable);
    type.method("__copy__()", [](Context& cx, Value self) { return call(cx, type_for<Tee>, self); });
}

New<> make_copies(Context& cx, Value iterable, Size count) {
    if (count < 0) return raise<ValueError>(cx, "n must be >= 0");
    Ref<Tuple> copies = TRY(allocate_tuple(cx, count));
    if (count == 0) return copies;
    const Ref<> iterator = TRY(iterate(cx, iterable));
    const bool can_copy = !TRY(find_attribute(cx, iterator, "__copy__"_name)).empty();
    (*copies)[0] = can_copy ? iterator : TRY(call(cx, type_for<Tee>, iterator));
    for (Size index = 1; index < count; ++index) (*copies)[index] = TRY(call_method(cx, (*copies)[0], "__copy__"_name));
    return copies;
}

void define_module(ModuleBuilder& module) {
    module.add_type<Tee>();
    module.function("tee(iterable, n=2, /)", make_copies);
}

const BuiltinType<Tee> tee_type{"itertools._tee", define_tee};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
