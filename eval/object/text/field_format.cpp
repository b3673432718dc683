// str.format, and the `_string` module that lays its parser open.
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct Stretch {
    Size start = 0;
    Size stop = 0;
};

// Literal text, and the replacement field after it if there is one.
struct Markup {
    Stretch literal;
    bool has_field = false;
    Stretch name;
    Stretch specification;
    char32_t conversion = 0;
};

Status parse_field(Context& cx, const Str& text, Size& position, Size end, Markup& markup) {
    markup.has_field = true;
    markup.name.start = position;
    char32_t c = 0;
    while (position < end && (c = text[position++]) != '}' && c != ':' && c != '!') {
        if (c == '{') return raise<ValueError>(cx, "unexpected '{' in field name");
        while (c == '[' && position < end && text[position] != ']') ++position;
    }
    markup.name.stop = position - 1;
    if (c == '}') return ok;
    if (c != '!' && c != ':') return raise<ValueError>(cx, "expected '}' before end of string");
    if (c == '!') {
        if (position == end) return raise<ValueError>(cx, "end of string while looking for conversion specifier");
        markup.conversion = text[position++];
        c = position < end ? text[position++] : ':';
        if (c == '}') return ok;
        if (c != ':') return raise<ValueError>(cx, "expected ':' after conversion specifier");
    }
    markup.specification.start = position;
    for (int depth = 1; position < end;) {
        c = text[position++];
        depth += c == '{' ? 1 : c == '}' ? -1 : 0;
        markup.specification.stop = position - 1;
        if (depth == 0) return ok;
    }
    return raise<ValueError>(cx, "unmatched '{' in format spec");
}

Result<Markup> next_markup(Context& cx, const Str& text, Size& position, Size end) {
    Markup markup;
    markup.literal.start = position;
    while (position < end && text[position] != '{' && text[position] != '}') ++position;
    markup.literal.stop = position;
    if (position == end) return markup;
    const char32_t brace = text[position++];
    if (position < end && text[position] == brace) {
        markup.literal.stop = position++;
        return markup;
    }
    if (brace == '}' || position == end)
        return raise<ValueError>(cx, "Single '{}' encountered in format string", latin1_character(brace));
    TRY(parse_field(cx, text, position, end, markup));
    return markup;
}

// An int if it is all digits, otherwise a str.
New<> key_in(Context& cx, Str& text, Stretch stretch) {
    Size number = 0;
    for (Size index = stretch.start; index < stretch.stop; ++index) {
        const int digit = unicode::decimal_value(text[index]);
        if (digit < 0) return substring(cx, text, stretch.start, stretch.stop);
        if (number > (INT64_MAX - digit) / 10) return raise<ValueError>(cx, "Too many decimal digits in format string");
        number = number * 10 + digit;
    }
    return stretch.start == stretch.stop ? New<>(""_name) : make_int(cx, number);
}

Stretch take_name(const Str& text, Stretch& rest) {
    const Size start = rest.start;
    while (rest.start < rest.stop && text[rest.start] != '.' && text[rest.start] != '[') ++rest.start;
    return {start, rest.start};
}

// One `.name` or `[key]`.
New<> take_step(Context& cx, Str& text, Stretch& rest, bool& is_attribute) {
    const char32_t opener = text[rest.start++];
    is_attribute = opener == '.';
    if (!is_attribute && opener != '[')
        return raise<ValueError>(cx, "Only '.' or '[' may follow ']' in format field specifier");
    Stretch key{rest.start, rest.start};
    if (is_attribute) {
        key = take_name(text, rest);
    } else {
        while (key.stop < rest.stop && text[key.stop] != ']') ++key.stop;
        if (key.stop == rest.stop) return raise<ValueError>(cx, "Missing ']' in format string");
        rest.start = key.stop + 1;
    }
    if (key.start == key.stop) return raise<ValueError>(cx, "Empty attribute in format string");
    return is_attribute ? New<>(substring(cx, text, key.start, key.stop)) : key_in(cx, text, key);
}

class Formatter {
public:
    Formatter(Context& cx, Str& text, const Values* positional, Value named)
        : cx_(cx), text_(text), positional_(positional), named_(named) {}

