// UnicodeEncodeError and UnicodeDecodeError, which take (encoding, object, start, end, reason), and
// UnicodeTranslateError, which takes the same without the encoding.
#include "eval/object/exceptions/base_exception.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status require_str(Context& cx, const Args& args, Size index) {
    if (is<Str>(args.values[index])) return ok;
    return raise<TypeError>(cx, "argument {} must be str, not {}", index + 1, type_name(args.values[index]));
}

Status initialize(Context& cx, CodecError& self, const Args& args) {
    TRY(initialize_exception(cx, self, args));
    const bool decodes = is<UnicodeDecodeError>(self);
    const bool has_encoding = !is<UnicodeTranslateError>(self);
    const Size object_index = has_encoding ? 1 : 0;
    const Size reason_index = object_index + 3;
    const Size count = reason_index + 1;
    if (args.count != count) {
        return raise<TypeError>(cx, "function takes exactly {} arguments ({} given)", count, args.count);
    }
    TRY(require_str(cx, args, 0));
    if (!decodes) TRY(require_str(cx, args, object_index));
    TRY(require_str(cx, args, reason_index));
    self.start = TRY(to_int64(cx, args.values[object_index + 1]));
    self.end = TRY(to_int64(cx, args.values[object_index + 2]));
    Ref<> object = args.values[object_index];
    if (decodes && !is<Bytes>(object)) {
        const Buffer buffer = TRY(Buffer::of(cx, object));
        object = TRY(make_bytes(cx, buffer.view()));
    }
    if (has_encoding) self.encoding = args.values[0];
    self.object = object;
    self.reason = args.values[reason_index];
    return ok;
}

// Python code may have assigned anything to `object`.
Size length_if_text(Value object) {
    if (is<Str>(object)) return object.as<Str>().length;
    if (is<Bytes>(object)) return object.as<Bytes>().size;
    return 0;
}

// "byte 0xff" or "character '\xe9'".
New<Str> describe_item(Context& cx, Value object, Size index) {
    if (is<Bytes>(object)) {
        const auto byte = static_cast<unsigned char>(object.as<Bytes>().data[index]);
        return format_str(cx, "byte 0x{:x}{:x}", byte / 16, byte % 16);
    }
    StrBuilder text(cx);
    TRY(text.append("character '"));
    TRY(text.append_escape(object.as<Str>()[index]));
    TRY(text.append('\''));
    return text.finish();
}

// Shows the culprit itself where it is one item that lies within the object.
New<Str> describe_place(Context& cx, const CodecError& self) {
    const bool is_one_item = self.start >= 0 && self.start < length_if_text(self.object) && self.end == self.start + 1;
    if (is_one_item) {
        const Ref<Str> item = TRY(describe_item(cx, self.object, self.start));
        return format_str(cx, "{} in position {}", *item, self.start);
    }
    const char* const items = is<UnicodeDecodeError>(self) ? "bytes" : "characters";
    const Size last = larger(self.end, INT64_MIN + 1) - 1;
    return format_str(cx, "{} in position {}-{}", items, self.start, last);
}

New<Str> describe(Context& cx, CodecError& self) {
    if (self.object.empty()) return ""_name;
    const Ref<> encoding = self.encoding.or_none();
    const Ref<> reason = self.reason.or_none();
    const Ref<Str> place = TRY(describe_place(cx, self));
    if (is<UnicodeTranslateError>(self)) return format_str(cx, "can't translate {}: {}", *place, StrOf{reason});
    const char* const action = is<UnicodeDecodeError>(self) ? "decode" : "encode";
    return format_str(cx, "'{}' codec can't {} {}: {}", StrOf{encoding}, action, *place, StrOf{reason});
}

void define_codec_error(TypeBuilder& type) {
    define_exception_with_fields(type);
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.str = slot<describe>;
    type.writable_field("encoding", &CodecError::encoding);
    type.writable_field("object", &CodecError::object);
    type.writable_field("reason", &CodecError::reason);
    type.writable_field("start", &CodecError::start);
    type.writable_field("end", &CodecError::end);
}

const BuiltinType<UnicodeEncodeError> encode_error_type{"UnicodeEncodeError", type_for<UnicodeError>,
                                                        define_codec_error};
const BuiltinType<UnicodeDecodeError> decode_error_type{"UnicodeDecodeError", type_for<UnicodeError>,
                                                        define_codec_error};
const BuiltinType<UnicodeTranslateError> translate_error_type{"UnicodeTranslateError", type_for<UnicodeError>,
                                                              define_codec_error};

}  // namespace
}  // namespace skerry::py
