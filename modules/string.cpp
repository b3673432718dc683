// `_string`, which lays the parser of str.format open to string.Formatter.
#include "eval/object/prelude.hpp"
#include "eval/object/text/field_parser.hpp"

namespace skerry::py {
namespace {

using fields::Markup;
using fields::Stretch;

// (literal, name, specification, conversion), with None for what is absent.
New<Tuple> describe(Context& cx, Str& text, const Markup& markup) {
    const Ref<Str> literal = TRY(substring(cx, text, markup.literal.start, markup.literal.stop));
    if (!markup.has_field) return pack(cx, literal, none, none, none);
    const Ref<Str> name = TRY(substring(cx, text, markup.name.start, markup.name.stop));
    const Ref<Str> specification = TRY(substring(cx, text, markup.specification.start, markup.specification.stop));
    Ref<> conversion = none;
    if (markup.conversion != 0) conversion = TRY(make_character(cx, markup.conversion));
    return pack(cx, literal, name, specification, conversion);
}

New<> parse_format(Context& cx, Str& text) {
    const Ref<List> parts = TRY(make<List>(cx));
    Stretch rest{0, text.length};
    while (!rest.empty()) {
        const Markup markup = TRY(fields::take_markup(cx, text, rest));
        const Ref<Tuple> part = TRY(describe(cx, text, markup));
        TRY(parts->append(cx, part));
    }
    return iterate(cx, parts);
}

New<> split_field_name(Context& cx, Str& text) {
    Stretch rest{0, text.length};
    const Ref<> first = TRY(fields::take_first_key(cx, text, rest));
    const Ref<List> steps = TRY(make<List>(cx));
    while (!rest.empty()) {
        bool is_attribute = false;
        const Ref<> key = TRY(fields::take_step(cx, text, rest, is_attribute));
        const Ref<Tuple> step = TRY(pack(cx, is_attribute, key));
        TRY(steps->append(cx, step));
    }
    return pack(cx, first, iterate(cx, steps));
}

void define_module(ModuleBuilder& module) {
    module.function("formatter_parser(text, /)", parse_format);
    module.function("formatter_field_name_split(text, /)", split_field_name);
}

const BuiltinModule string_module{"_string", define_module};

}  // namespace
}  // namespace skerry::py
