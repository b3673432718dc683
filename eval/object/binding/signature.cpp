#include "eval/object/binding/signature.hpp"

#include <charconv>
#include <cstring>

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/core/errors.hpp"
#include "eval/object/core/names.hpp"
#include "eval/object/numbers/int.hpp"
#include "eval/object/sequences/tuple.hpp"
#include "eval/object/tables/dict.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {
namespace {

template <class Number>
bool parse_whole(std::string_view text, Number& number, auto... base) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
    return error == std::errc() && end == text.data() + text.size();
}

New<> parse_default(Context& cx, std::string_view text) {
    if (text == "<absent>") return Value();
    if (text == "None") return none;
    if (text == "True" || text == "False") return Value::boolean(text == "True");
    if (text == "()") return empty_tuple();
    if (text == "sys.maxsize") return make_int(cx, INT64_MAX);
    if (text == "'\\n'") return "\n"_name;
    if (text.starts_with('\'')) return TRY(publish_name(cx, text.substr(1, text.size() - 2)));
    if (text.starts_with("b'")) return make_bytes(cx, text.substr(2, text.size() - 3));
    std::int64_t integer = 0;
    if (text.starts_with("0o") ? parse_whole(text.substr(2), integer, 8) : parse_whole(text, integer)) {
        return make_int(cx, integer);
    }
    if (double real = 0; parse_whole(text, real)) return Value::real(real);
    return Raised{};
}

// The index of the parameter that this keyword names, or -1.
int find_keyword(const Signature& signature, const Str& keyword) {
    for (int index = signature.positional_only; index < signature.size; ++index) {
        if (index == signature.rest_index || index == signature.keywords_index) continue;
        if (keyword.equals(signature.parameters[index].name)) return index;
    }
    return -1;
}

New<Str> qualified_name(Context& cx, const NativeSpec& spec) {
    if (spec.owner == nullptr) return spec.name;
    if (spec.name == &"__new__"_name || spec.name == &"__init__"_name) return spec.owner->name;
    return format_str(cx, "{}.{}", *spec.owner->name, *spec.name);
}

const Str& short_name(const NativeSpec& spec) {
    const bool constructs = spec.name == &"__new__"_name || spec.name == &"__init__"_name;
    return constructs && spec.owner != nullptr ? *spec.owner->name : *spec.name;
}

Raised raise_wrong_count(Context& cx, const NativeSpec& spec, Size given) {
    const Signature& signature = spec.signature;
    const bool constructs = &short_name(spec) != spec.name;
    if (signature.size == 0) {
        return raise<TypeError>(cx, "{}() takes no arguments ({} given)", *TRY(qualified_name(cx, spec)), given);
    }
    if (!constructs && signature.size == 1 && signature.positional_only == 1 && signature.required_positional == 1) {
        return raise<TypeError>(cx, "{}() takes exactly one argument ({} given)", *TRY(qualified_name(cx, spec)),
                                given);
    }
    const bool too_many = given > signature.positional;
    const int by_position = signature.required_positional < signature.positional_only ? signature.required_positional
                                                                                      : signature.positional_only;
    const int bound = too_many ? signature.positional : by_position;
    const bool exact = signature.required_positional == signature.positional && bound == signature.positional &&
                       signature.rest_index < 0;
    const char* limit = too_many ? "at most " : "at least ";
    const char* plural = bound == 1 ? "" : "s";
    if (signature.positional_only == signature.size - (signature.rest_index >= 0 ? 1 : 0)) {
        return raise<TypeError>(cx, "{} expected {}{} argument{}, got {}", short_name(spec), exact ? "" : limit, bound,
                                plural, given);
    }
    if (bound == 0) return raise<TypeError>(cx, "{}() takes no positional arguments", short_name(spec));
    if (too_many && signature.positional == signature.size) {
        return raise<TypeError>(cx, "{}() takes at most {} argument{} ({} given)", short_name(spec), bound, plural,
                                given);
    }
    return raise<TypeError>(cx, "{}() takes {}{} positional argument{} ({} given)", short_name(spec),
                            exact ? "exactly " : limit, bound, plural, given);
}

Status match_keywords(Context& cx, const NativeSpec& spec, const Args& args, Value* matched) {
    const Signature& signature = spec.signature;
    for (Size position = 0; position < args.keywords->size; ++position) {
        const Str& keyword = (*args.keywords)[position].as<Str>();
        const int index = find_keyword(signature, keyword);
        if (index >= 0) {
            if (!matched[index].empty()) {
                return raise<TypeError>(cx, "argument for {}() given by name ('{}') and position ({})",
                                        short_name(spec), keyword, index + 1);
            }
            matched[index] = args.values[args.count + position];
        } else if (signature.keywords_index < 0) {
            if (signature.positional_only == signature.size - (signature.rest_index >= 0 ? 1 : 0)) {
                return raise<TypeError>(cx, "{}() takes no keyword arguments", *TRY(qualified_name(cx, spec)));
            }
            return raise<TypeError>(cx, "'{}' is an invalid keyword argument for {}()", keyword, short_name(spec));
        }
    }
    return ok;
}

}  // namespace

