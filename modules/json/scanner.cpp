// `_json`: reading, by recursive descent over the characters of a str in their own width.
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

constexpr Size most_small_digits = 15;  // so many always fit a small int

struct Scanner : Object {
    void visit(Visitor& visit) { visit(object_hook, pairs_hook, parse_float, parse_int, parse_constant); }

    Ref<> object_hook;
    Ref<> pairs_hook;
    Ref<> parse_float;
    Ref<> parse_int;
    Ref<> parse_constant;
    bool strict = true;
};

template <class Character>
class Reader {
public:
    Reader(Context& cx, Str& text, const Character* characters, Size start, bool strict, const Scanner* options)
        : position(start), cx_(cx), text_(text), characters_(characters), strict_(strict), options_(options) {}

    New<> read_value() {
        switch (peek()) {
            case '"': ++position; return read_string();
            case '{': return read_object();
            case '[': return read_array();
            case 'n':
                if (take("null")) return none;
                break;
            case 't':
                if (take("true")) return true_value;
                break;
            case 'f':
                if (take("false")) return false_value;
                break;
            case 'N':
                if (take("NaN")) return call(cx_, options_->parse_constant, "NaN"_name);
                break;
            case 'I':
                if (take("Infinity")) return call(cx_, options_->parse_constant, "Infinity"_name);
                break;
            case '-':
                if (take("-Infinity")) return call(cx_, options_->parse_constant, "-Infinity"_name);
                break;
            default: break;
        }
        return read_number();
    }

    // From just after the opening quote.
    New<Str> read_string() {
        const Size opening = position - 1;
        StrBuilder result(cx_);
        while (true) {
            const Size start = position;
            for (; peek() != '"' && peek() != '\\'; ++position) {
                if (peek() >= ' ') continue;
                if (position >= text_.length) return fail("Unterminated string starting at", opening);
                if (strict_) return fail("Invalid control character at", position);
            }
            const Size stop = position;
            const bool is_closed = peek() == '"';
            ++position;
            const bool has_escapes = start != opening + 1;
            if (is_closed && !has_escapes) return substring(cx_, text_, start, stop);
            TRY(result.append(text_, start, stop));
            if (is_closed) return result.finish();
            if (position >= text_.length) return fail("Unterminated string starting at", opening);
            const char32_t escaped = TRY(read_escape());
            TRY(result.append(escaped));
        }
    }

    Size position;

private:
    [[nodiscard]] char32_t peek() const { return characters_[position]; }  // a zero follows the last
    bool take(std::string_view word) {
        for (std::size_t index = 0; index < word.size(); ++index) {
            if (characters_[position + index] != static_cast<Character>(word[index])) return false;
        }
        position += static_cast<Size>(word.size());
        return true;
    }
    void skip_blanks() {
        while (peek() == ' ' || peek() == '\n' || peek() == '\t' || peek() == '\r') ++position;
    }
    void skip_digits() {
        while (unicode::is_ascii_digit(peek())) ++position;
    }
    Raised fail(std::string_view message, Size place) {
        const Ref<> error_type = TRY(import_attribute(cx_, "json.decoder", "JSONDecodeError"));
        const Ref<Str> text = TRY(make_str(cx_, message));
        const Ref<> error = TRY(call(cx_, error_type, text, text_, Value::small(place)));
        return raise_object(cx_, error);
    }

    Result<char32_t> read_hexadecimal() {
        char32_t unit = 0;
        for (int index = 0; index < 4; ++index) {
            const int digit = unicode::hex_digit_value(characters_[position + index]);
            if (digit < 0) return fail("Invalid \\uXXXX escape", position - 1);
            unit = unit << 4 | digit;
        }
        position += 4;
        return unit;
    }
    Result<char32_t> read_escape() {
        const char32_t letter = peek();
        ++position;
        if (letter != 'u') {
            const std::size_t found = std::u32string_view(U"\"\\/bfnrt").find(letter);
            if (found == std::string_view::npos) return fail("Invalid \\escape", position - 2);
            return U"\"\\/\b\f\n\r\t"[found];
        }
        const char32_t high = TRY(read_hexadecimal());
        const Size after = position;
        if (!unicode::is_high_surrogate(high) || !take("\\u")) return high;
        const char32_t low = TRY(read_hexadecimal());
        if (unicode::is_low_surrogate(low)) return unicode::join_surrogates(high, low);
        position = after;
        return high;
    }

    // A point or an `e` with no digits after it is not part of the number.
    void skip_fraction() {
        if (peek() != '.' || !unicode::is_ascii_digit(characters_[position + 1])) return;
        ++position;
        skip_digits();
    }
    void skip_exponent() {
        if (peek() != 'e' && peek() != 'E') return;
        Size digits = position + 1;
        if (characters_[digits] == '+' || characters_[digits] == '-') ++digits;
        if (!unicode::is_ascii_digit(characters_[digits])) return;
        position = digits;
        skip_digits();
    }

