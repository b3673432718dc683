// `_disassembler`: the listing of one code object, for `dis`.
#include "eval/compile/disassembler.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::py {
namespace {

Status add_text(Context& cx, std::vector<std::string>& texts, const Str& text) {
    const Utf8 encoded = TRY(Utf8::with_surrogates(cx, text));
    texts.emplace_back(encoded.view());
    return ok;
}

New<Str> listing(Context& cx, Code& code, int current) {
    TRY(code.load_tables(cx));
    compile::ListingOptions options{.line_shift = code.first_line - code.block->first_line, .current = current};
    for (const Value constant : code.constants->values()) {
        const Ref<Str> shown = TRY(to_repr(cx, constant));
        TRY(add_text(cx, options.constants, *shown));
    }
    for (const Value name : code.names->values()) TRY(add_text(cx, options.names, name.as<Str>()));
    return make_str(cx, compile::disassemble(*code.block, options));
}

void define_module(ModuleBuilder& module) { module.function("listing(code, current, /)", listing); }

const BuiltinModule disassembler_module{"_disassembler", define_module};

}  // namespace
}  // namespace skerry::py
