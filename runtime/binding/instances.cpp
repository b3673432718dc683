#include "runtime/binding/instances.hpp"

#include "eval/object/classes/closure.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "runtime/binding/functions.hpp"
#include "runtime/binding/modules.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {

using py::Context;
using py::New;
using py::Ref;
using Hold = HostObject::Hold;

namespace {

// An interpreter's wrappers, by the address of the most derived object. It owns none of them.
class WrapperTable {
public:
    HostObject*& first_at(const void* whole) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
        constexpr int half_word = 32;
        const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(whole) * golden_ratio >> half_word;
        return buckets_[mixed & (buckets_.size() - 1)];
    }
    void add(HostObject& wrapper) {
        if (size_ == buckets_.size()) grow();
        link(wrapper);
        wrapper.is_listed = true;
        ++size_;
    }
    // At the interpreter's end, a wrapper may outlive the table that listed it.
    void remove(HostObject& wrapper) {
        wrapper.is_listed = false;
        HostObject** place = &first_at(wrapper.whole);
        while (*place != nullptr && *place != &wrapper) place = &(*place)->next;
        if (*place == nullptr) return;
        *place = wrapper.next;
        --size_;
    }

private:
    void link(HostObject& wrapper) { wrapper.next = std::exchange(first_at(wrapper.whole), &wrapper); }
    void grow() {
        const std::vector<HostObject*> old = std::exchange(buckets_, std::vector<HostObject*>(2 * buckets_.size()));
        for (HostObject* wrapper : old) {
            while (wrapper != nullptr) link(*std::exchange(wrapper, wrapper->next));
        }
    }

    std::vector<HostObject*> buckets_ = std::vector<HostObject*>(16);
    std::size_t size_ = 0;
};

// After this, neither the table nor a C++ object leads to the wrapper.
void hide(HostObject& wrapper) {
    if (wrapper.link != nullptr) wrapper.link->wrapper = nullptr;
    if (!wrapper.is_listed) return;
    if (auto* table = py::interpreter_of(wrapper).attachments.find<WrapperTable>()) table->remove(wrapper);
}

struct Whole {
    void* address;
    const std::type_info* type;
};

// What `dynamic_cast<void*>` and `typeid` give. In the Itanium ABI a polymorphic object starts with a pointer into its
// table of virtual functions, and the two words before that place hold them.
Whole whole_of(const Instance& instance) {
    void* const address = instance.object.get();
    if (!instance.is_polymorphic) return {address, instance.type};
    struct TableHead {
        std::ptrdiff_t offset_to_top;
        const std::type_info* type;  // null in code that was compiled without RTTI
    };
    const TableHead& head = (*static_cast<const TableHead* const*>(address))[-1];
    return {static_cast<char*>(address) + head.offset_to_top, head.type != nullptr ? head.type : instance.type};
}

void point_at(HostObject& wrapper, const ClassFacts& facts, void* address, void* whole) {
    wrapper.facts = facts;
    wrapper.address = address;
    wrapper.whole = whole;
    wrapper.seen_type = facts.type;
    wrapper.seen_address = address;
}

bool has_lost_object(const HostObject& wrapper) {
    if (wrapper.hold == Hold::weak) return wrapper.watched.expired();
    return wrapper.hold == Hold::lent && wrapper.lease->has_ended;
}

New<> wrap_shared(Context& cx, const Instance& instance) {
    Ref<HostObject> wrapper = find_wrapper(cx, instance, false);
    if (wrapper.empty()) wrapper = TRY(make_wrapper(cx, instance));
    if (wrapper->hold != Hold::owned) {
        // A part may hold the objects that it might have belonged to.
        std::shared_ptr<void> former = std::move(wrapper->owner);
        wrapper->owner = instance.object;
        wrapper->hold = Hold::owned;
        release_in(cx.interpreter, former);
    }
    return wrapper;
}

New<> wrap_weak(Context& cx, const Instance& instance) {
    const auto& watched = *static_cast<const std::weak_ptr<void>*>(instance.object.get());
    Instance locked = instance;
    locked.object = watched.lock();
    locked.is_polymorphic &= locked.object != nullptr;
    const auto wrap = [&]() -> New<> {
        if (HostObject* known = find_wrapper(cx, locked, true)) return known;
        Ref<HostObject> wrapper = TRY(make_wrapper(cx, locked));
        wrapper->hold = Hold::weak;
        wrapper->watched = watched;
        return wrapper;
    };
    New<> wrapped = wrap();
    release_in(cx.interpreter, locked.object);
    return wrapped;
}

