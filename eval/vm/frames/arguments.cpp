// Matching the arguments of a call to the parameters of a Python function. The parameters are the frame's first
// registers: the positional, the keyword-only, `*args`, and `**kwargs`. The steps go in CPython's order, so that a call
// with several faults is blamed for the same one.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {
namespace {

// Nearly every keyword is interned, and so is found, or not, by its address.
Size find_name(const Tuple& names, Size first, Size last, const Str& keyword) {
    for (Size index = first; index < last; ++index) {
        if (names[index] == keyword) return index;
    }
    if (keyword.interned) return -1;
    for (Size index = first; index < last; ++index) {
        if (names[index].as<Str>().equals(keyword)) return index;
    }
    return -1;
}

const char* plural(Size count) { return count == 1 ? "" : "s"; }

// What stands before the last of so many names in a list.
const char* last_separator(Size count) {
    if (count == 1) return "";
    return count == 2 ? " and " : ", and ";
}

// One call's parameters, as they are filled.
struct Binding {
    [[nodiscard]] SKERRY_INLINE Size positional() const { return code.block->positional; }
    [[nodiscard]] SKERRY_INLINE Size named() const { return positional() + code.block->keyword_only; }
    [[nodiscard]] SKERRY_INLINE bool has(compile::CodeFlag flag) const { return (code.block->flags & flag) != 0; }
    [[nodiscard]] SKERRY_INLINE Size default_count() const {
        return function.defaults.empty() ? 0 : function.defaults->size;
    }
    [[nodiscard]] const Str& callee() const { return *function.qualified_name; }

