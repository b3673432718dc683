// A pickle numbers what it has built, so that an object met again, through sharing or a cycle, is only referred to.
// The writer's memo leads from objects to their numbers, and the reader's leads back. Both own their objects.
#pragma once

#include <bit>

#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {

// An open-addressed table, keyed by identity, that is at most half full.
class WriterMemo {
public:
    static constexpr Size absent = -1;

    void visit(Visitor& visit) {
        if (visit.clearing()) clear();
        for (const Entry& entry : entries_) visit.trace(entry.object);
    }
    void clear() {
        size_ = 0;
        entries_.clear();
    }
    [[nodiscard]] Size size() const { return size_; }

    [[nodiscard]] SKERRY_INLINE Size find(Value object) const {
        if (size_ == 0) return absent;
        const Entry& entry = place_of(object);
        return entry.object.empty() ? absent : entry.number;
    }
    SKERRY_INLINE Status set(Context& cx, Value object, Size number) {
        if (2 * size_ >= entries_.size()) [[unlikely]]
            TRY(grow(cx));
        Entry& entry = place_of(object);
        entry.number = number;
        if (!entry.object.empty()) return ok;
        entry.object.start(object);
        ++size_;
        return ok;
    }

    // The form that programs see: from an object's id to its number and itself.
    New<Dict> to_dict(Context& cx) const {
        Ref<Dict> made = TRY(make<Dict>(cx));
        for (const Entry& entry : entries_) {
            if (entry.object.empty()) continue;
            const Ref<> id = TRY(make_int(cx, identity_of(entry.object)));
            const Ref<> pair = TRY(pack(cx, entry.number, entry.object));
            TRY(made->set(cx, id, pair));
        }
        return made;
    }
    Status add_item(Context& cx, Value /*id*/, Value pair) {
        const Tuple* const parts = cast<Tuple>(pair);
        if (parts == nullptr || parts->size != 2) return raise<TypeError>(cx, "'memo' values must be 2-item tuples");
        const Size number = TRY(to_int64(cx, (*parts)[0]));
        if (number < 0) return raise<ValueError>(cx, "'memo' indices must not be negative");
        return set(cx, (*parts)[1], number);
    }

private:
    struct Entry {
        Ref<> object;
        Size number = 0;
    };

    // The object's entry, or the empty one where it would go.
    [[nodiscard]] SKERRY_INLINE Entry& place_of(Value object) const {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        auto index = static_cast<Size>((object.bits() * golden_ratio) >> unused_bits_);
        while (entries_[index].object != object && !entries_[index].object.empty())
            index = (index + 1) & (entries_.size() - 1);
        return entries_[index];
    }

    [[gnu::noinline]] Status grow(Context& cx) {
        constexpr Size smallest = 32;
        constexpr Size large = 65536;  // below this it quadruples, to be rebuilt less often
        const Size capacity = larger(smallest, entries_.size() * (entries_.size() < large ? 4 : 2));
        Vector<Entry> other;
        TRY(other.reserve(cx, capacity));
        std::memset(static_cast<void*>(other.data()), 0, capacity * sizeof(Entry));
        other.set_size(capacity);
        entries_.swap(other);
        unused_bits_ = std::countl_zero(static_cast<std::uint64_t>(capacity - 1));
        for (Entry& entry : other) {
            if (!entry.object.empty()) place_of(entry.object) = std::move(entry);
        }
        other.set_size(0);
        return ok;
    }

    Vector<Entry> entries_;  // a power of two of them, or none
    Size size_ = 0;
    int unused_bits_ = 0;  // of a hash, to leave an index
};

// Writers count up from zero, so an array serves. Any other numbers go in a dict, since an array that reached to them
// would let a few bytes of input claim gigabytes. A number is an exact int that is not negative.
class ReaderMemo {
public:
    void visit(Visitor& visit) {
        counted_.visit(visit);
        visit(scattered_);
    }
    void clear() {
        const Ref<> scattered = std::move(scattered_);  // no finalizer may find only one of the two emptied
        counted_.clear();
    }
    [[nodiscard]] Size size() const { return counted_.size() + (scattered_.empty() ? 0 : scattered_->size); }

