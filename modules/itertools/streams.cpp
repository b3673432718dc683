// `itertools`: the tools that count, or draw from other iterators as they go.
#include "eval/object/protocols/iterators.hpp"
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

// Lets go of an iterator at its end, and stays there.
New<> draw(Context& cx, Ref<>& source) {
    if (source.empty()) return Value();
    Ref<> item = TRY(next_item(cx, Ref<>(source)));
    if (item.empty()) source.reset();
    return item;
}

// For a pickle: what remains of an iterator that may have been let go.
Value rest_of(Value source) { return source.empty() ? empty_tuple() : source; }

Status check_iterator(Context& cx, Value given) {
    return type_of(given).slots.next != nullptr ? ok : raise<TypeError>(cx, "Arguments must be iterators.");
}

struct Count : EndlessSource {
    void visit(Visitor& visit) { visit(value, step); }
    Status start(Context& cx, Value first, Value stride) {
        for (const Value number : {first, stride}) {
            if (!has_index(number) && type_of(number).slots.to_float == nullptr &&
                type_of(number).slots.unary[UnaryOp::absolute] == nullptr)
                return raise<TypeError>(cx, "a number is required");
        }
        value = first;
        step = stride;
        return ok;
    }
    New<> next(Context& cx) { return std::exchange(value, TRY(binary_op(cx, BinaryOp::add, Ref<>(value), step))); }
    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, value, step)); }

    Ref<> value, step;
};

struct Repeat : EndlessSource {
    void visit(Visitor& visit) { visit(item); }
    Status start(Context& cx, Value object, Value times) {
        item = object;
        left = times.empty() ? -1 : larger(TRY(to_int64(cx, times)), 0);
        return ok;
    }
    New<> next(Context& /*cx*/) { return left == 0 ? Value() : (left -= left > 0 ? 1 : 0, Value(item)); }
    New<> reduce(Context& cx) { return pack(cx, type, left < 0 ? pack(cx, item) : pack(cx, item, left)); }

    Ref<> item;
    Size left = 0;  // negative for ever
};

// The tools that take a function and an iterable.
struct Applying : Object {
    void visit(Visitor& visit) { visit(function, source, state); }
    Status start(Context& cx, Value callable, Value iterable) {
        function = callable;
        source = TRY(iterate(cx, iterable));
        return ok;
    }
    Result<bool> passes(Context& cx, Value item) {
        return is_true(cx, function.is_none() ? Ref<>(item) : TRY(call(cx, function, item)));
    }
    New<Tuple> arguments(Context& cx) { return pack(cx, function, rest_of(source)); }

    Ref<> function, source, state;
};
template <class Tool>
constexpr auto define_applying = define<Tool, "(function, iterable, /)">;

struct TakeWhile : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(draw(cx, source));
        if (item.empty() || TRY(passes(cx, item))) return item;
        return source = {};
    }
    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx), source.empty() ? 1 : 0); }
    Status restore(Context& cx, Value has_stopped) {
        if (TRY(is_true(cx, has_stopped))) source.reset();
        return ok;
    }
};

template <bool only_at_first>
struct Dropping : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        while (!item.empty() && state.empty() && TRY(passes(cx, item))) item = TRY(next_item(cx, source));
        if (only_at_first) state = none;
        return item;
    }
    New<> reduce(Context& cx) {
        return only_at_first ? pack(cx, type, arguments(cx), state.empty() ? 0 : 1) : pack(cx, type, arguments(cx));
    }
    // filterfalse has no state, and so no `__setstate__`.
    Status restore(Context& cx, Value has_started) requires only_at_first {
        state = TRY(is_true(cx, has_started)) ? none : Value();
        return ok;
    }
};

struct StarMap : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        return item.empty() ? New<>(item) : call_unpacked(cx, function, TRY(to_tuple(cx, item))->values(), nullptr);
    }
    New<> reduce(Context& cx) { return pack(cx, type, arguments(cx)); }
};

struct Chain;
struct Slicing;

struct Accumulate : Applying {
    Status start(Context& cx, Value iterable, Value callable, Value initial) {
        state = initial.unless_none();
        shows_initial = !initial.is_none();
        return Applying::start(cx, callable, iterable);
    }
    New<> next(Context& cx) {
        if (std::exchange(shows_initial, false)) return state;
        const Ref<> item = TRY(next_item(cx, source)), total = state;
        if (item.empty()) return item;
        return state = total.empty() ? item
                                     : TRY(function.is_none() ? binary_op(cx, BinaryOp::add, total, item)
                                                              : call(cx, function, total, item));
    }
    // A total that has yet to be shown goes back in front of the source. So does None, which a state cannot be.
    New<> reduce(Context& cx) {
        if (!shows_initial && !state.is_none()) return pack(cx, type, pack(cx, source, function), state);
        const Ref<> all = TRY(call(cx, type_for<Chain>, TRY(tuple_of(cx, state)), source));
        if (shows_initial) return pack(cx, type, pack(cx, all, function));
        return pack(cx, Value(type_for<Slicing>), pack(cx, call(cx, type, all, function), 1, none));
    }
    Status restore(Context& /*cx*/, Value total) {
        state = total;
        return ok;
    }

