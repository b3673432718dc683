// What all the metaclasses have in common: the ways to get an instance, and to convert an argument.
#include <dlfcn.h>

#include "eval/object/bytes/lease.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

std::uint8_t use_of(Scalar scalar) {
    switch (scalar.code) {
        case 'f': return ByteUses::float32;
        case 'd': return ByteUses::float64;
        case 'g': return ByteUses::long_double;
        default: return ByteUses::integer;
    }
}

New<> create_instance(Context& cx, Type& type, const Args& /*args*/) {
    CType& layout = *TRY(require_ctype(cx, type));
    if (layout.kind == Kind::pointer && layout.element.empty()) {
        return raise<TypeError>(cx, "Cannot create instance: has no _type_");
    }
    return make_data(cx, layout);
}

New<> from_address(Context& cx, Type& type, Value address) {
    CType& layout = *TRY(require_ctype(cx, type));
    return make_data_at(cx, layout, TRY(address_from(cx, address)));
}

Status check_room(Context& cx, const CType& type, Size available, Size offset) {
    if (offset < 0) return raise<ValueError>(cx, "offset cannot be negative");
    if (type.size <= available - offset) return ok;
    const Ref<> needed = TRY(make_wide_int(cx, static_cast<__int128>(type.size) + offset));
    return raise<ValueError>(cx, "Buffer size too small ({} instead of at least {} bytes)", available, Repr{needed});
}

New<> from_buffer(Context& cx, Type& type, Value source, Size offset) {
    CType& layout = *TRY(require_ctype(cx, type));
    if (is_leased(source))
        return raise<BufferError>(cx, "the host has lent this memory for one call; use from_buffer_copy");
    const Ref<> view = TRY(make_memory_view(cx, source));
    Result<Buffer> exported = Buffer::of(cx, view);
    if (exported.failed()) {
        if (!catch_error<BufferError>(cx)) return Raised{};
        return raise<TypeError>(cx, "underlying buffer is not C contiguous");
    }
    const Buffer memory = exported.take();
    if (memory.info().read_only) return raise<TypeError>(cx, "underlying buffer is not writable");
    TRY(check_room(cx, layout, memory.size(), offset));
    Ref<CData> made = TRY(make_data_at(cx, layout, memory.data() + offset));
    made->exporter = view;
    // So that a pointer to it keeps the memory too.
    TRY(keep_alive(cx, *made, -1, view));
    return made;
}

New<> from_buffer_copy(Context& cx, Type& type, const Buffer& source, Size offset) {
    CType& layout = *TRY(require_ctype(cx, type));
    TRY(check_room(cx, layout, source.size(), offset));
    Ref<CData> made = TRY(make_data(cx, layout));
    if (layout.size > 0) std::memcpy(made->data, source.data() + offset, layout.size);
    return made;
}

New<> in_library(Context& cx, Type& type, Value library, const char* name) {
    CType& layout = *TRY(require_ctype(cx, type));
    char* const address = TRY(find_symbol(cx, library, name, type_for<ValueError>));
    return make_data_at(cx, layout, address);
}

void define_ctype(TypeBuilder& type) {
    type.doc("The base of the metaclasses of C types.");
    type.slots.repeat = array_type_of;
    type.method("from_param(value, /)", instance_from_param);
    type.method("from_address(address, /)", from_address);
    type.method("from_buffer(source, offset=0, /)", from_buffer);
    type.method("from_buffer_copy(source, offset=0, /)", from_buffer_copy);
    type.method("in_dll(library, name, /)", in_library);
    type.method("_remake_for_crossing()",
                [](Context& cx, Value self) { return crossing_recipe(cx, "remake_class", self); });
}

const BuiltinType<CType> ctype_type{"_ctypes.CType_Type", type_for<Type>, define_ctype};

// Programs find out whether there is a C API with `hasattr`, so this is the usual error with a better message.
bool is_of_c_api(std::string_view name) { return name.starts_with("Py") || name.starts_with("_Py"); }

}  // namespace

