#include <algorithm>

#include "eval/object/iterators.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Each tool is a struct with `start`, which takes the constructor's arguments, and `next`.
template <class Tool, class Base, class... Parameters>
void define_with(TypeBuilder& type, std::string_view parameters, Status (Base::* /*start*/)(Context&, Parameters...)) {
    type.flags(Type::subclassable);
    type.constructor(parameters, [](Context& cx, Type& kind, Parameters... arguments) -> New<> {
        Ref<Tool> made = TRY(make_as<Tool>(cx, kind));
        TRY(made->start(cx, arguments...));
        return made;
    });
    type.iterator([](Context& cx, Value self) { return self.as<Tool>().next(cx); });
}
template <class Tool, NameLiteral parameters>
void define(TypeBuilder& type) {
    define_with<Tool>(type, parameters.text, &Tool::start);
}

// Lets go of an iterator at its end, and stays there.
New<> draw(Context& cx, Ref<>& source) {
    if (source.empty()) return Value();
    Ref<> item = TRY(next_item(cx, Ref<>(source)));
    if (item.empty()) source.reset();
    return item;
}

struct Count : Object {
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

    Ref<> value, step;
};

struct Repeat : Object {
    void visit(Visitor& visit) { visit(item); }
    Status start(Context& cx, Value object, Value times) {
        item = object;
        left = times.empty() ? -1 : larger(TRY(to_int64(cx, times)), 0);
        return ok;
    }
    New<> next(Context& /*cx*/) { return left == 0 ? Value() : (left -= left > 0 ? 1 : 0, Value(item)); }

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
};

template <bool only_at_first>
struct Dropping : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        while (!item.empty() && state.empty() && TRY(passes(cx, item))) item = TRY(next_item(cx, source));
        if (only_at_first) state = none;
        return item;
    }
};

struct StarMap : Applying {
    New<> next(Context& cx) {
        Ref<> item = TRY(next_item(cx, source));
        return item.empty() ? New<>(item) : call_unpacked(cx, function, TRY(to_tuple(cx, item))->values(), nullptr);
    }
};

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
            Ref<> item = TRY(next_item(cx, source)), selector = item.empty() ? item : TRY(next_item(cx, state));
            if (selector.empty() || TRY(is_true(cx, selector))) return selector.empty() ? selector : item;
        }
    }
};

struct Cycle : Applying {
    Status start(Context& cx, Value iterable) {
        state = TRY(make<List>(cx));
        return Applying::start(cx, none, iterable);
    }
    New<> next(Context& cx) {
        auto& saved = state.as<List>();
        Ref<> item = TRY(draw(cx, source));
        if (!item.empty()) TRY(saved.append(cx, item));
        return !item.empty() || saved.size() == 0 ? item : saved.items[index++ % saved.size()];
    }

    Size index = 0;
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
        if (position++ >= stop) return source = {};
        wanted += smaller(step, stop - wanted);
        return draw(cx, source);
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
        for (Size index = 0; index < sources->size && active > 0; ++index) {
            Ref<>& source = (*sources)[index];
            const Ref<> item = source.is_none() ? Ref<>() : TRY(next_item(cx, Ref<>(source)));
            if (item.empty() && !std::exchange(source, none).is_none()) --active;
            (*items)[index] = item.empty() ? fill : item;
        }
        return active > 0 ? Value(items) : Value();
    }

    Ref<Tuple> sources;  // None for those that have ended
    Ref<> fill;
    Size active = 0;
};

