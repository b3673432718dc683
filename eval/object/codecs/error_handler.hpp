// How a codec deals with what it cannot encode or decode.
#pragma once

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

// Serves one run of a codec, with one exception object for all its errors.
class CodecErrors {
public:
    CodecErrors(Context& cx, std::string_view encoding, std::string_view errors)
        : cx_(cx), encoding_(encoding), errors_(errors) {}

    // Appends the replacement for the bytes from `start` to `end`, and gives the position at which to go on.
    Result<Size> on_decode(std::string_view bytes, Size start, Size end, std::string_view reason, StrBuilder& output);
    // Gives a str or bytes, and moves `end` to the position at which to go on.
    New<> on_encode(Str& text, Size start, Size& end, std::string_view reason);
    // Where a run of characters that cannot be encoded should be cut, so that an error does not blame escaped bytes.
    [[nodiscard]] Size end_of_fault(const Str& text, Size start, Size end) const;
    // Raises the last error after all.
    Raised refuse() { return raise_object(cx_, error_); }

    // A position past 64 bits is then out of bounds, and not an overflow, as in CPython's East Asian codecs.
    bool clamps_positions = false;

private:
    Status prepare_error(Type& type, Value object, Size start, Size end, std::string_view reason);
    New<> consult(Type& type, Value object, Size length, Size start, Size& end, std::string_view reason);

    Context& cx_;
    std::string_view encoding_;
    std::string_view errors_;
    Ref<CodecError> error_;
    Ref<> handler_;
    Ref<> original_;
};

// codecs.register_error
Status register_error_handler(Context& cx, Str& name, Value handler);

// Encodes character by character. `Result<bool> put(char32_t, Vector<char>&)` says whether it could. A run of
// characters that it refuses is one error, and a str that replaces them is encoded in its turn.
template <class Put>
New<Bytes> encode_each(Context& cx, Str& text, std::string_view encoding, std::string_view errors,
                       std::string_view reason, Put put) {
    constexpr Size spare_room = 8;
    Vector<char> output;
    TRY(output.reserve(cx, text.length + spare_room));
    CodecErrors handler(cx, encoding, errors);
    for (Size position = 0; position < text.length;) {
        const Size start = position;
        ++position;
        if (TRY(put(text[start], output))) continue;

        // The character that ends the run is written by being tried, so it is taken back.
        const Size written = output.size();
        while (position < text.length && !TRY(put(text[position], output))) ++position;
        output.set_size(written);
        position = handler.end_of_fault(text, start, position);

        const Ref<> replacement = TRY(handler.on_encode(text, start, position, reason));
        if (const Bytes* bytes = cast<Bytes>(replacement)) {
            TRY(output.append(cx, bytes->data, bytes->size));
            continue;
        }
        const Str& characters = replacement.as<Str>();
        if (encoding == "utf-8" && !characters.ascii) return handler.refuse();
        for (Size index = 0; index < characters.length; ++index) {
            if (!TRY(put(characters[index], output))) return handler.refuse();
        }
    }
    return make_bytes(cx, {output.begin(), output.end()});
}

}  // namespace skerry::py