    New<> read_number() {
        const Size start = position;
        const bool negative = take("-");
        const Size first_digit = position;
        if (!unicode::is_ascii_digit(peek())) return raise_stop_iteration(cx_, Value::small(start));
        if (!take("0")) skip_digits();
        const Size integer_end = position;
        skip_fraction();
        skip_exponent();
        const bool is_integer = position == integer_end;
        const Value parse = is_integer ? options_->parse_int : options_->parse_float;
        if (parse == type_for<Int> && is_integer && position - first_digit <= most_small_digits) {
            Size number = 0;
            for (Size index = first_digit; index < position; ++index) number = number * 10 + (characters_[index] - '0');
            return Value::small(negative ? -number : number);
        }
        const Ref<Str> numeral = TRY(substring(cx_, text_, start, position));
        double real = 0;
        if (parse == type_for<Float> && parse_float(numeral->latin1(), real)) return Value::real(real);
        return call(cx_, parse, numeral);
    }

    // Calls `read_member()` for each, between the brackets.
    template <class ReadMember>
    Status read_members(std::string_view closing, const char* where, ReadMember read_member) {
        const RecursionGuard guard(cx_);
        TRY(guard.check(where));
        ++position;
        skip_blanks();
        if (take(closing)) return ok;
        while (true) {
            TRY(check_interrupts(cx_));
            TRY(read_member());
            skip_blanks();
            if (take(closing)) return ok;
            if (!take(",")) return fail("Expecting ',' delimiter", position);
            skip_blanks();
        }
    }
    New<> read_array() {
        Ref<List> items = TRY(make<List>(cx_));
        TRY(read_members("]", " while decoding a JSON array from a unicode string", [&]() -> Status {
            Ref<> item = TRY(read_value());
            return items->append(cx_, std::move(item));
        }));
        return items;
    }
    // Equal keys become one string.
    New<> read_key() {
        if (!take("\"")) return fail("Expecting property name enclosed in double quotes", position);
        Ref<Str> key = TRY(read_string());
        if (keys_.empty()) keys_ = TRY(make<Dict>(cx_));
        const Value known = keys_->get_name(*key);
        if (!known.empty()) return known;
        TRY(keys_->set(cx_, key, key));
        return key;
    }
    New<> read_object() {
        const bool as_pairs = !options_->pairs_hook.is_none();
        Ref<> members = as_pairs ? Ref<>(TRY(make<List>(cx_))) : Ref<>(TRY(make<Dict>(cx_)));
        TRY(read_members("}", " while decoding a JSON object from a unicode string", [&]() -> Status {
            const Ref<> key = TRY(read_key());
            skip_blanks();
            if (!take(":")) return fail("Expecting ':' delimiter", position);
            skip_blanks();
            const Ref<> value = TRY(read_value());
            if (!as_pairs) return members.as<Dict>().set(cx_, key, value);
            Ref<> pair = TRY(tuple_of(cx_, key, value));
            return members.as<List>().append(cx_, std::move(pair));
        }));
        const Value hook = as_pairs ? options_->pairs_hook : options_->object_hook;
        if (hook.is_none()) return members;
        return call(cx_, hook, members);
    }

    Context& cx_;
    Str& text_;
    const Character* characters_;
    bool strict_;
    const Scanner* options_;  // null to read only a string
    Ref<Dict> keys_;
};

New<> scan(Context& cx, Str& text, Size start, bool strict, const Scanner* options) {
    return text.with_characters([&](const auto* characters) -> New<> {
        Reader reader(cx, text, characters, start, strict, options);
        const Ref<> value = options != nullptr ? TRY(reader.read_value()) : Ref<>(TRY(reader.read_string()));
        return pack(cx, value, reader.position);
    });
}

New<> make_scanner(Context& cx, Type& type, Value decoder) {
    Ref<Scanner> made = TRY(make_as<Scanner>(cx, type));
    const Ref<> strict = TRY(get_attribute(cx, decoder, "strict"_name));
    made->strict = TRY(is_true(cx, strict));
    made->object_hook = TRY(get_attribute(cx, decoder, "object_hook"_name));
    made->pairs_hook = TRY(get_attribute(cx, decoder, "object_pairs_hook"_name));
    made->parse_float = TRY(get_attribute(cx, decoder, "parse_float"_name));
    made->parse_int = TRY(get_attribute(cx, decoder, "parse_int"_name));
    made->parse_constant = TRY(get_attribute(cx, decoder, "parse_constant"_name));
    return made;
}

New<> call_scanner(Context& cx, Value self, const Args& args) {
    if (args.count != 2 || args.keywords != nullptr || !is<Str>(args.values[0]))
        return raise<TypeError>(cx, "scan_once() takes a string and an index");
    auto& text = args.values[0].as<Str>();
    const Size start = TRY(to_int64(cx, args.values[1]));
    if (start < 0) return raise<ValueError>(cx, "idx cannot be negative");
    if (start >= text.length) return raise_stop_iteration(cx, args.values[1]);
    return scan(cx, text, start, self.as<Scanner>().strict, &self.as<Scanner>());
}

New<> scan_string(Context& cx, Str& text, Size start, bool strict) {
    if (start < 0 || start > text.length) return raise<ValueError>(cx, "end is out of bounds");
    return scan(cx, text, start, strict, nullptr);
}

void define_scanner(TypeBuilder& type) {
    type.constructor("(context)", make_scanner);
    type.slots.call = call_scanner;
}

void define_module(ModuleBuilder& module) {
    module.constant("make_scanner", Value(type_for<Scanner>));
    module.function("scanstring(s, end, strict=True, /)", scan_string);
}

const BuiltinType<Scanner> scanner_type{"_json.Scanner", define_scanner};
const BuiltinModule json_module{"_json", define_module};

}  // namespace
}  // namespace skerry::py
