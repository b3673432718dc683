// The walk over a tree that makes its scopes, and notes how each uses each name. scopes.cpp then decides where they
// live.
#include <utility>

#include "eval/compile/scopes.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

const char* keyword_for(std::uint16_t uses) { return (uses & Symbol::declared_global) != 0 ? "global" : "nonlocal"; }

const char* describe_comprehension(std::string_view scope_name) {
    if (scope_name == "<genexpr>") return "generator expression";
    if (scope_name == "<listcomp>") return "list comprehension";
    if (scope_name == "<setcomp>") return "set comprehension";
    return "dict comprehension";
}

std::vector<const Arg*> in_register_order(const Arguments& list) {
    std::vector<const Arg*> all;
    for (const auto& group : {list.posonlyargs, list.args, list.kwonlyargs}) {
        all.insert(all.end(), group.begin(), group.end());
    }
    if (list.vararg != nullptr) all.push_back(list.vararg);
    if (list.kwarg != nullptr) all.push_back(list.kwarg);
    return all;
}

// `global` and `nonlocal` must come before any other use of the name.
void check_declarable(const Symbol& symbol, Identifier name, Symbol::Use use, const Span& span) {
    const std::string keyword = keyword_for(use);
    const std::string subject = "name " + quote(name);
    if (symbol.has(Symbol::parameter)) throw_syntax_error(span, subject + " is parameter and " + keyword);
    if (symbol.has(Symbol::read)) throw_syntax_error(span, subject + " is used prior to " + keyword + " declaration");
    if (symbol.has(Symbol::annotated)) throw_syntax_error(span, "annotated " + subject + " can't be " + keyword);
    if (symbol.has(Symbol::assigned)) {
        throw_syntax_error(span, subject + " is assigned to before " + keyword + " declaration");
    }
}

}  // namespace

class ScopeBuilder {
public:
    ScopeBuilder(Scopes& scopes, Arena& arena, std::uint32_t flags, StackLimit stack)
        : scopes_(scopes), arena_(arena), flags_(flags), stack_(stack) {}

    void build(const Module& module) {
        enter(ScopeKind::Module, "<module>", &module, {});
        scopes_.top_ = scope_;
        walk(module.body);
        walk(module.expression);
        resolve_storage(*scope_, stack_);
    }

private:
    void enter(ScopeKind kind, std::string_view name, const void* node, const Span& span) {
        // A qualified name holds those of all the scopes around it, so together they grow as the square of the depth.
        constexpr int deepest_scopes = 3000;
        if (depth_ >= deepest_scopes) throw_syntax_error(span, "too many statically nested functions");
        ++depth_;
        scopes_.all_.push_back(std::make_unique<Scope>());
        Scope& made = *scopes_.all_.back();
        scopes_.by_node_[node] = &made;
        made.kind = kind;
        made.name = name;
        made.span = span;
        made.parent = scope_;
        if (scope_ != nullptr) {
            made.class_name = kind == ScopeKind::Class ? name : scope_->class_name;
            made.is_nested = scope_->is_nested || scope_->is_function();
            if (kind != ScopeKind::Annotation) scope_->children.push_back(&made);
        }
        scope_ = &made;
    }
    void leave() {
        scope_ = scope_->parent;
        --depth_;
    }

    std::string_view mangled(std::string_view name) { return mangle(arena_, scope_->class_name, name); }
    Symbol& symbol_for(std::string_view name) { return scope_->find_or_add(mangled(name)); }
    Symbol& note_in(Scope& where, std::string_view name, std::uint16_t uses) {
        Symbol& symbol = where.find_or_add(mangled(name));
        symbol.uses |= uses;
        return symbol;
    }
    Symbol& note(std::string_view name, std::uint16_t uses) { return note_in(*scope_, name, uses); }
    void add_parameter(std::string_view name) {
        const Symbol& symbol = note(name, Symbol::parameter);
        scope_->parameters.push_back(symbol.name);
    }
    void bind(std::string_view name) {
        if (is_present(name)) note(name, Symbol::assigned);
    }

    template <class Node>
    void walk(Sequence<Node*> nodes) {
        for (const Node* node : nodes) walk(node);
    }
    void walk(const Keyword* keyword) { walk(keyword->value); }

    void annotation(const Expr* expression) {
        const bool postponed = expression != nullptr && (flags_ & flag::future_annotations) != 0;
        if (postponed) enter(ScopeKind::Annotation, "", &expression->span, expression->span);
        walk(expression);
        if (postponed) leave();
    }

    void refuse_in_annotation(const Expr& node, const char* what) {
        if (scope_->kind != ScopeKind::Annotation) return;
        throw_syntax_error(node.span, quote(what) + " can not be used within an annotation");
    }

