// skerry::Object: the host's handle to a live Python object. The object itself lies in a slot of its interpreter's
// Gate, so the handle may outlive the interpreter, and be dropped with no GIL.
#include "eval/object/prelude.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"

namespace skerry {

using detail::reach;

detail::ObjectState::~ObjectState() {
    if (const std::shared_ptr<Gate> alive = gate.lock()) alive->forget(slot);
}

const detail::ObjectState& detail::Access::state_of(const Object& object) {
    if (is_empty(object)) throw Error("ValueError", empty_object);
    return *object.state_;
}

const std::string& Object::type_name() const { return detail::Access::state_of(*this).type_name; }

bool Object::operator==(const Object& other) const {
    if (state_ == other.state_) return true;
    if (state_ == nullptr || other.state_ == nullptr) return false;
    return state_->identity == other.state_->identity;
}

Value Object::invoke(std::string_view name, std::span<const Value> arguments, int levels,
                     const detail::EarlyResult* early) const {
    Value result;
    reach(*this, [&](py::Context& cx, py::Value self) -> py::Status {
        const py::Ref<> callable = TRY(detail::follow(cx, self, name));
        return detail::call_python(cx, callable, arguments, levels, early, result);
    });
    return result;
}

Value Object::fetch(std::string_view attribute, int levels) const {
    Value result;
    reach(*this, [&](py::Context& cx, py::Value self) -> py::Status {
        const py::Ref<> found = TRY(detail::follow(cx, self, attribute));
        return detail::from_python(cx, found, levels, result);
    });
    return result;
}

void Object::set(detail::Text attribute, const Value& value) const {
    reach(*this, [&](py::Context& cx, py::Value self) { return detail::assign(cx, self, attribute, value); });
}

}  // namespace skerry
