// `itertools`: the tools that join, cut or combine other iterators as they go.
#include "eval/object/protocols/iterators.hpp"
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

struct Chain : Object {
    void visit(Visitor& visit) { visit(iterables, active); }

    Status start(Context& cx, Values all) {
        const Ref<Tuple> listed = TRY(tuple_from(cx, all));
        iterables = TRY(iterate(cx, listed));
        return ok;
    }

    New<> next(Context& cx) {
        while (true) {
            Ref<> item = TRY(draw(cx, active));
            if (!item.empty()) return item;
            Ref<> following = TRY(draw(cx, iterables));
            if (following.empty()) return following;
            active = TRY(iterate(cx, following));
        }
    }

    New<> reduce(Context& cx) {
        if (iterables.empty()) return pack(cx, type, empty_tuple());
        if (active.empty()) return pack(cx, type, empty_tuple(), pack(cx, iterables));
        return pack(cx, type, empty_tuple(), pack(cx, iterables, active));
    }

    Status restore(Context& cx, Value state) {
        const Tuple& parts = *TRY(parts_of(cx, state, 1, 2));
        for (const Value part : parts.values()) TRY(check_iterator(cx, part));
        iterables = parts[0];
        active = parts.size == 2 ? Value(parts[1]) : Value();
        return ok;
    }

    Ref<> iterables;
    Ref<> active;
};

New<> chain_from_iterable(Context& cx, Type& type, Value iterables) {
    Ref<Chain> made = TRY(make_as<Chain>(cx, type));
    made->iterables = TRY(iterate(cx, iterables));
    return made;
}

void define_chain(TypeBuilder& type) {
    define<Chain, "(*iterables)">(type);
    type.generic();
    type.class_method("from_iterable(iterable, /)", chain_from_iterable);
}

// An argument of islice. One that is no int reads as negative, and so is refused as that is.
Result<Size> read_slice_argument(Context& cx, Value given, Size fallback) {
    if (given.unless_none().empty()) return fallback;
    if (!has_index(given)) return Size{-1};
    return to_clamped_size(cx, given);
}

struct Slicing : Object {
    void visit(Visitor& visit) { visit(source); }

    Status start(Context& cx, Value iterable, Value first, Value second, Value third) {
        const bool has_only_stop = second.empty();
        wanted = TRY(read_slice_argument(cx, has_only_stop ? none : first, 0));
        stop = TRY(read_slice_argument(cx, has_only_stop ? first : second, INT64_MAX));
        step = TRY(read_slice_argument(cx, third, 1));
        if (stop < 0 || wanted < 0) {
            return raise<ValueError>(cx, "{} for islice() must be None or an integer: 0 <= x <= sys.maxsize.",
                                     stop < 0 ? "Stop argument" : "Indices");
        }
        if (step < 1) return raise<ValueError>(cx, "Step for islice() must be a positive integer or None.");
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    New<> next(Context& cx) {
        for (; position < wanted && !source.empty(); ++position) TRY(draw(cx, source));
        if (position >= stop) {
            source.reset();
            return Value();
        }
        // Counted only once it has been drawn, so that an interrupted draw can be made again.
        Ref<> item = TRY(draw(cx, source));
        ++position;
        wanted += smaller(step, stop - wanted);
        return item;
    }

    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, rest_of(source), wanted, stop, step), position); }

    Status restore(Context& cx, Value drawn) {
        position = TRY(to_int64(cx, drawn));
        return ok;
    }

    Ref<> source;
    Size position = 0;  // how many items have been drawn
    Size wanted = 0;    // the position of the next one to give
    Size stop = 0;
    Size step = 1;
};

struct Accumulate : Object {
    void visit(Visitor& visit) { visit(function, source, total); }

