// A conversion is `%[(key)][flags][width][.precision][length]type`. Bytes are formatted as the Latin-1 text with the
// same numbers.
#include "eval/object/text/percent_format.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

bool is_one_of(char32_t character, std::u32string_view choices) {
    return choices.find(character) != std::u32string_view::npos;
}

bool is_bytes_or_bytearray(Value value) { return is<Bytes>(value) || is<ByteArray>(value); }

class Formatter {
public:
    Formatter(Context& cx, Str& pattern, Value arguments, bool for_bytes)
        : cx_(cx), pattern_(pattern), given_(arguments), for_bytes_(for_bytes) {
        unused_ = is<Tuple>(given_) ? given_.as<Tuple>().values() : Values(&given_, 1);
        const bool is_sequence = is<Tuple>(given_) || is<Str>(given_) || (for_bytes && is_bytes_or_bytearray(given_));
        is_mapping_ = !is_sequence && type_of(given_).slots.get_item != nullptr;
    }

    New<Str> run() {
        StrBuilder result(cx_);
        while (position_ < pattern_.length) {
            const Size start = position_;
            while (position_ < pattern_.length && pattern_[position_] != '%') ++position_;
            TRY(result.append(pattern_, start, position_));
            if (!take('%')) break;
            const bool is_escaped = take('%');
            if (is_escaped) {
                TRY(result.append('%'));
                continue;
            }
            TRY(check_interrupts(cx_));
            const auto converted = TRY(keyed_conversion());
            TRY(result.append(*converted));
        }
        if (!unused_.empty() && !is_mapping_) {
            return raise<TypeError>(cx_, "not all arguments converted during {} formatting",
                                    for_bytes_ ? "bytes" : "string");
        }
        return result.finish();
    }

private:
    bool take(char32_t wanted) {
        const bool found = position_ < pattern_.length && pattern_[position_] == wanted;
        if (found) ++position_;
        return found;
    }

    Result<Value> next_argument() {
        if (unused_.empty()) return raise<TypeError>(cx_, "not enough arguments for format string");
        const Value argument = unused_[0];
        unused_ = unused_.after(1);
        return argument;
    }

    // Makes the mapping's item the only argument. The key may hold balanced parentheses.
    Status take_key() {
        if (!is_mapping_) return raise<TypeError>(cx_, "format requires a mapping");
        const Size start = position_;
        for (int depth = 1; depth > 0; ++position_) {
            if (position_ == pattern_.length) return raise<ValueError>(cx_, "incomplete format key");
            if (pattern_[position_] == '(') ++depth;
            if (pattern_[position_] == ')') --depth;
        }
        Ref<> key = TRY(substring(cx_, pattern_, start, position_ - 1));
        if (for_bytes_) key = TRY(make_bytes(cx_, key.as<Str>().latin1()));
        keyed_ = TRY(get_item(cx_, given_, key));
        unused_ = {&keyed_, 1};
        return ok;
    }

    Result<Size> take_number(const char* what, Size largest) {
        if (take('*')) {
            const Value given = TRY(next_argument());
            if (!is_int(given)) return raise<TypeError>(cx_, "* wants int");
            const Size number = TRY(to_int64(cx_, given));
            if (number > largest || number < -largest) {
                return raise<OverflowError>(cx_, "Python int too large to convert to C int");
            }
            return number;
        }
        Size number = 0;
        for (; position_ < pattern_.length && unicode::is_ascii_digit(pattern_[position_]); ++position_) {
            const Size digit = pattern_[position_] - '0';
            if (number > (largest - digit) / 10) return raise<ValueError>(cx_, "{} too big", what);
            number = number * 10 + digit;
        }
        return number;
    }

    New<Str> keyed_conversion() {
        if (take('(')) TRY(take_key());
        if (!take_plain_type()) return conversion();
        const Value argument = TRY(next_argument());
        return to_str(cx_, argument);
    }

    // Takes the commonest conversions, which are just str() of the argument.
    bool take_plain_type() {
        if (for_bytes_ || unused_.empty()) return false;
        const Value argument = unused_[0];
        if (argument.is_small()) return take('s') || take('d');
        return is_exactly<Str>(argument) && take('s');
    }

    // Gives whether the `0` flag is among them, whose meaning depends on the type.
    bool take_flags(FormatSpec& spec) {
        bool pads_with_zeros = false;
        for (; position_ < pattern_.length; ++position_) {
            switch (pattern_[position_]) {
                case '-': spec.align = '<'; break;
                case '+': spec.sign = '+'; break;
                case '#': spec.alternate = true; break;
                case '0': pads_with_zeros = true; break;
                case ' ':
                    if (spec.sign == 0) spec.sign = ' ';
                    break;
                default: return pads_with_zeros;
            }
        }
        return pads_with_zeros;
    }

    Status take_sizes_and_type(FormatSpec& spec) {
        spec.width = TRY(take_number("width", INT64_MAX));
        if (spec.width < 0) {
            spec.align = '<';
            spec.width = -spec.width;
        }
        if (take('.')) {
            const Size precision = TRY(take_number("precision", INT32_MAX));
            spec.precision = larger(precision, 0);
        }
        // C's length modifiers mean nothing here.
        if (position_ < pattern_.length && is_one_of(pattern_[position_], U"hlL")) ++position_;
        if (position_ == pattern_.length) return raise<ValueError>(cx_, "incomplete format");
        spec.type = pattern_[position_];
        ++position_;
        return ok;
    }

