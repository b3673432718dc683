// A Python value in 64 bits, and the references that own one.
//
//   0                       empty: no value at all (an unset variable, an absent argument, the end of an iterator)
//   1                       only inside a Result: an exception was raised
//   2 to 7                  None, False, True, NotImplemented, Ellipsis
//   16 to 2^48              a pointer to an Object, as it is. Linux gives out 47 bits on x86-64, and 48 on arm64
//   2^50 to 0xfff4 << 48    a float that is not a NaN: its bits plus 2^50
//   0xfff8 << 48 and up     an int of 51 bits, minus 2^50, so that ints compare as their encodings do
//
// `Value`, `T&` and `T*` borrow. `Ref` owns. Whatever can run Python code can drop any reference but the caller's own,
// so hold a Ref to what you took out of a container across such a call. Arguments live as long as the call does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// Under a sanitizer each copy would be instrumented, which takes minutes to compile. With no optimiser each would have
// stack of its own, and the dispatch loop would need most of a task's.
#if SKERRY_SANITIZED || !defined(__OPTIMIZE__)
#define SKERRY_INLINE inline
#else
#define SKERRY_INLINE [[gnu::always_inline]] inline
#endif

namespace skerry::py {

using Size = std::int64_t;  // lengths and indices are signed, as Python's are

// As in <algorithm>, which is slow to parse.
constexpr Size smaller(Size left, Size right) { return right < left ? right : left; }
constexpr Size larger(Size left, Size right) { return left < right ? right : left; }

class Context;
struct Dict;
struct List;
struct Str;
struct Tuple;
struct Type;

// The start of every heap value. Its attributes, `__slots__` and collector links lie before it: see object.hpp.
struct Object {
    static constexpr std::int32_t immortal_count = INT32_MIN;
    enum Flag : std::uint8_t {
        tracked = 1 << 0,  // linked into one of the collector's lists
        weakly_referenced = 1 << 1,
        finalized = 1 << 2,
        collector_mark = 1 << 3,
        collector_second_mark = 1 << 4,
    };

    // Negative for an immortal object, which all interpreters share and nobody writes. A count that overflows turns
    // negative too, and so leaks the object safely.
    std::int32_t count;
    std::uint16_t shape;  // which attributes an instance has: see attributes.hpp
    std::uint8_t marks;
    std::uint8_t size_class;
    Type* type;

    [[nodiscard]] bool immortal() const { return count < 0; }
    SKERRY_INLINE void hold() {
        if (count >= 0) count = static_cast<std::int32_t>(static_cast<std::uint32_t>(count) + 1);
    }
    SKERRY_INLINE void drop();
    // The first half of `drop`. If it gives true, the caller must destroy the object.
    [[nodiscard]] SKERRY_INLINE bool count_down() {
        if (count < 0) return false;
        --count;
        return count == 0;
    }
};

// Finalizes and frees an object whose count has reached zero. May run Python code.
void destroy(Object& object);

SKERRY_INLINE void Object::drop() {
    if (count_down()) destroy(*this);
}

class Value {
public:
    static constexpr int small_bits = 50;  // not counting the sign
    static constexpr std::int64_t largest_small = (std::int64_t{1} << small_bits) - 1;
    static constexpr std::int64_t smallest_small = -(std::int64_t{1} << small_bits);
    static constexpr std::uint64_t raised_bits = 1;
    static constexpr std::uint64_t none_bits = 2;
    static constexpr std::uint64_t false_bits = 4;
    static constexpr std::uint64_t true_bits = false_bits | 1;
    static constexpr std::uint64_t not_implemented_bits = 6;
    static constexpr std::uint64_t ellipsis_bits = 7;

    constexpr Value() = default;
    SKERRY_INLINE Value(const Object& object) : bits_(reinterpret_cast<std::uintptr_t>(&object)) {}
    // A null pointer gives the empty value.
    SKERRY_INLINE Value(const Object* object) : bits_(reinterpret_cast<std::uintptr_t>(object)) {}