    // Does what belongs to the enclosing scope, and enters the function's own.
    void enter_function(ScopeKind kind, std::string_view name, const void* node, const Span& span,
                        const Arguments& list, const Expr* returns) {
        walk(list.defaults);
        walk(list.kw_defaults);
        const std::vector<const Arg*> parameters = in_register_order(list);
        for (const Arg* parameter : parameters) annotation(parameter->annotation);
        annotation(returns);
        enter(kind, name, node, span);
        scope_->has_varargs = list.vararg != nullptr;
        scope_->has_varkeywords = list.kwarg != nullptr;
        for (const Arg* parameter : parameters) {
            if (symbol_for(parameter->arg).uses != 0) {
                throw_syntax_error(parameter->span,
                                   "duplicate argument " + quote(parameter->arg) + " in function definition");
            }
            add_parameter(parameter->arg);
        }
    }

    void declare(const Stmt& node, Sequence<Identifier> names, Symbol::Use use) {
        for (const Identifier name : names) {
            Symbol& symbol = symbol_for(name);
            check_declarable(symbol, name, use, node.span);
            if (symbol.declaration.line == 0) symbol.declaration = node.span;
            symbol.uses |= use;
            // The top level then uses the globals for it too, even where it runs with locals of its own.
            if (use == Symbol::declared_global) note_in(*scopes_.top_, name, use);
        }
    }

    void annotated_name(const AnnAssign& node, Identifier name) {
        Symbol& symbol = symbol_for(name);
        if (node.value != nullptr) symbol.uses |= Symbol::assigned;
        if (node.simple == 0) return;
        if (symbol.has(Symbol::declared) && scope_->parent != nullptr) {
            throw_syntax_error(node.span, "annotated name " + quote(name) + " can't be " + keyword_for(symbol.uses));
        }
        symbol.uses |= Symbol::annotated | Symbol::assigned;
    }

    void annotated_assignment(const AnnAssign& node) {
        if (const auto* name = node.target->as_if<Name>()) {
            annotated_name(node, name->id);
        } else {
            walk(node.target);
        }
        annotation(node.annotation);
        walk(node.value);
    }

    void imports(Sequence<Alias*> names) {
        for (const Alias* alias : names) {
            if (alias->name != "*") {
                note(bound_name(*alias), Symbol::imported);
            } else if (scope_->kind != ScopeKind::Module) {
                throw_syntax_error(alias->span, "import * only allowed at module level");
            }
        }
    }

    void function_definition(const FunctionDef& node) {
        bind(node.name);
        walk(node.decorator_list);
        enter_function(ScopeKind::Function, node.name, &node, node.span, *node.args, node.returns);
        scope_->is_coroutine = node.kind == StmtKind::AsyncFunctionDef;
        walk(node.body);
        leave();
    }

    void class_definition(const ClassDef& node) {
        bind(node.name);
        walk_all(node.bases, node.keywords, node.decorator_list);
        enter(ScopeKind::Class, node.name, &node, node.span);
        walk(node.body);
        leave();
    }

    void lambda(const Lambda& node) {
        enter_function(ScopeKind::Lambda, "<lambda>", &node, node.span, *node.args, nullptr);
        walk(node.body);
        leave();
    }

    void await(const Await& node) {
        refuse_in_annotation(node, "await expression");
        if (scope_->kind == ScopeKind::Comprehension) scope_->is_coroutine = true;
        walk(node.value);
    }

    void walk(const WithItem* item) { walk_all(item->context_expr, item->optional_vars); }
    void walk(const MatchCase* clause) { walk_all(clause->pattern, clause->guard, clause->body); }
    void walk(const ExceptHandler* handler) {
        if (is_present(handler->name)) note(handler->name, Symbol::assigned | Symbol::deleted);
        walk_all(handler->type, handler->body);
    }

    template <class... Parts>
    void walk_all(const Parts&... parts) {
        (walk(parts), ...);  // NOLINT(custom-comma-operator): a fold is the way to loop over a pack
    }

