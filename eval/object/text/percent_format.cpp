// Bytes are formatted as the Latin-1 text with the same numbers.
#include "eval/object/text/percent_format.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/format_spec.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

class Formatter {
public:
    Formatter(Context& cx, Str& pattern, Value arguments, bool for_bytes)
        : cx_(cx), pattern_(pattern), given_(arguments), for_bytes_(for_bytes) {
        unused_ = is<Tuple>(given_) ? given_.as<Tuple>().values() : Values(&given_, 1);
        is_mapping_ = type_of(given_).slots.get_item != nullptr && !is<Tuple>(given_) && !is<Str>(given_) &&
                      !(for_bytes && (is<Bytes>(given_) || is<ByteArray>(given_)));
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
        if (!unused_.empty() && !is_mapping_)
            return raise<TypeError>(cx_, "not all arguments converted during {} formatting",
                                    for_bytes_ ? "bytes" : "string");
        return result.finish();
    }

private:
    bool take(char32_t wanted) {
        const bool found = position_ < pattern_.length && pattern_[position_] == wanted;
        position_ += found ? 1 : 0;
        return found;
    }

    Result<Value> next_argument() {
        if (unused_.empty()) return raise<TypeError>(cx_, "not enough arguments for format string");
        return std::exchange(unused_, unused_.after(1))[0];
    }

    Status take_key() {
        if (!is_mapping_) return raise<TypeError>(cx_, "format requires a mapping");
        const Size start = position_;
        for (int depth = 1; depth > 0; ++position_) {
            if (position_ == pattern_.length) return raise<ValueError>(cx_, "incomplete format key");
            depth += pattern_[position_] == '(' ? 1 : pattern_[position_] == ')' ? -1 : 0;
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
            if (number > largest || number < -largest)
                return raise<OverflowError>(cx_, "Python int too large to convert to C int");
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
        const bool is_plain = !for_bytes_ && !unused_.empty() &&
                              (((is_exactly<Str>(unused_[0]) || unused_[0].is_small()) && take('s')) ||
                               (unused_[0].is_small() && take('d')));
        return is_plain ? to_str(cx_, TRY(next_argument())) : conversion();
    }

    New<Str> conversion() {
        FormatSpec spec;
        bool zeros = false;
        for (Size before = -1; std::exchange(before, position_) != position_;) {
            if (take('-')) spec.align = '<';
            if (take('+')) spec.sign = '+';
            if (take(' ') && spec.sign == 0) spec.sign = ' ';
            spec.alternate = take('#') || spec.alternate;
            zeros = take('0') || zeros;
        }
        spec.width = TRY(take_number("width", INT64_MAX));
        if (spec.width < 0) spec.align = '<';
        spec.width = larger(spec.width, -spec.width);
        if (take('.')) spec.precision = larger(TRY(take_number("precision", INT32_MAX)), 0);
        static_cast<void>(take('h') || take('l') || take('L'));
        if (position_ == pattern_.length) return raise<ValueError>(cx_, "incomplete format");
        spec.type = pattern_[position_++];
        const Value value = TRY(next_argument());
        const auto is_one_of = [&](std::u32string_view types) {
            return types.find(spec.type) != std::u32string_view::npos;
        };
        if (spec.type == 'c') return pad_str(cx_, spec, *TRY(character(value)));
        if (is_one_of(for_bytes_ ? U"srab" : U"sra")) {
            const Ref<Str> shown = TRY(text(spec.type, value));
            return pad_str(
                cx_, spec,
                *TRY(substring(cx_, *shown, 0,
                               spec.precision < 0 ? shown->length : smaller(spec.precision, shown->length))));
        }
        if (zeros && spec.align != '<') {
            spec.fill = '0';
            spec.align = '=';
        }
        if (is_one_of(U"diuoxX")) return integer(spec, value);
        if (is_one_of(U"eEfFgG")) {
            Result<double> number = to_double(cx_, value);
            if (number.failed() && for_bytes_ && catch_error<TypeError>(cx_))
                return raise<TypeError>(cx_, "float argument required, not {}", type_name(value));
            return format_float(cx_, value, TRY(number), spec);
        }
        return raise<ValueError>(cx_, "unsupported format character '{}' (0x{:x}) at index {}",
                                 latin1_character(spec.type - 31 < 96 ? spec.type : '?'), spec.type + 0, position_ - 1);
    }

    New<Str> text(char32_t type, Value value) {
        if (type == 'a' || (type == 'r' && for_bytes_)) return to_ascii(cx_, value);
        if (!for_bytes_) return type == 'r' ? to_repr(cx_, value) : to_str(cx_, value);
        if (!has_buffer(value) && type_of(value).lookup(cx_, "__bytes__"_name).empty()) {
            return raise<TypeError>(cx_,
                                    "%b requires a bytes-like object, or an object that implements __bytes__, not '{}'",
                                    type_name(value));
        }
        return decode_latin1(cx_, TRY(to_bytes(cx_, value))->view());
    }

    New<Str> character(Value value) {
        if (for_bytes_ ? is<Bytes>(value) || is<ByteArray>(value) : is<Str>(value)) {
            Ref<Str> single = for_bytes_ ? TRY(text('s', value)) : Ref<Str>(value.as<Str>());
            if (single->length == 1) return single;
        }
        if (!has_index(value))
            return raise<TypeError>(
                cx_, for_bytes_ ? "%c requires an integer in range(256) or a single byte" : "%c requires int or char");
        const Size code = TRY(to_clamped_size(cx_, value));
        if (code < 0 || code > (for_bytes_ ? 0xff : unicode::largest))
            return raise<OverflowError>(cx_, "%c arg not in range({})", for_bytes_ ? "256" : "0x110000");
        return make_character(cx_, code);
    }

    New<Str> integer(FormatSpec spec, Value value) {
        const bool decimal = spec.type == 'd' || spec.type == 'i' || spec.type == 'u';
        const Slots& slots = type_of(value).slots;
        New<> converted = is_int(value)                                                       ? New<>(value)
                          : decimal && (slots.to_int != nullptr || slots.to_float != nullptr) ? to_int(cx_, value)
                                                                                              : to_index(cx_, value);
        if (converted.failed() && catch_error<TypeError>(cx_)) {
            return raise<TypeError>(cx_, "%{} format: {} is required, not {}",
                                    latin1_character(for_bytes_ && spec.type == 'i' ? 'd' : spec.type),
                                    decimal ? "a real number" : "an integer", type_name(value));
        }
        const Ref<> number = TRY(converted);
        if (decimal) spec.type = 'd';
        if (spec.precision < 0) return format_int(cx_, number, spec);
        if (spec.precision > INT32_MAX - 4) return raise<OverflowError>(cx_, "precision too large");
        const bool negative = int_sign(number) < 0;
        const Ref<Str> digits = TRY(format_int(
            cx_, number, {.fill = '0', .align = '=', .width = spec.precision + (negative ? 1 : 0), .type = spec.type}));
        const char prefix[] = {'0', static_cast<char>(spec.type)};
        return format_number(
            cx_, spec,
            {negative, {prefix, spec.alternate && !decimal ? 2U : 0U}, digits->latin1().substr(negative ? 1 : 0), {}});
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
    return make_bytes(cx, TRY(Formatter(cx, *TRY(decode_latin1(cx, pattern)), arguments, true).run())->latin1());
}

}  // namespace skerry::py