// The tools that pick items by a vector of indices, which they step through in dictionary order.
enum class Picking : std::uint8_t { product, combinations, with_replacement, permutations };
template <Picking kind>
struct Picker : Object {
    void visit(Visitor& visit) { visit(pools); }
    Status start_on(Context& cx, Ref<Tuple> given, Size places) {
        if (places < 0)
            return raise<ValueError>(cx, "{} must be non-negative", kind == Picking::product ? "repeat" : "r");
        pools = std::move(given);
        constexpr bool distinct = kind == Picking::combinations || kind == Picking::permutations;
        ended = distinct && places > pool(0).size;
        TRY(indices.resize(cx, ended ? 0 : places));
        for (Size place = 0; place < indices.size(); ++place) {
            indices[place] = distinct ? place : 0;
            ended = ended || pool(place).size == 0;
        }
        return ok;
    }
    [[nodiscard]] const Tuple& pool(Size place) const {
        return (*pools)[kind != Picking::product ? 0 : place < pools->size ? place : place % pools->size].as<Tuple>();
    }

    // The least index from `from` that this place may take, given those before it.
    [[nodiscard]] Size least_free(Size place, Size from) const {
        if (kind != Picking::permutations) return from;
        if (pool(0).size >= 64) {
            while (std::find(indices.begin(), indices.begin() + place, from) != indices.begin() + place) ++from;
            return from;
        }
        std::uint64_t taken = 0;
        for (Size earlier = 0; earlier < place; ++earlier) taken |= std::uint64_t{1} << indices[earlier];
        return from + __builtin_ctzll(~taken >> from);
    }
    bool advance() {
        const Size count = indices.size();
        Size place = count - 1;
        while (place >= 0 && least_free(place, indices[place] + 1) >=
                                 pool(place).size - (kind == Picking::combinations ? count - 1 - place : 0))
            --place;
        if (place < 0) return false;
        indices[place] = least_free(place, indices[place] + 1);
        while (++place < count)
            indices[place] = kind == Picking::combinations       ? indices[place - 1] + 1
                             : kind == Picking::with_replacement ? indices[place - 1]
                                                                 : least_free(place, 0);
        return true;
    }
    New<> next(Context& cx) {
        if (ended) return Value();
        Ref<Tuple> items = TRY(allocate_tuple(cx, indices.size()));
        for (Size place = 0; place < indices.size(); ++place) (*items)[place] = pool(place)[indices[place]];
        ended = !advance();
        return items;
    }

    Ref<Tuple> pools;
    Vector<Size> indices;
    bool ended = false;
};

struct Product : Picker<Picking::product> {
    Status start(Context& cx, Values iterables, int repeat) {
        Ref<Tuple> all = TRY(allocate_tuple(cx, iterables.size()));
        for (Size index = 0; index < all->size; ++index) (*all)[index] = TRY(to_tuple(cx, iterables[index]));
        return start_on(cx, all, repeat < 0 ? -1 : repeat * iterables.size());
    }
};

template <Picking kind>
struct Choices : Picker<kind> {
    Status start(Context& cx, Value iterable, Value length) {
        const Ref<Tuple> items = TRY(to_tuple(cx, iterable));
        return this->start_on(
            cx, TRY(tuple_of(cx, items)),
            length.is_none() && kind == Picking::permutations ? items->size : TRY(to_int64(cx, length)));
    }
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

    Ref<> key, item;  // `state` is the key of the current group
    Size group_number = 0;
};

struct Grouper : Object {
    void visit(Visitor& visit) { visit(parent); }

    Ref<GroupBy> parent;
    Size number = 0;
};

New<> GroupBy::next(Context& cx) {
    for (++group_number; TRY(has_item(cx)); item.reset()) {
        if (TRY(is_in_group(cx))) continue;
        Ref<Grouper> group = TRY(make<Grouper>(cx));
        group->parent = this;
        group->number = group_number;
        return tuple_of(cx, state = key, group);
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
            New<> fetched = next_item(cx, source);
            here->items.clear();
            const Ref<> item = TRY(fetched);
            if (item.empty()) return item;
            TRY(here->extend(cx, TRY(tuple_of(cx, item, TRY(make<List>(cx))))));
        }
        if (here->size() == 1) return raise<RuntimeError>(cx, "cannot re-enter the tee iterator");
        link = here->items[1].as<List>();
        return here->items[0];
    }

    Ref<> source;
    Ref<List> link;
};

