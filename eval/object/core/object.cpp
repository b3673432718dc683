#include "eval/object/core/object.hpp"

#include "eval/object/core/attributes.hpp"
#include "eval/object/core/errors.hpp"
#include "eval/object/core/running_program.hpp"

namespace skerry::py {

Type& type_of_unboxed(Value value) {
    if (value.is_small()) return type_for<Int>;
    if (value.is_real()) return type_for<Float>;
    if (value.is_bool()) return type_for<Bool>;
    if (value == not_implemented) return type_for<NotImplementedType>;
    return value == ellipsis ? type_for<EllipsisType> : type_for<NoneType>;
}

ObjectSpace& interpreter_of(const Object& object) {
    char* block = const_cast<char*>(reinterpret_cast<const char*>(&object)) - object.type->prefix_size;
    return *static_cast<ObjectSpace*>(interp::Heap::owner_of(block, object.size_class).client());
}

std::uint32_t prefix_size_of(const Type& type) {
    if (type.has(Type::has_dict) || type.member_count > 0) {
        return sizeof(CollectorLink) + (1 + type.member_count) * sizeof(Value);
    }
    const bool is_collected = type.visit_instance != nullptr || type.has(Type::is_class);
    return is_collected ? sizeof(CollectorLink) : 0;
}

void* ObjectRoom::allocate_slowly(Context& cx, std::size_t prefix, std::size_t size) {
    auto* block = static_cast<char*>(size <= interp::Heap::no_limit ? cx.heap.allocate(prefix + size) : nullptr);
    if (block == nullptr) [[unlikely]] {
        static_cast<void>(raise_no_memory(cx));
        return nullptr;
    }
    // The members and the attributes word start empty. The link, which comes after them, is set by tracking.
    for (std::size_t offset = sizeof(CollectorLink); offset < prefix; offset += sizeof(Value)) {
        new (block + offset - sizeof(CollectorLink)) Value(opaque_empty());
    }
    return block + prefix;
}

void request_collection(Context& cx) {
    const Collector& collector = cx.interpreter.collector;
    const bool is_automatic = collector.enabled && collector.generations[0].threshold != 0;
    if (is_automatic && !cx.breaker.has(interp::Request::collect)) cx.breaker.set(interp::Request::collect);
}

void visit_object(Object& object, Visitor& visit) {
    const Type& type = *object.type;
    visit.trace(type);
    if (type.prefix_size > sizeof(CollectorLink)) {
        for (Size index = 0; index < type.member_count; ++index) visit(member_of(object, index));
        if (attribute_word(object) != nullptr) visit_attributes(object, visit);
    }
    if (type.visit_instance != nullptr) type.visit_instance(object, visit);
}

void finalize_once(Context& cx, Object& object) {
    const auto finalize = object.type->slots.finalize;
    if (finalize == nullptr || (object.marks & Object::finalized) != 0) return;
    object.marks |= Object::finalized;
    if (cx.interpreter.python_stopped || cx.killed) return;
    const ErrorAside aside(cx);
    const CancelShield shield(cx);
    if (finalize(cx, object).failed()) report_unraisable(cx, object);
}

}  // namespace skerry::py
