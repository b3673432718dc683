// Functions, lambdas and classes.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

// The parts so far are in the last temporaries, from `first_part`. The closure is added to them.
void Unit::make_function(Register destination, SharedCode code, Register first_part, int parts) {
    if (code->free_count > 0) {
        const Register closure = temporary();
        for (const Variable& variable : code->variables) {
            if (variable.kind == Variable::Kind::free) fresh(Operand(cell_of(variable.name)));
        }
        emit(Op::build_tuple, closure, closure + 1, code->free_count);
        parts |= with_closure;
    }
    const std::uint64_t body = constant({.kind = Literal::Kind::code, .code = std::move(code)});
    emit(Op::make_function, destination, first_part, parts, body);
    top_ = first_part;
}

void Unit::annotation(const Expr& node, Register destination) {
    if ((program_.options.flags & flag::future_annotations) != 0) {
        const std::string text = unparse(node, program_.options.stack);
        load(text_literal(text), destination);
        return;
    }
    const auto* starred = node.as_if<Starred>();
    if (starred == nullptr) {
        expression(node, destination);
        return;
    }
    // `*args: *Ts` is annotated with the one item of Ts.
    const auto temporaries = scratch();
    const Operand items = operand(*starred->value);
    emit(Op::unpack, destination, items, 1);
}

// Adds an entry to the dict of annotations or of keyword defaults. Its first entry makes it, in a new temporary.
void Unit::add_to_part(int& parts, FunctionPart part, std::string_view name, const Expr* value) {
    if (value == nullptr) return;
    if ((parts & part) == 0) emit(Op::build_dict, temporary());
    parts |= part;
    const int entries = top_ - 1;
    const auto temporaries = scratch();
    const Register held = temporary();
    if (part == with_annotations) {
        annotation(*value, held);
    } else {
        expression(*value, held);
    }
    const Operand key = fresh(text_literal(mangled(name)));
    emit(Op::set_item, entries, key, Operand::spent(held));
}

// Puts the defaults and annotations in new temporaries, and gives the FunctionParts that there are.
int Unit::function_parts(const Arguments& list, const Expr* returns) {
    int parts = 0;
    if (!list.defaults.empty()) {
        sequence(list.defaults, ExprKind::Tuple, temporary());
        parts |= with_defaults;
    }
    for (std::size_t index = 0; index < list.kwonlyargs.size(); ++index) {
        add_to_part(parts, with_keyword_defaults, list.kwonlyargs[index]->arg, list.kw_defaults[index]);
    }
    const auto annotate = [&](const Arg* parameter) {
        if (parameter == nullptr) return;
        check_assignable(parameter->arg);
        add_to_part(parts, with_annotations, parameter->arg, parameter->annotation);
    };
    // The order of `__annotations__` is CPython's, in which the positional-only come second.
    for (const Arg* parameter : list.args) annotate(parameter);
    for (const Arg* parameter : list.posonlyargs) annotate(parameter);
    annotate(list.vararg);
    for (const Arg* parameter : list.kwonlyargs) annotate(parameter);
    annotate(list.kwarg);
    add_to_part(parts, with_annotations, "return", returns);
    return parts;
}

void Unit::set_parameter_counts(const Arguments& list) {
    code_->positional = list.posonlyargs.size() + list.args.size();
    code_->positional_only = list.posonlyargs.size();
    code_->keyword_only = list.kwonlyargs.size();
}

void Unit::start_at_decorators(Expressions decorators) {
    if (!decorators.empty()) code_->first_line = decorators[0]->span.line;
}

void Unit::function_object(const FunctionDef& node, Register destination) {
    const Register first_part = next_temporary();
    const int parts = function_parts(*node.args, node.returns);
    Unit inner(program_, program_.scopes.of(node), this);
    inner.set_parameter_counts(*node.args);
    inner.start_at_decorators(node.decorator_list);
    const ConstantExpr* doc = find_docstring(node.body);
    inner.constant(doc != nullptr && keeps_docstrings() ? literal_of(doc->value) : Literal());
    inner.begin_code();
    inner.statements(doc != nullptr ? node.body.from(1) : node.body);
    make_function(destination, inner.end_code(), first_part, parts);
}

void Unit::lambda(const Lambda& node, Register destination) {
    const Register first_part = next_temporary();
    const int parts = function_parts(*node.args, nullptr);
    Unit inner(program_, program_.scopes.of(node), this);
    inner.set_parameter_counts(*node.args);
    inner.constant(Literal());  // it has no docstring
    inner.begin_code();
    inner.span_ = node.body->span;
    inner.emit_return(inner.operand(*node.body));
    make_function(destination, inner.end_code(), first_part, parts);
}

void Unit::class_body(const ClassDef& node) {
    start_at_decorators(node.decorator_list);
    begin_code();
    const Operand value = Operand::spent(temporary());
    emit(Op::load_name, value.reg, {}, {}, name_index("__name__"));
    store_name("__module__", value);
    load(text_literal(code_->qualified_name), value.reg);
    store_name("__qualname__", value);
    body_with_namespace(node.body);
    if (!scope_.needs_class_cell) return;
    const Register cell = cell_of("__class__");
    store_name("__classcell__", cell);
    emit_return(cell);
}

// Calls `__build_class__(body, name, *bases, **keywords)`.
void Unit::class_object(const ClassDef& node, Register destination) {
    Unit inner(program_, program_.scopes.of(node), this);
    inner.class_body(node);
    const auto temporaries = scratch();
    const Register callable = temporary();
    const Register body = temporary();
    intrinsic(Intrinsic::build_class, callable, {});
    make_function(body, inner.end_code(), next_temporary(), 0);
    fresh(text_literal(node.name));
    const int given = top_ - body;
    finish_call(destination, callable, given, false, node.bases, node.keywords);
}

// The decorators lie in consecutive temporaries with the new object after them, so that each in turn, from the last,
// finds its argument just above it and leaves its result in its own place.
void Unit::definition(const Stmt& node, Expressions decorators, std::string_view name) {
    const Register first = next_temporary();
    for (const Expr* decorator : decorators) fresh(decorator);
    const Register made = temporary();
    if (node.is<ClassDef>()) {
        class_object(node.as<ClassDef>(), made);
    } else {
        function_object(node.as<FunctionDef>(), made);
    }
    for (int decorator = made - 1; decorator >= first; --decorator) {
        const auto here = at(decorators[decorator - first]->span);
        emit(Op::call, decorator, decorator, 1);
    }
    store_name(name, Operand::spent(first));
}

}  // namespace skerry::compile