    bool shows_initial = false;
};

struct Pairwise : Applying {
    Status start(Context& cx, Value iterable) { return Applying::start(cx, none, iterable); }
    New<> next(Context& cx) {
        const Ref<> first = state.empty() ? TRY(draw(cx, source)) : state, second = state = TRY(draw(cx, source));
        return second.empty() || first.empty() ? New<>(Value()) : New<>(tuple_of(cx, first, second));
    }
};

struct Compress : Applying {
    Status start(Context& cx, Value data, Value selectors) {
        TRY(Applying::start(cx, none, data));
        state = TRY(iterate(cx, selectors));
        return ok;
    }
    New<> next(Context& cx) {
        while (true) {
            Ref<> item = TRY(next_item(cx, source));
            if (item.empty()) return item;
            const ItemInHand earlier(cx);
            const Ref<> selector = TRY(next_item(cx, state));
            if (selector.empty()) return selector;
            if (TRY(is_true(cx, selector))) return item;
        }
    }
    New<> reduce(Context& cx) { return pack(cx, type, pack(cx, source, state)); }
};

struct Cycle : Applying {
    Status start(Context& cx, Value iterable) {
        state = TRY(make<List>(cx));
        return Applying::start(cx, none, iterable);
    }
    New<> next(Context& cx) {
        Ref<> item = TRY(draw(cx, source));
        auto& saved = state.as<List>();
        if (!item.empty() && !is_all_saved) TRY(saved.append(cx, item));
        return !item.empty() || saved.size() == 0 ? item : saved.items[index++ % saved.size()];
    }
    New<> reduce(Context& cx) {
        const Ref<List> saved = TRY(to_list(cx, state));  // a copy, since a shallow copy of this would add to it too
        if (!source.empty()) return pack(cx, type, pack(cx, source), pack(cx, saved, is_all_saved));
        const Size first = saved->size() == 0 ? 0 : index % saved->size();
        const Ref<Tuple> rest = TRY(allocate_tuple(cx, saved->size() - first));
        for (Size place = 0; place < rest->size; ++place) (*rest)[place] = saved->items[first + place];
        return pack(cx, type, pack(cx, rest), pack(cx, saved, true));
    }
    Status restore(Context& cx, Value given) {
        const Tuple& parts = *TRY(parts_of(cx, given, 2, 2));
        if (!is<List>(parts[0]))
            return raise<TypeError>(cx, "the saved items must be a list, not {}", type_name(parts[0]));
        is_all_saved = TRY(to_int64(cx, parts[1])) != 0;
        index = 0;
        state = parts[0];
        return ok;
    }

    Size index = 0;
    bool is_all_saved = false;  // so the source holds only the rest of one round
};

struct Chain : Object {
    void visit(Visitor& visit) { visit(iterables, active); }
    Status start(Context& cx, Values all) {
        iterables = TRY(iterate(cx, TRY(tuple_from(cx, all))));
        return ok;
    }
    New<> next(Context& cx) {
        while (true) {
            if (Ref<> item = TRY(draw(cx, active)); !item.empty()) return item;
            Ref<> following = TRY(draw(cx, iterables));
            if (following.empty()) return following;
            active = TRY(iterate(cx, following));
        }
    }
    New<> reduce(Context& cx) {
        if (iterables.empty()) return pack(cx, type, empty_tuple());
        return pack(cx, type, empty_tuple(), active.empty() ? pack(cx, iterables) : pack(cx, iterables, active));
    }
    Status restore(Context& cx, Value state) {
        const Tuple& parts = *TRY(parts_of(cx, state, 1, 2));
        for (const Value part : parts.values()) TRY(check_iterator(cx, part));
        iterables = parts[0];
        active = parts.size == 2 ? Value(parts[1]) : Value();
        return ok;
    }

    Ref<> iterables, active;
};