    Status start(Context& cx, Value iterable, Value callable, Value initial) {
        total = initial.unless_none();
        shows_initial = !initial.is_none();
        function = callable;
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    New<> next(Context& cx) {
        if (shows_initial) {
            shows_initial = false;
            return total;
        }
        const Ref<> item = TRY(next_item(cx, source));
        if (item.empty()) return Value();
        const Ref<> earlier = total;  // held, since the function may draw from this too
        if (earlier.empty()) {
            total = item;
        } else if (function.is_none()) {
            total = TRY(binary_op(cx, BinaryOp::add, earlier, item));
        } else {
            total = TRY(call(cx, function, earlier, item));
        }
        return total;
    }

    // A total that has yet to be shown goes back in front of the source. So does None, which a state cannot be.
    New<> reduce(Context& cx) {
        if (!shows_initial && !total.is_none()) return pack(cx, type, pack(cx, source, function), total);
        const Ref<Tuple> front = TRY(tuple_of(cx, total));
        const Ref<> all = TRY(call(cx, type_for<Chain>, front, source));
        if (shows_initial) return pack(cx, type, pack(cx, all, function));
        const Ref<> with_total_again = TRY(call(cx, type, all, function));
        return pack(cx, Value(type_for<Slicing>), pack(cx, with_total_again, 1, none));
    }

    Status restore(Context& /*cx*/, Value state) {
        total = state;
        return ok;
    }

    Ref<> function;
    Ref<> source;
    Ref<> total;  // empty before the first item
    bool shows_initial = false;
};

struct Pairwise : Object {
    void visit(Visitor& visit) { visit(source, previous); }

    Status start(Context& cx, Value iterable) {
        source = TRY(iterate(cx, iterable));
        return ok;
    }

    New<> next(Context& cx) {
        const Ref<> first = previous.empty() ? TRY(draw(cx, source)) : previous;
        previous = TRY(draw(cx, source));
        if (first.empty() || previous.empty()) return Value();
        return tuple_of(cx, first, previous);
    }

    Ref<> source;
    Ref<> previous;
};

struct ZipLongest : Object {
    void visit(Visitor& visit) { visit(sources, fill); }

    Status start(Context& cx, Values iterables, Value filler) {
        sources = TRY(iterate_each(cx, iterables));
        fill = filler;
        active = sources->size;
        return ok;
    }

    New<> next(Context& cx) {
        Ref<Tuple> items = TRY(allocate_tuple(cx, sources->size));
        bool has_drawn = false;
        for (Size index = 0; index < sources->size && active > 0; ++index) {
            const ItemInHand earlier(cx, has_drawn);
            Ref<>& source = (*sources)[index];
            const Ref<> item = source.is_none() ? Ref<>() : TRY(next_item(cx, Ref<>(source)));
            if (item.empty()) retire(source);
            has_drawn = has_drawn || !item.empty();
            (*items)[index] = item.empty() ? fill : item;
        }
        return active > 0 ? Value(items) : Value();
    }

    void retire(Ref<>& source) {
        if (source.is_none()) return;
        source = none;
        --active;
    }

    New<> reduce(Context& cx) {
        Ref<Tuple> rests = TRY(allocate_tuple(cx, sources->size));
        for (Size index = 0; index < sources->size; ++index) (*rests)[index] = rest_of((*sources)[index].unless_none());
        return pack(cx, type, rests, fill);
    }

    Status restore(Context& /*cx*/, Value filler) {
        fill = filler;
        return ok;
    }

    Ref<Tuple> sources;  // None for those that have ended
    Ref<> fill;
    Size active = 0;
};

void define_module(ModuleBuilder& module) { module.add_types<Chain, Slicing, Accumulate, Pairwise, ZipLongest>(); }

const BuiltinType<Chain> chain_type{"itertools.chain", define_chain};
const BuiltinType<Slicing> slicing_type{"itertools.islice",
                                        define<Slicing, "(iterable, start, stop=<absent>, step=<absent>, /)">};
const BuiltinType<Accumulate> accumulate_type{"itertools.accumulate",
                                              define<Accumulate, "(iterable, func=None, *, initial=None)">};
const BuiltinType<Pairwise> pairwise_type{"itertools.pairwise", define<Pairwise, "(iterable, /)">};
const BuiltinType<ZipLongest> zip_longest_type{"itertools.zip_longest",
                                               define<ZipLongest, "(*iterables, fillvalue=None)">};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
