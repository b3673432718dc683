#include "eval/jit/runtime/helpers.hpp"

#include <algorithm>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/object/tables/plain_keys.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py::jit::helper {
namespace {

using compile::Op;

// Nothing here looks for interrupts, so a search is left to the general way if it is longer than this.
constexpr Size longest_search = 512;

template <class T>
SKERRY_INLINE Value outcome_of(Result<Ref<T>> result) {
    return result.take().leak();
}
SKERRY_INLINE Value outcome_of(Status status) { return status.failed() ? raised : none; }

// For what is more than an allocation. No exception may unwind through machine code.
template <class Action>
SKERRY_INLINE Value guarded(Context& cx, Action action) {
    try {
        return outcome_of(action());
    } catch (const std::bad_alloc&) {
        static_cast<void>(raise_no_memory(cx));
        return raised;
    }
}

class Holding {
public:
    SKERRY_INLINE explicit Holding(HeldFinalizers& held) : held_(held) { held_.is_holding = true; }
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    SKERRY_INLINE ~Holding() { held_.is_holding = false; }

private:
    HeldFinalizers& held_;
};

template <class... Items>
Value make_tuple_of(Context* cx, Items... items) noexcept {
    Value values[] = {items...};
    return outcome_of(fill_tuple<true>(*cx, values, sizeof...(Items)));
}

template <class... Items>
Value make_list_of(Context* cx, Items... items) noexcept {
    Value values[] = {items..., Value()};
    return outcome_of(slow::build_list(*cx, values, sizeof...(Items)));
}

// A tuple on the stack, which borrows its items. Only what neither keeps nor counts a key may see it.
class PassingTuple {
public:
    SKERRY_INLINE PassingTuple(Value first, Value second, Value third)
        : size_(third.empty() ? 2 : 3), items_{first, second, third} {}
    [[nodiscard]] SKERRY_INLINE Value value() const { return header_; }

private:
    Object header_{Object::immortal_count, 0, 0, 0, &type_for<Tuple>};
    [[maybe_unused]] Size size_;
    [[maybe_unused]] Value items_[3];
};
static_assert(sizeof(PassingTuple) == sizeof(Tuple) + 3 * sizeof(Value));

template <class Function>
const void* address_of(Function* function) {
    return reinterpret_cast<const void*>(function);
}

SKERRY_INLINE Value value_of(Answer answer) {
    return answer == Answer::unsure ? unsure : Value::boolean(answer == Answer::yes);
}

Value search(Values items, Value wanted) {
    if (items.size() > longest_search) return unsure;
    for (const Value item : items) {
        if (item != wanted && Value::is_small_pair(item, wanted)) continue;
        const Answer is_match = plain_match(item, wanted);
        if (is_match != Answer::no) return value_of(is_match);
    }
    return false_value;
}

Value search_text(const Str& text, Value wanted) {
    if (!is_exactly<Str>(wanted) || text.length > longest_search) return unsure;
    const auto& part = wanted.as<Str>();
    if (text.width != 1 || part.width != 1) return unsure;
    return Value::boolean(text.latin1().find(part.latin1()) != std::string_view::npos);
}

// Whether asking it for `__class__` can only give its type.
bool is_honest(Context& cx, const Type& type) {
    if (!type.has(Type::is_class) && type.family != Family::other) return true;
    const bool is_generic = type.slots.get_attribute == generic_get_attribute;
    return is_generic && type.lookup(cx, "__class__"_name) == type_for<Object>.lookup(cx, "__class__"_name);
}

SKERRY_INLINE const AttributeCache::Entry& entry_for(Context& cx, AttributeCache::Entry* cache,
                                                     const compile::Instruction& at, Object& object) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    const std::uint64_t key = Cache::key_for(object);
    const Op general = compile::info_of(at.op).general;
    const std::uint64_t mixed = (key ^ (at.word + static_cast<std::uint64_t>(general))) * golden_ratio;
    AttributeCache::Entry& entry = cache[mixed >> (64 - AttributeCache::index_bits)];
    if (entry.key == key && entry.name.bits() == at.word && entry.general == general) [[likely]]
        return entry;
    const Resolution resolved = resolve_attribute(cx, at, object);
    const Op op = resolved.cache.key == key ? resolved.op : general;
    entry = {key, Value::from_bits(at.word), resolved.cache.value(), resolved.index, op, general};
    return entry;
}

}  // namespace

