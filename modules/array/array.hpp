// array.array: a growable run of C scalars. They lie in a bytearray of its own, which also counts its exports.
#pragma once

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py::arrays {

constexpr std::string_view type_codes = "bBuhHiIlLqQfd";
// The type code of an array of characters, each of which is a char32_t.
constexpr char text_code = 'u';

struct Array : Object {
    // An item that has been converted, but not yet stored: converting may run Python code.
    struct Item {
        char bytes[sizeof(std::int64_t)];
    };

    [[nodiscard]] Size size() const { return bytes->size / item_size; }
    [[nodiscard]] char* at(Size index) const { return bytes->data + index * item_size; }
    [[nodiscard]] bool is_text() const { return *code == text_code; }

    Result<Item> convert(Context& cx, Value value) const;
    New<> get(Context& cx, Size index) const;
    // The bounds count items. The contents lie elsewhere.
    Status replace(Context& cx, Size start, Size stop, std::string_view contents) const;

    Ref<ByteArray> bytes;
    Size item_size = 1;
    char code[2] = {};  // as a C string
};

New<Array> make_array(Context& cx, Type& type, char code, std::string_view contents = {});
// An exact array with the model's type code.
New<Array> array_like(Context& cx, const Array& model, std::string_view contents);

// The slots for `array[key]`. An empty value deletes.
New<> subscript(Context& cx, Array& self, Value key);
Status assign(Context& cx, Array& self, Value key, Value value);

}  // namespace skerry::py::arrays
