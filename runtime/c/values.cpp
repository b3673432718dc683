// Making, reading and freeing values.
#include "runtime/c/boundary.hpp"

namespace skerry::c {
namespace {

// As for data that comes from Python. Copying and freeing recurse, so without a limit they could overflow the stack.
constexpr int deepest = 200;

// Every None is this one, so that a callback's result starts as None at no cost.
Value shared_none;

struct Pointer {
    std::string type;
    std::shared_ptr<const HostData> data;
};

Value& value_in(skerry_value* handle) { return *reinterpret_cast<Value*>(handle); }

// Null if the handle is, or it holds something else.
template <class Alternative>
const Alternative* find_in(const skerry_value* handle) {
    return handle != nullptr ? borrow(handle).find<Alternative>() : nullptr;
}

const Value::List* find_items(const skerry_value* handle) {
    const auto* tuple = find_in<Value::Tuple>(handle);
    return tuple != nullptr ? &tuple->items : find_in<Value::List>(handle);
}

// How many containers lie around its innermost part.
int depth_of(const Value& value) {
    int depth = 0;
    if (const Value::List* items = find_items(lend(value))) {
        for (const Value& item : *items) depth = std::max(depth, 1 + depth_of(item));
    } else if (const auto* entries = value.find<Value::Dict>()) {
        for (const auto& [key, item] : *entries) depth = std::max({depth, 1 + depth_of(key), 1 + depth_of(item)});
    }
    return depth;
}

template <class Container>
Value nest(Container parts) {
    Value whole(std::in_place, std::move(parts));
    if (depth_of(whole) > deepest) throw Error("RecursionError", "the value is nested too deeply");
    return whole;
}

// An int has one form, as those from Python do, so that equal ones compare equal.
Value int_from_words(bool negative, std::span<const std::uint64_t> words) {
    while (!words.empty() && words.back() == 0) words = words.first(words.size() - 1);
    if (words.empty()) return 0;
    const std::uint64_t largest_small = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
    if (words.size() > 1 || words[0] > largest_small) return BigInt{negative, {words.begin(), words.end()}};
    return static_cast<std::int64_t>(negative ? -words[0] : words[0]);
}

std::string string_from(const void* start, std::size_t size) {
    const std::span<const char> bytes = array_of(static_cast<const char*>(start), size, "the text");
    return {bytes.begin(), bytes.end()};
}

// Unlike Value::as, this never enters an interpreter to copy a live object.
template <class Number>
skerry_error* read_number(const skerry_value* handle, std::string_view wanted, Number* number) {
    return attempt([&] {
        const Value& value = borrow(handle);
        if (value.find<Object>() != nullptr) refuse_kind(wanted, value);
        *required(number, "the place for the result") = value.as<Number>();
    });
}

skerry_kind kind_of(const Value& value) {
    if (value.find<std::int64_t>() != nullptr) return SKERRY_KIND_INT;
    if (value.find<double>() != nullptr) return SKERRY_KIND_FLOAT;
    if (value.find<std::string>() != nullptr) return SKERRY_KIND_STR;
    if (value.find<Value::None>() != nullptr) return SKERRY_KIND_NONE;
    if (value.find<bool>() != nullptr) return SKERRY_KIND_BOOL;
    if (value.find<BigInt>() != nullptr) return SKERRY_KIND_BIG_INT;
    if (value.find<Bytes>() != nullptr) return SKERRY_KIND_BYTES;
    if (value.find<Value::List>() != nullptr) return SKERRY_KIND_LIST;
    if (value.find<Value::Tuple>() != nullptr) return SKERRY_KIND_TUPLE;
    if (value.find<Value::Dict>() != nullptr) return SKERRY_KIND_DICT;
    if (value.find<AnyChannel>() != nullptr) return SKERRY_KIND_CHANNEL;
    if (value.find<Object>() != nullptr) return SKERRY_KIND_OBJECT;
    if (value.find<detail::Instance>() != nullptr) return SKERRY_KIND_POINTER;
    return SKERRY_KIND_FUNCTION;
}

}  // namespace

const Value& borrow(const skerry_value* handle) {
    if (handle == nullptr) throw Error("ValueError", "a value is NULL: it could not be made, or was not found");
    return *reinterpret_cast<const Value*>(handle);
}

skerry_value* hand_out(Value value) {
    if (value.find<Value::None>() != nullptr) return skerry_none();
    return reinterpret_cast<skerry_value*>(new Value(std::move(value)));
}

void refuse_kind(std::string_view wanted, const Value& value) {
    const auto* object = value.find<Object>();
    if (object == nullptr) detail::mismatch(wanted, value);
    throw Error("TypeError", "expected " + std::string(wanted) + ", not a live " + object->type_name() + " object");
}

Value Taken::release() {
    if (&borrow(handle_) == &shared_none) return {};
    return std::move(value_in(handle_));
}

TakenArray::~TakenArray() {
    if (handles_ == nullptr) return;
    for (skerry_value* const handle : std::span(handles_, left_)) skerry_value_free(handle);
}

Value::List TakenArray::release() {
    Value::List values;
    values.reserve(left_);
    for (skerry_value* const handle : array_of(handles_, left_, "the array of values")) {
        ++handles_;
        --left_;
        values.push_back(Taken(handle).release());
    }
    return values;
}

Module pointer_module() {
    Module module("_skerry_host");
    const auto represent = [](Pointer& self) { return "<host pointer to " + self.type + ">"; };
    module.type<Pointer>("Pointer").method("__repr__", represent);
    return module;
}

}  // namespace skerry::c

