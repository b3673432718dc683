#include "eval/object/codecs/error_handler.hpp"

#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct Handlers {
    Ref<Dict> registered;
};
struct BuiltinHandlers;

// The part of an error's object that is at fault.
struct Fault {
    static Result<Fault> of(Context& cx, Value value, bool takes_decoding) {
        const bool decoding = is<UnicodeDecodeError>(value);
        if (decoding ? !takes_decoding : !is<UnicodeEncodeError>(value) && !is<UnicodeTranslateError>(value)) {
            return raise<TypeError>(cx, "don't know how to handle {} in error callback", type_name(value));
        }
        const auto& error = value.as<CodecError>();
        if (decoding ? !is<Bytes>(error.object) : !is<Str>(error.object))
            return raise<TypeError>(cx, "object attribute must be {}", decoding ? "bytes" : "unicode");
        const Size length = decoding ? error.object.as<Bytes>().size : error.object.as<Str>().length;
        return Fault{error.object, larger(smaller(error.start, length - 1), 0), smaller(larger(error.end, 1), length),
                     decoding};
    }
    char32_t operator[](Size index) const {
        return decoding ? object.as<Bytes>().data[index] & 0xff : object.as<Str>()[index];
    }

    Ref<> object;
    Size start;
    Size end;
    bool decoding;
};

template <bool takes_decoding, Status (*write)(Context&, StrBuilder&, char32_t)>
New<> replace_each(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, takes_decoding));
    StrBuilder text(cx);
    for (Size index = fault.start; index < fault.end; ++index) TRY(write(cx, text, fault[index]));
    return pack(cx, text.finish(), fault.end);
}

Status write_nothing(Context& /*cx*/, StrBuilder& /*text*/, char32_t /*c*/) { return ok; }
Status write_escape(Context& /*cx*/, StrBuilder& text, char32_t c) { return text.append_escape(c); }
Status write_reference(Context& cx, StrBuilder& text, char32_t c) {
    return text.append(*TRY(format_str(cx, "&#{};", c + 0)));
}
Status write_name(Context& cx, StrBuilder& text, char32_t c) {
    char room[unicode::name_capacity];
    const std::string_view name = unicode::name_of(c, room);
    return name.empty() ? text.append_escape(c) : text.append(*TRY(format_str(cx, "\\N{{}}", name)));
}

New<> replace_with_mark(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, true));
    StrBuilder text(cx);
    TRY(text.append_repeated(is<UnicodeEncodeError>(error) ? '?' : 0xfffd,
                             fault.decoding ? 1 : fault.end - fault.start));
    return pack(cx, text.finish(), fault.end);
}

New<> escape_surrogates(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, true));
    StrBuilder text(cx);
    Size index = fault.start;
    for (; index < fault.end && fault[index] - (fault.decoding ? 0x80 : 0xdc80) < 0x80; ++index)
        TRY(text.append(fault[index] ^ 0xdc00));
    if (index == fault.start || (!fault.decoding && index < fault.end)) return raise_object(cx, error);
    return fault.decoding ? pack(cx, text.finish(), index)
                          : pack(cx, make_bytes(cx, TRY(text.finish())->latin1()), index);
}

New<> pass_surrogates(Context& cx, Value error) {
    const Fault fault = TRY(Fault::of(cx, error, true));
    const Ref<Str> name = TRY(to_str(cx, Ref<>(error.as<CodecError>().encoding.or_none())));
    const std::string_view encoding = name->ascii ? name->latin1() : "";
    const int unit = encoding.starts_with("utf-16") ? 2 : encoding.starts_with("utf-32") ? 4 : 3;
    if (unit == 3 && classify_encoding(encoding) != NativeEncoding::utf8) return raise_object(cx, error);
    const auto shift = [&](int index) { return 8 * (encoding.ends_with("be") ? unit - 1 - index : index); };
    if (fault.decoding) {
        const std::string_view rest = fault.object.as<Bytes>().view().substr(fault.start);
        if (static_cast<Size>(rest.size()) < unit) return raise_object(cx, error);
        const char* position = rest.data();
        char32_t c = unit == 3 ? unicode::decode_utf8(position, rest.end()) : 0;
        for (int index = 0; unit != 3 && index < unit; ++index) c |= fault[fault.start + index] << shift(index);
        return unicode::is_surrogate(c) ? New<>(pack(cx, make_character(cx, c), fault.start + unit))
                                        : raise_object(cx, error);
    }
    const Ref<Bytes> bytes = TRY(allocate_bytes(cx, larger(fault.end - fault.start, 0) * unit));
    for (Size at = fault.start; at < fault.end; ++at) {
        if (!unicode::is_surrogate(fault[at])) return raise_object(cx, error);
        char* target = bytes->data + (at - fault.start) * unit;
        if (unit == 3) unicode::encode_utf8(fault[at], target);
        for (int index = 0; unit != 3 && index < unit; ++index)
            target[index] = static_cast<char>(fault[at] >> shift(index));
    }
    return pack(cx, bytes, fault.end);
}