// The deleter of a pointer that keeps a Python subclass's instance alive, for the sake of its overrides. A deleter
// lasts as long as any weak pointer does, so it lets go by itself.
struct PythonKeeper {
    void operator()(void* /*object*/) {
        handle = {};
        owner = nullptr;
    }

    std::shared_ptr<void> owner;
    Object handle;
};

std::string class_name_of(py::Value value) { return py::lossless_utf8(py::type_name(value)); }

[[noreturn]] void refuse_use(const HostObject& wrapper) {
    const std::string subject = "this " + class_name_of(wrapper);
    if (wrapper.hold == Hold::nothing)
        throw Error("TypeError", subject + " has no C++ object, since the host's __init__() has not run for it");
    if (wrapper.hold == Hold::lent) throw Error("ReferenceError", subject + " was lent for a call that has ended");
    if (wrapper.hold == Hold::given_away) throw Error("ReferenceError", subject + " has been given to the host");
    throw Error("ReferenceError", subject + " has been destroyed");
}

[[noreturn]] void refuse_class(const std::type_info& wanted, std::string_view found) {
    throw Error("TypeError", "expected " + name_of_type(wanted) + ", not " + std::string(found));
}

[[noreturn]] void refuse_change(const std::type_info& type) {
    throw Error("TypeError", "this " + name_of_type(type) + " is const, and the function may change it");
}

// For a Value that holds the object itself.
void* address_in(const Value& value, const std::type_info& type, bool is_const) {
    const auto* instance = value.find<Instance>();
    if (instance == nullptr) mismatch(name_of_type(type), value);
    if (instance->object == nullptr) throw Error("ValueError", "the skerry::Value has been moved from");
    void* address = instance->object.get();
    if (!upcast(*instance->type, type, address)) mismatch(name_of_type(type), value);
    if (instance->is_const && !is_const) refuse_change(type);
    return address;
}

// The same value, with a strong pointer in place of a weak one.
Value lock(const Instance& weak) {
    Instance strong = weak;
    strong.hold = Instance::Hold::shared;
    strong.object = weak.object != nullptr ? static_cast<std::weak_ptr<void>*>(weak.object.get())->lock() : nullptr;
    if (strong.object == nullptr)
        throw Error("ReferenceError", "the " + name_of_type(*weak.type) + " has been destroyed");
    return {std::in_place, std::move(strong)};
}

bool is_held_as(const Value& value, Instance::Hold hold) {
    const auto* instance = value.find<Instance>();
    return instance != nullptr && instance->hold == hold;
}

py::Raised refuse_creation(Context& cx, py::Value self, const py::Args& /*args*/) {
    return py::raise<py::TypeError>(cx, "only the host can create '{}' instances", py::type_name(self));
}

void define_object(py::TypeBuilder& type) {
    type.flags(py::Type::subclassable | py::Type::weakly_referenceable);
    type.blank_constructor<HostObject>();
    type.method("__init__(*args, **kwargs)", refuse_creation);
}

const py::BuiltinType<HostObject> object_type{"host_object", define_object};

}  // namespace

HostObject::~HostObject() { clear(); }

// The collector clears what nothing reaches, and the host must not bring that back.
void HostObject::visit(py::Visitor& visit) {
    if (visit.clearing()) hide(*this);
    visit(parent);
}

void* HostObject::look_as(const std::type_info& wanted) {
    void* moved = address;
    if (!upcast(*facts.type, wanted, moved)) return nullptr;
    seen_type = &wanted;
    seen_address = moved;
    return moved;
}

void HostObject::clear() {
    hide(*this);
    hold = Hold::nothing;
    is_const = false;
    link = nullptr;
    lease = {};
    watched.reset();
    // Each of these may run code that comes back to the wrapper.
    const Ref<> old_parent = std::move(parent);
    std::shared_ptr<void> old_owner = std::move(owner);
    if (old_owner != nullptr) release_in(py::interpreter_of(*this), old_owner);
}