    void walk(const Stmt* node) {
        stack_.check();
        switch (node->kind) {
            case StmtKind::FunctionDef:
            case StmtKind::AsyncFunctionDef: function_definition(node->as<FunctionDef>()); break;
            case StmtKind::ClassDef: class_definition(node->as<ClassDef>()); break;
            case StmtKind::Return: walk(node->as<Return>().value); break;
            case StmtKind::Delete: walk(node->as<Delete>().targets); break;
            case StmtKind::Assign: walk_all(node->as<Assign>().value, node->as<Assign>().targets); break;
            case StmtKind::AugAssign: walk_all(node->as<AugAssign>().target, node->as<AugAssign>().value); break;
            case StmtKind::AnnAssign: annotated_assignment(node->as<AnnAssign>()); break;
            case StmtKind::For:
            case StmtKind::AsyncFor: {
                const auto& loop = node->as<For>();
                walk_all(loop.iter, loop.target, loop.body, loop.orelse);
                break;
            }
            case StmtKind::While:
                walk_all(node->as<While>().test, node->as<While>().body, node->as<While>().orelse);
                break;
            case StmtKind::If: walk_all(node->as<If>().test, node->as<If>().body, node->as<If>().orelse); break;
            case StmtKind::With:
            case StmtKind::AsyncWith: walk_all(node->as<With>().items, node->as<With>().body); break;
            case StmtKind::Match: walk_all(node->as<Match>().subject, node->as<Match>().cases); break;
            case StmtKind::Raise: walk_all(node->as<Raise>().exc, node->as<Raise>().cause); break;
            case StmtKind::Try:
            case StmtKind::TryStar: {
                const auto& attempt = node->as<Try>();
                walk_all(attempt.body, attempt.orelse, attempt.handlers, attempt.finalbody);
                break;
            }
            case StmtKind::Assert: walk_all(node->as<Assert>().test, node->as<Assert>().msg); break;
            case StmtKind::Import: imports(node->as<Import>().names); break;
            case StmtKind::ImportFrom: imports(node->as<ImportFrom>().names); break;
            case StmtKind::Global: declare(*node, node->as<Global>().names, Symbol::declared_global); break;
            case StmtKind::Nonlocal: declare(*node, node->as<Nonlocal>().names, Symbol::declared_nonlocal); break;
            case StmtKind::Expr: walk(node->as<ExprStmt>().value); break;
            default: return;
        }
    }

    void named_pattern(const MatchAs& node) {
        walk(node.pattern);
        bind(node.name);
    }

    void walk(const Pattern* node) {
        if (node == nullptr) return;
        stack_.check();
        switch (node->kind) {
            case PatternKind::MatchValue: walk(node->as<MatchValue>().value); break;
            case PatternKind::MatchSequence: walk(node->as<MatchSequence>().patterns); break;
            case PatternKind::MatchMapping:
                walk_all(node->as<MatchMapping>().keys, node->as<MatchMapping>().patterns);
                bind(node->as<MatchMapping>().rest);
                break;
            case PatternKind::MatchClass:
                walk_all(node->as<MatchClass>().cls, node->as<MatchClass>().patterns,
                         node->as<MatchClass>().kwd_patterns);
                break;
            case PatternKind::MatchStar: bind(node->as<MatchStar>().name); break;
            case PatternKind::MatchAs: named_pattern(node->as<MatchAs>()); break;
            case PatternKind::MatchOr: walk(node->as<MatchOr>().patterns); break;
            case PatternKind::MatchSingleton: return;
        }
    }

    void iterable(const Expr* node) {
        ++iterable_depth_;
        walk(node);
        --iterable_depth_;
    }

    // Only the first iterable belongs to the enclosing scope. It is passed in as the parameter ".0".
    void comprehension(const Expr& node, std::string_view name) {
        const ComprehensionParts parts = parts_of_comprehension(node);
        iterable(parts.clauses[0]->iter);
        enter(ScopeKind::Comprehension, name, &node, node.span);
        add_parameter(".0");
        for (const Comprehension* clause : parts.clauses) {
            const Scope* outer_target = std::exchange(target_scope_, scope_);
            walk(clause->target);
            target_scope_ = outer_target;
            if (clause != parts.clauses[0]) iterable(clause->iter);
            walk(clause->ifs);
            if (clause->is_async != 0) scope_->is_coroutine = true;
        }
        walk_all(parts.element, parts.value);
        scope_->is_generator = node.is<GeneratorExp>();
        const bool awaited = scope_->is_coroutine && !scope_->is_generator;
        leave();
        if (awaited && scope_->kind == ScopeKind::Comprehension) scope_->is_coroutine = true;
    }

    // In a comprehension, `:=` binds in the nearest scope that is not one, as if by `nonlocal` or `global`.
    void bind_outside_comprehension(const NamedExpr& node, Identifier name) {
        Scope* home = scope_;
        for (; home->kind == ScopeKind::Comprehension; home = home->parent) {
            const Symbol* known = home->find(mangled(name));
            if (known == nullptr || !known->has(Symbol::iteration_variable)) continue;
            throw_syntax_error(node.target->span,
                               "assignment expression cannot rebind comprehension iteration variable " + quote(name));
        }
        if (home->kind == ScopeKind::Class) {
            throw_syntax_error(node.target->span,
                               "assignment expression within a comprehension cannot be used in a class body");
        }
        const Symbol& outer = note_in(*home, name, Symbol::assigned);
        const bool is_global = outer.has(Symbol::declared_global) || home->kind == ScopeKind::Module;
        Symbol& inner = note(name, is_global ? Symbol::declared_global : Symbol::declared_nonlocal);
        inner.declaration = node.span;
    }