    New<Str> conversion() {
        FormatSpec spec;
        const bool pads_with_zeros = take_flags(spec);
        TRY(take_sizes_and_type(spec));
        const Value value = TRY(next_argument());
        if (spec.type == 'c') {
            const Ref<Str> single = TRY(character(value));
            return pad_str(cx_, spec, *single);
        }
        if (is_one_of(spec.type, for_bytes_ ? U"srab" : U"sra")) return padded_text(spec, value);
        if (pads_with_zeros && spec.align != '<') {
            spec.fill = '0';
            spec.align = '=';
        }
        if (is_one_of(spec.type, U"diuoxX")) return integer(spec, value);
        if (is_one_of(spec.type, U"eEfFgG")) return real(spec, value);
        // CPython shows the control character just below the space as it is.
        const char32_t shown = unicode::is_between(spec.type, ' ' - 1, '~') ? spec.type : '?';
        return raise<ValueError>(cx_, "unsupported format character '{}' (0x{:x}) at index {}", latin1_character(shown),
                                 std::uint32_t{spec.type}, position_ - 1);
    }

    New<Str> real(const FormatSpec& spec, Value value) {
        Result<double> converted = to_double(cx_, value);
        if (converted.failed() && for_bytes_ && catch_error<TypeError>(cx_)) {
            return raise<TypeError>(cx_, "float argument required, not {}", type_name(value));
        }
        const double number = TRY(converted);
        return format_float(cx_, value, number, spec);
    }

    New<Str> padded_text(const FormatSpec& spec, Value value) {
        const Ref<Str> whole = TRY(text(spec.type, value));
        const Size length = spec.precision < 0 ? whole->length : smaller(spec.precision, whole->length);
        const Ref<Str> shown = TRY(substring(cx_, *whole, 0, length));
        return pad_str(cx_, spec, *shown);
    }

    New<Str> text(char32_t type, Value value) {
        if (type == 'a' || (type == 'r' && for_bytes_)) return to_ascii(cx_, value);
        if (!for_bytes_) return type == 'r' ? to_repr(cx_, value) : to_str(cx_, value);
        if (!has_buffer(value) && type_of(value).lookup(cx_, "__bytes__"_name).empty()) {
            return raise<TypeError>(cx_,
                                    "%b requires a bytes-like object, or an object that implements __bytes__, not '{}'",
                                    type_name(value));
        }
        const Ref<Bytes> bytes = TRY(to_bytes(cx_, value));
        return decode_latin1(cx_, bytes->view());
    }

    New<Str> character(Value value) {
        if (for_bytes_ && is_bytes_or_bytearray(value)) {
            Ref<Str> single = TRY(text('s', value));
            if (single->length == 1) return single;
        }
        if (!for_bytes_ && is<Str>(value) && value.as<Str>().length == 1) return value.as<Str>();
        if (!has_index(value)) {
            return raise<TypeError>(
                cx_, for_bytes_ ? "%c requires an integer in range(256) or a single byte" : "%c requires int or char");
        }
        const Size code = TRY(to_clamped_size(cx_, value));
        const Size largest = for_bytes_ ? unicode::largest_latin1 : unicode::largest;
        if (code >= 0 && code <= largest) return make_character(cx_, code);
        return raise<OverflowError>(cx_, "%c arg not in range({})", for_bytes_ ? "256" : "0x110000");
    }

    // The decimal types also take a number that is not whole, and cut off its fraction.
    New<> whole_number(char32_t type, Value value, bool is_decimal) {
        if (is_int(value)) return value;
        const Slots& slots = type_of(value).slots;
        const bool truncates = is_decimal && (slots.to_int != nullptr || slots.to_float != nullptr);
        New<> converted = truncates ? to_int(cx_, value) : to_index(cx_, value);
        if (!converted.failed() || !catch_error<TypeError>(cx_)) return converted;
        const char32_t named_type = for_bytes_ && type == 'i' ? 'd' : type;
        return raise<TypeError>(cx_, "%{} format: {} is required, not {}", latin1_character(named_type),
                                is_decimal ? "a real number" : "an integer", type_name(value));
    }

    New<Str> integer(FormatSpec spec, Value value) {
        const bool is_decimal = spec.type == 'd' || spec.type == 'i' || spec.type == 'u';
        const Ref<> number = TRY(whole_number(spec.type, value, is_decimal));
        if (is_decimal) spec.type = 'd';
        if (spec.precision < 0) return format_int(cx_, number, spec);

        // The precision is the least number of digits, so they are padded with zeros before the field is padded.
        if (spec.precision > INT32_MAX - 4) return raise<OverflowError>(cx_, "precision too large");
        const bool negative = int_sign(number) < 0;
        const Size sign_size = negative ? 1 : 0;
        const FormatSpec zero_padded{.fill = '0', .align = '=', .width = spec.precision + sign_size, .type = spec.type};
        const Ref<Str> signed_digits = TRY(format_int(cx_, number, zero_padded));
        const std::string_view digits = signed_digits->latin1().substr(sign_size);
        const char base_mark[] = {'0', static_cast<char>(spec.type)};
        const std::string_view prefix(base_mark, spec.alternate && !is_decimal ? sizeof base_mark : 0);
        return format_number(cx_, spec, {negative, prefix, digits, {}});
    }

    Context& cx_;
    Str& pattern_;
    Size position_ = 0;
    Value given_;
    Values unused_;
    Ref<> keyed_;
    bool is_mapping_;
    bool for_bytes_;
};

}  // namespace

New<Str> percent_format(Context& cx, Str& pattern, Value arguments) {
    return Formatter(cx, pattern, arguments, false).run();
}

New<Bytes> percent_format_bytes(Context& cx, std::string_view pattern, Value arguments) {
    const Ref<Str> text_pattern = TRY(decode_latin1(cx, pattern));
    const Ref<Str> formatted = TRY(Formatter(cx, *text_pattern, arguments, true).run());
    return make_bytes(cx, formatted->latin1());
}

}  // namespace skerry::py
