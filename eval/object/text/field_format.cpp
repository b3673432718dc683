// str.format and str.format_map.
#include "eval/object/prelude.hpp"
#include "eval/object/text/field_parser.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using fields::Markup;
using fields::Stretch;

// Serves one call, throughout which fields are numbered either all by hand or all automatically.
class Formatter {
public:
    Formatter(Context& cx, Str& text, const Values* positional, Value named)
        : cx_(cx), text_(text), positional_(positional), named_(named) {}

    New<Str> run() { return expand({0, text_.length}, 0); }

private:
    New<Str> expand(Stretch rest, int depth) {
        if (depth > 1) return raise<ValueError>(cx_, "Max string recursion exceeded");
        StrBuilder result(cx_);
        while (!rest.empty()) {
            const Markup markup = TRY(fields::take_markup(cx_, text_, rest));
            TRY(result.append(text_, markup.literal.start, markup.literal.stop));
            if (!markup.has_field) continue;
            TRY(check_interrupts(cx_));
            const Ref<Str> formatted = TRY(format_field(markup, depth));
            TRY(result.append(*formatted));
        }
        return result.finish();
    }

    New<Str> format_field(const Markup& markup, int depth) {
        Ref<> value = TRY(look_up(markup.name));
        if (markup.conversion != 0) value = TRY(convert(value, markup.conversion));
        const Ref<Str> specification = TRY(expand_specification(markup.specification, depth));
        return format_value(cx_, value, *specification);
    }

    New<Str> expand_specification(Stretch specification, int depth) {
        for (Size index = specification.start; index < specification.stop; ++index) {
            if (text_[index] == '{') return expand(specification, depth + 1);
        }
        return substring(cx_, text_, specification.start, specification.stop);
    }

    New<> look_up(Stretch name) {
        const Ref<> first_key = TRY(fields::take_first_key(cx_, text_, name));
        Ref<> value = TRY(argument_for(first_key));
        while (!name.empty()) {
            bool is_attribute = false;
            const Ref<> key = TRY(fields::take_step(cx_, text_, name, is_attribute));
            if (is_attribute) {
                value = TRY(get_attribute(cx_, value, key.as<Str>()));
            } else {
                value = TRY(get_item(cx_, value, key));
            }
        }
        return value;
    }

    New<> argument_for(Value key) {
        if (key == ""_name) return next_argument();
        if (!is<Str>(key)) return numbered_argument(key);
        if (named_.empty()) return raise_key_error(cx_, key);
        return get_item(cx_, named_, key);
    }

    New<> next_argument() {
        if (numbered_by_hand_) {
            return raise<ValueError>(cx_, "cannot switch from manual field specification to automatic field numbering");
        }
        const Size index = next_number_;
        ++next_number_;
        return argument_at(index);
    }

    New<> numbered_argument(Value number) {
        if (next_number_ > 0) {
            return raise<ValueError>(cx_, "cannot switch from automatic field numbering to manual field specification");
        }
        numbered_by_hand_ = true;
        const Size index = TRY(to_int64(cx_, number));
        return argument_at(index);
    }

    New<> argument_at(Size index) {
        if (positional_ == nullptr) return raise<ValueError>(cx_, "Format string contains positional fields");
        if (index < positional_->size()) return (*positional_)[index];
        return raise<IndexError>(cx_, "Replacement index {} out of range for positional args tuple", index);
    }

    New<Str> convert(Value value, char32_t conversion) {
        if (conversion == 'r') return to_repr(cx_, value);
        if (conversion == 's') return to_str(cx_, value);
        if (conversion == 'a') return to_ascii(cx_, value);
        const bool is_visible = unicode::is_ascii_printable(conversion) && conversion != ' ';
        if (is_visible) return raise<ValueError>(cx_, "Unknown conversion specifier {}", latin1_character(conversion));
        return raise<ValueError>(cx_, "Unknown conversion specifier \\x{:x}", std::uint32_t{conversion});
    }

    Context& cx_;
    Str& text_;
    const Values* positional_;  // null for format_map
    Value named_;
    Size next_number_ = 0;
    bool numbered_by_hand_ = false;
};

New<Str> format_arguments(Context& cx, Str& self, Values positional, Keywords named) {
    return Formatter(cx, self, &positional, named.dict).run();
}

New<Str> format_mapping(Context& cx, Str& self, Value mapping) { return Formatter(cx, self, nullptr, mapping).run(); }

void define_methods(TypeBuilder& type) {
    type.method("format(*args, **kwargs)", format_arguments);
    type.method("format_map(mapping, /)", format_mapping);
}

const BuiltinMethods<Str> format_methods{define_methods};

}  // namespace
}  // namespace skerry::py