using namespace skerry;
using namespace skerry::c;

// ---- Making

skerry_value* skerry_none() { return reinterpret_cast<skerry_value*>(&shared_none); }

skerry_value* skerry_bool(bool truth) {
    return make_value([&] { return Value(truth); });
}

skerry_value* skerry_int(int64_t number) {
    return make_value([&] { return Value(number); });
}

skerry_value* skerry_uint(uint64_t number) {
    return make_value([&] { return Value(number); });
}

skerry_value* skerry_big_int(bool negative, const uint64_t* words, size_t count) {
    return make_value([&] { return int_from_words(negative, array_of(words, count, "words")); });
}

skerry_value* skerry_float(double number) {
    return make_value([&] { return Value(number); });
}

skerry_value* skerry_str(const char* text) {
    return make_value([&] { return Value(required(text, "text")); });
}

skerry_value* skerry_str_sized(const char* text, size_t size) {
    return make_value([&] { return Value(std::in_place, string_from(text, size)); });
}

skerry_value* skerry_bytes(const void* bytes, size_t size) {
    return make_value([&] { return Value(std::in_place, Bytes{string_from(bytes, size)}); });
}

skerry_value* skerry_list(skerry_value* const* items, size_t count) {
    TakenArray taken(items, count);
    return make_value([&] { return nest(taken.release()); });
}

skerry_value* skerry_tuple(skerry_value* const* items, size_t count) {
    TakenArray taken(items, count);
    return make_value([&] { return nest(Value::Tuple{taken.release()}); });
}

skerry_value* skerry_dict(skerry_value* const* keys, skerry_value* const* items, size_t count) {
    TakenArray taken_keys(keys, count);
    TakenArray taken_items(items, count);
    return make_value([&] {
        Value::List own_keys = taken_keys.release();
        Value::List own_items = taken_items.release();
        Value::Dict entries;
        entries.reserve(count);
        for (size_t index = 0; index < count; ++index)
            entries.emplace_back(std::move(own_keys[index]), std::move(own_items[index]));
        return nest(std::move(entries));
    });
}

skerry_value* skerry_pointer(const char* type, void* data, skerry_release release) {
    HostData taken(data, release);
    return make_value([&] { return Value(std::make_shared<Pointer>(Pointer{required(type, "type"), taken.share()})); });
}

skerry_value* skerry_value_copy(const skerry_value* value) {
    return make_value([&] { return borrow(value); });
}

