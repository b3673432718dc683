#include "runtime/binding/borrowers.hpp"

#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::detail {

using py::Context;
using py::Lease;
using py::New;
using py::Ref;
using Hold = HostObject::Hold;

namespace {

bool is_user(const Lease& lease, const interp::Task* task) { return std::ranges::count(lease.users, task) > 0; }

// Calls `action(Task&)` for each user but the caller's own task. False if there is none.
template <class Action>
bool for_other_users(Context& cx, const Lease& lease, Action action) {
    bool found = false;
    cx.interpreter.core->for_each_task([&](interp::Task& task) {
        if (&task == cx.task || !is_user(lease, &task)) return;
        found = true;
        action(task);
    });
    return found;
}

// False if some are still there at the end.
bool wait_for_users(Context& cx, const Lease& lease, interp::Instant end) {
    interp::WaitQueue nobody;
    while (for_other_users(cx, lease, [](interp::Task&) {})) {
        if (interp::now() >= end) return false;
        const py::SwitchScope switching(cx);
        nobody.wait({*cx.task, interp::now() + interp::millisecond, interp::interrupt::none});
    }
    return true;
}

void drive_off_users(Context& cx, const Lease& lease) {
    constexpr interp::Duration time_to_finish = 100 * interp::millisecond;
    constexpr interp::Duration time_to_unwind = interp::second;
    if (wait_for_users(cx, lease, interp::now() + time_to_finish)) return;
    for_other_users(cx, lease, [](interp::Task& task) { task.request_cancel(); });
    if (wait_for_users(cx, lease, interp::now() + time_to_unwind)) return;
    for_other_users(cx, lease, [](interp::Task& task) { task.interrupt(interp::interrupt::kill); });
    wait_for_users(cx, lease, interp::never);
}

bool lies_in(const HostObject& wrapper, const void* address) {
    const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(wrapper.address);
    return offset < wrapper.facts.size;
}

// The wrappers alone would not do, since each may be made anew or give its object away.
std::shared_ptr<void> share_all(py::Values arguments) {
    const auto owners = std::make_shared<std::vector<std::shared_ptr<void>>>();
    for (const py::Value argument : arguments) {
        if (const HostObject* wrapper = host_object_in(argument)) owners->push_back(wrapper->owner);
    }
    return owners;
}

}  // namespace

New<> Loans::wrap_object(Context& cx, const Instance& instance) {
    if (HostObject* known = find_wrapper(cx, instance, false)) {
        // Inside a use, this call ends before the lender's can, which must still find the task among the users.
        const bool is_joint = known->hold == Hold::lent && !is_user(*known->lease, cx.task);
        if (!is_joint) return known;
        Ref<> wrapper = known;
        TRY(leases_.push(cx, known->lease));
        ++known->lease->lenders;
        return wrapper;
    }
    const Ref<Lease> lease = TRY(py::make<Lease>(cx));
    TRY(leases_.push(cx, lease));
    Ref<HostObject> wrapper = TRY(make_wrapper(cx, instance));
    wrapper->hold = Hold::lent;
    wrapper->lease = lease;
    return wrapper;
}

New<> Loans::wrap_span(Context& cx, const Span& span) {
    const Ref<Lease> lease = TRY(py::make<Lease>(cx));
    TRY(leases_.push(cx, lease));
    const py::Size item_size = py::scalar_size(span.format);
    // An empty span may have no address, and `memcpy` must never be given that.
    char* const data = span.data != nullptr ? static_cast<char*>(span.data) : lease->format;
    lease->format[0] = span.format;
    lease->memory = {data,         static_cast<py::Size>(span.count) * item_size, span.is_const, true, item_size,
                     lease->format};
    return py::make_memory_view(cx, lease);
}

void Loans::end() {
    for (const Ref<Lease>& lease : leases_) {
        --lease->lenders;
        lease->has_ended = lease->lenders == 0;
    }
    for (const Ref<Lease>& lease : leases_) {
        if (lease->has_ended && !lease->users.empty()) drive_off_users(cx_, *lease);
    }
}

PartsOf::Owner PartsOf::owner_of(const void* address) const {
    HostObject* first = nullptr;
    HostObject* likeliest_to_end = nullptr;
    for (const py::Value argument : arguments_) {
        HostObject* const wrapper = host_object_in(argument);
        if (wrapper == nullptr || wrapper->hold > Hold::weak) continue;
        if (lies_in(*wrapper, address)) return {wrapper, true};
        if (first == nullptr) first = wrapper;
        if (likeliest_to_end == nullptr || wrapper->hold > likeliest_to_end->hold) likeliest_to_end = wrapper;
    }
    if (function_.kind == Function::Kind::method || arguments_.size() == 1) return {first, true};
    return {likeliest_to_end, false};
}

New<> PartsOf::wrap_object(Context& cx, const Instance& instance) {
    const Owner found = owner_of(instance.object.get());
    const HostObject* const owner = found.wrapper;
    Instance part = instance;
    part.is_const |= function_.gives_part && owner != nullptr && owner->is_const;
    if (HostObject* known = find_wrapper(cx, part, false)) return known;
    if (owner != nullptr && owner->hold == Hold::weak) {
        if (HostObject* known = find_wrapper(cx, part, true)) return known;
    }
    Ref<HostObject> wrapper = TRY(make_wrapper(cx, part));
    if (owner == nullptr) {
        wrapper->hold = Hold::unowned;
        return wrapper;
    }
    if (found.is_sure) {
        // A part of a part belongs to the same whole, so a walk along a linked list builds no chain.
        wrapper->parent = owner->parent.empty() ? Ref<>(owner) : owner->parent;
    } else {
        wrapper->parent = TRY(py::tuple_from(cx, arguments_));
    }
    wrapper->hold = owner->hold;
    wrapper->owner = found.is_sure ? owner->owner : share_all(arguments_);
    wrapper->watched = owner->watched;
    if (owner->hold == Hold::lent) wrapper->lease = owner->lease;
    return wrapper;
}

// Nothing says for how long the memory will stay where it is.
New<> PartsOf::wrap_span(Context& cx, const Span& span) {
    const py::Size item_size = py::scalar_size(span.format);
    const Ref<> copy = TRY(py::make_bytes(cx, {static_cast<const char*>(span.data), span.count * item_size}));
    return py::make_view_like(cx, copy, {0, static_cast<py::Size>(span.count), item_size, {}, span.format, true});
}

}  // namespace skerry::detail
