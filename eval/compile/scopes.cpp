// First a walk notes how each scope uses each name. Then a second pass, from the outside in, decides where they live.
#include "eval/compile/scopes.hpp"

#include <set>
#include <utility>

#include "eval/syntax/parser.hpp"

namespace skerry::compile {

using namespace syntax;

class ScopeBuilder {
public:
    ScopeBuilder(Scopes& scopes, Arena& arena, std::uint32_t flags, StackLimit stack)
        : scopes_(scopes), arena_(arena), flags_(flags), stack_(stack) {}

    void build(const Module& module) {
        enter(ScopeKind::Module, "<module>", &module, {});
        scopes_.top_ = scope_;
        walk(module.body);
        walk(module.expression);
        resolve(*scope_, {});
    }

private:
    using Names = std::set<std::string_view>;

    static std::string quote(std::string_view name) { return "'" + std::string(name) + "'"; }

    void enter(ScopeKind kind, std::string_view name, const void* node, const Span& span) {
        Scope& made = *scopes_.all_.emplace_back(std::make_unique<Scope>());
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
    void leave() { scope_ = scope_->parent; }

    Symbol& note(std::string_view name, std::uint16_t uses, Scope* where = nullptr) {
        Symbol& symbol = (where != nullptr ? where : scope_)->find_or_add(mangle(arena_, scope_->class_name, name));
        symbol.uses |= uses;
        return symbol;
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
        if (scope_->kind == ScopeKind::Annotation)
            throw_syntax_error(node.span, quote(what) + " can not be used within an annotation");
    }

    // Does what belongs to the enclosing scope, and enters the function's own.
    void enter_function(ScopeKind kind, std::string_view name, const void* node, const Span& span,
                        const Arguments& list, const Expr* returns) {
        walk(list.defaults);
        walk(list.kw_defaults);
        std::vector<const Arg*> all;
        for (const auto& group : {list.posonlyargs, list.args, list.kwonlyargs})
            all.insert(all.end(), group.begin(), group.end());
        for (const Arg* rest : {list.vararg, list.kwarg}) {
            if (rest != nullptr) all.push_back(rest);
        }
        for (const Arg* parameter : all) annotation(parameter->annotation);
        annotation(returns);
        enter(kind, name, node, span);
        scope_->has_varargs = list.vararg != nullptr;
        scope_->has_varkeywords = list.kwarg != nullptr;
        for (const Arg* parameter : all) {
            if (note(parameter->arg, 0).uses != 0)
                throw_syntax_error(parameter->span,
                                   "duplicate argument " + quote(parameter->arg) + " in function definition");
            scope_->parameters.push_back(note(parameter->arg, Symbol::parameter).name);
        }
    }

    void declare(const Stmt& node, Sequence<Identifier> names, Symbol::Use use) {
        const std::string word = use == Symbol::declared_global ? "global" : "nonlocal";
        for (const Identifier name : names) {
            Symbol& symbol = note(name, 0);
            if ((symbol.uses & Symbol::parameter) != 0)
                throw_syntax_error(node.span, "name " + quote(name) + " is parameter and " + word);
            if ((symbol.uses & Symbol::read) != 0)
                throw_syntax_error(node.span, "name " + quote(name) + " is used prior to " + word + " declaration");
            if ((symbol.uses & Symbol::annotated) != 0)
                throw_syntax_error(node.span, "annotated name " + quote(name) + " can't be " + word);
            if ((symbol.uses & Symbol::assigned) != 0)
                throw_syntax_error(node.span,
                                   "name " + quote(name) + " is assigned to before " + word + " declaration");
            if (symbol.declaration.line == 0) symbol.declaration = node.span;
            symbol.uses |= use;
            // The top level then uses the globals for it too, even where it runs with locals of its own.
            if (use == Symbol::declared_global) note(name, use, scopes_.top_);
        }
    }

    void annotated_assignment(const AnnAssign& node) {
        if (const auto* name = node.target->as_if<Name>()) {
            const std::uint16_t uses = note(name->id, 0).uses;
            if ((uses & (Symbol::declared_global | Symbol::declared_nonlocal)) != 0 && scope_->parent != nullptr &&
                node.simple != 0) {
                throw_syntax_error(node.span, "annotated name " + quote(name->id) + " can't be " +
                                                  ((uses & Symbol::declared_global) != 0 ? "global" : "nonlocal"));
            }
            note(name->id, node.simple != 0        ? Symbol::annotated | Symbol::assigned
                           : node.value != nullptr ? Symbol::assigned
                                                   : 0);
        } else {
            walk(node.target);
        }
        annotation(node.annotation);
        walk(node.value);
    }

    void imports(Sequence<Alias*> names) {
        for (const Alias* alias : names) {
            if (alias->name != "*") {
                note(is_present(alias->asname) ? alias->asname : alias->name.substr(0, alias->name.find('.')),
                     Symbol::imported);
            } else if (scope_->kind != ScopeKind::Module) {
                throw_syntax_error(alias->span, "import * only allowed at module level");
            }
        }
    }

    template <class... Parts>
    void walk_all(const Parts&... parts) {
        (walk(parts), ...);
    }

    void walk(const Stmt* node) {
        stack_.check();
        switch (node->kind) {
            case StmtKind::FunctionDef:
            case StmtKind::AsyncFunctionDef: {
                const auto& function = node->as<FunctionDef>();
                bind(function.name);
                walk(function.decorator_list);
                enter_function(ScopeKind::Function, function.name, node, node->span, *function.args, function.returns);
                scope_->is_coroutine = node->kind == StmtKind::AsyncFunctionDef;
                walk(function.body);
                return leave();
            }
            case StmtKind::ClassDef: {
                const auto& definition = node->as<ClassDef>();
                bind(definition.name);
                walk_all(definition.bases, definition.keywords, definition.decorator_list);
                enter(ScopeKind::Class, definition.name, node, node->span);
                walk(definition.body);
                return leave();
            }
            case StmtKind::Return: return walk(node->as<Return>().value);
            case StmtKind::Delete: return walk(node->as<Delete>().targets);
            case StmtKind::Assign: return walk_all(node->as<Assign>().value, node->as<Assign>().targets);
            case StmtKind::AugAssign: return walk_all(node->as<AugAssign>().target, node->as<AugAssign>().value);
            case StmtKind::AnnAssign: return annotated_assignment(node->as<AnnAssign>());
            case StmtKind::For:
            case StmtKind::AsyncFor:
                return walk_all(node->as<For>().iter, node->as<For>().target, node->as<For>().body,
                                node->as<For>().orelse);
            case StmtKind::While:
                return walk_all(node->as<While>().test, node->as<While>().body, node->as<While>().orelse);
            case StmtKind::If: return walk_all(node->as<If>().test, node->as<If>().body, node->as<If>().orelse);
            case StmtKind::With:
            case StmtKind::AsyncWith:
                for (const WithItem* item : node->as<With>().items) walk_all(item->context_expr, item->optional_vars);
                return walk(node->as<With>().body);
            case StmtKind::Match:
                walk(node->as<Match>().subject);
                for (const MatchCase* clause : node->as<Match>().cases)
                    walk_all(clause->pattern, clause->guard, clause->body);
                return;
            case StmtKind::Raise: return walk_all(node->as<Raise>().exc, node->as<Raise>().cause);
            case StmtKind::Try:
            case StmtKind::TryStar:
                walk_all(node->as<Try>().body, node->as<Try>().orelse);
                for (const ExceptHandler* handler : node->as<Try>().handlers) {
                    if (is_present(handler->name)) note(handler->name, Symbol::assigned | Symbol::deleted);
                    walk_all(handler->type, handler->body);
                }
                return walk(node->as<Try>().finalbody);
            case StmtKind::Assert: return walk_all(node->as<Assert>().test, node->as<Assert>().msg);
            case StmtKind::Import: return imports(node->as<Import>().names);
            case StmtKind::ImportFrom: return imports(node->as<ImportFrom>().names);
            case StmtKind::Global: return declare(*node, node->as<Global>().names, Symbol::declared_global);
            case StmtKind::Nonlocal: return declare(*node, node->as<Nonlocal>().names, Symbol::declared_nonlocal);
            case StmtKind::Expr: return walk(node->as<ExprStmt>().value);
            default: return;
        }
    }

    void walk(const Pattern* node) {
        if (node == nullptr) return;
        stack_.check();
        switch (node->kind) {
            case PatternKind::MatchValue: return walk(node->as<MatchValue>().value);
            case PatternKind::MatchSequence: return walk(node->as<MatchSequence>().patterns);
            case PatternKind::MatchMapping:
                walk_all(node->as<MatchMapping>().keys, node->as<MatchMapping>().patterns);
                return bind(node->as<MatchMapping>().rest);
            case PatternKind::MatchClass:
                return walk_all(node->as<MatchClass>().cls, node->as<MatchClass>().patterns,
                                node->as<MatchClass>().kwd_patterns);
            case PatternKind::MatchStar: return bind(node->as<MatchStar>().name);
            case PatternKind::MatchAs: walk(node->as<MatchAs>().pattern); return bind(node->as<MatchAs>().name);
            case PatternKind::MatchOr: return walk(node->as<MatchOr>().patterns);
            case PatternKind::MatchSingleton: return;
        }
    }

    void iterable(const Expr* node) {
        ++iterable_depth_;
        walk(node);
        --iterable_depth_;
    }

    void comprehension(const Expr& node, std::string_view name, Sequence<Comprehension*> clauses, const Expr* element,
                       const Expr* value = nullptr) {
        iterable(clauses[0]->iter);
        enter(ScopeKind::Comprehension, name, &node, node.span);
        scope_->parameters.push_back(note(".0", Symbol::parameter).name);
        for (const Comprehension* clause : clauses) {
            const Scope* outer_target = std::exchange(target_scope_, scope_);
            walk(clause->target);
            target_scope_ = outer_target;
            if (clause != clauses[0]) iterable(clause->iter);
            walk(clause->ifs);
            scope_->is_coroutine = scope_->is_coroutine || clause->is_async != 0;
        }
        walk_all(element, value);
        scope_->is_generator = node.is<GeneratorExp>();
        const bool awaited = scope_->is_coroutine && !scope_->is_generator;
        leave();
        if (awaited && scope_->kind == ScopeKind::Comprehension) scope_->is_coroutine = true;
    }

    // In a comprehension, `:=` binds in the nearest scope that is not one.
    void named_expression(const NamedExpr& node) {
        refuse_in_annotation(node, "named expression");
        if (iterable_depth_ > 0)
            throw_syntax_error(node.span,
                               "assignment expression cannot be used in a comprehension iterable expression");
        const std::string_view name = node.target->as<Name>().id;
        Scope* home = scope_;
        for (; home->kind == ScopeKind::Comprehension; home = home->parent) {
            const Symbol* known = home->find(mangle(arena_, scope_->class_name, name));
            if (known != nullptr && (known->uses & Symbol::iteration_variable) != 0) {
                throw_syntax_error(
                    node.target->span,
                    "assignment expression cannot rebind comprehension iteration variable " + quote(name));
            }
        }
        if (home != scope_) {
            if (home->kind == ScopeKind::Class)
                throw_syntax_error(node.target->span,
                                   "assignment expression within a comprehension cannot be used in a class body");
            const bool global = (note(name, Symbol::assigned, home).uses & Symbol::declared_global) != 0 ||
                                home->kind == ScopeKind::Module;
            note(name, global ? Symbol::declared_global : Symbol::declared_nonlocal).declaration = node.span;
        }
        note(name, Symbol::assigned_in_expression);
        walk_all(node.value, node.target);
    }

    void name(const Name& node) {
        if (node.ctx == ExprContext::Load) {
            note(node.id, Symbol::read);
            if (node.id == "super" && scope_->is_function()) note("__class__", Symbol::read);
            return;
        }
        Symbol& symbol =
            note(node.id, node.ctx == ExprContext::Del ? Symbol::assigned | Symbol::deleted : Symbol::assigned);
        if (target_scope_ != scope_) return;
        if ((symbol.uses & (Symbol::declared_global | Symbol::declared_nonlocal)) != 0) {
            throw_syntax_error(node.span,
                               "comprehension inner loop cannot rebind assignment expression target " + quote(node.id));
        }
        symbol.uses |= Symbol::iteration_variable;
    }

    void yield(const Expr& node, const Expr* value) {
        refuse_in_annotation(node, "yield expression");
        if (scope_->kind == ScopeKind::Comprehension) {
            const char letter = scope_->name[1];
            throw_syntax_error(node.span, std::string("'yield' inside ") + (letter == 'g'   ? "generator expression"
                                                                            : letter == 'l' ? "list comprehension"
                                                                            : letter == 's' ? "set comprehension"
                                                                                            : "dict comprehension"));
        }
        scope_->is_generator = true;
        walk(value);
    }

    void walk(const Expr* node) {
        if (node == nullptr) return;
        stack_.check();
        switch (node->kind) {
            case ExprKind::BoolOp: return walk(node->as<BoolOp>().values);
            case ExprKind::NamedExpr: return named_expression(node->as<NamedExpr>());
            case ExprKind::BinOp: return walk_all(node->as<BinOp>().left, node->as<BinOp>().right);
            case ExprKind::UnaryOp: return walk(node->as<UnaryOp>().operand);
            case ExprKind::Lambda:
                enter_function(ScopeKind::Lambda, "<lambda>", node, node->span, *node->as<Lambda>().args, nullptr);
                walk(node->as<Lambda>().body);
                return leave();
            case ExprKind::IfExp:
                return walk_all(node->as<IfExp>().test, node->as<IfExp>().body, node->as<IfExp>().orelse);
            case ExprKind::Dict: return walk_all(node->as<Dict>().keys, node->as<Dict>().values);
            case ExprKind::Set: return walk(node->as<Set>().elts);
            case ExprKind::ListComp:
                return comprehension(*node, "<listcomp>", node->as<ListComp>().generators, node->as<ListComp>().elt);
            case ExprKind::SetComp:
                return comprehension(*node, "<setcomp>", node->as<SetComp>().generators, node->as<SetComp>().elt);
            case ExprKind::DictComp:
                return comprehension(*node, "<dictcomp>", node->as<DictComp>().generators, node->as<DictComp>().key,
                                     node->as<DictComp>().value);
            case ExprKind::GeneratorExp:
                return comprehension(*node, "<genexpr>", node->as<GeneratorExp>().generators,
                                     node->as<GeneratorExp>().elt);
            case ExprKind::Await:
                refuse_in_annotation(*node, "await expression");
                if (scope_->kind == ScopeKind::Comprehension) scope_->is_coroutine = true;
                return walk(node->as<Await>().value);
            case ExprKind::Yield: return yield(*node, node->as<Yield>().value);
            case ExprKind::YieldFrom: return yield(*node, node->as<YieldFrom>().value);
            case ExprKind::Compare: return walk_all(node->as<Compare>().left, node->as<Compare>().comparators);
            case ExprKind::Call:
                return walk_all(node->as<Call>().func, node->as<Call>().args, node->as<Call>().keywords);
            case ExprKind::FormattedValue:
                return walk_all(node->as<FormattedValue>().value, node->as<FormattedValue>().format_spec);
            case ExprKind::JoinedStr: return walk(node->as<JoinedStr>().values);
            case ExprKind::Attribute: return walk(node->as<Attribute>().value);
            case ExprKind::Subscript: return walk_all(node->as<Subscript>().value, node->as<Subscript>().slice);
            case ExprKind::Starred: return walk(node->as<Starred>().value);
            case ExprKind::Name: return name(node->as<Name>());
            case ExprKind::List: return walk(node->as<List>().elts);
            case ExprKind::Tuple: return walk(node->as<Tuple>().elts);
            case ExprKind::Slice:
                return walk_all(node->as<Slice>().lower, node->as<Slice>().upper, node->as<Slice>().step);
            case ExprKind::Constant: return;
        }
    }

    // Whether a function around the scope has a variable of this name.
    static bool is_bound_outside(const Scope& scope, std::string_view name) {
        for (const Scope* outer = scope.parent; outer != nullptr; outer = outer->parent) {
            if (outer->kind == ScopeKind::Class && name == "__class__") return true;
            const Symbol* symbol = outer->is_function() ? outer->find(name) : nullptr;
            if (symbol != nullptr && symbol->storage != Storage::ImplicitGlobal)
                return symbol->storage != Storage::ExplicitGlobal;
        }
        return false;
    }

    static Storage storage_for(const Scope& scope, const Symbol& symbol) {
        if ((symbol.uses & Symbol::declared_global) != 0) {
            if ((symbol.uses & Symbol::declared_nonlocal) != 0)
                throw_syntax_error(symbol.declaration, "name " + quote(symbol.name) + " is nonlocal and global");
            return Storage::ExplicitGlobal;
        }
        if ((symbol.uses & Symbol::declared_nonlocal) != 0) {
            if (scope.parent == nullptr)
                throw_syntax_error(symbol.declaration, "nonlocal declaration not allowed at module level");
            if (!is_bound_outside(scope, symbol.name))
                throw_syntax_error(symbol.declaration, "no binding for nonlocal " + quote(symbol.name) + " found");
            return Storage::Free;
        }
        if ((symbol.uses & Symbol::bound) != 0) return Storage::Local;
        return is_bound_outside(scope, symbol.name) ? Storage::Free : Storage::ImplicitGlobal;
    }

    void resolve(Scope& scope, Names free) {
        stack_.check();
        for (Symbol& symbol : scope.symbols) {
            symbol.storage = storage_for(scope, symbol);
            if (symbol.storage == Storage::Free) free.insert(symbol.name);
        }
        Names cells;
        for (Scope* child : scope.children) {
            resolve(*child, {});
            for (const std::string_view name : child->free_names) {
                Symbol* symbol = scope.find(name);
                if (scope.kind == ScopeKind::Class && name == "__class__") {
                    scope.needs_class_cell = true;
                    cells.insert(name);
                } else if (scope.is_function() && symbol != nullptr &&
                           (symbol->storage == Storage::Local || symbol->storage == Storage::Cell)) {
                    symbol->storage = Storage::Cell;
                    cells.insert(name);
                } else {
                    free.insert(name);
                }
            }
        }
        scope.cell_names.assign(cells.begin(), cells.end());
        scope.free_names.assign(free.begin(), free.end());
    }

    Scopes& scopes_;
    Arena& arena_;
    std::uint32_t flags_;
    StackLimit stack_;
    Scope* scope_ = nullptr;
    const Scope* target_scope_ = nullptr;  // of the comprehension whose target is being walked
    int iterable_depth_ = 0;
};

Scopes::Scopes(Arena& arena, const Module& module, std::uint32_t flags, StackLimit stack) {
    ScopeBuilder(*this, arena, flags, stack).build(module);
}

const Symbol* Scope::find(std::string_view mangled_name) const {
    const auto found = index_.find(mangled_name);
    return found == index_.end() ? nullptr : &symbols[found->second];
}

Symbol* Scope::find(std::string_view mangled_name) {
    return const_cast<Symbol*>(std::as_const(*this).find(mangled_name));
}

Symbol& Scope::find_or_add(std::string_view mangled_name) {
    const auto [place, added] = index_.try_emplace(mangled_name, symbols.size());
    if (added) symbols.push_back({mangled_name});
    return symbols[place->second];
}

std::string_view mangle(Arena& arena, std::string_view class_name, std::string_view name) {
    const std::size_t start = class_name.find_first_not_of('_');
    if (start == std::string_view::npos || !name.starts_with("__") || name.ends_with("__") ||
        name.find('.') != std::string_view::npos)
        return name;
    return arena.copy("_" + std::string(class_name.substr(start)) + std::string(name));
}

}  // namespace skerry::compile
