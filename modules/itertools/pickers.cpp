// `itertools`: products, combinations and permutations.
#include <algorithm>

#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

// The tools that pick items by a vector of indices, which they step through in dictionary order.
enum class Picking : std::uint8_t { product, combinations, with_replacement, permutations };
constexpr Size word_bits = 64;

template <Picking kind>
struct Picker : EndlessSource {
    void visit(Visitor& visit) { visit(pools); }
    Status start_on(Context& cx, Ref<Tuple> given, Size places) {
        if (places < 0)
            return raise<ValueError>(cx, "{} must be non-negative", kind == Picking::product ? "repeat" : "r");
        pools = std::move(given);
        constexpr bool distinct = kind == Picking::combinations || kind == Picking::permutations;
        ended = distinct && places > pool(0).size;
        TRY(indices.resize(cx, ended ? 0 : places));
        if (kind == Picking::permutations && pool(0).size >= word_bits) TRY(is_taken.resize(cx, pool(0).size));
        for (Size place = 0; place < indices.size(); ++place) {
            indices[place] = distinct ? place : 0;
            ended = ended || pool(place).size == 0;
        }
        return ok;
    }
    [[nodiscard]] Tuple& pool(Size place) const {
        return (*pools)[kind != Picking::product ? 0 : place < pools->size ? place : place % pools->size].as<Tuple>();
    }

    // The least index from `from` that this place may take, given those before it.
    [[nodiscard]] Size least_free(Size place, Size from) const {
        if (kind != Picking::permutations) return from;
        if (pool(0).size >= word_bits) return least_free_in_large_pool(place, from);
        std::uint64_t taken = 0;
        for (Size earlier = 0; earlier < place; ++earlier) taken |= std::uint64_t{1} << indices[earlier];
        return from + __builtin_ctzll(~taken >> from);
    }
    [[nodiscard]] Size least_free_in_large_pool(Size place, Size from) const {
        if (from >= pool(0).size) return from;
        for (Size earlier = 0; earlier < place; ++earlier) is_taken[indices[earlier]] = true;
        while (from < pool(0).size && is_taken[from]) ++from;
        for (Size earlier = 0; earlier < place; ++earlier) is_taken[indices[earlier]] = false;
        return from;
    }
    // One more than the greatest index that this place may take.
    [[nodiscard]] Size bound(Size place) const {
        return pool(place).size - (kind == Picking::combinations ? indices.size() - 1 - place : 0);
    }
    bool advance() {
        const Size count = indices.size();
        Size place = count - 1;
        while (place >= 0 && least_free(place, indices[place] + 1) >= bound(place)) --place;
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
        Ref<Tuple> items = TRY(allocate_tuple(cx, indices.size()));  // first, so that a failure skips no pick
        ended = std::exchange(started, true) && !advance();
        if (ended) return Value();
        for (Size place = 0; place < indices.size(); ++place) (*items)[place] = pool(place)[indices[place]];
        return items;
    }

    // The state is the indices of the last pick. For permutations it is a pair that starts with them, as in CPython.
    New<> reduce(Context& cx) {
        constexpr bool product = kind == Picking::product;
        if (ended) return pack(cx, type, product ? pack(cx, empty_tuple()) : pack(cx, empty_tuple(), 1));
        const Size count = indices.size();
        const Ref<Tuple> arguments = TRY(product ? for_places(cx, [&](Size place) { return Value(&pool(place)); })
                                                 : pack(cx, (*pools)[0], count));
        if (!started) return pack(cx, type, arguments);
        if (kind == Picking::permutations) return pack(cx, type, arguments, permutation_state(cx));
        return pack(cx, type, arguments, for_places(cx, [&](Size place) { return Value::small(indices[place]); }));
    }
    Status restore(Context& cx, Value state) {
        if (kind == Picking::permutations) state = (*TRY(parts_of(cx, state, 2, 2)))[0];
        const Size size = kind == Picking::permutations ? pool(0).size : indices.size();
        if (!is<Tuple>(state) || state.as<Tuple>().size != size) return raise<ValueError>(cx, "invalid arguments");
        for (Size place = 0; place < indices.size() && !ended; ++place)
            indices[place] = std::clamp<Size>(TRY(to_int64(cx, state.as<Tuple>()[place])), 0, bound(place) - 1);
        started = true;
        return ok;
    }

    template <class Item>
    New<Tuple> for_places(Context& cx, Item item) const {
        Ref<Tuple> items = TRY(allocate_tuple(cx, indices.size()));
        for (Size place = 0; place < indices.size(); ++place) (*items)[place] = item(place);
        return items;
    }
    // All the indices, with the unused ones last; and for each place, how many it has yet to try, counting its own.
    New<Tuple> permutation_state(Context& cx) const {
        const Size size = pool(0).size;
        Vector<Size> order;
        TRY(order.resize(cx, size));
        for (Size index = 0; index < size; ++index) order[index] = index;
        for (Size place = 0; place < indices.size(); ++place) {
            const auto found = std::find(order.begin() + place, order.end(), indices[place]);
            if (found != order.end()) std::rotate(order.begin() + place, found, found + 1);
        }
        Ref<Tuple> all = TRY(allocate_tuple(cx, size));
        for (Size index = 0; index < size; ++index) (*all)[index] = Value::small(order[index]);
        return pack(cx, all, for_places(cx, [&](Size place) {
                        return Value::small(std::count_if(order.begin() + place, order.end(),
                                                          [&](Size index) { return index >= order[place]; }));
                    }));
    }

    Ref<Tuple> pools;
    Vector<Size> indices;
    Vector<bool> is_taken;  // scratch space for the permutations of a large pool, all false between uses
    bool started = false, ended = false;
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

const BuiltinType<Product> product_type{"itertools.product", define<Product, "(*iterables, repeat=1)">};
using Combinations = Choices<Picking::combinations>;
using WithReplacement = Choices<Picking::with_replacement>;
using Permutations = Choices<Picking::permutations>;
const BuiltinType<Combinations> combinations_type{"itertools.combinations", define<Combinations, "(iterable, r)">};
const BuiltinType<WithReplacement> with_replacement_type{"itertools.combinations_with_replacement",
                                                         define<WithReplacement, "(iterable, r)">};
const BuiltinType<Permutations> permutations_type{"itertools.permutations", define<Permutations, "(iterable, r=None)">};

const BuiltinModule itertools_module{"itertools", [](ModuleBuilder& module) {
                                         module.add_types<Product, Combinations, WithReplacement, Permutations>();
                                     }};

}  // namespace
}  // namespace skerry::py::tools
