// The Python objects that stand for the host's C++ objects.
//
// A wrapper's Hold says why its object is still there, and every use asks first. A part, such as a field or what a
// method returned by reference, takes the Hold of its owner, so the two end together. The interpreter finds a wrapper
// by the address of its object, which is how an object is the same each time. Weak handles are found apart from the
// others, since one that became strong would never see its object go.
#pragma once

#include "eval/object/bytes/lease.hpp"
#include "runtime/binding/description.hpp"
#include "runtime/gate.hpp"

namespace skerry::detail {

struct HostObject;

// The other end of a Link.
struct LinkState {
    std::weak_ptr<Gate> gate;
    HostObject* wrapper;  // null once that has died. The GIL guards it.
};

struct HostObject : py::Object {
    enum class Hold : std::uint8_t {
        owned,
        unowned,  // a function returned it by reference, and the host answers for its life
        lent,
        weak,
        given_away,  // to a std::unique_ptr
        nothing,     // `__init__` has not run
    };

    ~HostObject();
    void visit(py::Visitor& visit);

    // Whether the object may be used with no more than `begin_use`.
    [[nodiscard]] bool is_at_hand() const { return hold <= Hold::unowned || (hold == Hold::lent && !lease->has_ended); }
    // Its address as that class. Null if it is not one.
    void* as(const std::type_info& wanted) { return &wanted == seen_type ? seen_address : look_as(wanted); }
    void* look_as(const std::type_info& wanted);
    // Between these the wrapper keeps its object: `__init__` cannot replace it, and the end of a loan waits.
    void begin_use(py::Context& cx) {
        if (!lease.empty()) lease->enter(cx);
        ++users;
    }
    void end_use(py::Context& cx) {
        --users;
        if (!lease.empty()) lease->leave(cx);
    }
    // Gives up all that it holds, and has `nothing`.
    void clear();

    Hold hold = Hold::nothing;
    bool is_const = false;
    bool is_listed = false;
    int users = 0;
    const std::type_info* seen_type = nullptr;  // the last answer of `as`
    void* seen_address = nullptr;
    py::Ref<py::Lease> lease;
    std::shared_ptr<LinkState> link;

    ClassFacts facts{};
    void* address = nullptr;
    void* whole = nullptr;       // the address of the most derived object, by which it is listed
    HostObject* next = nullptr;  // in that list
    std::shared_ptr<void> owner;
    std::weak_ptr<void> watched;
    py::Ref<> parent;  // of a part: a wrapper, or a tuple of all that it may belong to
};

inline HostObject* host_object_in(py::Value value) {
    const bool is_wrapper = value.is_object() && value.object().type->native == &py::type_for<HostObject>;
    return is_wrapper ? &value.as<HostObject>() : nullptr;
}

// Gives an object to a wrapper that has nothing. `link` may be null.
py::Status adopt_object(py::Context& cx, HostObject& wrapper, const Instance& made, Link* link);

// Decides what becomes of the objects and spans in a Value that the host does not own.
class Borrower {
public:
    virtual py::New<> wrap_object(py::Context& cx, const Instance& instance) = 0;
    virtual py::New<> wrap_span(py::Context& cx, const Span& span) = 0;

protected:
    ~Borrower() = default;
};

// `borrower` may be null, and then a borrowed object is refused.
py::New<> wrap_instance(py::Context& cx, const Instance& instance, Borrower* borrower);

// For Borrowers. The wrapper that the object has, or null. That is read-only until the object is seen as changeable.
HostObject* find_wrapper(py::Context& cx, const Instance& instance, bool is_weak);
// One that is listed, and whose Hold the caller must set.
py::New<HostObject> make_wrapper(py::Context& cx, const Instance& instance);

// Shared ownership of the wrapper's object. Empty if it is only borrowed, or has gone.
std::optional<Instance> share_object(py::Context& cx, HostObject& wrapper);

// One use of a wrapper's object by the host's code.
class Use {
public:
    Use() = default;
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

    // These throw an Error if the value is no such object, or no longer has one.
    void* begin(py::Context& cx, py::Value value, const std::type_info& type, bool is_const);
    // For a std::unique_ptr. The wrapper gets its object back unless that is released.
    void take_over(py::Context& cx, py::Value value, const Parameter& parameter, Slot& slot);

private:
    py::Context* cx_ = nullptr;
    py::Ref<HostObject> wrapper_;
    std::shared_ptr<void> locked_;
    const Deleter* deleter_ = nullptr;
};

}  // namespace skerry::detail