struct Slicing : Object {
    void visit(Visitor& visit) { visit(source); }
    Status start(Context& cx, Value iterable, Value first, Value second, Value third) {
        const auto read = [&](Value given, Size fallback) -> Result<Size> {
            return given.unless_none().empty() ? fallback : has_index(given) ? TRY(to_clamped_size(cx, given)) : -1;
        };
        wanted = TRY(read(second.empty() ? none : first, 0));
        stop = TRY(read(second.empty() ? first : second, INT64_MAX));
        step = TRY(read(third, 1));
        if (stop < 0 || wanted < 0)
            return raise<ValueError>(cx, "{} for islice() must be None or an integer: 0 <= x <= sys.maxsize.",
                                     stop < 0 ? "Stop argument" : "Indices");
        if (step < 1) return raise<ValueError>(cx, "Step for islice() must be a positive integer or None.");
        source = TRY(iterate(cx, iterable));
        return ok;
    }
    New<> next(Context& cx) {
        for (; position < wanted && !source.empty(); ++position) TRY(draw(cx, source));
        if (position >= stop) return source = {};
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
    Size position = 0, wanted = 0, stop = 0, step = 1;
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
            if (item.empty() && !std::exchange(source, none).is_none()) --active;
            has_drawn = has_drawn || !item.empty();
            (*items)[index] = item.empty() ? fill : item;
        }
        return active > 0 ? Value(items) : Value();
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

struct GroupBy : Applying {
    void visit(Visitor& visit) { visit(function, source, state, key, item); }
    Status start(Context& cx, Value iterable, Value key_function) {
        return Applying::start(cx, key_function, iterable);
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
    Result<bool> is_in_group(Context& cx) { return !state.empty() && TRY(same_or_equal(cx, Ref<>(state), Ref<>(key))); }
    New<> next(Context& cx);
    New<> reduce(Context& cx) {
        if (item.empty() || state.empty()) return pack(cx, type, pack(cx, source, function));
        return pack(cx, type, pack(cx, source, function), pack(cx, key, item, state));
    }
    Status restore(Context& cx, Value given) {
        const Tuple& parts = *TRY(parts_of(cx, given, 3, 3));
        key = parts[0];
        item = parts[1];
        state = parts[2];
        return ok;
    }

    Ref<> key, item;  // `state` is the key of the current group
    Size group_number = 0;
};

struct Grouper : Object {
    void visit(Visitor& visit) { visit(parent); }
    // Only the newest group of a parent has items.
    Status start(Context& /*cx*/, GroupBy& groups, Value key) {
        parent = groups;
        number = ++groups.group_number;
        groups.state = key;
        return ok;
    }
    [[nodiscard]] bool is_current() const { return parent->group_number == number; }
    New<> next(Context& cx) {
        return is_current() && TRY(parent->has_item(cx)) && TRY(parent->is_in_group(cx)) ? std::move(parent->item)
                                                                                         : Ref<>();
    }
    New<> reduce(Context& cx) {
        if (!is_current()) return reduce_iterator(cx, empty_tuple());
        return pack(cx, type, pack(cx, parent, parent->state));
    }

