#include "modules/csp/wire.hpp"

#include "interp/interpreter.hpp"

namespace skerry::py::wire {

Registry::Entry& Registry::entry_for(Context& cx, Value object) {
    const auto found = by_address.find(object.bits());
    return found != by_address.end() ? *found->second : add(object, {cx.interpreter.core->id, entries.size()});
}

Registry::Entry* Registry::find(Identity identity) {
    const auto found = entries.find(identity);
    return found == entries.end() ? nullptr : &found->second;
}

Registry::Entry& Registry::add(Value object, Identity identity) {
    return *(by_address[object.bits()] = &entries.emplace(identity, Entry{object, identity}).first->second);
}

// After `args`, the context and the cause come the struct's own fields, which are all Refs but for a CodecError's last
// two.
Size exception_field_count(const Type& type) {
    const bool has_positions = type.instance_size == sizeof(CodecError) && type.is_subtype_of(type_for<UnicodeError>);
    return 3 + static_cast<Size>((type.instance_size - sizeof(BaseException)) / sizeof(Value)) -
           (has_positions ? 2 : 0);
}

Ref<>& exception_field(BaseException& error, Size index) {
    return index == 0   ? error.arguments
           : index == 1 ? error.context
           : index == 2 ? error.cause
                        : reinterpret_cast<Ref<>*>(&error + 1)[index - 3];
}

}  // namespace skerry::py::wire
