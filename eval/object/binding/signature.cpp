#include "eval/object/binding/signature.hpp"

#include <charconv>
#include <cstring>

#include "eval/object/binding/entry.hpp"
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
    if (text.starts_with('\'')) {
        Str* const name = TRY(publish_name(cx, text.substr(1, text.size() - 2)));
        return name;
    }
    if (text.starts_with("b'")) return make_bytes(cx, text.substr(2, text.size() - 3));
    std::int64_t integer = 0;
    if (text.starts_with("0o") && parse_whole(text.substr(2), integer, 8)) return make_int(cx, integer);
    if (parse_whole(text, integer)) return make_int(cx, integer);
    double real = 0;
    if (parse_whole(text, real)) return Value::real(real);
    return Raised{};
}

// Removes the first item of a parameter list, with the comma after it.
std::string_view take_item(std::string_view& list) {
    constexpr std::string_view separator = ", ";
    const std::string_view item = list.substr(0, list.find(separator));
    list.remove_prefix(item.size());
    if (!list.empty()) list.remove_prefix(separator.size());
    return item;
}

// Reads "name", "name=default", "*name" or "**name" as the signature's next parameter.
Status parse_parameter(Context& cx, std::string_view item, Signature& signature, Signature::Parameter& parameter) {
    const std::size_t equals = item.find('=');
    parameter.name = item.substr(0, equals);
    if (item.starts_with("**")) {
        signature.keywords_index = signature.size;
    } else if (item.starts_with('*')) {
        signature.rest_index = signature.size;
    } else if (equals == std::string_view::npos) {
        parameter.required = true;
    } else {
        Ref<> fallback = TRY(parse_default(cx, item.substr(equals + 1)));
        parameter.fallback = fallback.leak();
    }
    ++signature.size;
    return ok;
}

// Works out which calls can skip match_arguments.
void note_plain_counts(Signature& signature, const Signature::Parameter* parameters) {
    if (signature.positional == signature.size) signature.direct_count = signature.size;
    signature.least_plain_count = signature.required_positional;
    signature.most_plain_count = signature.rest_index >= 0 ? INT16_MAX : signature.positional;
    for (int index = signature.positional; index < signature.size; ++index) {
        if (parameters[index].required) signature.most_plain_count = -1;
    }
}

// The index of the parameter that this keyword names, or -1.
int find_keyword(const Signature& signature, const Str& keyword) {
    for (int index = signature.positional_only; index < signature.size; ++index) {
        if (index == signature.rest_index || index == signature.keywords_index) continue;
        if (keyword.equals(signature.parameters[index].name)) return index;
    }
    return -1;
}

// Messages call such a function by the name of its type.
bool constructs(const NativeSpec& spec) {
    return spec.owner != nullptr && (spec.name == &"__new__"_name || spec.name == &"__init__"_name);
}

Str& short_name(const NativeSpec& spec) { return constructs(spec) ? *spec.owner->name : *spec.name; }

New<Str> qualified_name(Context& cx, const NativeSpec& spec) {
    if (spec.owner == nullptr || constructs(spec)) return short_name(spec);
    return format_str(cx, "{}.{}", *spec.owner->name, *spec.name);
}

Raised raise_count_out_of_bounds(Context& cx, const NativeSpec& spec, Size given) {
    const Signature& signature = spec.signature;
    const Str& name = short_name(spec);
    const bool too_many = given > signature.positional;
    const Size needed_by_position = smaller(signature.required_positional, signature.positional_only);
    const Size bound = too_many ? signature.positional : needed_by_position;
    const bool exact = signature.required_positional == signature.positional && bound == signature.positional &&
                       signature.rest_index < 0;
    const char* limit = too_many ? "at most " : "at least ";
    const char* plural = bound == 1 ? "" : "s";
    if (signature.takes_no_keywords()) {
        return raise<TypeError>(cx, "{} expected {}{} argument{}, got {}", name, exact ? "" : limit, bound, plural,
                                given);
    }
    if (bound == 0) return raise<TypeError>(cx, "{}() takes no positional arguments", name);
    if (too_many && signature.positional == signature.size) {
        return raise<TypeError>(cx, "{}() takes at most {} argument{} ({} given)", name, bound, plural, given);
    }
    return raise<TypeError>(cx, "{}() takes {}{} positional argument{} ({} given)", name, exact ? "exactly " : limit,
                            bound, plural, given);
}

// CPython words this error by how the function is implemented, which the shape of the signature gives away.
Raised raise_wrong_count(Context& cx, const NativeSpec& spec, Size given) {
    const Signature& signature = spec.signature;
    const bool takes_one = !constructs(spec) && signature.size == 1 && signature.positional_only == 1 &&
                           signature.required_positional == 1;
    if (signature.size != 0 && !takes_one) return raise_count_out_of_bounds(cx, spec, given);
    const Ref<Str> name = TRY(qualified_name(cx, spec));
    return raise<TypeError>(cx, "{}() takes {} ({} given)", *name, takes_one ? "exactly one argument" : "no arguments",
                            given);
}

Raised raise_unknown_keyword(Context& cx, const NativeSpec& spec, const Str& keyword) {
    if (!spec.signature.takes_no_keywords()) {
        return raise<TypeError>(cx, "'{}' is an invalid keyword argument for {}()", keyword, short_name(spec));
    }
    const Ref<Str> name = TRY(qualified_name(cx, spec));
    return raise<TypeError>(cx, "{}() takes no keyword arguments", *name);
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
            return raise_unknown_keyword(cx, spec, keyword);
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
    std::string_view list = spec.text.substr(1, spec.text.size() - 2);
    while (!list.empty()) {
        const std::string_view item = take_item(list);
        if (item == "/") {
            signature.positional_only = signature.size;
            continue;
        }
        if (item.starts_with('*')) by_keyword_only = true;
        if (item == "*") continue;
        if (signature.size == most_parameters) return Raised{};
        Signature::Parameter& parameter = parameters[signature.size];
        TRY(parse_parameter(cx, item, signature, parameter));
        if (by_keyword_only) continue;
        signature.positional = signature.size;
        if (parameter.required) signature.required_positional = signature.size;
    }
    // A list that ends in `*args` takes no keywords at all.
    if (signature.rest_index == signature.positional && signature.rest_index + 1 == signature.size) {
        signature.positional_only = signature.positional;
    }
    note_plain_counts(signature, parameters);
    if (signature.size == 0) return ok;
    const std::size_t bytes = signature.size * sizeof(Signature::Parameter);
    void* block = cx.heap.allocate(bytes);
    if (block == nullptr) return Raised{};
    std::memcpy(block, parameters, bytes);
    signature.parameters = static_cast<Signature::Parameter*>(block);
    return ok;
}

Status match_arguments(Context& cx, const NativeSpec& spec, const Args& args, Value* matched) {
    const Signature& signature = spec.signature;
    const Size given = smaller(args.count, signature.positional);
    if (entries::needs_only_defaults(signature, args)) {
        for (Size index = 0; index < signature.size; ++index) {
            matched[index] = entries::argument_or_default(signature, args, given, index);
        }
        return ok;
    }
    if (args.count > signature.positional && signature.rest_index < 0) return raise_wrong_count(cx, spec, args.count);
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
    if (args.keywords == nullptr) return unmatched;
    for (Size position = 0; position < args.keywords->size; ++position) {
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