    New<Str> expand(Stretch stretch, int depth) {
        if (depth > 1) return raise<ValueError>(cx_, "Max string recursion exceeded");
        StrBuilder result(cx_);
        while (stretch.start < stretch.stop) {
            const Markup markup = TRY(next_markup(cx_, text_, stretch.start, stretch.stop));
            TRY(result.append(text_, markup.literal.start, markup.literal.stop));
            if (!markup.has_field) continue;
            TRY(check_interrupts(cx_));
            const Ref<> value = TRY(convert(TRY(look_up(markup.name)), markup.conversion));
            bool nested = false;
            for (Size index = markup.specification.start; index < markup.specification.stop; ++index)
                nested = nested || text_[index] == '{';
            const Ref<Str> specification =
                TRY(nested ? expand(markup.specification, depth + 1)
                           : substring(cx_, text_, markup.specification.start, markup.specification.stop));
            TRY(result.append(*TRY(format_value(cx_, value, *specification))));
        }
        return result.finish();
    }

private:
    New<> first_of(Value key) {
        const bool automatic = key == ""_name;
        if (!automatic && is<Str>(key)) return named_.empty() ? raise_key_error(cx_, key) : get_item(cx_, named_, key);
        if (automatic && numbered_by_hand_)
            return raise<ValueError>(cx_, "cannot switch from manual field specification to automatic field numbering");
        if (!automatic && next_number_ > 0)
            return raise<ValueError>(cx_, "cannot switch from automatic field numbering to manual field specification");
        numbered_by_hand_ = !automatic;
        const Size index = automatic ? next_number_++ : TRY(to_int64(cx_, key));
        if (positional_ == nullptr) return raise<ValueError>(cx_, "Format string contains positional fields");
        if (index >= positional_->size())
            return raise<IndexError>(cx_, "Replacement index {} out of range for positional args tuple", index);
        return (*positional_)[index];
    }

    New<> look_up(Stretch rest) {
        Ref<> value = TRY(first_of(TRY(key_in(cx_, text_, take_name(text_, rest)))));
        for (bool is_attribute = false; rest.start < rest.stop;) {
            const Ref<> key = TRY(take_step(cx_, text_, rest, is_attribute));
            value = TRY(is_attribute ? get_attribute(cx_, value, key.as<Str>()) : get_item(cx_, value, key));
        }
        return value;
    }

    New<> convert(Value value, char32_t conversion) {
        if (conversion == 0) return value;
        if (conversion == 'r' || conversion == 's') return conversion == 'r' ? to_repr(cx_, value) : to_str(cx_, value);
        if (conversion == 'a') return to_ascii(cx_, value);
        if (conversion > 32 && conversion < 127)
            return raise<ValueError>(cx_, "Unknown conversion specifier {}", latin1_character(conversion));
        return raise<ValueError>(cx_, "Unknown conversion specifier \\x{:x}", conversion + 0);
    }

    Context& cx_;
    Str& text_;
    const Values* positional_;  // null for format_map
    Value named_;
    Size next_number_ = 0;
    bool numbered_by_hand_ = false;
};

const BuiltinMethods<Str> format_methods{[](TypeBuilder& type) {
    type.method("format(*args, **kwargs)", [](Context& cx, Str& self, Values positional, Keywords named) {
        return Formatter(cx, self, &positional, named.dict).expand({0, self.length}, 0);
    });
    type.method("format_map(mapping, /)", [](Context& cx, Str& self, Value mapping) {
        return Formatter(cx, self, nullptr, mapping).expand({0, self.length}, 0);
    });
}};

const BuiltinModule string_module{
    "_string", [](ModuleBuilder& module) {
        module.function("formatter_parser(text, /)", [](Context& cx, Str& text) -> New<> {
            const Ref<List> parts = TRY(make<List>(cx));
            for (Size position = 0; position < text.length;) {
                const Markup markup = TRY(next_markup(cx, text, position, text.length));
                const auto part = [&](Stretch stretch, bool present) {
                    return present ? New<>(substring(cx, text, stretch.start, stretch.stop)) : New<>(none);
                };
                TRY(parts->append(cx, TRY(pack(cx, part(markup.literal, true), part(markup.name, markup.has_field),
                                               part(markup.specification, markup.has_field),
                                               markup.conversion != 0 ? New<>(make_character(cx, markup.conversion))
                                                                      : New<>(none)))));
            }
            return iterate(cx, parts);
        });
        module.function("formatter_field_name_split(text, /)", [](Context& cx, Str& text) -> New<> {
            Stretch rest{0, text.length};
            const Ref<> first = TRY(key_in(cx, text, take_name(text, rest)));
            const Ref<List> steps = TRY(make<List>(cx));
            for (bool is_attribute = false; rest.start < rest.stop;) {
                const Ref<> key = TRY(take_step(cx, text, rest, is_attribute));
                TRY(steps->append(cx, TRY(pack(cx, is_attribute, key))));
            }
            return pack(cx, first, iterate(cx, steps));
        });
    }};

}  // namespace
}  // namespace skerry::py
