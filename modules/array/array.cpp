#include "modules/array/array.hpp"

#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py::arrays {
namespace {

Status check_resizable(Context& cx, const Array& self) {
    if (self.bytes->exports > 0) take_back_loan(cx, self);
    if (self.bytes->exports > 0) return raise<BufferError>(cx, "cannot resize an array that is exporting buffers");
    return ok;
}

Raised raise_bad_key(Context& cx) { return raise<TypeError>(cx, "array indices must be integers"); }

New<> slice_array(Context& cx, const Array& self, const Slice& slice) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    const Size count = bounds.fit(self.size());
    Ref<Array> part = TRY(array_like(cx, self, {}));
    TRY(part->bytes->resize(cx, count * self.item_size));
    for (Size index = 0; index < count; ++index)
        std::memcpy(part->at(index), self.at(bounds.at(index)), self.item_size);
    return part;
}

Status assign_item(Context& cx, Array& self, Value key, Value value) {
    const Size given = TRY(to_subscript(cx, key));
    const Array::Item item = value.empty() ? Array::Item{} : TRY(self.convert(cx, value));
    const Size index = TRY(fit_index(cx, given, self.size(), "array assignment index"));
    const Size length = value.empty() ? 0 : self.item_size;
    return self.replace(cx, index, index + 1, {item.bytes, item.bytes + length});
}

Status delete_extended(Context& cx, Array& self, SliceBounds bounds, Size count) {
    if (count == 0) return ok;
    TRY(check_resizable(cx, self));
    const SliceBounds doomed = bounds.ascending(count);
    Size removed = 0;
    for (Size index = doomed.start; index < self.size(); ++index) {
        if (removed < count && index == doomed.at(removed)) {
            ++removed;
        } else {
            std::memmove(self.at(index - removed), self.at(index), self.item_size);
        }
    }
    return self.replace(cx, self.size() - count, self.size(), {});
}

// What is assigned to a slice. It is a copy, since an array may be assigned to a part of itself.
New<Array> copy_assigned(Context& cx, const Array& self, Value value) {
    if (value.empty()) return array_like(cx, self, "");
    if (!is<Array>(value))
        return raise<TypeError>(cx, "can only assign array (not \"{}\") to array slice", type_name(value));
    const auto& source = value.as<Array>();
    if (*source.code != *self.code) return raise<TypeError>(cx, "bad argument type for built-in operation");
    return array_like(cx, self, source.bytes->view());
}

Status assign_slice(Context& cx, Array& self, const Slice& slice, Value value) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    const Size count = bounds.fit(self.size());
    const Ref<Array> source = TRY(copy_assigned(cx, self, value));
    if (bounds.step == 1) return self.replace(cx, bounds.start, bounds.start + count, source->bytes->view());
    if (source->size() == 0) return delete_extended(cx, self, bounds, count);
    if (source->size() != count) {
        return raise<ValueError>(cx, "attempt to assign array of size {} to extended slice of size {}", source->size(),
                                 count);
    }
    for (Size index = 0; index < count; ++index)
        std::memcpy(self.at(bounds.at(index)), source->at(index), self.item_size);
    return ok;
}

}  // namespace

Result<Array::Item> Array::convert(Context& cx, Value value) const {
    Item item{};
    if (!is_text()) {
        TRY(store_scalar(cx, *code, item.bytes, value));
        return item;
    }
    if (!is<Str>(value) || value.as<Str>().length != 1)
        return raise<TypeError>(cx, "array item must be unicode character");
    const char32_t character = value.as<Str>()[0];
    std::memcpy(item.bytes, &character, sizeof character);
    return item;
}

New<> Array::get(Context& cx, Size index) const {
    if (!is_text()) return load_scalar(cx, *code, at(index));
    char32_t character = 0;
    std::memcpy(&character, at(index), sizeof character);
    if (character > unicode::largest)
        return raise<ValueError>(cx, "character U+{:x} is not in range [U+0000; U+10ffff]", character);
    return make_character(cx, character);
}

Status Array::replace(Context& cx, Size start, Size stop, std::string_view contents) const {
    const bool changes_size = static_cast<Size>(contents.size()) != (stop - start) * item_size;
    if (changes_size) TRY(check_resizable(cx, *this));
    return bytes->replace(cx, start * item_size, stop * item_size, contents);
}

New<Array> make_array(Context& cx, Type& type, char code, std::string_view contents) {
    Ref<Array> made = TRY(make_as<Array>(cx, type));
    Ref<> bytes = TRY(make_byte_array(cx, contents));
    made->bytes = Ref<ByteArray>::from(std::move(bytes));
    made->item_size = code == text_code ? Size{sizeof(char32_t)} : scalar_size(code);
    *made->code = code;
    return made;
}

New<Array> array_like(Context& cx, const Array& model, std::string_view contents) {
    return make_array(cx, type_for<Array>, *model.code, contents);
}

New<> subscript(Context& cx, Array& self, Value key) {
    if (is<Slice>(key)) return slice_array(cx, self, key.as<Slice>());
    if (!has_index(key)) return raise_bad_key(cx);
    const Size given = TRY(to_subscript(cx, key));
    const Size index = TRY(fit_index(cx, given, self.size(), "array index"));
    return self.get(cx, index);
}

Status assign(Context& cx, Array& self, Value key, Value value) {
    if (has_index(key)) return assign_item(cx, self, key, value);
    if (!is<Slice>(key)) return raise_bad_key(cx);
    return assign_slice(cx, self, key.as<Slice>(), value);
}

}  // namespace skerry::py::arrays
