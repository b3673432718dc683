// The objects of `_ctypes`. A class such as `c_int` or `Point * 3` is a CType, which says how a C value is laid out.
// Its instances are CData, each of which owns such a value or shows part of somebody else's memory.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"
#include "modules/ctypes/scalars.hpp"

namespace skerry::py::ctypes {

// The abstract bases, which are all laid out as CData, and their metaclasses, which are laid out as CType.
struct Simple;
struct Array;
struct Pointer;
struct Structure;
struct Union;
struct SimpleMeta;
struct ArrayMeta;
struct PointerMeta;
struct StructureMeta;
struct UnionMeta;
struct FunctionMeta;

struct ArgumentError;

enum class Kind : std::uint8_t { abstract, simple, array, pointer, record, function };

enum FunctionFlag : std::uint8_t {
    FUNCFLAG_CDECL = 1,
    FUNCFLAG_PYTHONAPI = 4,
    FUNCFLAG_USE_ERRNO = 8,
    FUNCFLAG_USE_LASTERROR = 16,
};

// What a function takes and gives. An empty part is not declared.
struct Prototype {
    void visit(Visitor& visit) { visit(argument_types, converters, result_type, result_check); }

    Ref<Tuple> argument_types;
    Ref<Tuple> converters;  // the `from_param` of each
    Ref<> result_type;      // None for void
    Ref<> result_check;     // its `_check_retval_`
};

// What each byte of a small value holds, which decides the registers that pass it.
struct ByteUses {
    enum Use : std::uint8_t { integer = 1, float32 = 2, float64 = 4, long_double = 8 };
    static constexpr Size most_in_registers = 64;

    void include(const ByteUses& part, Size offset) {
        for (Size index = offset; index < most_in_registers; ++index) bytes[index] |= part.bytes[index - offset];
        is_misaligned = is_misaligned || part.is_misaligned || offset % larger(part.natural_alignment, 1) != 0;
        natural_alignment = larger(natural_alignment, part.natural_alignment);
    }

    std::array<std::uint8_t, most_in_registers> bytes;
    Size natural_alignment;  // whatever `_pack_` says
    bool is_misaligned;
};

class PassedRecord;

// Whatever makes a class leaves the fields that follow a Class as zeros, so that must be how an abstract one looks.
struct CType : Class {
    void visit(Visitor& visit) {
        Class::visit(visit);
        visit(element, field_names, array_types);
        prototype.visit(visit);
    }
    [[nodiscard]] bool is_simple(char wanted) const { return kind == Kind::simple && scalar.code == wanted; }
    // Whether its values reach Python code as ints, bytes and so on. Those of a subclass of `c_int` do not.
    [[nodiscard]] bool unwraps() const { return kind == Kind::simple && base == &type_for<Simple>; }

    Kind kind;
    bool is_final;     // it has been used, so `_fields_` may no longer be set
    bool has_pointer;  // so it cannot be pickled
    Scalar scalar;     // of a simple type
    Size size;
    Size alignment;
    Size length;         // how many parts it has
    Ref<CType> element;  // of an array or pointer; empty for a pointer that is not complete yet
    Ref<Tuple> field_names;
    Prototype prototype;
    Size function_flags;

    // As a buffer: the innermost items of an array, and its dimensions.
    Ref<Bytes> format;
    Size item_size;
    Vector<Size> shape;

    ByteUses uses;
    std::shared_ptr<PassedRecord> passed;  // made when first needed

    Ref<Dict> array_types;  // weak references to the arrays of this type, by length
    Size array_types_swept;
};

struct CData : Object {
    void visit(Visitor& visit) { visit(base, kept, exporter); }
    [[nodiscard]] CType& layout() const { return *static_cast<CType*>(type); }
    [[nodiscard]] char* target() const { return load_address(data); }