void dispose(Object* object, HeldFinalizers* held) noexcept {
    const Holding holding(*held);
    object->type->dispose(*object);
}

// Making things.

const void* tuple_maker(int count) {
    using V = Value;
    static const void* const makers[most_items] = {
        address_of(make_tuple_of<V>), address_of(make_tuple_of<V, V>), address_of(make_tuple_of<V, V, V>),
        address_of(make_tuple_of<V, V, V, V>), address_of(make_tuple_of<V, V, V, V, V>)};
    return makers[count - 1];
}

const void* list_maker(int count) {
    using V = Value;
    static const void* const makers[most_items + 1] = {
        address_of(make_list_of<>),           address_of(make_list_of<V>),
        address_of(make_list_of<V, V>),       address_of(make_list_of<V, V, V>),
        address_of(make_list_of<V, V, V, V>), address_of(make_list_of<V, V, V, V, V>)};
    return makers[count];
}

Value make_natural(Context* cx, std::uint64_t number) noexcept { return outcome_of(make_int(*cx, number)); }
Value make_empty_dict(Context* cx) noexcept { return outcome_of(make<Dict>(*cx)); }
Value make_instance(Context* cx, Type* type) noexcept { return outcome_of(py::make_instance(*cx, *type)); }
Value make_cell(Context* cx, Value contents) noexcept { return outcome_of(py::make_cell(*cx, contents)); }

Value make_function(Context* cx, Code* code, const Function* maker, Value closure) noexcept {
    return guarded(*cx, [&]() -> New<Function> {
        Ref<Function> function = TRY(slow::make_nested_function(*cx, *code, *maker));
        if (!closure.empty()) function->closure = closure.as<Tuple>();
        return function;
    });
}

Value make_iterator(Context* cx, Value container) noexcept {
    if (is_exactly<List>(container)) return outcome_of(make_index_iterator(*cx, type_for<ListIterator>, container));
    return outcome_of(container.object().type->slots.iterate(*cx, container));
}

// The three are small, and the step is not zero.
Value make_range_iterator(Context* cx, Size start, Size stop, Size step) noexcept {
    const Size distance = step > 0 ? stop - start : start - stop;
    const Size stride = step > 0 ? step : -step;
    const Size count = stride == 1 ? distance : (distance + stride - 1) / stride;
    if (!Value::fits_small(count)) return unsure;
    const Value made = outcome_of(make<RangeIterator>(*cx));
    if (made == raised) return made;
    auto& iterator = made.as<RangeIterator>();
    iterator.next = start;
    iterator.step = step;
    iterator.remaining = larger(count, 0);
    return made;
}

Value become_generator(Context* cx) noexcept {
    Frame& frame = *cx->frame;
    const Value generator = outcome_of(make_generator(*cx, frame));
    if (generator == raised) return generator;
    unlink_frame(*cx, frame);
    free_frame(*cx, frame);
    return generator;
}

// Containers.

Value grow_list(Context* cx, List* list) noexcept { return outcome_of(list->items.make_room(*cx, 1)); }

Value find_value(Context* cx, const Dict* dict, Value key) noexcept {
    const std::int64_t hash = plain_hash(*cx, key);
    const Size index = hash != not_plain ? find_plain(*dict, key, hash) : Dict::unsure;
    if (index >= 0) return dict->entries[index].value;
    return index == Dict::unsure ? unsure : Value();
}

Value set_value(Context* cx, Dict* dict, Value key, Value value, HeldFinalizers* held) noexcept {
    const std::int64_t hash = plain_hash(*cx, key);
    const Size index = hash != not_plain ? find_plain(*dict, key, hash) : Dict::unsure;
    if (index == Dict::unsure) return unsure;
    if (index < 0) return outcome_of(dict->add_new(*cx, key, hash, value));
    const Holding holding(*held);
    store(dict->entries[index].value, retained(value));
    return none;
}

Value add_to_set(Context* cx, AnySet* set, Value key) noexcept {
    const std::int64_t hash = plain_hash(*cx, key);
    if (hash == not_plain || set->filled == set->mask) return unsure;
    AnySet::Entry* const entry = locate_plain(*set, key, hash);
    if (entry == nullptr) return unsure;
    return entry->key.empty() ? outcome_of(add_at(*cx, *set, *entry, key, hash)) : none;
}