py::Status adopt_object(Context& cx, HostObject& wrapper, const Instance& made, Link* link) {
    const PythonClass* const bound = TRY(find_class(cx, *made.type));
    if (bound == nullptr) return raise_unbound(cx, *made.type);
    if (wrapper.users == 0 && wrapper.hold != Hold::nothing) wrapper.clear();
    if (wrapper.hold != Hold::nothing)
        return py::raise<py::RuntimeError>(cx, "this {} is in use, and cannot be made anew", py::type_name(wrapper));
    point_at(wrapper, bound->described->facts, made.object.get(), whole_of(made).address);
    wrapper.owner = made.object;
    wrapper.hold = Hold::owned;
    cx.interpreter.state<WrapperTable>().add(wrapper);
    if (link == nullptr || wrapper.type == bound->type.get()) return py::ok;
    wrapper.link = std::make_shared<LinkState>(LinkState{Gate::of(cx).weak_from_this(), &wrapper});
    Access::state_of(*link) = wrapper.link;
    return py::ok;
}

HostObject* find_wrapper(Context& cx, const Instance& instance, bool is_weak) {
    auto& table = cx.interpreter.state<WrapperTable>();
    void* const whole = whole_of(instance).address;
    HostObject* next = table.first_at(whole);
    while (next != nullptr) {
        HostObject& wrapper = *std::exchange(next, next->next);
        if (has_lost_object(wrapper)) {
            table.remove(wrapper);
            continue;
        }
        // One with no references is waiting to be freed.
        if (wrapper.whole != whole || wrapper.count == 0 || wrapper.hold > Hold::weak) continue;
        if ((wrapper.hold == Hold::weak) != is_weak || wrapper.as(*instance.type) != instance.object.get()) continue;
        wrapper.is_const &= instance.is_const;
        return &wrapper;
    }
    return nullptr;
}

New<HostObject> make_wrapper(Context& cx, const Instance& instance) {
    const Whole whole = whole_of(instance);
    const PythonClass* bound = TRY(find_class(cx, *instance.type));
    void* address = instance.object.get();
    if (whole.type != instance.type) {
        const PythonClass* const derived = TRY(find_class(cx, *whole.type));
        if (derived != nullptr && (bound == nullptr || derived->type->is_subtype_of(*bound->type))) {
            bound = derived;
            address = whole.address;
        }
    }
    if (bound == nullptr) return raise_unbound(cx, *instance.type);
    Ref<HostObject> wrapper = TRY(py::make_as<HostObject>(cx, *bound->type));
    point_at(*wrapper, bound->described->facts, address, whole.address);
    wrapper->is_const = instance.is_const;
    cx.interpreter.state<WrapperTable>().add(*wrapper);
    return wrapper;
}

New<> wrap_instance(Context& cx, const Instance& instance, Borrower* borrower) {
    if (instance.object == nullptr) return py::none;
    if (instance.hold == Instance::Hold::shared) return wrap_shared(cx, instance);
    if (instance.hold == Instance::Hold::weak) return wrap_weak(cx, instance);
    if (borrower != nullptr) return borrower->wrap_object(cx, instance);
    return py::raise<py::TypeError>(
        cx, "a reference to {} can be lent only as an argument of a call. Give a std::shared_ptr or a std::weak_ptr",
        std::string_view(name_of_type(*instance.type)));
}

std::optional<Instance> share_object(Context& cx, HostObject& wrapper) {
    if (wrapper.hold != Hold::owned && wrapper.hold != Hold::weak) return std::nullopt;
    std::shared_ptr<void> owner = wrapper.hold == Hold::owned ? wrapper.owner : wrapper.watched.lock();
    if (owner == nullptr) return std::nullopt;
    if (wrapper.link != nullptr) owner = {wrapper.address, PythonKeeper{owner, keep_object(cx, wrapper)}};
    return Instance{{std::move(owner), wrapper.address},
                    wrapper.facts.type,
                    Instance::Hold::shared,
                    wrapper.is_const,
                    wrapper.facts.is_polymorphic};
}

void* Use::begin(Context& cx, py::Value value, const std::type_info& type, bool is_const) {
    HostObject* const wrapper = host_object_in(value);
    if (wrapper == nullptr) refuse_class(type, value.is_none() ? "None" : class_name_of(value));
    cx_ = &cx;
    if (wrapper->hold == Hold::weak) locked_ = wrapper->watched.lock();
    if (!wrapper->is_at_hand() && locked_ == nullptr) refuse_use(*wrapper);
    void* const address = wrapper->as(type);
    if (address == nullptr) refuse_class(type, name_of_type(*wrapper->facts.type));
    if (wrapper->is_const && !is_const) refuse_change(type);
    wrapper->begin_use(cx);
    wrapper_ = wrapper;
    return address;
}

