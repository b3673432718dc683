// `itertools`: products, combinations and permutations.
#include <algorithm>

#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

enum class Picking : std::uint8_t { product, combinations, with_replacement, permutations };

// The taken indices of a pool that is smaller than this fit the bits of one word.
constexpr Size word_bits = 64;

// A pick has a number of places, and each holds an index into that place's pool. Picks come in the dictionary order of
// their indices, as on an odometer: the last place that can go up does, and those after it go back to their least.
// The four kinds differ only in which indices a place may take, given those before it.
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

    // A product has a pool for each of its iterables, and repeats them. The other kinds have only one.
    [[nodiscard]] Tuple& pool(Size place) const {
        if (kind != Picking::product) return (*pools)[0].as<Tuple>();
        const Size number = place < pools->size ? place : place % pools->size;  // which spares most a division
        return (*pools)[number].as<Tuple>();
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
        // Indices that only rise must leave one for each later place.
        const Size left_for_later = kind == Picking::combinations ? indices.size() - 1 - place : 0;
        return pool(place).size - left_for_later;
    }

    // The index that a place goes back to when one before it has changed.
    [[nodiscard]] Size first_index(Size place) const {
        if (kind == Picking::combinations) return indices[place - 1] + 1;
        if (kind == Picking::with_replacement) return indices[place - 1];
        return least_free(place, 0);
    }

    // False after the last pick.
    bool advance() {
        const Size count = indices.size();
        Size place = count - 1;
        while (place >= 0 && least_free(place, indices[place] + 1) >= bound(place)) --place;
        if (place < 0) return false;
        indices[place] = least_free(place, indices[place] + 1);
        for (Size later = place + 1; later < count; ++later) indices[later] = first_index(later);
        return true;
    }

    New<> next(Context& cx) {
        if (ended) return Value();
        Ref<Tuple> items = TRY(allocate_tuple(cx, indices.size()));  // first, so that a failure skips no pick
        if (started) ended = !advance();
        started = true;
        if (ended) return Value();
        for (Size place = 0; place < indices.size(); ++place) (*items)[place] = pool(place)[indices[place]];
        return items;
    }

    New<Tuple> arguments_to_rebuild(Context& cx) const {
        constexpr bool product = kind == Picking::product;
        // A pick from an empty pool makes a tool that has ended.
        if (ended) return product ? pack(cx, empty_tuple()) : pack(cx, empty_tuple(), 1);
        if (product) return for_places(cx, [&](Size place) { return Value(&pool(place)); });
        return pack(cx, (*pools)[0], indices.size());
    }

    // The state is the indices of the last pick. For permutations it is a pair that starts with them, as in CPython.
    New<> reduce(Context& cx) {
        const Ref<Tuple> arguments = TRY(arguments_to_rebuild(cx));
        if (ended || !started) return pack(cx, type, arguments);
        if (kind == Picking::permutations) return pack(cx, type, arguments, permutation_state(cx));
        return pack(cx, type, arguments, for_places(cx, [&](Size place) { return Value::small(indices[place]); }));
    }

    Status restore(Context& cx, Value state) {
        if (kind == Picking::permutations) {
            const Tuple& pair = *TRY(parts_of(cx, state, 2, 2));
            state = pair[0];
        }
        const Size size = kind == Picking::permutations ? pool(0).size : indices.size();
        if (!is<Tuple>(state) || state.as<Tuple>().size != size) return raise<ValueError>(cx, "invalid arguments");
        for (Size place = 0; place < indices.size() && !ended; ++place) {
            const Size index = TRY(to_int64(cx, state.as<Tuple>()[place]));
            indices[place] = std::clamp<Size>(index, 0, bound(place) - 1);
        }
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
        const auto count_untried = [&](Size place) {
            const auto is_untried = [&](Size index) { return index >= order[place]; };
            return Value::small(std::count_if(order.begin() + place, order.end(), is_untried));
        };
        return pack(cx, all, for_places(cx, count_untried));
    }

    Ref<Tuple> pools;
    Vector<Size> indices;
    Vector<bool> is_taken;  // scratch space for the permutations of a large pool, all false between uses
    bool started = false;
    bool ended = false;
};

struct Product : Picker<Picking::product> {
    Status start(Context& cx, Values iterables, int repeat) {
        Ref<Tuple> all = TRY(allocate_tuple(cx, iterables.size()));
        for (Size index = 0; index < all->size; ++index) (*all)[index] = TRY(to_tuple(cx, iterables[index]));
        const Size places = repeat < 0 ? -1 : repeat * iterables.size();
        return start_on(cx, all, places);
    }
};

template <Picking kind>
struct Choices : Picker<kind> {
    Status start(Context& cx, Value iterable, Value length) {
        const Ref<Tuple> items = TRY(to_tuple(cx, iterable));
        const Ref<Tuple> only_pool = TRY(tuple_of(cx, items));
        const bool takes_all = kind == Picking::permutations && length.is_none();
        const Size places = takes_all ? items->size : TRY(to_int64(cx, length));
        return this->start_on(cx, only_pool, places);
    }
};

using Combinations = Choices<Picking::combinations>;
using WithReplacement = Choices<Picking::with_replacement>;
using Permutations = Choices<Picking::permutations>;

const BuiltinType<Product> product_type{"itertools.product", define<Product, "(*iterables, repeat=1)">};
const BuiltinType<Combinations> combinations_type{"itertools.combinations", define<Combinations, "(iterable, r)">};
const BuiltinType<WithReplacement> with_replacement_type{"itertools.combinations_with_replacement",
                                                         define<WithReplacement, "(iterable, r)">};
const BuiltinType<Permutations> permutations_type{"itertools.permutations", define<Permutations, "(iterable, r=None)">};

void define_module(ModuleBuilder& module) { module.add_types<Product, Combinations, WithReplacement, Permutations>(); }

const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