const BuiltinType<BuiltinHandlers, Object> handlers_type{
    "_codecs._handlers", [](TypeBuilder& type) {
        type.static_method("strict(error, /)", [](Context& cx, Value error) {
            return is<BaseException>(error) ? raise_object(cx, error)
                                            : raise<TypeError>(cx, "codec must pass exception instance");
        });
        type.static_method("ignore(error, /)", replace_each<true, write_nothing>);
        type.static_method("replace(error, /)", replace_with_mark);
        type.static_method("backslashreplace(error, /)", replace_each<true, write_escape>);
        type.static_method("xmlcharrefreplace(error, /)", replace_each<false, write_reference>);
        type.static_method("namereplace(error, /)", replace_each<false, write_name>);
        type.static_method("surrogateescape(error, /)", escape_surrogates);
        type.static_method("surrogatepass(error, /)", pass_surrogates);
    }};

const BuiltinModule codecs_module{
    "_codecs", [](ModuleBuilder& module) {
        module.function("lookup_error(name, /)", lookup_error_handler);
        module.function("register_error(errors, handler, /)", [](Context& cx, Str& name, Value handler) -> Status {
            if (!is_callable(handler)) return raise<TypeError>(cx, "handler must be callable");
            Ref<Dict>& registered = cx.interpreter.state<Handlers>().registered;
            if (registered.empty()) registered = TRY(make<Dict>(cx));
            return registered->set(cx, name, handler);
        });
    }};

}  // namespace

New<> lookup_error_handler(Context& cx, std::string_view name) {
    const Ref<Str> key = TRY(make_str(cx, name.empty() ? "strict" : name));
    const Ref<Dict>& registered = cx.interpreter.state<Handlers>().registered;
    if (!registered.empty() && !registered->get_name(*key).empty()) return registered->get_name(*key);
    const Value builtin = type_for<BuiltinHandlers>.dict->get_name(*key);
    return is<NativeFunction>(builtin) ? New<>(builtin)
                                       : raise<LookupError>(cx, "unknown error handler name '{}'", name);
}

New<> CodecErrors::consult(Type& type, Value object, Size length, Size start, Size& end, std::string_view reason) {
    if (error_.empty()) {
        handler_ = TRY(lookup_error_handler(cx_, errors_));
        error_ = TRY(make_codec_error(cx_, type, encoding_, object, start, end, reason));
    }
    if (original_.empty()) original_ = error_->object;
    error_->start = start;
    error_->end = end;
    error_->reason = TRY(make_str(cx_, reason));
    const Ref<> answer = TRY(call(cx_, handler_, error_));
    const bool encoding = &type == &type_for<UnicodeEncodeError>;
    const Tuple* pair = cast<Tuple>(answer);
    if (pair == nullptr || pair->size != 2 || !(is<Str>((*pair)[0]) || (encoding && is<Bytes>((*pair)[0]))) ||
        !is_int((*pair)[1])) {
        return raise<TypeError>(cx_, encoding ? "encoding error handler must return (str/bytes, int) tuple"
                                              : "decoding error handler must return (str, int) tuple");
    }
    end = TRY(to_int64(cx_, (*pair)[1]));
    if (!encoding && (!is<Bytes>(error_->object) || error_->object != original_))
        return raise<TypeError>(cx_, "a decoding error handler may not replace the input");
    if (end < 0) end += length;
    if (end < 0 || end > length) return raise<IndexError>(cx_, "position {} from error handler out of bounds", end);
    return (*pair)[0];
}

Result<Size> CodecErrors::on_decode(std::string_view bytes, Size start, Size end, std::string_view reason,
                                    StrBuilder& output) {
    const Ref<> object = error_.empty() ? Ref<>(TRY(make_bytes(cx_, bytes))) : Ref<>();
    TRY(output.append(
        TRY(consult(type_for<UnicodeDecodeError>, object, static_cast<Size>(bytes.size()), start, end, reason))
            .as<Str>()));
    return end;
}

New<> CodecErrors::on_encode(Str& text, Size start, Size& end, std::string_view reason) {
    return consult(type_for<UnicodeEncodeError>, text, text.length, start, end, reason);
}

}  // namespace skerry::py