    // Empty if it is absent.
    SKERRY_INLINE New<> find(Context& cx, Value number) const {
        if (is_counted(number)) return counted_[number.as_small()];
        if (scattered_.empty()) return Value();
        return scattered_->get(cx, number);
    }
    SKERRY_INLINE Status set(Context& cx, Value number, Value object) {
        if (number == Value::small(counted_.size()) && scattered_.empty()) return counted_.push(cx, object);
        return set_out_of_turn(cx, number, object);
    }

    New<Dict> to_dict(Context& cx) const {
        Ref<Dict> made = TRY(make<Dict>(cx));
        for (Size number = 0; number < counted_.size(); ++number)
            TRY(made->set(cx, Value::small(number), counted_[number]));
        if (!scattered_.empty()) TRY(made->update(cx, Ref<>(scattered_)));
        return made;
    }
    Status add_item(Context& cx, Value key, Value object) {
        if (!is_int(key)) return raise<TypeError>(cx, "memo key must be integers");
        if (int_sign(key) < 0) return raise<ValueError>(cx, "memo key must be positive integers.");
        const Ref<> number = TRY(to_index(cx, key));
        return set(cx, number, object);
    }

private:
    [[nodiscard]] bool is_counted(Value number) const {
        return number.is_small() && number.as_small() >= 0 && number.as_small() < counted_.size();
    }
    [[gnu::noinline]] Status set_out_of_turn(Context& cx, Value number, Value object) {
        if (is_counted(number)) {
            counted_[number.as_small()] = object;
            return ok;
        }
        if (scattered_.empty()) scattered_ = TRY(make<Dict>(cx));
        return Ref<Dict>(scattered_)->set(cx, number, object);
    }

    Vector<Ref<>> counted_;
    Ref<Dict> scattered_;  // empty until it is needed, after which `counted_` does not grow
};

// What the `memo` attribute of a pickler or an unpickler gives.
template <class Owner>
struct MemoProxy : Object {
    void visit(Visitor& visit) { visit(owner); }

    static New<> get(Context& cx, Owner& owner) {
        Ref<MemoProxy> proxy = TRY(make<MemoProxy>(cx));
        proxy->owner = owner;
        return proxy;
    }
    // Takes a proxy, or a dict such as its `copy` gives. A refusal leaves the memo as it was.
    static Status set(Context& cx, Owner& owner, Value source) {
        if (source.empty()) return raise<TypeError>(cx, "attribute deletion is not supported");
        Ref<> items = source;
        if (is<MemoProxy>(source)) items = TRY(copy(cx, source.as<MemoProxy>()));
        if (!is<Dict>(items)) {
            return raise<TypeError>(cx, "'memo' attribute must be a {} object or dict, not {}",
                                    *type_for<MemoProxy>.name, type_name(source));
        }
        decltype(owner.memo) filled;
        for (Size position = 0; const Dict::Entry* entry = items.as<Dict>().next(position);)
            TRY(filled.add_item(cx, Ref<>(entry->key), Ref<>(entry->value)));
        std::swap(owner.memo, filled);
        return ok;
    }

    static New<Dict> copy(Context& cx, MemoProxy& self) { return self.owner->memo.to_dict(cx); }
    static void define(TypeBuilder& type) {
        type.slots.hash = unhashable;
        type.method("clear()", [](Context&, MemoProxy& self) { self.owner->memo.clear(); });
        type.method("copy()", copy);
        type.method("__reduce__()",
                    [](Context& cx, MemoProxy& self) { return pack(cx, type_for<Dict>, pack(cx, copy(cx, self))); });
    }

    Ref<Owner> owner;
};

}  // namespace skerry::py::pickle
