// Matching the arguments of a call to the parameters of a Python function.
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"

namespace skerry::py {
namespace {

Size find_parameter(const Tuple& names, Size first, Size last, const Str& keyword) {
    for (Size index = first; index < last; ++index) {
        if (names[index] == keyword) return index;
    }
    for (Size index = first; index < last && !keyword.interned; ++index) {
        if (names[index].as<Str>().equals(keyword)) return index;
    }
    return -1;
}

Raised raise_missing(Context& cx, const Function& function, const Code& code, const Value* registers, Size first,
                     Size last, const char* kind) {
    const Ref<List> names = TRY(make<List>(cx));
    for (Size index = first; index < last; ++index) {
        if (registers[index].empty()) TRY(names->append(cx, TRY(to_repr(cx, (*code.variables)[index]))));
    }
    const Size count = names->size();
    const Ref<> final_name = names->items.pop();
    return raise<TypeError>(cx, "{}() missing {} required {} argument{}: {}{}{}", *function.qualified_name, count, kind,
                            count == 1 ? "" : "s", *TRY(join_strs(cx, ", "_name, names)),
                            count == 1   ? ""
                            : count == 2 ? " and "
                                         : ", and ",
                            final_name.as<Str>());
}

Raised raise_too_many(Context& cx, const Function& function, const compile::CodeBlock& block, const Value* registers,
                      Size given) {
    Size keywords = 0;
    for (Size index = 0; index < block.keyword_only; ++index)
        keywords += registers[block.positional + index].empty() ? 0 : 1;
    const Size defaults = function.defaults.empty() ? 0 : function.defaults->size;
    const Ref<Str> takes =
        TRY(defaults > 0 ? format_str(cx, "from {} to {}", block.positional - defaults, block.positional)
                         : format_str(cx, "{}", block.positional));
    const Ref<Str> extra = TRY(keywords == 0 ? New<Str>(""_name)
                                             : format_str(cx, " positional argument{} (and {} keyword-only argument{})",
                                                          given == 1 ? "" : "s", keywords, keywords == 1 ? "" : "s"));
    return raise<TypeError>(cx, "{}() takes {} positional argument{} but {}{} {} given", *function.qualified_name,
                            *takes, defaults == 0 && block.positional == 1 ? "" : "s", given, *extra,
                            given == 1 && keywords == 0 ? "was" : "were");
}

Raised raise_unexpected(Context& cx, const Function& function, const Code& code, const Tuple& keywords,
                        const Str& keyword) {
    const Ref<List> misplaced = TRY(make<List>(cx));
    for (const Value name : Values(code.variables->begin(), code.block->positional_only)) {
        if (find_parameter(keywords, 0, keywords.size, name.as<Str>()) >= 0) TRY(misplaced->append(cx, name));
    }
    if (misplaced->size() == 0)
        return raise<TypeError>(cx, "{}() got an unexpected keyword argument '{}'", *function.qualified_name, keyword);
    return raise<TypeError>(cx, "{}() got some positional-only arguments passed as keyword arguments: '{}'",
                            *function.qualified_name, *TRY(join_strs(cx, ", "_name, misplaced)));
}

}  // namespace

Status bind_arguments(Context& cx, Function& function, Value* registers, Value first, const Args& args) {
    const Code& code = *function.code;
    const compile::CodeBlock& block = *code.block;
    const Size shift = first.empty() ? 0 : 1, given = args.count + shift, positional = block.positional,
               named = positional + block.keyword_only;
    const Value* const values = args.values;
    for (Size index = shift, end = smaller(given, positional); index < end; ++index)
        registers[index] = retained(values[index - shift]);
    if (shift != 0 && positional > 0) registers[0] = retained(first);
    if (given == code.direct_count && args.keywords == nullptr) return ok;

    const bool takes_rest = (block.flags & compile::takes_rest) != 0;
    if (takes_rest && given <= positional) {
        registers[named] = empty_tuple();
    } else if (takes_rest && shift <= positional) {
        registers[named] = TRY(tuple_from(cx, {values + (positional - shift), given - positional})).leak();
    } else if (takes_rest) {
        Ref<Tuple> rest = TRY(allocate_tuple(cx, given));
        (*rest)[0].start(first);
        for (Size index = 1; index < given; ++index) (*rest)[index].start(values[index - 1]);
        registers[named] = rest.leak();
    }
    Dict* others = nullptr;
    if ((block.flags & compile::takes_keywords) != 0)
        others = &(registers[named + (takes_rest ? 1 : 0)] = TRY(make<Dict>(cx)).leak()).as<Dict>();
    for (Size position = 0; args.keywords != nullptr && position < args.keywords->size; ++position) {
        const Str& keyword = (*args.keywords)[position].as<Str>();
        const Value value = args.values[args.count + position];
        const Size index = find_parameter(*code.variables, block.positional_only, named, keyword);
        if (index < 0) {
            TRY(others != nullptr ? others->set(cx, keyword, value)
                                  : raise_unexpected(cx, function, code, *args.keywords, keyword));
        } else if (registers[index].empty()) {
            registers[index] = retained(value);
        } else {
            return raise<TypeError>(cx, "{}() got multiple values for argument '{}'", *function.qualified_name,
                                    keyword);
        }
    }
    if (given > positional && !takes_rest) return raise_too_many(cx, function, block, registers, given);

    const Size required = positional - (function.defaults.empty() ? 0 : function.defaults->size);
    for (Size index = given; index < positional; ++index) {
        if (!registers[index].empty()) continue;
        if (index < required) return raise_missing(cx, function, code, registers, 0, required, "positional");
        registers[index] = retained((*function.defaults)[index - required]);
    }
    bool complete = true;
    for (Size index = positional; index < named; ++index) {
        if (registers[index].empty() && !function.keyword_defaults.empty())
            registers[index] = retained(function.keyword_defaults->get_name((*code.variables)[index].as<Str>()));
        complete = complete && !registers[index].empty();
    }
    return complete ? ok : raise_missing(cx, function, code, registers, positional, named, "keyword-only");
}

}  // namespace skerry::py