CType* ctype_of(Value type) {
    // The abstract bases have the same metaclasses, but are built in, and so no more than a Type.
    const bool is_class = is<Type>(type) && type.as<Type>().has(Type::is_class);
    if (!is_class || type.object().type->native->base != &type_for<CType>) return nullptr;
    auto& layout = type.as<CType>();
    return layout.kind == Kind::abstract ? nullptr : &layout;
}

Result<CType*> require_ctype(Context& cx, Value type) {
    CType* const layout = ctype_of(type);
    if (layout == nullptr) return raise<TypeError>(cx, "abstract class");
    return layout;
}

New<> create_ctype(Context& cx, Type& metaclass, const Args& args, Status (*lay_out)(Context&, CType&)) {
    Ref<> made = TRY(constructor_spec(type_for<Type>.new_function)->call(cx, metaclass, args));
    if (!is<CType>(made) || !made.as<Type>().has(Type::is_class) || ctype_of(made) != nullptr) return made;
    TRY(lay_out(cx, made.as<CType>()));
    return made;
}

void define_base(TypeBuilder& type, Type& metaclass) {
    type.type.type = &metaclass;
    type.flags(Type::subclassable);
    if (&metaclass != &type_for<FunctionMeta>) type.constructor("(*args, **kwargs)", create_instance);
}

void lay_out_scalar(CType& type, Kind kind, Scalar scalar) {
    type.kind = kind;
    type.scalar = scalar;
    type.size = scalar.size();
    type.alignment = type.size;
    type.item_size = type.size;
    type.has_pointer = scalar.is_address();
    type.uses.natural_alignment = type.size;
    std::memset(type.uses.bytes.data(), use_of(scalar), type.size);
}

Status set_format(Context& cx, CType& type, std::string_view format) {
    type.format = TRY(make_bytes(cx, format));
    return ok;
}

std::string whole_format(const CType& type) {
    std::string format;
    for (const Size extent : type.shape) {
        format += format.empty() ? '(' : ',';
        format += std::to_string(extent);
    }
    if (!format.empty()) format += ')';
    format += type.format->view();
    return format;
}

New<> convert_stand_in(Context& cx, Type& type, Value value, New<> (*convert)(Context&, Type&, Value)) {
    const Ref<> stand_in = TRY(find_attribute(cx, value, "_as_parameter_"_name));
    if (stand_in.empty()) return Value();
    const RecursionGuard guard(cx);
    TRY(guard.check(" while processing _as_parameter_"));
    return convert(cx, type, stand_in);
}

New<> instance_from_param(Context& cx, Type& type, Value value) {
    if (TRY(is_instance(cx, value, type))) return value;
    if (const PreparedArgument* reference = cast<PreparedArgument>(value)) {
        const CType* const layout = ctype_of(type);
        const Value source = reference->source.or_none();
        const bool has_element = layout != nullptr && !layout->element.empty();
        if (has_element && TRY(is_instance(cx, source, layout->element))) return value;
        return raise<TypeError>(cx, "expected {} instance instead of pointer to {}", type, type_name(source));
    }
    Ref<> converted = TRY(convert_stand_in(cx, type, value, instance_from_param));
    if (converted.empty()) return raise<TypeError>(cx, "expected {} instance instead of {}", type, type_name(value));
    return converted;
}

New<> crossing_recipe(Context& cx, std::string_view rule, Value object) {
    const Ref<> function = TRY(import_attribute(cx, "_skerry.crossing_ctypes", rule));
    return call(cx, function, object);
}

Result<char*> find_symbol(Context& cx, Value library, const char* name, Type& error) {
    const Ref<> number = TRY(get_attribute(cx, library, "_handle"_name));
    if (!is_int(number)) return raise<TypeError>(cx, "the _handle attribute of the DLL object must be an integer");
    char* const handle = TRY(address_from(cx, number));
    void* const address = dlsym(handle, name);
    if (address != nullptr) return static_cast<char*>(address);
    const char* const complaint = dlerror();
    const Ref<Str> reason = TRY(decode_file_name(cx, complaint != nullptr ? complaint : "the symbol is null"));
    if (!is_of_c_api(name)) return raise_with(cx, error, reason);
    const Ref<Str> message = TRY(format_str(cx, "{}: Skerry has no CPython C API", *reason));
    return raise_with(cx, error, message);
}

}  // namespace skerry::py::ctypes
