// `_json`: writing. The library uses this only for a str with no indentation: see chunks.cpp.
#include <charconv>

#include "eval/object/binding/native.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"
#include "modules/json/quoting.hpp"

namespace skerry::py {
namespace {

using json::append_quoted;
using json::Quoting;

constexpr char32_t last_printable_ascii = '~';

// One unit of UTF-16.
Status append_unit(StrBuilder& output, char32_t unit) {
    char escape[] = "\\u0000";
    for (int index = 5; index > 1; --index) {
        escape[index] = "0123456789abcdef"[unit % 16];
        unit /= 16;
    }
    return output.append_latin1(escape);
}

Status append_escape(StrBuilder& output, char32_t c) {
    constexpr std::u32string_view with_letters = U"\"\\\b\f\n\r\t";
    constexpr std::string_view letters = "\"\\bfnrt";
    const std::size_t found = with_letters.find(c);
    if (found != std::string_view::npos) {
        TRY(output.append('\\'));
        return output.append(letters[found]);
    }
    if (c <= UINT16_MAX) return append_unit(output, c);
    TRY(append_unit(output, unicode::high_surrogate_of(c)));
    return append_unit(output, unicode::low_surrogate_of(c));
}

template <bool ascii_only>
New<Str> quote(Context& cx, Str& text) {
    StrBuilder output(cx);
    TRY(append_quoted(output, text, ascii_only));
    return output.finish();
}

struct Encoder : Object {
    void visit(Visitor& visit) { visit(markers, fallback, quote_function); }

    Ref<Dict> markers;  // empty if cycles are not looked for
    Ref<> fallback;
    Ref<> quote_function;
    Ref<Str> key_separator;
    Ref<Str> item_separator;
    bool sorts_keys = false;
    bool skips_keys = false;
    bool allows_nan = false;
};

class Writer {
public:
    Writer(Context& cx, const Encoder& options)
        : output(cx), cx_(cx), options_(options), quoting_(json::quoting_of(options.quote_function)) {}

    Status write(Value value) {
        if (is<Str>(value)) return write_string(value.as<Str>());
        if (is_scalar(value)) return write_scalar(output, value);
        const RecursionGuard depth(cx_);
        TRY(depth.check(" while encoding a JSON object"));
        const Value identity = Value::small(static_cast<Size>(identity_of(value)));
        Dict* markers = options_.markers.get();
        if (markers != nullptr) {
            const bool is_open = !TRY(markers->get(cx_, identity)).empty();
            if (is_open) return raise<ValueError>(cx_, "Circular reference detected");
            TRY(markers->set(cx_, identity, value));
        }
        TRY(write_compound(value));
        if (markers != nullptr) TRY(markers->remove(cx_, identity));
        return ok;
    }

    StrBuilder output;

private:
    static bool is_scalar(Value value) { return value.is_none() || is_int(value) || is_float(value); }

    SKERRY_INLINE Status write_compound(Value value) {
        if (is<List>(value) || is<Tuple>(value)) return write_array(value);
        if (is<Dict>(value)) return write_object(value.as<Dict>());
        const Ref<> substitute = TRY(call(cx_, options_.fallback, value));
        return write(substitute);
    }

    SKERRY_INLINE Status separate_item(bool& first) {
        if (!first) return output.append(*options_.item_separator);
        first = false;
        return ok;
    }

    Status write_scalar(StrBuilder& target, Value value) {
        if (value.is_none()) return target.append_latin1("null");
        if (value.is_bool()) return target.append_latin1(value == true_value ? "true" : "false");
        if (value.is_small()) {
            char digits[sizeof "-9223372036854775808"];
            const char* end = std::to_chars(digits, digits + sizeof digits, value.as_small()).ptr;
            return target.append_latin1({digits, end});
        }
        if (!is_int(value)) return write_float(target, float_value(value));
        const Ref<Str> digits = TRY(int_to_str(cx_, value));
        return target.append(*digits);
    }

    Status write_float(StrBuilder& target, double number) {
        if (__builtin_isfinite(number) != 0) {
            const Ref<Str> digits = TRY(float_repr(cx_, number));
            return target.append(*digits);
        }
        if (!options_.allows_nan) return raise<ValueError>(cx_, "Out of range float values are not JSON compliant");
        if (__builtin_isnan(number) != 0) return target.append_latin1("NaN");
        return target.append_latin1(number > 0 ? "Infinity" : "-Infinity");
    }

    Status write_string(Str& text) {
        if (quoting_ != Quoting::other) return append_quoted(output, text, quoting_ == Quoting::ascii);
        const Ref<> quoted = TRY(call(cx_, options_.quote_function, text));
        if (!is<Str>(quoted)) return raise<TypeError>(cx_, "encoder() must return a string, not {}", type_name(quoted));
        return output.append(quoted.as<Str>());
    }