void skerry_value_free(skerry_value* value) {
    if (value != skerry_none()) delete reinterpret_cast<Value*>(value);
}

// ---- Reading

skerry_kind skerry_kind_of(const skerry_value* value) {
    return value != nullptr ? kind_of(borrow(value)) : SKERRY_KIND_MISSING;
}

bool skerry_equal(const skerry_value* left, const skerry_value* right) {
    return left != nullptr && right != nullptr && borrow(left) == borrow(right);
}

skerry_error* skerry_to_bool(const skerry_value* value, bool* truth) { return read_number(value, "a bool", truth); }
skerry_error* skerry_to_int(const skerry_value* value, int64_t* number) { return read_number(value, "an int", number); }

skerry_error* skerry_to_uint(const skerry_value* value, uint64_t* number) {
    return read_number(value, "an int", number);
}

skerry_error* skerry_to_float(const skerry_value* value, double* number) {
    return read_number(value, "a float", number);
}

skerry_error* skerry_to_big_int(const skerry_value* value, bool* negative, const uint64_t** words, size_t* count) {
    return attempt([&] {
        const auto& number = borrow_as<BigInt>(value, "an int that does not fit int64_t");
        *required(negative, "negative") = number.negative;
        *required(words, "words") = number.magnitude.data();
        *required(count, "count") = number.magnitude.size();
    });
}

skerry_error* skerry_to_str(const skerry_value* value, const char** text, size_t* size) {
    return attempt([&] {
        const auto& held = borrow_as<std::string>(value, "a str");
        const bool would_be_cut = size == nullptr && held.find('\0') != std::string::npos;
        if (would_be_cut) throw Error("ValueError", "embedded null character");
        *required(text, "text") = held.c_str();
        if (size != nullptr) *size = held.size();
    });
}

skerry_error* skerry_to_bytes(const skerry_value* value, const void** bytes, size_t* size) {
    return attempt([&] {
        const std::string& held = borrow_as<Bytes>(value, "bytes").data;
        *required(bytes, "bytes") = held.data();
        *required(size, "size") = held.size();
    });
}

skerry_error* skerry_to_pointer(const skerry_value* value, const char* type, void** data) {
    return attempt([&] {
        const std::string_view name = required(type, "type");
        const auto wanted = [&] { return "a pointer to " + std::string(name); };
        const Value& held = borrow(value);
        if (kind_of(held) != SKERRY_KIND_POINTER) refuse_kind(wanted(), held);
        const auto pointer = held.as<std::shared_ptr<Pointer>>();
        if (pointer->type != name) throw Error("TypeError", "expected " + wanted() + ", not to " + pointer->type);
        *required(data, "data") = pointer->data->get();
    });
}

// ---- Parts

size_t skerry_size(const skerry_value* container) {
    if (const Value::List* items = find_items(container)) return items->size();
    const auto* entries = find_in<Value::Dict>(container);
    return entries != nullptr ? entries->size() : 0;
}

const skerry_value* skerry_item(const skerry_value* container, size_t index) {
    if (index >= skerry_size(container)) return nullptr;
    if (const Value::List* items = find_items(container)) return lend((*items)[index]);
    return lend((*find_in<Value::Dict>(container))[index].second);
}

const skerry_value* skerry_key(const skerry_value* dict, size_t index) {
    const auto* entries = find_in<Value::Dict>(dict);
    if (entries == nullptr || index >= entries->size()) return nullptr;
    return lend((*entries)[index].first);
}

const skerry_value* skerry_find(const skerry_value* dict, const char* key) {
    const auto* entries = find_in<Value::Dict>(dict);
    if (entries == nullptr || key == nullptr) return nullptr;
    // Of a key that the host gave twice, Python would keep the last.
    for (auto entry = entries->rbegin(); entry != entries->rend(); ++entry) {
        const auto* name = entry->first.find<std::string>();
        if (name != nullptr && *name == key) return lend(entry->second);
    }
    return nullptr;
}