const BuiltinType<Count> count_type{
    "itertools.count", [](TypeBuilder& type) {
        define<Count, "(start=0, step=1)">(type);
        type.method("__reduce__()",
                    [](Context& cx, Count& self) { return pack(cx, self.type, tuple_of(cx, self.value, self.step)); });
        type.slots.repr = [](Context& cx, Value value) {
            const auto& self = value.as<Count>();
            return self.step == Value::small(1)
                       ? format_str(cx, "{}({})", *self.type->name, Repr{self.value})
                       : format_str(cx, "{}({}, {})", *self.type->name, Repr{self.value}, Repr{self.step});
        };
    }};
const BuiltinType<Repeat> repeat_type{
    "itertools.repeat", [](TypeBuilder& type) {
        define<Repeat, "(object, times=<absent>)">(type);
        type.method("__length_hint__()", [](Context& cx, Repeat& self) {
            return self.left < 0 ? raise<TypeError>(cx, "len() of unsized object") : Result<Size>(self.left);
        });
        type.method("__reduce__()", [](Context& cx, Repeat& self) {
            return pack(cx, self.type, self.left < 0 ? pack(cx, self.item) : pack(cx, self.item, self.left));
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
const BuiltinType<Grouper> grouper_type{"itertools._grouper", [](TypeBuilder& type) {
                                            type.iterator([](Context& cx, Value self) -> New<> {
                                                GroupBy& parent = *self.as<Grouper>().parent;
                                                return parent.group_number == self.as<Grouper>().number &&
                                                               TRY(parent.has_item(cx)) && TRY(parent.is_in_group(cx))
                                                           ? std::move(parent.item)
                                                           : Ref<>();
                                            });
                                        }};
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
const BuiltinType<Cycle> cycle_type{"itertools.cycle", define<Cycle, "(iterable, /)">};
const BuiltinType<Slicing> slicing_type{"itertools.islice",
                                        define<Slicing, "(iterable, start, stop=<absent>, step=<absent>, /)">};
const BuiltinType<ZipLongest> zip_longest_type{"itertools.zip_longest",
                                               define<ZipLongest, "(*iterables, fillvalue=None)">};
const BuiltinType<GroupBy> group_by_type{"itertools.groupby", define<GroupBy, "(iterable, key=None)">};
const BuiltinType<Product> product_type{"itertools.product", define<Product, "(*iterables, repeat=1)">};
using Combinations = Choices<Picking::combinations>;
using WithReplacement = Choices<Picking::with_replacement>;
using Permutations = Choices<Picking::permutations>;
const BuiltinType<Combinations> combinations_type{"itertools.combinations", define<Combinations, "(iterable, r)">};
const BuiltinType<WithReplacement> with_replacement_type{"itertools.combinations_with_replacement",
                                                         define<WithReplacement, "(iterable, r)">};
const BuiltinType<Permutations> permutations_type{"itertools.permutations", define<Permutations, "(iterable, r=None)">};

const BuiltinModule itertools_module{
    "itertools", [](ModuleBuilder& module) {
        module.add_types<Count, Repeat, Chain, Grouper, Tee, TakeWhile, Dropping<true>, Dropping<false>, StarMap,
                         Accumulate, Pairwise, Compress, Cycle, Slicing, ZipLongest, GroupBy, Product, Combinations,
                         WithReplacement, Permutations>();
        module.function("tee(iterable, n=2, /)", [](Context& cx, Value iterable, Size count) -> New<> {
            if (count < 0) return raise<ValueError>(cx, "n must be >= 0");
            Ref<Tuple> copies = TRY(allocate_tuple(cx, count));
            for (Size index = 0; index < count; ++index)
                (*copies)[index] = TRY(call(cx, type_for<Tee>, index == 0 ? iterable : Value((*copies)[0])));
            return copies;
        });
    }};

}  // namespace
}  // namespace skerry::py