    SKERRY_INLINE static constexpr Value from_bits(std::uint64_t bits) { return Value(bits, 0); }
    SKERRY_INLINE static constexpr Value boolean(bool truth) { return from_bits(truth ? true_bits : false_bits); }
    SKERRY_INLINE static constexpr bool fits_small(std::int64_t number) {
        return number >= smallest_small && number <= largest_small;
    }
    // The number must fit. Otherwise use make_int.
    SKERRY_INLINE static constexpr Value small(std::int64_t number) {
        return from_bits(static_cast<std::uint64_t>(number) - offset);
    }
    // The number must not be a NaN. Otherwise use make_float.
    SKERRY_INLINE static constexpr Value real(double number) {
        return from_bits(__builtin_bit_cast(std::uint64_t, number) + offset);
    }

    [[nodiscard]] SKERRY_INLINE constexpr std::uint64_t bits() const { return bits_; }
    [[nodiscard]] SKERRY_INLINE constexpr bool empty() const { return bits_ == 0; }
    [[nodiscard]] SKERRY_INLINE constexpr bool is_none() const { return bits_ == none_bits; }
    [[nodiscard]] SKERRY_INLINE constexpr bool is_bool() const { return (bits_ | 1) == true_bits; }
    // This and is_real test both ends of a range at once: what lies below it wraps round to far above.
    [[nodiscard]] SKERRY_INLINE constexpr bool is_object() const {
        return (bits_ - lowest_address) >> address_bits == 0;
    }
    [[nodiscard]] SKERRY_INLINE constexpr bool is_small() const { return bits_ >= small_tag; }
    SKERRY_INLINE static constexpr bool is_small_pair(Value left, Value right) {
        return (left.bits_ & right.bits_) >= small_tag;
    }
    [[nodiscard]] SKERRY_INLINE constexpr bool is_real() const { return bits_ - offset < small_tag - offset; }

    [[nodiscard]] SKERRY_INLINE constexpr std::int64_t as_small() const {
        return static_cast<std::int64_t>(bits_ + offset);
    }
    [[nodiscard]] SKERRY_INLINE constexpr double as_real() const { return __builtin_bit_cast(double, bits_ - offset); }
    [[nodiscard]] SKERRY_INLINE Object& object() const { return *reinterpret_cast<Object*>(bits_); }
    // Unchecked. See is<T> and cast<T> in type.hpp.
    template <class T>
    [[nodiscard]] SKERRY_INLINE T& as() const {
        return *reinterpret_cast<T*>(bits_);
    }

    [[nodiscard]] constexpr Value or_none() const { return empty() ? from_bits(none_bits) : *this; }
    [[nodiscard]] constexpr Value unless_none() const { return is_none() ? Value() : *this; }

    // Python's `is`.
    SKERRY_INLINE friend constexpr bool operator==(Value left, Value right) { return left.bits_ == right.bits_; }

    // For the dispatch loop and containers, which count by hand. All other code uses Ref.
    SKERRY_INLINE void retain() const {
        if (is_object()) object().hold();
    }
    SKERRY_INLINE void release() const {
        if (is_object()) object().drop();
    }

protected:
    std::uint64_t bits_ = 0;

private:
    static constexpr std::uint64_t lowest_address = 16;
    static constexpr int address_bits = 48;
    static constexpr std::uint64_t offset = std::uint64_t{1} << small_bits;
    static constexpr std::uint64_t small_tag = std::uint64_t{0xfff8} << address_bits;