// The wrapper is without its object from the start, since the function may destroy that and then call Python.
void Use::take_over(Context& cx, py::Value value, const Parameter& parameter, Slot& slot) {
    slot.owner.object = begin(cx, value, *parameter.type, parameter.is_const);
    HostObject& wrapper = *wrapper_;
    const auto refuse = [&](std::string_view reason) {
        throw Error("ValueError", "this " + class_name_of(value) + " cannot be given away: " + std::string(reason));
    };
    slot.owner.deleter = std::get_deleter<Deleter>(wrapper.owner);
    if (slot.owner.deleter == nullptr || !wrapper.parent.empty()) refuse("Python does not own it");
    if (wrapper.owner.use_count() > 1 || wrapper.users > 1) refuse("it is shared, or a part of it is in use");
    if (wrapper.link != nullptr) refuse("its overrides need a std::shared_ptr");
    if (!parameter.has_virtual_destructor && *wrapper.facts.type != *parameter.type)
        refuse("the destructor of its base is not virtual");
    deleter_ = slot.owner.deleter;
    wrapper.hold = Hold::given_away;
    locked_ = std::move(wrapper.owner);
}

Use::~Use() {
    if (deleter_ != nullptr && deleter_->is_released) {
        hide(*wrapper_);
    } else if (deleter_ != nullptr) {
        wrapper_->hold = Hold::owned;
        wrapper_->owner = std::move(locked_);
    }
    if (!wrapper_.empty()) wrapper_->end_use(*cx_);
    if (locked_ != nullptr) release_in(cx_->interpreter, locked_);
}

// A wrapper that cannot share its object reaches the host as an Object.
void use_instance(const Value& value, const std::type_info& type, bool is_const,
                  const std::function<void(void*)>& use) {
    if (is_held_as(value, Instance::Hold::weak)) {
        use_instance(lock(*value.find<Instance>()), type, is_const, use);
        return;
    }
    const auto* live = value.find<Object>();
    if (live == nullptr) {
        use(address_in(value, type, is_const));
        return;
    }
    reach(*live, [&](Context& cx, py::Value self) {
        Use held;
        void* const address = held.begin(cx, self, type, is_const);
        const InHostCode in_host(cx);
        use(address);
        return py::ok;
    });
}

std::shared_ptr<void> share_instance(const Value& value, const std::type_info& type, bool is_const) {
    if (is_held_as(value, Instance::Hold::weak)) return share_instance(lock(*value.find<Instance>()), type, is_const);
    if (is_held_as(value, Instance::Hold::shared))
        return {value.find<Instance>()->object, address_in(value, type, is_const)};
    // This finds any other fault first.
    use_instance(value, type, is_const, [](void* /*object*/) {});
    throw Error("TypeError", "this " + name_of_type(type) + " is only borrowed from the host, and cannot be shared");
}

std::weak_ptr<void> watch_instance(const Value& value, const std::type_info& type, bool is_const) {
    const std::shared_ptr<void> shared = share_instance(value, type, is_const);
    const auto* keeper = std::get_deleter<PythonKeeper>(shared);
    return keeper != nullptr ? std::shared_ptr<void>(keeper->owner, shared.get()) : shared;
}

std::optional<Object> Link::find_override(std::string_view name) const {
    if (state_ == nullptr || DirectCall::consume(*state_, name)) return std::nullopt;
    const std::shared_ptr<Gate> gate = state_->gate.lock();
    if (gate == nullptr) throw Stopped("the interpreter is closed");
    std::optional<Object> found;
    gate->enter([&](Context& cx) -> py::Status {
        if (state_->wrapper == nullptr || state_->wrapper->count == 0) return py::ok;
        const Ref<> self = state_->wrapper;
        const Ref<py::Str> attribute = TRY(py::intern(cx, name));
        const Ref<> method = TRY(py::find_attribute(cx, self, *attribute));
        const auto* bound = py::cast<py::BoundMethod>(method);
        const bool is_inherited = bound != nullptr && is_host_method(bound->function);
        if (!method.empty() && !is_inherited) found = keep_object(cx, method);
        return py::ok;
    });
    return found;
}

void Link::refuse_abstract(std::string_view name) {
    throw Error("NotImplementedError", std::string(name) + "() is abstract, and no Python subclass defines it");
}

}  // namespace skerry::detail