    char* data = nullptr;
    Size size = 0;
    Ref<CData> base;  // what this is a part of, or was reached through
    Size index = 0;   // among the parts of that
    // What the C value points to, and so must outlive it. Only an object with no base keeps any.
    Ref<> kept;
    bool keeps_by_place = false;  // `kept` is a dict, whose keys say which part needs each
    bool owns_memory = false;
    Ref<> exporter;  // from `from_buffer`
    Vector<char> storage;
    alignas(std::int64_t) char own_room[16] = {};
};

struct FunctionPointer : CData {
    void visit(Visitor& visit) {
        CData::visit(visit);
        own.visit(visit);
        visit(given_argument_types, error_check, parameters);
    }

    Prototype own;  // each part takes the place of the class's
    Ref<> given_argument_types;
    Ref<> error_check;
    Ref<Tuple> parameters;  // the `paramflags`
};

// What `byref` and `from_param` give: a C value that is ready to be passed.
struct PreparedArgument : Object {
    void visit(Visitor& visit) { visit(source); }

    char code = 0;
    Ref<> source;  // what the value points into
    ScalarBytes value = {};
};

// types.cpp

// Null for anything but a class that has a layout.
CType* ctype_of(Value type);
// The same, but TypeError.
Result<CType*> require_ctype(Context& cx, Value type);
// `type.__new__`, and then `lay_out` unless a more derived metaclass has seen to that.
New<> create_ctype(Context& cx, Type& metaclass, const Args& args, Status (*lay_out)(Context&, CType&));
template <Status (*lay_out)(Context&, CType&)>
void define_metaclass(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", [](Context& cx, Type& metaclass, const Args& args) {
        return create_ctype(cx, metaclass, args, lay_out);
    });
}
// For the definition of an abstract base.
void define_base(TypeBuilder& type, Type& metaclass);
// Sets all that follows from a type being one scalar.
void lay_out_scalar(CType& type, Kind kind, Scalar scalar);
Status set_format(Context& cx, CType& type, std::string_view format);
// The format of the whole, dimensions and all.
std::string whole_format(const CType& type);
// `from_param` for a type that takes only its own instances.
New<> instance_from_param(Context& cx, Type& type, Value value);
// Calls `convert` on the `_as_parameter_` of the value. Empty if it has none.
New<> convert_stand_in(Context& cx, Type& type, Value value, New<> (*convert)(Context&, Type&, Value));

// The recipe that a rule in _skerry/crossing_ctypes.py gives for the object.
New<> crossing_recipe(Context& cx, std::string_view rule, Value object);
// A symbol of a CDLL. Raises `error` if there is none.
Result<char*> find_symbol(Context& cx, Value library, const char* name, Type& error);

// data.cpp

// An instance that owns its memory, which starts as zeros.
New<CData> make_data(Context& cx, CType& type);
// An instance over other memory. `base` may be null.
New<CData> make_data_at(Context& cx, CType& type, char* address, CData* base = nullptr, Size index = 0);
// Keeps the value alive for the part of `holder` with this index. It may be empty.
Status keep_alive(Context& cx, CData& holder, Size index, Value value);
// All that is kept alive for this object, as one value, which may be empty.
New<> kept_by(Context& cx, CData& holder);
// A field or item of `whole`, which lies at the address.
New<> get_part(Context& cx, CData& whole, Size index, CType& type, char* address);
Status set_part(Context& cx, CData& whole, Size index, CType& type, char* address, Value value);
Status resize_data(Context& cx, CData& self, Size size);
// The dimensions of a CData as a buffer, for memoryview. Null for other objects.
const Vector<Size>* buffer_shape(Value exporter);

// simple.cpp

New<PreparedArgument> prepare_address(Context& cx, char code, const void* address, Value source);

// arrays.cpp

New<> array_type_of(Context& cx, Value element, Size length);
// What an array of `c_char` or `c_wchar` holds before its first zero.
New<> load_text(Context& cx, const CType& element, const char* address, Size size);
// `count` items of an array or of what a pointer points to: bytes, a str or a list.
New<> load_items(Context& cx, CData& whole, char* first, SliceBounds bounds, Size count);

// pointers.cpp

Result<Dict*> pointer_types(Context& cx);
New<> pointer_type_of(Context& cx, Value target);
New<> cast_to(Context& cx, void* address, Value source, Value type);

}  // namespace skerry::py::ctypes