Value contains(Context* cx, Value container, Value item) noexcept {
    if (is_exactly<Dict>(container)) {
        const Value found = find_value(cx, &container.as<Dict>(), item);
        return found == unsure ? unsure : Value::boolean(!found.empty());
    }
    if (is_exactly<Set>(container) || is_exactly<FrozenSet>(container)) {
        const std::int64_t hash = plain_hash(*cx, item);
        const AnySet::Entry* const entry =
            hash != not_plain ? locate_plain(container.as<AnySet>(), item, hash) : nullptr;
        return entry != nullptr ? Value::boolean(!entry->key.empty()) : unsure;
    }
    if (is_exactly<Tuple>(container)) return search(container.as<Tuple>().values(), item);
    if (is_exactly<List>(container)) return search(container.as<List>().items.values(), item);
    return is_exactly<Str>(container) ? search_text(container.as<Str>(), item) : unsure;
}

Value find_value_of_items(Context* cx, const Dict* dict, Value first, Value second, Value third) noexcept {
    const PassingTuple key(first, second, third);
    return find_value(cx, dict, key.value());
}

Value contains_items(Context* cx, Value container, Value first, Value second, Value third) noexcept {
    const PassingTuple item(first, second, third);
    return contains(cx, container, item.value());
}

Value slice(Context* cx, Value sequence, Value start, Value stop, Value step) noexcept {
    const Value bounds[] = {start, stop, step};
    const auto is_plain = [](Value bound) { return bound.is_small() || bound.is_none(); };
    if (!std::ranges::all_of(bounds, is_plain)) return unsure;
    return guarded(*cx, [&] { return slow::get_slice(*cx, sequence, bounds); });
}

const Value* latin1_characters() {
    static const auto table = [] {
        std::array<Value, UINT8_MAX + 1> characters;
        for (std::size_t code = 0; code < characters.size(); ++code) characters[code] = latin1_character(code);
        return characters;
    }();
    return table.data();
}

bool is_quiet_iterator(const Type& type) {
    static constexpr std::string_view names[] = {"dict_keyiterator",    "dict_valueiterator", "dict_itemiterator",
                                                 "set_iterator",        "bytes_iterator",     "bytearray_iterator",
                                                 "list_reverseiterator"};
    return type.immortal() && std::ranges::count(names, type.display_name->latin1()) != 0;
}

Value next_item(Context* cx, Object* iterator, HeldFinalizers* held) noexcept {
    const Holding holding(*held);
    return guarded(*cx, [&] { return iterator->type->slots.next(*cx, iterator); });
}

// Quiet methods.

const char* quiet_parameters(const NativeSpec& method) {
    struct Quiet {
        std::string_view owner;
        std::string_view names;  // each between blanks
        const char* parameters;
    };
    static constexpr Quiet table[] = {
        {"list", " pop ", "i"},
        {"list", " insert ", "i*"},
        {"list", " reverse copy ", ""},
        {"dict", " keys values items ", ""},
        {"bytearray", " append ", "i"},
        {"int", " bit_length bit_count ", ""},
        {"collections.deque", " append appendleft ", "*"},
        {"collections.deque", " pop popleft ", ""},
        {"str", " isalnum isalpha isdigit islower isspace isupper lower upper ", ""},
        {"str", " startswith endswith find strip lstrip rstrip split ", "s"},
    };
    const std::string name = " " + std::string(method.name->latin1()) + " ";
    for (const Quiet& each : table) {
        if (method.owner->display_name->equals(each.owner) && each.names.find(name) != std::string_view::npos)
            return each.parameters;
    }
    return nullptr;
}

bool is_quiet_call(const char* parameters, Value self, Values arguments) {
    if (arguments.size() > std::ssize(std::string_view(parameters))) return false;
    for (Size index = 0; index < arguments.size(); ++index) {
        if (parameters[index] == 'i' && !arguments[index].is_small()) return false;
        if (parameters[index] == 's' && !is_exactly<Str>(arguments[index])) return false;
    }
    return !is_exactly<Str>(self) || self.as<Str>().length <= longest_search;
}