    const Function& function;
    const Code& code;  // hashing a keyword can replace the function's
    Value* registers;
};

Raised raise_missing(Context& cx, Binding binding, Size first, Size last, const char* kind) {
    const Ref<List> names = TRY(make<List>(cx));
    for (Size index = first; index < last; ++index) {
        if (!binding.registers[index].empty()) continue;
        const Ref<Str> name = TRY(to_repr(cx, (*binding.code.variables)[index]));
        TRY(names->append(cx, name));
    }
    const Size count = names->size();
    const Ref<> last_name = names->items.pop();
    const Ref<Str> other_names = TRY(join_strs(cx, ", "_name, names));
    return raise<TypeError>(cx, "{}() missing {} required {} argument{}: {}{}{}", binding.callee(), count, kind,
                            plural(count), *other_names, last_separator(count), last_name.as<Str>());
}

New<Str> describe_accepted(Context& cx, Binding binding) {
    const Size most = binding.positional();
    const Size least = most - binding.default_count();
    if (least == most) return format_str(cx, "{} positional argument{}", most, plural(most));
    return format_str(cx, "from {} to {} positional arguments", least, most);
}

Raised raise_too_many(Context& cx, Binding binding, Size given) {
    Size keywords = 0;
    for (Size index = binding.positional(); index < binding.named(); ++index) {
        if (!binding.registers[index].empty()) ++keywords;
    }
    const Ref<Str> accepted = TRY(describe_accepted(cx, binding));
    if (keywords == 0) {
        const char* const verb = given == 1 ? "was" : "were";
        return raise<TypeError>(cx, "{}() takes {} but {} {} given", binding.callee(), *accepted, given, verb);
    }
    return raise<TypeError>(cx,
                            "{}() takes {} but {} positional argument{} (and {} keyword-only argument{}) were given",
                            binding.callee(), *accepted, given, plural(given), keywords, plural(keywords));
}

Raised raise_unexpected(Context& cx, Binding binding, const Tuple& keywords, const Str& keyword) {
    const Ref<List> misplaced = TRY(make<List>(cx));
    const Values positional_only(binding.code.variables->begin(), binding.code.block->positional_only);
    for (const Value name : positional_only) {
        if (find_name(keywords, 0, keywords.size, name.as<Str>()) >= 0) TRY(misplaced->append(cx, name));
    }
    if (misplaced->size() == 0)
        return raise<TypeError>(cx, "{}() got an unexpected keyword argument '{}'", binding.callee(), keyword);
    const Ref<Str> names = TRY(join_strs(cx, ", "_name, misplaced));
    return raise<TypeError>(cx, "{}() got some positional-only arguments passed as keyword arguments: '{}'",
                            binding.callee(), *names);
}

// The positional arguments that have no parameter. With no positional parameters, `first` is among them.
SKERRY_INLINE New<Tuple> surplus_of(Context& cx, Size positional, Value first, Values arguments) {
    const Size taken = first.empty() ? positional : positional - 1;
    if (arguments.size() <= taken) return empty_tuple();
    if (taken >= 0) return tuple_from(cx, arguments.after(taken));
    Ref<Tuple> all = TRY(allocate_tuple(cx, arguments.size() + 1));
    (*all)[0].start(first);
    for (Size index = 0; index < arguments.size(); ++index) (*all)[index + 1].start(arguments[index]);
    return all;
}

// `others` is the dict for `**kwargs`, or null.
SKERRY_INLINE Status bind_keywords(Context& cx, Binding binding, const Args& args, Dict* others) {
    const Size first_named = binding.code.block->positional_only;
    const Size end = binding.named();
    for (Size position = 0; position < args.keywords->size; ++position) {
        const Str& keyword = (*args.keywords)[position].as<Str>();
        const Value value = args.values[args.count + position];
        const Size index = find_name(*binding.code.variables, first_named, end, keyword);
        if (index < 0) {
            if (others == nullptr) return raise_unexpected(cx, binding, *args.keywords, keyword);
            TRY(others->set(cx, keyword, value));
            continue;
        }
        if (!binding.registers[index].empty())
            return raise<TypeError>(cx, "{}() got multiple values for argument '{}'", binding.callee(), keyword);
        binding.registers[index] = retained(value);
    }
    return ok;
}

SKERRY_INLINE Status fill_positional_defaults(Context& cx, Binding binding, Size given) {
    const Size end = binding.positional();
    const Size required = end - binding.default_count();
    for (Size index = given; index < end; ++index) {
        if (!binding.registers[index].empty()) continue;
        if (index < required) return raise_missing(cx, binding, 0, required, "positional");
        binding.registers[index] = retained((*binding.function.defaults)[index - required]);
    }
    return ok;
}

SKERRY_INLINE Status fill_keyword_defaults(Context& cx, Binding binding) {
    const Dict* const defaults = binding.function.keyword_defaults.get();
    const Size end = binding.named();
    bool is_complete = true;
    for (Size index = binding.positional(); index < end; ++index) {
        Value& parameter = binding.registers[index];
        if (parameter.empty() && defaults != nullptr)
            parameter = retained(defaults->get_name((*binding.code.variables)[index].as<Str>()));
        if (parameter.empty()) is_complete = false;
    }
    if (is_complete) return ok;
    return raise_missing(cx, binding, binding.positional(), end, "keyword-only");
}

}  // namespace

Status bind_arguments(Context& cx, Function& function, Value* registers, Value first, const Args& args) {
    const Binding binding{function, *function.code, registers};
    const Size positional = binding.positional();
    const Size shift = first.empty() ? 0 : 1;
    const Size given = args.count + shift;
    const Size matched = smaller(given, positional);
    for (Size index = shift; index < matched; ++index) registers[index] = retained(args.values[index - shift]);
    if (shift != 0 && positional > 0) registers[0] = retained(first);
    if (given == binding.code.direct_count && args.keywords == nullptr) return ok;

    const bool takes_rest = binding.has(compile::takes_rest);
    Value* starred = registers + binding.named();
    if (takes_rest) {
        *starred = TRY(surplus_of(cx, positional, first, args.positional())).leak();
        ++starred;
    }
    Dict* others = nullptr;
    if (binding.has(compile::takes_keywords)) {
        *starred = TRY(make<Dict>(cx)).leak();
        others = &starred->as<Dict>();
    }
    if (args.keywords != nullptr) TRY(bind_keywords(cx, binding, args, others));
    if (given > positional && !takes_rest) return raise_too_many(cx, binding, given);
    TRY(fill_positional_defaults(cx, binding, given));
    return fill_keyword_defaults(cx, binding);
}

}  // namespace skerry::py
