// Weighs garbage without freeing it. Most of the weight is in strings and buffers, which the collector does not track.
// One of those would die if the garbage holds all its references, so the scale takes them away, and then puts them
// back.
#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/core/pacing.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

// What it owns outside its own block, for the types that own the most.
std::size_t size_of_contents(Value value) {
    if (const Bytes* bytes = cast<Bytes>(value)) return bytes->shared ? bytes->size : 0;
    if (const Str* text = cast<Str>(value)) return text->shared ? text->length * text->width : 0;
    if (const ByteArray* array = cast<ByteArray>(value)) return array->block_size;
    if (const List* list = cast<List>(value)) return list->items.capacity() * sizeof(Value);
    if (const Dict* dict = cast<Dict>(value)) return dict->size * sizeof(Dict::Entry);
    if (const Set* set = cast<Set>(value)) return set->mask * sizeof(AnySet::Entry);
    return 0;
}

class Scale {
public:
    static void weigh(CollectorLink& objects, void* erased) {
        auto& self = *static_cast<Scale*>(erased);
        for (const bool takes_away : {true, false}) {
            self.takes_away_ = takes_away;
            for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
                if ((link->object().marks & Object::collector_mark) != 0) self.enter(link->object());
            }
        }
    }

    [[nodiscard]] std::size_t total() const { return total_; }

private:
    void enter(Object& object) {
        if (takes_away_) {
            char* const block = reinterpret_cast<char*>(&object) - object.type->prefix_size;
            total_ += interp::Heap::size_of(block, object.size_class) + size_of_contents(object);
        }
        if (object.type->prefix_size == 0) return;
        Visitor visit(meet_erased, this);
        visit_object(object, visit);
    }

    static void meet_erased(Object& referent, void* self) { static_cast<Scale*>(self)->meet(referent); }

    // An object is entered when its count goes from one to zero, and on the second pass when it comes back to one.
    void meet(Object& object) {
        if (object.immortal() || (object.marks & Object::tracked) != 0) return;
        // Untracked tuples may nest without end, so they are followed only one deep, which is the same on both passes.
        const bool is_container = object.type->prefix_size != 0;
        if (is_container && is_in_untracked_) return;
        if (!takes_away_) ++object.count;
        const bool is_last = object.count == 1;
        if (takes_away_) --object.count;
        if (!is_last) return;
        const bool was_in_untracked = std::exchange(is_in_untracked_, true);
        enter(object);
        is_in_untracked_ = was_in_untracked;
    }

    std::size_t total_ = 0;
    bool takes_away_ = true;
    bool is_in_untracked_ = false;
};

}  // namespace

std::size_t weigh_garbage(Collector& collector) {
    Scale scale;
    show_garbage(collector, Scale::weigh, &scale);
    return scale.total();
}

}  // namespace skerry::py