    Ref<GroupBy> parent;
    Size number = 0;
};

New<> GroupBy::next(Context& cx) {
    for (++group_number; TRY(has_item(cx)); item.reset()) {
        if (TRY(is_in_group(cx))) continue;
        Ref<Grouper> group = TRY(make<Grouper>(cx));
        const Ref<> shared_key = key;
        TRY(group->start(cx, *this, shared_key));
        return tuple_of(cx, shared_key, group);
    }
    return Value();
}

// The copies walk one chain of links, each of which is a list that is empty or holds an item and the next link.
// While its item is being fetched, it holds None alone.
struct Tee : Object {
    void visit(Visitor& visit) { visit(source, link); }
    Status start(Context& cx, Value iterable) {
        const Ref<> iterator = TRY(iterate(cx, iterable));
        source = is_exactly<Tee>(iterator) ? iterator.as<Tee>().source : iterator;
        link = is_exactly<Tee>(iterator) ? iterator.as<Tee>().link : TRY(make<List>(cx));
        return ok;
    }
    New<> next(Context& cx) {
        const Ref<List> here = link;
        if (here->size() == 0) {
            TRY(here->append(cx, none));
            New<> fetched = next_item(cx, Ref<>(source));
            here->items.clear();
            const Ref<> item = TRY(fetched);
            if (item.empty()) return item;
            TRY(here->extend(cx, TRY(tuple_of(cx, item, TRY(make<List>(cx))))));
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

const BuiltinType<Count> count_type{"itertools.count", [](TypeBuilder& type) {
                                        define<Count, "(start=0, step=1)">(type);
                                        type.slots.repr = [](Context& cx, Value value) {
                                            const auto& self = value.as<Count>();
                                            return self.step == Value::small(1)
                                                       ? format_str(cx, "{}({})", *self.type->name, Repr{self.value})
                                                       : format_str(cx, "{}({}, {})", *self.type->name,
                                                                    Repr{self.value}, Repr{self.step});
                                        };
                                    }};
const BuiltinType<Repeat> repeat_type{
    "itertools.repeat", [](TypeBuilder& type) {
        define<Repeat, "(object, times=<absent>)">(type);
        type.method("__length_hint__()", [](Context& cx, Repeat& self) {
            return self.left < 0 ? raise<TypeError>(cx, "len() of unsized object") : Result<Size>(self.left);
        });
        type.slots.repr = [](Context& cx, Value value) {
            const auto& self = value.as<Repeat>();
            return self.left < 0 ? format_str(cx, "{}({})", *self.type->name, Repr{self.item})
                                 : format_str(cx, "{}({}, {})", *self.type->name, Repr{self.item}, self.left);
        };
    }};
const BuiltinType<Chain> chain_type{"itertools.chain", [](TypeBuilder& type) {
                                        define<Chain, "(*iterables)">(type);
                                        type.generic();
                                        type.class_method("from_iterable(iterable, /)",
                                                          [](Context& cx, Type& kind, Value iterables) -> New<> {
                                                              Ref<Chain> made = TRY(make_as<Chain>(cx, kind));
                                                              made->iterables = TRY(iterate(cx, iterables));
                                                              return made;
                                                          });
                                    }};
const BuiltinType<Grouper> grouper_type{"itertools._grouper", define<Grouper, "(parent, key, /)">};
const BuiltinType<Tee> tee_type{"itertools._tee", [](TypeBuilder& type) {
                                    define<Tee, "(iterable, /)">(type);
                                    type.flags(Type::weakly_referenceable);
                                    type.method("__copy__()",
                                                [](Context& cx, Value self) { return call(cx, type_for<Tee>, self); });
                                }};
const BuiltinType<TakeWhile> take_while_type{"itertools.takewhile", define_applying<TakeWhile>};
const BuiltinType<Dropping<true>> drop_while_type{"itertools.dropwhile", define_applying<Dropping<true>>};
const BuiltinType<Dropping<false>> filter_false_type{"itertools.filterfalse", define_applying<Dropping<false>>};
const BuiltinType<StarMap> star_map_type{"itertools.starmap", define_applying<StarMap>};
const BuiltinType<Accumulate> accumulate_type{"itertools.accumulate",
                                              define<Accumulate, "(iterable, func=None, *, initial=None)">};
const BuiltinType<Pairwise> pairwise_type{"itertools.pairwise", define<Pairwise, "(iterable, /)">};
const BuiltinType<Compress> compress_type{"itertools.compress", define<Compress, "(data, selectors)">};
const BuiltinType<Cycle> cycle_type{"itertools.cycle", [](TypeBuilder& type) {
                                        define<Cycle, "(iterable, /)">(type);
                                        type.flags(Type::endless_source);
                                    }};
const BuiltinType<Slicing> slicing_type{"itertools.islice",
                                        define<Slicing, "(iterable, start, stop=<absent>, step=<absent>, /)">};
const BuiltinType<ZipLongest> zip_longest_type{"itertools.zip_longest",
                                               define<ZipLongest, "(*iterables, fillvalue=None)">};
const BuiltinType<GroupBy> group_by_type{"itertools.groupby", define<GroupBy, "(iterable, key=None)">};

const BuiltinModule itertools_module{
    "itertools", [](ModuleBuilder& module) {
        module.add_types<Count, Repeat, Chain, Grouper, Tee, TakeWhile, Dropping<true>, Dropping<false>, StarMap,
                         Accumulate, Pairwise, Compress, Cycle, Slicing, ZipLongest, GroupBy>();
        module.function("tee(iterable, n=2, /)", [](Context& cx, Value iterable, Size count) -> New<> {
            if (count < 0) return raise<ValueError>(cx, "n must be >= 0");
            Ref<Tuple> copies = TRY(allocate_tuple(cx, count));
            if (count == 0) return copies;
            const Ref<> iterator = TRY(iterate(cx, iterable));
            const bool can_copy = !TRY(find_attribute(cx, iterator, "__copy__"_name)).empty();
            (*copies)[0] = can_copy ? iterator : TRY(call(cx, type_for<Tee>, iterator));
            for (Size index = 1; index < count; ++index)
                (*copies)[index] = TRY(call_method(cx, (*copies)[0], "__copy__"_name));
            return copies;
        });
    }};

}  // namespace
}  // namespace skerry::py::tools
