// Simple types, such as `c_int` and `c_char_p`, and the prepared arguments that their `from_param` gives.
#include "eval/object/classes/descriptors.hpp"
#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

New<> prepare(Context& cx, Scalar scalar, Value value) {
    Ref<PreparedArgument> prepared = TRY(make<PreparedArgument>(cx));
    prepared->code = scalar.code;
    prepared->source = TRY(scalar.store(cx, prepared->value, value));
    return prepared;
}

// Whether it is an array of that simple type, or a pointer or reference to one.
bool points_to(Value value, char code) {
    if (const PreparedArgument* reference = cast<PreparedArgument>(value)) {
        const CData* const target = cast<CData>(reference->source);
        return target != nullptr && target->layout().is_simple(code);
    }
    const CData* const data = cast<CData>(value);
    return data != nullptr && !data->layout().element.empty() && data->layout().element->is_simple(code);
}

// These give empty for what they do not take.
New<> string_parameter(Context& cx, char code, Value value) {
    const bool is_text = code == 'z' ? is<Bytes>(value) : is<Str>(value);
    if (is_text) return prepare(cx, {code, false}, value);
    return points_to(value, code == 'z' ? 'c' : 'u') ? value : Value();
}

New<> address_parameter(Context& cx, Value value) {
    if (is_int(value)) return prepare(cx, {'P', false}, value);
    if (is<Bytes>(value)) return prepare(cx, {'z', false}, value);
    if (is<Str>(value)) return prepare(cx, {'Z', false}, value);
    if (const PreparedArgument* prepared = cast<PreparedArgument>(value))
        return prepared->code == 'P' ? value : Value();
    const CData* const data = cast<CData>(value);
    if (data == nullptr) return Value();
    const CType& given = data->layout();
    if (given.kind == Kind::array || given.kind == Kind::pointer) return value;
    if (given.kind == Kind::function) return prepare_address(cx, 'P', data->target(), value);
    if (given.is_simple('z') || given.is_simple('Z')) return prepare_address(cx, 'Z', data->target(), value);
    return Value();
}

New<> scalar_parameter(Context& cx, Scalar scalar, Value value) {
    if (scalar.is_among("zZP")) {
        if (value.is_none()) return none;
        return scalar.code == 'P' ? address_parameter(cx, value) : string_parameter(cx, scalar.code, value);
    }
    New<> prepared = prepare(cx, scalar, value);
    if (!prepared.failed() || !error_matches(cx, type_for<Exception>)) return prepared;
    TRY(discard_error(cx));
    return Value();
}

New<> from_param(Context& cx, Type& type, Value value) {
    if (value.is_object() && TRY(is_instance(cx, value, type))) return value;
    const CType& layout = *TRY(require_ctype(cx, type));
    Ref<> converted = TRY(scalar_parameter(cx, layout.scalar, value));
    if (converted.empty()) converted = TRY(convert_stand_in(cx, type, value, from_param));
    if (converted.empty()) return raise<TypeError>(cx, "wrong type");
    return converted;
}

Result<char> code_of(Context& cx, Type& type) {
    const Ref<> declared = TRY(find_attribute(cx, type, "_type_"_name));
    if (declared.empty()) return raise<AttributeError>(cx, "class must define a '_type_' attribute");
    const Str* const text = cast<Str>(declared);
    if (text == nullptr) return raise<TypeError>(cx, "class must define a '_type_' string attribute");
    if (text->length != 1) {
        return raise<ValueError>(cx, "class must define a '_type_' attribute which must be a string of length 1");
    }
    if (text->ascii && Scalar::codes.find(text->latin1()) != std::string_view::npos) return text->latin1()[0];
    return raise<AttributeError>(
        cx, "class must define a '_type_' attribute which must be\na single character string containing one of '{}'.",
        Scalar::codes);
}

// With a byte order, a format has struct's standard sizes, by which a `long` is a `q`.
Status lay_out_as(Context& cx, CType& type, Scalar scalar) {
    char letter = scalar.code;
    if (letter == 'l') letter = 'q';
    if (letter == 'L') letter = 'Q';
    const char format[] = {scalar.is_swapped ? '>' : '<', letter};
    TRY(set_format(cx, type, {format, sizeof format}));
    lay_out_scalar(type, Kind::simple, scalar);
    return ok;
}

Status add_big_endian_twin(Context& cx, CType& type) {
    const Ref<Str> name = TRY(format_str(cx, "{}_be", *type.name));
    const Ref<Dict> contents = TRY(copy_dict(cx, *type.dict));
    // The twin makes its own of each of these.
    for (Str* own : {&"__dict__"_name, &"__weakref__"_name}) TRY(contents->remove(cx, own));
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        if (is<Member>(entry->value)) TRY(contents->remove(cx, entry->key));
    }
    const Ref<> twin = TRY(create_class_quietly(cx, *type.type, *name, *type.bases, *contents));
    TRY(lay_out_as(cx, twin.as<CType>(), {type.scalar.code, true}));
    for (const Value each : {Value(type), Value(twin)}) {
        TRY(set_attribute(cx, each, "__ctype_be__"_name, twin));
        TRY(set_attribute(cx, each, "__ctype_le__"_name, type));
    }
    return ok;
}

