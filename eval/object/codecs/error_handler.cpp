#include "eval/object/codecs/error_handler.hpp"

#include "eval/object/codecs/builtin_handlers.hpp"

namespace skerry::py {
namespace {

struct Handlers {
    Ref<Dict> registered;
};

// Whether a handler's answer is a replacement and a position.
bool is_valid_answer(Value answer, bool encoding) {
    const Tuple* pair = cast<Tuple>(answer);
    if (pair == nullptr || pair->size != 2) return false;
    const Value replacement = (*pair)[0];
    const bool is_text = is<Str>(replacement) || (encoding && is<Bytes>(replacement));
    return is_text && is_int((*pair)[1]);
}

}  // namespace

Status register_error_handler(Context& cx, Str& name, Value handler) {
    if (!is_callable(handler)) return raise<TypeError>(cx, "handler must be callable");
    Ref<Dict>& registered = cx.interpreter.state<Handlers>().registered;
    if (registered.empty()) registered = TRY(make<Dict>(cx));
    return registered->set(cx, name, handler);
}

New<> lookup_error_handler(Context& cx, std::string_view name) {
    const Ref<Str> key = TRY(make_str(cx, name.empty() ? "strict" : name));
    const Ref<Dict>& registered = cx.interpreter.state<Handlers>().registered;
    Value handler = registered.empty() ? Value() : registered->get_name(*key);
    if (handler.empty()) handler = find_builtin_handler(*key);
    if (handler.empty()) return raise<LookupError>(cx, "unknown error handler name '{}'", name);
    return handler;
}

// `object` is read only for the first error.
Status CodecErrors::prepare_error(Type& type, Value object, Size start, Size end, std::string_view reason) {
    if (error_.empty()) {
        handler_ = TRY(lookup_error_handler(cx_, errors_));
        error_ = TRY(make_codec_error(cx_, type, encoding_, object, start, end, reason));
        original_ = error_->object;
    }
    error_->start = start;
    error_->end = end;
    error_->reason = TRY(make_str(cx_, reason));
    return ok;
}

New<> CodecErrors::consult(Type& type, Value object, Size length, Size start, Size& end, std::string_view reason) {
    TRY(prepare_error(type, object, start, end, reason));
    const Ref<> answer = TRY(call(cx_, handler_, error_));
    const bool encoding = &type == &type_for<UnicodeEncodeError>;
    if (!is_valid_answer(answer, encoding)) {
        if (encoding) return raise<TypeError>(cx_, "encoding error handler must return (str/bytes, int) tuple");
        return raise<TypeError>(cx_, "decoding error handler must return (str, int) tuple");
    }
    const Tuple& pair = answer.as<Tuple>();
    end = TRY(clamps_positions ? to_clamped_size(cx_, pair[1]) : to_int64(cx_, pair[1]));
    const bool is_input_replaced = !is<Bytes>(error_->object) || error_->object != original_;
    if (!encoding && is_input_replaced) {
        return raise<TypeError>(cx_, "a decoding error handler may not replace the input");
    }
    if (end < 0) end += length;
    if (end < 0 || end > length) return raise<IndexError>(cx_, "position {} from error handler out of bounds", end);
    return pair[0];
}

Size CodecErrors::end_of_fault(const Str& text, Size start, Size end) const {
    constexpr char32_t first_escaped_byte = 0xdc80;
    constexpr char32_t last_escaped_byte = 0xdcff;
    if (errors_ != "surrogateescape") return end;
    Size stop = start;
    while (stop < end && text[stop] >= first_escaped_byte && text[stop] <= last_escaped_byte) ++stop;
    return stop > start ? stop : end;
}

Result<Size> CodecErrors::on_decode(std::string_view bytes, Size start, Size end, std::string_view reason,
                                    StrBuilder& output) {
    Ref<> object;
    if (error_.empty()) object = TRY(make_bytes(cx_, bytes));
    const Ref<> replacement = TRY(consult(type_for<UnicodeDecodeError>, object, std::ssize(bytes), start, end, reason));
    TRY(output.append(replacement.as<Str>()));
    return end;
}

New<> CodecErrors::on_encode(Str& text, Size start, Size& end, std::string_view reason) {
    return consult(type_for<UnicodeEncodeError>, text, text.length, start, end, reason);
}

}  // namespace skerry::py
