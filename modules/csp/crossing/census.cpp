#include "modules/csp/crossing/census.hpp"

#include "eval/vm/loading/import.hpp"

namespace skerry::py::wire {
namespace {

// Leaving these out keeps the walk from covering the whole heap. What they hold then counts as held from elsewhere.
bool is_module_or_its_globals(Context& cx, Object& object) {
    if (is<Module>(object)) return true;
    if (!is_exactly<Dict>(object)) return false;
    const Str* name = cast<Str>(Value(object).as<Dict>().get_name("__name__"_name));
    Module* module = name != nullptr ? cast<Module>(loaded_module(cx, *name)) : nullptr;
    return module != nullptr && &module->dict() == &object;
}

}  // namespace

Census::~Census() {
    for (Object* member : members_) member->marks &= ~Object::collector_mark;
}

void Census::take(const Roots& roots) {
    gather(roots);
    work_.reserve(members_.size());
    // The true counts are lowered for a moment, in which nothing can fail.
    trace_inner_references(roots, [](Object& referent, void*) {
        if (!is_in_use(referent)) --referent.count;
    });
    for (Object* member : members_) {
        if (member->count > 0) work_.push_back(member);
    }
    trace_inner_references(roots, [](Object& referent, void*) {
        if (!is_in_use(referent)) ++referent.count;
    });
    for (Object* held : work_) held->marks &= ~Object::collector_mark;
    spread_use();
}

void Census::use(Value object) {
    note_use(object.object());
    spread_use();
}

void Census::gather(const Roots& roots) {
    Visitor admitter([](Object& referent, void* self) { static_cast<Census*>(self)->admit(referent); }, this);
    roots(admitter);
    // By index, since the list grows meanwhile.
    for (Size index = 0; index < size(); ++index) visit_object(*members_[index], admitter);
}

void Census::admit(Object& object) {
    if (object.immortal() || (object.marks & Object::collector_mark) != 0) return;
    const bool is_container = object.type->prefix_size != 0;
    if (!is_container && !is_exactly<Object>(object)) return;
    if (is_module_or_its_globals(cx_, object)) return;
    members_.push_back(&object);
    object.marks |= Object::collector_mark;
}

void Census::trace_inner_references(const Roots& roots, Visitor::Callback callback) {
    Visitor visitor(callback, nullptr);
    roots(visitor);
    for (Object* member : members_) visit_object(*member, visitor);
}

void Census::note_use(Object& object) {
    if (is_in_use(object)) return;
    object.marks &= ~Object::collector_mark;
    work_.push_back(&object);
}

void Census::spread_use() {
    Visitor user([](Object& referent, void* self) { static_cast<Census*>(self)->note_use(referent); }, this);
    while (!work_.empty()) {
        Object* const next = work_.back();
        work_.pop_back();
        visit_object(*next, user);
    }
}

}  // namespace skerry::py::wire