// Subclasses of the three address types are used to finding the method through `super()`.
Status add_own_from_param(Context& cx, CType& type) {
    Str& name = "from_param"_name;
    if (!type.dict->get_name(name).empty()) return ok;
    const Ref<> method = TRY(call(cx, type_for<ClassMethod>, type_for<SimpleMeta>.dict->get_name(name)));
    return set_attribute(cx, type, name, method);
}

Status lay_out(Context& cx, CType& type) {
    const Scalar scalar{TRY(code_of(cx, type)), false};
    TRY(lay_out_as(cx, type, scalar));
    if (type.unwraps() && scalar.is_among("zZP")) TRY(add_own_from_param(cx, type));
    const bool has_byte_order = scalar.is_among("hHiIlLqQfd");
    if (has_byte_order && type.type == &type_for<SimpleMeta>) return add_big_endian_twin(cx, type);
    return ok;
}

New<> get_value(Context& cx, CData& self) { return self.layout().scalar.load(cx, self.data); }

Status set_value(Context& cx, CData& self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete attribute");
    const Ref<> needed = TRY(self.layout().scalar.store(cx, self.data, value));
    return keep_alive(cx, self, 0, needed);
}

Status initialize(Context& cx, CData& self, Values arguments, Keywords /*ignored*/) {
    if (arguments.size() > 1)
        return raise<TypeError>(cx, "__init__ expected at most 1 argument, got {}", arguments.size());
    return arguments.empty() ? ok : set_value(cx, self, arguments[0]);
}

Result<bool> truth(Context& /*cx*/, CData& self) {
    return std::string_view(self.data, self.size).find_first_not_of('\0') != std::string_view::npos;
}

New<Str> represent(Context& cx, CData& self) {
    if (!self.layout().unwraps()) return format_str(cx, "<{} object at 0x{:x}>", type_name(self), identity_of(self));
    const Ref<> value = TRY(get_value(cx, self));
    return format_str(cx, "{}({})", type_name(self), Repr{value});
}

New<> as_output(Context& cx, CData& self) {
    if (!self.layout().unwraps()) return self;
    return get_value(cx, self);
}

void define_simple(TypeBuilder& type) {
    define_base(type, type_for<SimpleMeta>);
    type.method("__init__(*args, **kwargs)", initialize);
    type.property("value", get_value, set_value);
    type.slots.truth = slot<truth>;
    type.slots.repr = slot<represent>;
    type.method("__ctypes_from_outparam__()", as_output);
}

void define_simple_metaclass(TypeBuilder& type) {
    define_metaclass<lay_out>(type);
    type.method("from_param(value, /)", from_param);
}

New<Str> represent_prepared(Context& cx, PreparedArgument& self) {
    const Scalar scalar{self.code, false};
    const std::string_view code(&self.code, 1);
    if (scalar.is_among("zZP")) {
        const auto address = reinterpret_cast<std::uintptr_t>(load_address(self.value));
        if (address == 0) return format_str(cx, "<cparam '{}' (nil)>", code);
        return format_str(cx, "<cparam '{}' (0x{:x})>", code, address);
    }
    if (scalar.code == 'c') {
        const Ref<> byte = TRY(scalar.load(cx, self.value));
        const Ref<Str> literal = TRY(to_repr(cx, byte));
        return format_str(cx, "<cparam 'c' ({})>", literal->latin1().substr(1));
    }
    if (!scalar.is_integer() && !scalar.is_among("fd")) {
        return format_str(cx, "<cparam '{}' at 0x{:x}>", code, identity_of(self));
    }
    const Ref<> number = TRY(scalar.load(cx, self.value));
    return format_str(cx, "<cparam '{}' ({})>", code, Repr{number});
}

void define_prepared(TypeBuilder& type) {
    type.slots.repr = slot<represent_prepared>;
    type.field("_obj", &PreparedArgument::source);
}

const BuiltinType<SimpleMeta, CType> metaclass{"_ctypes.PyCSimpleType", type_for<CType>, define_simple_metaclass};
const BuiltinType<Simple, CData> simple_type{"_ctypes._SimpleCData", type_for<CData>, define_simple};
const BuiltinType<PreparedArgument> prepared_type{"_ctypes.CArgObject", define_prepared};

}  // namespace

New<PreparedArgument> prepare_address(Context& cx, char code, const void* address, Value source) {
    Ref<PreparedArgument> prepared = TRY(make<PreparedArgument>(cx));
    prepared->code = code;
    prepared->source = source;
    store_address(prepared->value, address);
    return prepared;
}

}  // namespace skerry::py::ctypes
