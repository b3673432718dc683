// The two ways in which Python gets at an object or a span that it does not own.
#pragma once

#include "eval/object/core/vector.hpp"
#include "runtime/binding/instances.hpp"

namespace skerry::detail {

// What the host lends for one call into Python. When this ends, no script can reach any of it.
//
// Another task may be in native code that is using it just then, without the GIL or in a wait. That cannot be cut
// short safely, so the end waits for it. A task that takes long is cancelled, and in the end killed.
class Loans final : public Borrower {
public:
    explicit Loans(py::Context& cx) : cx_(cx) {}
    // These two move the loans to the task that makes the call.
    Loans(py::Context& cx, py::Vector<py::Ref<py::Lease>> leases) : cx_(cx), leases_(std::move(leases)) {}
    py::Vector<py::Ref<py::Lease>> hand_over() { return std::move(leases_); }
    Loans(const Loans&) = delete;
    Loans& operator=(const Loans&) = delete;
    ~Loans() {
        if (!empty()) end();
    }

    [[nodiscard]] bool empty() const { return leases_.empty(); }
    py::New<> wrap_object(py::Context& cx, const Instance& instance) override;
    py::New<> wrap_span(py::Context& cx, const Span& span) override;

private:
    void end();

    py::Context& cx_;
    py::Vector<py::Ref<py::Lease>> leases_;
};

// What a host function returns by reference is taken to belong to an object that it was given: the one that it lies
// in, or else self. Where that cannot be told, it keeps them all alive. A span is copied.
class PartsOf final : public Borrower {
public:
    PartsOf(const Function& function, py::Values arguments) : function_(function), arguments_(arguments) {}

    py::New<> wrap_object(py::Context& cx, const Instance& instance) override;
    py::New<> wrap_span(py::Context& cx, const Span& span) override;

private:
    struct Owner {
        HostObject* wrapper;  // null if the function was given no object
        bool is_sure;
    };
    [[nodiscard]] Owner owner_of(const void* address) const;

    const Function& function_;
    py::Values arguments_;
};

}  // namespace skerry::detail
