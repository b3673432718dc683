// Finds which objects are held only by a table of roots, by the collector's method: among all that the roots lead to,
// an object is in use if it has a reference from elsewhere, or one that is in use leads to it.
//
// It borrows the collector's mark for "not yet found in use", so no Python code may run while a Census lives.
#pragma once

#include <functional>
#include <vector>

#include "eval/object/prelude.hpp"

namespace skerry::py::wire {

class Census {
public:
    // Traces each reference that the table owns.
    using Roots = std::function<void(Visitor&)>;

    explicit Census(Context& cx) : cx_(cx) {}
    Census(const Census&) = delete;
    Census& operator=(const Census&) = delete;
    ~Census();

    void take(const Roots& roots);
    // Counts the object as in use, with all that it leads to.
    void use(Value object);
    [[nodiscard]] static bool is_in_use(Value object) { return (object.object().marks & Object::collector_mark) == 0; }
    [[nodiscard]] Size size() const { return std::ssize(members_); }

private:
    void gather(const Roots& roots);
    void admit(Object& object);
    void trace_inner_references(const Roots& roots, Visitor::Callback callback);
    void note_use(Object& object);
    void spread_use();

    Context& cx_;
    std::vector<Object*> members_;
    std::vector<Object*> work_;  // in use, but not yet followed; it has room for all the members
};

}  // namespace skerry::py::wire
