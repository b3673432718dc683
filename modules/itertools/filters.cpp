// `itertools`: the tools that put each item to a test or a function as they draw it.
#include "eval/object/protocols/iterators.hpp"
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

// The tools that take a function and an iterable.
struct Applying : Object {
    void visit(Visitor& visit) { visit(function, source); }

    Status start(Context& cx, Value callable, Value iterable) {
        function = callable;
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    Result<bool> passes(Context& cx, Value item) {
        if (function.is_none()) return is_true(cx, item);
        const Ref<> verdict = TRY(call(cx, function, item));
        return is_true(cx, verdict);
    }

    New<Tuple> arguments(Context& cx) { return pack(cx, function, rest_of(source)); }

    Ref<> function;
    Ref<> source;
};

template <class Tool>
constexpr auto define_applying = define<Tool, "(function, iterable, /)">;

struct TakeWhile : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(draw(cx, source));
        if (item.empty() || TRY(passes(cx, item))) return item;
        source.reset();
        return Value();
    }

    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx), source.empty() ? 1 : 0); }

    Status restore(Context& cx, Value has_stopped) {
        if (TRY(is_true(cx, has_stopped))) source.reset();
        return ok;
    }
};

struct DropWhile : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        while (!item.empty() && !has_started && TRY(passes(cx, item))) item = TRY(next_item(cx, source));
        has_started = true;
        return item;
    }

    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx), has_started ? 1 : 0); }

    Status restore(Context& cx, Value state) {
        has_started = TRY(is_true(cx, state));
        return ok;
    }

    bool has_started = false;
};

struct FilterFalse : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        while (!item.empty() && TRY(passes(cx, item))) item = TRY(next_item(cx, source));
        return item;
    }

    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx)); }
};

struct StarMap : Applying {
    New<> next(Context& cx) {
        const Ref<> item = TRY(next_item(cx, source));
        if (item.empty()) return Value();
        const Ref<Tuple> spread = TRY(to_tuple(cx, item));
        return call_unpacked(cx, function, spread->values(), nullptr);
    }

    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx)); }
};

struct Compress : Object {
    void visit(Visitor& visit) { visit(source, selectors); }

    Status start(Context& cx, Value data, Value choices) {
        source = TRY(iterate(cx, data));
        selectors = TRY(iterate(cx, choices));
        return ok;
    }

    New<> next(Context& cx) {
        while (true) {
            Ref<> item = TRY(next_item(cx, source));
            if (item.empty()) return item;
            const ItemInHand earlier(cx);
            const Ref<> selector = TRY(next_item(cx, selectors));
            if (selector.empty()) return selector;
            if (TRY(is_true(cx, selector))) return item;
        }
    }

    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, source, selectors)); }

    Ref<> source;
    Ref<> selectors;
};

void define_module(ModuleBuilder& module) { module.add_types<TakeWhile, DropWhile, FilterFalse, StarMap, Compress>(); }

const BuiltinType<TakeWhile> take_while_type{"itertools.takewhile", define_applying<TakeWhile>};
const BuiltinType<DropWhile> drop_while_type{"itertools.dropwhile", define_applying<DropWhile>};
const BuiltinType<FilterFalse> filter_false_type{"itertools.filterfalse", define_applying<FilterFalse>};
const BuiltinType<StarMap> star_map_type{"itertools.starmap", define_applying<StarMap>};
const BuiltinType<Compress> compress_type{"itertools.compress", define<Compress, "(data, selectors)">};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
