// `itertools.tee`: several iterators from one.
#include "modules/itertools/tool.hpp"

namespace skerry::py::tools {
namespace {

Raised raise_invalid_state(Context& cx) { return raise<ValueError>(cx, "invalid state of a tee iterator"); }

// The copies walk one chain of blocks, each of which is freed once the slowest copy has passed it. Pickles hold the
// blocks, so they are as CPython's: only a full one has another after it.
struct Block : Object {
    static constexpr Size capacity = 57;

    void visit(Visitor& visit) {
        visit(source, following);
        items.visit(visit);
    }

    Ref<> source;
    Vector<Ref<>> items;
    Ref<Block> following;
    bool is_fetching = false;
};

New<Block> make_block(Context& cx, Value source) {
    Ref<Block> block = TRY(make<Block>(cx));
    block->source = source;
    return block;
}

// Adds the source's next item to a block that is not full. False at the end of the source.
Result<bool> fetch(Context& cx, Block& block) {
    if (block.is_fetching) return raise<RuntimeError>(cx, "cannot re-enter the tee iterator");
    // Room is found first, so that no item is lost for want of it.
    TRY(block.items.reserve(cx, Block::capacity));
    block.is_fetching = true;
    New<> fetched = next_item(cx, block.source);
    block.is_fetching = false;
    Ref<> item = TRY(fetched);
    if (item.empty()) return false;
    TRY(block.items.push(cx, std::move(item)));
    return true;
}

New<Block> create_block(Context& cx, Type& /*type*/, Value source, List& items, Value following) {
    const bool may_follow = items.size() == Block::capacity && is<Block>(following);
    if (items.size() > Block::capacity || !(following.is_none() || may_follow))
        return raise<ValueError>(cx, "Invalid arguments");
    Ref<Block> block = TRY(make_block(cx, source));
    for (const Value item : items.items.values()) TRY(block->items.push(cx, item));
    block->following = cast<Block>(following);
    return block;
}

New<> reduce_block(Context& cx, Block& self) {
    return pack(cx, self.type, pack(cx, self.source, list_from(cx, self.items.values()), self.following));
}

void define_block(TypeBuilder& type) {
    type.constructor("(iterable, values, next, /)", create_block);
    type.method("__reduce__()", reduce_block);
}

// Where a copy's next item is. The index is at most the number of items in the block.
struct Place {
    Ref<Block> block;
    Size index = 0;
};

Result<Place> checked_place(Context& cx, Value block, Value index) {
    if (!is<Block>(block)) return raise<TypeError>(cx, "invalid state of a tee iterator");
    const Size number = TRY(to_int64(cx, index));
    if (number < 0 || number > block.as<Block>().items.size()) return raise<ValueError>(cx, "Index out of range");
    return Place{block.as<Block>(), number};
}

// Moves from the end of a full block to the start of the next.
Result<Place> next_block(Context& cx, Block& full) {
    if (full.following.empty()) full.following = TRY(make_block(cx, full.source));
    return Place{full.following, 0};
}

New<> make_tee_at(Context& cx, const Place& place);

// Skerry has also written pickles whose state is the source and a chain of lists, each either empty or holding an item
// and the next list. The copies share their chain. So as one of them turns it into blocks, it leaves each list holding
// [block, index, None], which tells the others where that item went.
constexpr Size forwarding_size = 3;

Status forward(Context& cx, List& link, const Place& place) {
    const Ref<Tuple> contents = TRY(pack(cx, place.block, place.index, none));
    link.items.clear();
    return link.extend(cx, contents);
}

Result<Place> forwarded_place(Context& cx, const List& link) {
    if (link.size() != forwarding_size) return raise_invalid_state(cx);
    return checked_place(cx, Ref<>(link.items[0]), Ref<>(link.items[1]));
}

Result<Place> convert_chain(Context& cx, Ref<> source, List& first) {
    if (first.size() == forwarding_size) return forwarded_place(cx, first);
    const Ref<List> walked = TRY(make<List>(cx));  // pairs of a list and its item
    Ref<List> link = first;
    while (link->size() == 2 && is<List>(link->items[1])) {
        TRY(walked->append(cx, TRY(tuple_of(cx, link, link->items[0]))));
        // With one item left, a list that is met again is refused.
        link = Ref<List>::from(link->remove_at(1));
    }
    // If another copy has converted the rest, this one draws from there.
    const bool is_at_end = link->size() == 0;
    if (!is_at_end) source = TRY(make_tee_at(cx, TRY(forwarded_place(cx, *link))));

    const Place start{TRY(make_block(cx, source)), 0};
    Place place = start;
    for (const Value pair : walked->items.values()) {
        TRY(place.block->items.push(cx, pair.as<Tuple>()[1]));
        TRY(forward(cx, pair.as<Tuple>()[0].as<List>(), place));
        ++place.index;
        if (place.index == Block::capacity) place = TRY(next_block(cx, *place.block));
    }
    if (is_at_end) TRY(forward(cx, *link, place));
    return start;
}

struct Tee : Object {
    void visit(Visitor& visit) { visit(place.block, chained_state); }

    Status start(Context& cx, Value iterable) {
        const Ref<> iterator = TRY(iterate(cx, iterable));
        if (is_exactly<Tee>(iterator)) {
            TRY(iterator.as<Tee>().settle(cx));
            place = iterator.as<Tee>().place;
        } else {
            place.block = TRY(make_block(cx, iterator));
        }
        return ok;
    }

    // A chain is converted on first use, because in a pickle with cycles it may be unfinished when the state is set.
    Status settle(Context& cx) {
        if (chained_state.empty()) return ok;
        const Ref<Tuple> state = chained_state;
        move_to(TRY(convert_chain(cx, (*state)[0], (*state)[1].as<List>())));
        chained_state.reset();
        return ok;
    }

    // The old block goes last, as freeing its items may run code that uses this iterator.
    void move_to(Place other) {
        place.index = other.index;
        place.block = std::move(other.block);
    }

    New<> next(Context& cx) {
        TRY(settle(cx));
        while (place.index == Block::capacity) move_to(TRY(next_block(cx, *place.block)));
        const Place here = place;
        if (here.index == here.block->items.size()) {
            const bool has_item = TRY(fetch(cx, *here.block));
            if (!has_item) return Value();
        }
        // The source may have changed this iterator's state.
        move_to({here.block, here.index + 1});
        return here.block->items[here.index];
    }

    New<> reduce(Context& cx) {
        TRY(settle(cx));
        return pack(cx, type, pack(cx, empty_tuple()), pack(cx, place.block, place.index));
    }

    Status restore(Context& cx, Value state) {
        const Tuple& parts = *TRY(parts_of(cx, state, 2, 2));
        if (is<List>(parts[1])) {
            TRY(check_iterator(cx, parts[0]));
            chained_state = parts;
            return ok;
        }
        move_to(TRY(checked_place(cx, parts[0], parts[1])));
        chained_state.reset();
        return ok;
    }

    Place place;
    Ref<Tuple> chained_state;  // see convert_chain; usually empty
};

New<> make_tee_at(Context& cx, const Place& place) {
    Ref<Tee> made = TRY(make<Tee>(cx));
    made->place = place;
    return made;
}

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
    module.add_types<Tee, Block>();
    module.function("tee(iterable, n=2, /)", make_copies);
}

const BuiltinType<Block> block_type{"itertools._tee_dataobject", define_block};
const BuiltinType<Tee> tee_type{"itertools._tee", define_tee};
const BuiltinModule itertools_module{"itertools", define_module};

}  // namespace
}  // namespace skerry::py::tools
