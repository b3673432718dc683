// The compiler's entry point, and how the code of any scope begins and ends.
#include <algorithm>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

bool has_annotations(Statements body);

template <class Clause>
bool has_annotations(Sequence<Clause*> clauses) {
    return std::ranges::any_of(clauses, [](const Clause* clause) { return has_annotations(clause->body); });
}

template <class Branching>
bool has_annotations_in_branches(const Branching& node) {
    return has_annotations(node.body) || has_annotations(node.orelse);
}

// Whether the statement annotates a name of its own scope.
bool annotates(const Stmt* node) {
    if (const auto* loop = node->as_if<For>()) return has_annotations_in_branches(*loop);
    if (const auto* loop = node->as_if<While>()) return has_annotations_in_branches(*loop);
    if (const auto* choice = node->as_if<If>()) return has_annotations_in_branches(*choice);
    if (const auto* with = node->as_if<With>()) return has_annotations(with->body);
    if (const auto* match = node->as_if<Match>()) return has_annotations(match->cases);
    if (const auto* attempt = node->as_if<Try>()) {
        return has_annotations_in_branches(*attempt) || has_annotations(attempt->finalbody) ||
               has_annotations(attempt->handlers);
    }
    return node->is<AnnAssign>();
}

bool has_annotations(Statements body) { return std::ranges::any_of(body, annotates); }

std::uint32_t flags_of(const Scope& scope) {
    std::uint32_t flags = 0;
    if (scope.is_function()) flags |= optimized | new_locals;
    if (scope.is_function() && scope.is_nested) flags |= nested;
    if (scope.has_varargs) flags |= takes_rest;
    if (scope.has_varkeywords) flags |= takes_keywords;
    if (scope.is_generator) return flags | (scope.is_coroutine ? async_generator : generator);
    return scope.is_coroutine ? flags | coroutine : flags;
}

// A body that only passes or returns a constant needs one instruction, not two. Libraries such as Automat compare
// co_code to see that a function is empty, however that is spelled.
void shorten_trivial_body(CodeBlock& code) {
    if (std::ssize(code.instructions) != code.body_start + 2) return;
    Instruction& first = code.instructions[code.body_start];
    if (first.op == Op::nop) first = code.instructions.back();
    if (first.op != Op::return_constant) return;
    code.instructions.pop_back();
    code.sites.pop_back();
}

}  // namespace

SharedCode compile_tree(Arena& arena, const Module& module, const Options& options, Warnings& warnings) {
    const Futures futures = find_futures(module);
    Options with_futures = options;
    with_futures.flags |= futures.flags;
    const Scopes scopes(arena, module, with_futures.flags, options.stack);
    const Program program{.arena = arena,
                          .scopes = scopes,
                          .options = with_futures,
                          .last_future_line = futures.last_line,
                          .interactive = module.kind == Mode::Interactive,
                          .warnings = warnings};
    return Unit(program, scopes.top(), nullptr).module(module);
}

Unit::Unit(const Program& program, const Scope& scope, const Unit* parent) : program_(program), scope_(scope) {
    span_ = scope.span;
    code_->name = scope.name;
    code_->qualified_name = parent != nullptr ? parent->qualify(scope.name) : code_->name;
    code_->first_line = std::max(scope.span.line, 1);
    const std::uint32_t futures = program.options.flags & (flag::future_annotations | flag::future_barry_as_bdfl);
    code_->flags = futures | flags_of(scope);
    lay_out_variables();
}

// The `__qualname__` of something that this scope defines.
std::string Unit::qualify(std::string_view name) const {
    const bool is_global = scope_.kind == ScopeKind::Module || storage_of(mangled(name)) == Storage::ExplicitGlobal;
    if (is_global) return std::string(name);
    const bool in_function = scope_.kind == ScopeKind::Function || scope_.kind == ScopeKind::Lambda;
    std::string qualified = code_->qualified_name;
    qualified += in_function ? ".<locals>." : ".";
    qualified += name;
    return qualified;
}

void Unit::begin_code() {
    span_ = {code_->first_line, 0, code_->first_line, 0};
    if (code_->free_count > 0) {
        const int first_free = static_cast<int>(code_->variables.size()) - code_->free_count;
        emit(Op::load_closure, first_free, {}, code_->free_count);
    }
    for (const std::string_view name : scope_.cell_names) emit(Op::make_cell, cell_of(name));
    if ((code_->flags & (generator | coroutine | async_generator)) != 0) emit(Op::make_generator);
    // Whether a module awaits is known only at its end, so this keeps a place for make_generator.
    if (top_level_await_allowed()) emit(Op::nop);
    code_->body_start = static_cast<std::int32_t>(code_->instructions.size());
}

// Running off the end returns None. That belongs to the last line of the body, and is no event unless the body is
// empty.
SharedCode Unit::end_code() {
    const bool has_body = std::ssize(code_->sites) > code_->body_start;
    if (has_body || span_.line < 0) {
        const auto has_line = [](const Site& site) { return site.line >= 0; };
        const auto last = std::find_if(code_->sites.rbegin(), code_->sites.rend(), has_line);
        if (last != code_->sites.rend()) span_ = {last->line, last->column, last->end_line, last->end_column};
    }
    const auto quiet = silence(has_body);
    emit_return_constant({});
    shorten_trivial_body(*code_);
    const bool module_awaits = top_level_await_allowed() && (code_->flags & coroutine) != 0;
    if (module_awaits) code_->instructions[0].op = Op::make_generator;
    return finish();
}

// The body of a module or a class.
void Unit::body_with_namespace(Statements body) {
    if (has_annotations(body)) run_intrinsic(Intrinsic::set_up_annotations, {});
    const ConstantExpr* doc = prints_expressions() ? nullptr : find_docstring(body);
    if (doc == nullptr) {
        statements(body);
        return;
    }
    if (keeps_docstrings()) {
        const auto temporaries = scratch();
        span_ = doc->span;
        store_name("__doc__", fresh(doc));
    }
    statements(body.from(1));
}

SharedCode Unit::module(const Module& tree) {
    begin_code();
    if (tree.expression != nullptr) {
        span_ = tree.expression->span;
        emit_return(operand(*tree.expression));
    } else {
        body_with_namespace(tree.body);
    }
    return end_code();
}

}  // namespace skerry::compile