Value call_quietly(Context* cx, const NativeSpec* method, HeldFinalizers* held, Value self, Value first,
                   Value second) noexcept {
    if (is_exactly<Str>(self) && self.as<Str>().length > longest_search) return unsure;
    const Value arguments[] = {first, second};
    const Size count = (first.empty() ? 0 : 1) + (second.empty() ? 0 : 1);
    const Holding holding(*held);
    return guarded(*cx, [&] { return method->call(*cx, self, {arguments, count}); });
}

bool has_quiet_items(const Type& type) {
    if (!type.immortal()) return false;
    const Str& name = *type.display_name;
    return name.equals("array.array") || name.equals("collections.deque") || name.equals("csp.FrozenSequence") ||
           has_quiet_keys(type);
}

bool has_quiet_keys(const Type& type) { return type.immortal() && type.display_name->equals("csp.FrozenMapping"); }

Value get_quiet_item(Context* cx, Object* sequence, Value index) noexcept {
    return guarded(*cx, [&] { return sequence->type->slots.get_item(*cx, sequence, index); });
}

Value set_quiet_item(Context* cx, Object* sequence, Value index, Value number, HeldFinalizers* held) noexcept {
    const Holding holding(*held);
    return guarded(*cx, [&] { return sequence->type->slots.set_item(*cx, sequence, index, number); });
}

// Operators.

bool is_quick_operation(BinaryOp op, Value left, Value right) {
    constexpr Size most_limbs = 16;
    const auto is_short = [](Value number) {
        return !number.is_object() || number.as<BoxedInt>().size() <= most_limbs;
    };
    if (op == BinaryOp::shift_left)
        return is_short(left) && right.is_small() && right.as_small() <= most_limbs * limb_bits;
    return op != BinaryOp::power && op != BinaryOp::matrix_multiply && is_short(left) && is_short(right);
}

Value operate_on_numbers(Context* cx, BinaryOp op, Value left, Value right) noexcept {
    const auto is_number = [](Value value) { return is_exact_int(value) || value.is_real() || value.is_bool(); };
    if (!is_number(left) || !is_number(right) || !is_quick_operation(op, left, right)) return unsure;
    return guarded(*cx, [&] { return slow::operate_on_numbers(*cx, op, left, right); });
}

Value concatenate(Context* cx, Str* left, Str* right) noexcept {
    return guarded(*cx, [&] { return concat_strs(*cx, *left, *right); });
}

Value equal(Value left, Value right) noexcept { return value_of(plain_equal(left, right)); }

Size order_of_strs(const Str* left, const Str* right) noexcept { return compare_strs(*left, *right); }

Value is_instance(Context* cx, Value instance, Value wanted) noexcept {
    const Type& type = type_of(instance);
    const Values classes = is_exactly<Tuple>(wanted) ? wanted.as<Tuple>().values() : Values(&wanted, 1);
    if (classes.size() > longest_search) return unsure;
    for (const Value each : classes) {
        if (each == type) return true_value;
        if (!is_exactly<Type>(each)) return unsure;
        if (type.inherits_from(each.as<Type>())) return true_value;
        if (!is_honest(*cx, type)) return unsure;
    }
    return false_value;
}

// Attributes.

bool is_shared_form(Op op) {
    return op == Op::get_shaped || op == Op::get_member || op == Op::get_from_class || op == Op::get_method_of_class ||
           op == Op::set_shaped;
}

Value find_attribute(Context* cx, AttributeCache::Entry* cache, const compile::Instruction* at,
                     Object* object) noexcept {
    const AttributeCache::Entry& entry = entry_for(*cx, cache, *at, *object);
    if (entry.op == Op::get_shaped) return shaped_values(*object)[entry.index];
    if (entry.op == Op::get_method_of_class || entry.op == Op::get_from_class) return entry.found;
    return entry.op == Op::get_member ? Value(member_of(*object, entry.index)) : Value();
}

Value* find_place(Context* cx, AttributeCache::Entry* cache, const compile::Instruction* at, Object* object) noexcept {
    const AttributeCache::Entry& entry = entry_for(*cx, cache, *at, *object);
    return entry.op == Op::set_shaped ? &shaped_values(*object)[entry.index] : nullptr;
}

}  // namespace skerry::py::jit::helper