    SKERRY_INLINE constexpr Value(std::uint64_t bits, int /*tag*/) : bits_(bits) {}
};

inline constexpr Value none = Value::from_bits(Value::none_bits);
inline constexpr Value false_value = Value::boolean(false);
inline constexpr Value true_value = Value::boolean(true);
inline constexpr Value not_implemented = Value::from_bits(Value::not_implemented_bits);
inline constexpr Value ellipsis = Value::from_bits(Value::ellipsis_bits);

// The empty value, hidden from the optimizer, which would turn a loop that stores two or three into a call of memset.
SKERRY_INLINE Value opaque_empty() {
    std::uint64_t bits = 0;
    asm volatile("" : "+r"(bits));
    return Value::from_bits(bits);
}

// An owning reference, which may be empty. `Ref<>` holds any value and `Ref<T>` an object laid out as T.
// A Ref is a Value, so it can be passed wherever one is borrowed. `Value v = <a temporary Ref>` dangles.
template <class T = void>
class Ref;

template <>
class Ref<void> : public Value {
public:
    constexpr Ref() = default;
    SKERRY_INLINE Ref(const Value& value) : Value(value) { retain(); }
    SKERRY_INLINE Ref(const Object& object) : Value(object) { const_cast<Object&>(object).hold(); }
    SKERRY_INLINE Ref(const Object* object) : Value(object) { retain(); }
    SKERRY_INLINE Ref(const Ref& other) : Value(other) { retain(); }
    SKERRY_INLINE Ref(Ref&& other) noexcept : Value(other.leak()) {}
    SKERRY_INLINE ~Ref() { release(); }
    // The old value is released last, so a finalizer finds the new one in place.
    SKERRY_INLINE Ref& operator=(Ref other) noexcept {
        const std::uint64_t old = bits_;
        bits_ = other.bits_;
        other.bits_ = old;
        return *this;
    }

    // Takes over a count that the caller holds.
    SKERRY_INLINE static Ref adopt(Value value) {
        Ref adopted;
        adopted.bits_ = value.bits();
        return adopted;
    }
    // Hands the count to the caller, and becomes empty.
    [[nodiscard]] SKERRY_INLINE Value leak() {
        const Value value = from_bits(bits_);
        bits_ = 0;
        return value;
    }
    SKERRY_INLINE void reset() { leak().release(); }
    // Assigns to one that is known to be empty.
    template <class Source>
    SKERRY_INLINE void start(const Source& value) {
        bits_ = Ref(value).leak().bits();
    }

private:
    using Value::release;
    using Value::retain;
};

template <class T>
class Ref : public Ref<void> {
public:
    constexpr Ref() = default;
    SKERRY_INLINE Ref(const T& object) : Ref<void>(reinterpret_cast<const Object*>(&object)) {}
    SKERRY_INLINE Ref(const T* object) : Ref<void>(reinterpret_cast<const Object*>(object)) {}
    template <class Derived>
    requires(!std::is_same_v<T, Derived> && std::is_convertible_v<Derived*, T*>) SKERRY_INLINE Ref(Ref<Derived> other)
        : Ref<void>(static_cast<Ref<void>&&>(other)) {}

    // Unchecked.
    SKERRY_INLINE static Ref from(Ref<void> any) {
        Ref typed;
        typed.bits_ = any.leak().bits();
        return typed;
    }
    [[nodiscard]] SKERRY_INLINE T* get() const { return reinterpret_cast<T*>(bits_); }
    SKERRY_INLINE T* operator->() const { return get(); }
    SKERRY_INLINE T& operator*() const { return *get(); }
};

// A borrowed run of values.
class Values {
public:
    constexpr Values() = default;
    constexpr Values(const Value* first, Size size) : first_(first), size_(size) {}

    [[nodiscard]] const Value* begin() const { return first_; }
    [[nodiscard]] const Value* end() const { return first_ + size_; }
    [[nodiscard]] Size size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    Value operator[](Size index) const { return first_[index]; }
    [[nodiscard]] Values after(Size skipped) const { return {first_ + skipped, size_ - skipped}; }

private:
    const Value* first_ = nullptr;
    Size size_ = 0;
};

// The arguments of a call, all borrowed: `count` positional values, then one for each name in `keywords`.
struct Args {
    const Value* values = nullptr;
    Size count = 0;
    Tuple* keywords = nullptr;  // of str; null if there are none

    [[nodiscard]] Values positional() const { return {values, count}; }
    [[nodiscard]] Args without_first() const { return {values + 1, count - 1, keywords}; }
};

}  // namespace skerry::py
