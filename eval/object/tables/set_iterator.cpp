// The iterator over a set or a frozenset.
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

struct SetIterator : Object {
    void visit(Visitor& visit) { visit(set); }

    Ref<AnySet> set;  // empty once exhausted
    Size position = 0;
    Size expected_size = 0;  // -1 once the size has changed, so that it goes on failing
    Size remaining = 0;
};

New<> next(Context& cx, SetIterator& self) {
    if (self.set.empty()) return Value();
    if (self.set->size != self.expected_size) {
        self.expected_size = -1;
        return raise<RuntimeError>(cx, "Set changed size during iteration");
    }
    --self.remaining;
    if (const AnySet::Entry* entry = self.set->next(self.position)) return entry->key;
    self.set.reset();
    return Value();
}

Size count_remaining(Context& /*cx*/, SetIterator& self) {
    return !self.set.empty() && self.set->size == self.expected_size ? self.remaining : 0;
}

New<> reduce(Context& cx, SetIterator& self) {
    const Ref<List> rest = TRY(make<List>(cx));
    if (self.set.empty()) return reduce_iterator(cx, rest);
    for (Size position = self.position; const AnySet::Entry* entry = self.set->next(position);)
        TRY(rest->append(cx, entry->key));
    return reduce_iterator(cx, rest);
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next>);
    type.method("__length_hint__()", count_remaining);
    type.method("__reduce__()", reduce);
}

const BuiltinType<SetIterator> iterator_type{"set_iterator", define_iterator};

}  // namespace

New<> iterate_set(Context& cx, AnySet& set) {
    Ref<SetIterator> iterator = TRY(make<SetIterator>(cx));
    iterator->set = set;
    iterator->expected_size = set.size;
    iterator->remaining = set.size;
    return iterator;
}

}  // namespace skerry::py