Status parse_signature(Context& cx, NativeSpec& spec) {
    constexpr int most_parameters = 32;
    Signature::Parameter parameters[most_parameters];
    Signature& signature = spec.signature;
    bool by_keyword_only = false;
    for (std::string_view rest = spec.text.substr(1, spec.text.size() - 2); !rest.empty();) {
        const std::string_view item = rest.substr(0, rest.find(", "));
        rest.remove_prefix(item.size() == rest.size() ? item.size() : item.size() + 2);
        if (item == "/") {
            signature.positional_only = signature.size;
            continue;
        }
        if (item.starts_with('*')) by_keyword_only = true;
        if (item == "*") continue;
        if (signature.size == most_parameters) return Raised{};
        Signature::Parameter& parameter = parameters[signature.size];
        parameter.name = item.substr(0, item.find('='));
        if (item.starts_with('*')) {
            (item.starts_with("**") ? signature.keywords_index : signature.rest_index) = signature.size;
        } else if (parameter.name.size() == item.size()) {
            parameter.required = true;
        } else {
            parameter.fallback = TRY(parse_default(cx, item.substr(parameter.name.size() + 1))).leak();
        }
        ++signature.size;
        if (by_keyword_only) continue;
        signature.positional = signature.size;
        if (parameter.required) signature.required_positional = signature.size;
    }
    if (signature.rest_index == signature.positional && signature.rest_index + 1 == signature.size) {
        signature.positional_only = signature.positional;
    }
    if (signature.positional == signature.size) signature.direct_count = signature.size;
    signature.least_plain_count = signature.required_positional;
    signature.most_plain_count = signature.rest_index >= 0 ? INT16_MAX : signature.positional;
    for (int index = signature.positional; index < signature.size; ++index) {
        if (parameters[index].required) signature.most_plain_count = -1;
    }
    if (signature.size == 0) return ok;
    const std::size_t bytes = signature.size * sizeof(Signature::Parameter);
    void* block = cx.heap.allocate(bytes);
    if (block == nullptr) return Raised{};
    signature.parameters = static_cast<Signature::Parameter*>(std::memcpy(block, parameters, bytes));
    return ok;
}

Status match_arguments(Context& cx, const NativeSpec& spec, const Args& args, Value* matched) {
    const Signature& signature = spec.signature;
    if (args.keywords == nullptr && args.count >= signature.least_plain_count &&
        args.count <= signature.most_plain_count) {
        for (Size index = 0; index < signature.size; ++index)
            matched[index] = index < args.count && index < signature.positional ? args.values[index]
                                                                                : signature.parameters[index].fallback;
        return ok;
    }
    if (args.count > signature.positional && signature.rest_index < 0) return raise_wrong_count(cx, spec, args.count);
    const Size given = args.count < signature.positional ? args.count : signature.positional;
    for (Size index = 0; index < signature.size; ++index) matched[index] = index < given ? args.values[index] : Value();
    if (args.keywords != nullptr) TRY(match_keywords(cx, spec, args, matched));
    for (Size index = given; index < signature.size; ++index) {
        if (!matched[index].empty()) continue;
        const Signature::Parameter& parameter = signature.parameters[index];
        if (parameter.required) {
            if (index < signature.positional_only) return raise_wrong_count(cx, spec, args.count);
            return raise<TypeError>(cx, "{}() missing required argument '{}' (pos {})", short_name(spec),
                                    parameter.name, index + 1);
        }
        matched[index] = parameter.fallback;
    }
    return ok;
}

New<Dict> unmatched_keywords(Context& cx, const NativeSpec& spec, const Args& args) {
    Ref<Dict> unmatched;
    for (Size position = 0; args.keywords != nullptr && position < args.keywords->size; ++position) {
        const Value keyword = (*args.keywords)[position];
        if (find_keyword(spec.signature, keyword.as<Str>()) >= 0) continue;
        if (unmatched.empty()) unmatched = TRY(make<Dict>(cx));
        TRY(unmatched->set(cx, keyword, args.values[args.count + position]));
    }
    return unmatched;
}

Raised raise_wrong_argument(Context& cx, const NativeSpec& spec, int index, std::string_view expected, Value given) {
    const Signature& signature = spec.signature;
    const Str& actual = given.is_none() ? "None"_name : type_name(given);
    if (index >= signature.positional_only) {
        return raise<TypeError>(cx, "{}() argument '{}' must be {}, not {}", short_name(spec),
                                signature.parameters[index].name, expected, actual);
    }
    if (signature.size == 1) {
        return raise<TypeError>(cx, "{}() argument must be {}, not {}", short_name(spec), expected, actual);
    }
    return raise<TypeError>(cx, "{}() argument {} must be {}, not {}", short_name(spec), index + 1, expected, actual);
}

}  // namespace skerry::py