    Status write_array(Value items) {
        TRY(output.append('['));
        bool first = true;
        TRY(for_each(cx_, items, [&](const Ref<>& item) -> Status {
            TRY(separate_item(first));
            return write(item);
        }));
        return output.append(']');
    }

    Status write_member(const Ref<>& key, const Ref<>& value, bool& first) {
        if (!is<Str>(key) && !is_scalar(key)) {
            if (options_.skips_keys) return ok;
            return raise<TypeError>(cx_, "keys must be str, int, float, bool or None, not {}", *type_of(key).name);
        }
        TRY(separate_item(first));
        if (is<Str>(key)) {
            TRY(write_string(key.as<Str>()));
        } else {
            StrBuilder text(cx_);
            TRY(write_scalar(text, key));
            const Ref<Str> name = TRY(text.finish());
            TRY(write_string(*name));
        }
        TRY(output.append(*options_.key_separator));
        return write(value);
    }

    Status write_object(Dict& members) {
        TRY(output.append('{'));
        bool first = true;
        if (is_exactly<Dict>(members) && !options_.sorts_keys) {
            for (Size position = 0; const Dict::Entry* entry = members.next(position);)
                TRY(write_member(entry->key, entry->value, first));
            return output.append('}');
        }
        const Ref<> items = TRY(call_method(cx_, members, "items"_name));
        const Ref<List> pairs = TRY(to_list(cx_, items));
        if (options_.sorts_keys) TRY(pairs->sort(cx_));
        for (const Value pair : pairs->items) {
            if (!is<Tuple>(pair) || pair.as<Tuple>().size != 2)
                return raise<ValueError>(cx_, "items must return 2-tuples");
            TRY(write_member(pair.as<Tuple>()[0], pair.as<Tuple>()[1], first));
        }
        return output.append('}');
    }

    Context& cx_;
    const Encoder& options_;
    Quoting quoting_;
};

New<> make_encoder(Context& cx, Type& type, Value markers, Value fallback, Value quote_function, Value /*indent*/,
                   Str& key_separator, Str& item_separator, bool sorts_keys, bool skips_keys, bool allows_nan) {
    if (!markers.is_none() && !is<Dict>(markers))
        return raise<TypeError>(cx, "make_encoder() argument 1 must be dict or None, not {}", type_name(markers));
    Ref<Encoder> made = TRY(make_as<Encoder>(cx, type));
    made->markers = cast<Dict>(markers);
    made->fallback = fallback;
    made->quote_function = quote_function;
    made->key_separator = key_separator;
    made->item_separator = item_separator;
    made->sorts_keys = sorts_keys;
    made->skips_keys = skips_keys;
    made->allows_nan = allows_nan;
    return made;
}

New<> call_encoder(Context& cx, Value self, const Args& args) {
    if (args.count != 2 || args.keywords != nullptr || !has_index(args.values[1]))
        return raise<TypeError>(cx, "_iterencode() takes an object and an indentation level");
    Writer writer(cx, self.as<Encoder>());
    TRY(writer.write(args.values[0]));
    return pack(cx, writer.output.finish());
}

void define_encoder(TypeBuilder& type) {
    type.constructor(
        "(markers, default, encoder, indent, key_separator, item_separator, sort_keys, skipkeys, allow_nan)",
        make_encoder);
    type.slots.call = call_encoder;
}

void define_module(ModuleBuilder& module) {
    module.constant("make_encoder", Value(type_for<Encoder>));
    module.function("encode_basestring(s, /)", quote<false>);
    module.function("encode_basestring_ascii(s, /)", quote<true>);
}

const BuiltinType<Encoder> encoder_type{"_json.Encoder", define_encoder};
const BuiltinModule json_module{"_json", define_module};

}  // namespace

Status json::append_quoted(StrBuilder& output, const Str& text, bool ascii_only) {
    TRY(output.append('"'));
    TRY(text.with_characters([&](const auto* characters) -> Status {
        Size plain = 0;  // where the run of characters that need no escape began
        for (Size index = 0; index < text.length; ++index) {
            const char32_t c = characters[index];
            if (c >= ' ' && c != '"' && c != '\\' && (c <= last_printable_ascii || !ascii_only)) continue;
            TRY(output.append(text, plain, index));
            TRY(append_escape(output, c));
            plain = index + 1;
        }
        return output.append(text, plain, text.length);
    }));
    return output.append('"');
}

Quoting json::quoting_of(Value function) {
    if (!is_exactly<NativeFunction>(function)) return Quoting::other;
    const ErasedFunction native = function.as<NativeFunction>().spec->function;
    if (native == reinterpret_cast<ErasedFunction>(quote<true>)) return Quoting::ascii;
    return native == reinterpret_cast<ErasedFunction>(quote<false>) ? Quoting::unicode : Quoting::other;
}

}  // namespace skerry::py
