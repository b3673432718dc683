// The simple statements that start with a keyword.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

Identifier Parser::dotted_name() {
    std::string text(name());
    while (accept(".")) {
        text += '.';
        text += name();
    }
    return arena_.copy(text);
}

Alias* Parser::alias(bool dotted) {
    auto* node = begin<Alias>();
    node->name = dotted ? dotted_name() : name();
    if (accept("as")) node->asname = name();
    return end(node);
}

Stmt* Parser::import_from() {
    auto* node = begin<ImportFrom>(advance().span);
    while (at(".") || at("...")) node->level += static_cast<int>(advance().text.size());
    if (node->level == 0 || !at("import")) node->module = dotted_name();
    expect("import");
    if (at("*")) {
        auto* everything = begin<Alias>(advance().span);
        everything->name = "*";
        add(node->names, everything);
        return end(node);
    }
    const bool in_brackets = accept("(");
    do {
        const bool ends_after_comma = at(Kind::newline) && !node->names.empty();
        if (ends_after_comma) fail("trailing comma not allowed without surrounding parentheses");
        Alias* imported = alias(false);
        add(node->names, imported);
        // This future changes the grammar, so it cannot wait until the tree is whole.
        if (node->module == "__future__" && imported->name == "barry_as_FLUFL") barry_ = true;
    } while (accept(",") && !(in_brackets && at(")")));
    if (in_brackets) expect(")");
    return end(node);
}

Stmt* Parser::import_statement() {
    auto* node = begin<Import>(advance().span);
    do {
        add(node->names, alias(true));
    } while (accept(","));
    return end(node);
}

// `global` or `nonlocal`.
template <class Declaration>
Stmt* Parser::declaration() {
    auto* node = begin<Declaration>(advance().span);
    do {
        add(node->names, name());
    } while (accept(","));
    return end(node);
}

Stmt* Parser::return_statement() {
    auto* node = begin<Return>(advance().span);
    if (at_expression()) node->value = star_expressions();
    return end(node);
}

Stmt* Parser::raise_statement() {
    auto* node = begin<Raise>(advance().span);
    if (!at_expression()) return node;
    node->exc = expression();
    if (accept("from")) node->cause = expression();
    return end(node);
}

Stmt* Parser::assert_statement() {
    auto* node = begin<Assert>(advance().span);
    node->test = expression();
    if (accept(",")) node->msg = expression();
    return end(node);
}

Stmt* Parser::del_statement() {
    auto* node = begin<Delete>(advance().span);
    do {
        Expr* target = star_expression();
        make_target(*target, Target::del);
        add(node->targets, target);
    } while (accept(",") && at_expression());
    return end(node);
}

Stmt* Parser::simple_statement() {
    switch (peek().code) {
        case code_of("pass"): return begin<Pass>(advance().span);
        case code_of("break"): return begin<Break>(advance().span);
        case code_of("continue"): return begin<Continue>(advance().span);
        case code_of("global"): return declaration<Global>();
        case code_of("nonlocal"): return declaration<Nonlocal>();
        case code_of("import"): return import_statement();
        case code_of("from"): return import_from();
        case code_of("return"): return return_statement();
        case code_of("raise"): return raise_statement();
        case code_of("assert"): return assert_statement();
        case code_of("del"): return del_statement();
        default: return expression_statement();
    }
}

}  // namespace skerry::syntax