    void named_expression(const NamedExpr& node) {
        refuse_in_annotation(node, "named expression");
        if (iterable_depth_ > 0) {
            throw_syntax_error(node.span,
                               "assignment expression cannot be used in a comprehension iterable expression");
        }
        const Identifier name = node.target->as<Name>().id;
        if (scope_->kind == ScopeKind::Comprehension) bind_outside_comprehension(node, name);
        note(name, Symbol::assigned_in_expression);
        walk_all(node.value, node.target);
    }

    void name(const Name& node) {
        if (node.ctx == ExprContext::Load) {
            note(node.id, Symbol::read);
            if (node.id == "super" && scope_->is_function()) note("__class__", Symbol::read);
            return;
        }
        Symbol& symbol = note(node.id, Symbol::assigned);
        if (node.ctx == ExprContext::Del) symbol.uses |= Symbol::deleted;
        if (target_scope_ != scope_) return;
        if (symbol.has(Symbol::declared)) {
            throw_syntax_error(node.span,
                               "comprehension inner loop cannot rebind assignment expression target " + quote(node.id));
        }
        symbol.uses |= Symbol::iteration_variable;
    }

    void yield(const Expr& node, const Expr* value) {
        refuse_in_annotation(node, "yield expression");
        if (scope_->kind == ScopeKind::Comprehension) {
            throw_syntax_error(node.span, std::string("'yield' inside ") + describe_comprehension(scope_->name));
        }
        scope_->is_generator = true;
        walk(value);
    }

    void walk(const Expr* node) {
        if (node == nullptr) return;
        stack_.check();
        switch (node->kind) {
            case ExprKind::BoolOp: walk(node->as<BoolOp>().values); break;
            case ExprKind::NamedExpr: named_expression(node->as<NamedExpr>()); break;
            case ExprKind::BinOp: walk_all(node->as<BinOp>().left, node->as<BinOp>().right); break;
            case ExprKind::UnaryOp: walk(node->as<UnaryOp>().operand); break;
            case ExprKind::Lambda: lambda(node->as<Lambda>()); break;
            case ExprKind::IfExp:
                walk_all(node->as<IfExp>().test, node->as<IfExp>().body, node->as<IfExp>().orelse);
                break;
            case ExprKind::Dict: walk_all(node->as<Dict>().keys, node->as<Dict>().values); break;
            case ExprKind::Set: walk(node->as<Set>().elts); break;
            case ExprKind::ListComp: comprehension(*node, "<listcomp>"); break;
            case ExprKind::SetComp: comprehension(*node, "<setcomp>"); break;
            case ExprKind::DictComp: comprehension(*node, "<dictcomp>"); break;
            case ExprKind::GeneratorExp: comprehension(*node, "<genexpr>"); break;
            case ExprKind::Await: await(node->as<Await>()); break;
            case ExprKind::Yield: yield(*node, node->as<Yield>().value); break;
            case ExprKind::YieldFrom: yield(*node, node->as<YieldFrom>().value); break;
            case ExprKind::Compare: walk_all(node->as<Compare>().left, node->as<Compare>().comparators); break;
            case ExprKind::Call:
                walk_all(node->as<Call>().func, node->as<Call>().args, node->as<Call>().keywords);
                break;
            case ExprKind::FormattedValue:
                walk_all(node->as<FormattedValue>().value, node->as<FormattedValue>().format_spec);
                break;
            case ExprKind::JoinedStr: walk(node->as<JoinedStr>().values); break;
            case ExprKind::Attribute: walk(node->as<Attribute>().value); break;
            case ExprKind::Subscript: walk_all(node->as<Subscript>().value, node->as<Subscript>().slice); break;
            case ExprKind::Starred: walk(node->as<Starred>().value); break;
            case ExprKind::Name: name(node->as<Name>()); break;
            case ExprKind::List: walk(node->as<List>().elts); break;
            case ExprKind::Tuple: walk(node->as<Tuple>().elts); break;
            case ExprKind::Slice:
                walk_all(node->as<Slice>().lower, node->as<Slice>().upper, node->as<Slice>().step);
                break;
            case ExprKind::Constant: return;
        }
    }

    Scopes& scopes_;
    Arena& arena_;
    std::uint32_t flags_;
    StackLimit stack_;
    Scope* scope_ = nullptr;
    int depth_ = 0;                        // of `scope_`
    const Scope* target_scope_ = nullptr;  // of the comprehension whose target is being walked
    int iterable_depth_ = 0;
};

Scopes::Scopes(Arena& arena, const Module& module, std::uint32_t flags, StackLimit stack) {
    ScopeBuilder(*this, arena, flags, stack).build(module);
}

}  // namespace skerry::compile
