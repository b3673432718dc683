// The code generator for one scope. Its parts are in the files that the comments below name.
//
// An expression is compiled into a destination register. If that is a variable, only its last instruction writes there,
// because the expression may read the variable, or raise.
#pragma once

#include <functional>

#include "eval/compile/compiler.hpp"
#include "eval/compile/emitter.hpp"
#include "eval/compile/folding.hpp"
#include "eval/compile/scopes.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::compile {

struct Program {
    syntax::Arena& arena;
    const Scopes& scopes;
    Options options;  // with the module's futures
    int last_future_line;
    bool interactive;
    syntax::Warnings& warnings;
};

class Unit : Emitter {
public:
    Unit(const Program& program, const Scope& scope, const Unit* parent);
    SharedCode module(const syntax::Module& tree);

private:
    using Expr = syntax::Expr;
    using Stmt = syntax::Stmt;
    using Action = std::function<void()>;

    // A statement that `break`, `continue` or `return` may have to leave.
    struct Block {
        Guard outside;
        Action leave;  // emits what leaving it takes; may be empty
        Label break_to = Label::none;
        Label continue_to = Label::none;
        bool forbids_leaving = false;
    };
    // An argument of an intrinsic, or an item to be put in a temporary.
    struct Source {
        Source(const Expr* node) : expression(node) {}
        Source(Literal value) : literal(std::move(value)) {}
        Source(Operand given) : operand(given) {}
        const Expr* expression = nullptr;
        std::optional<Literal> literal;
        Operand operand;
    };
    using Captures = std::vector<std::pair<std::string_view, Register>>;

    [[noreturn]] void fail(std::string message) const { syntax::throw_syntax_error(span_, std::move(message)); }
    [[nodiscard]] Setting<syntax::Span> at(const syntax::Span& span) { return {span_, span}; }
    static void make_variant(Instruction& instruction, bool is_variant = true) {
        instruction.flags |= is_variant ? Instruction::variant : 0;
    }

    // names.cpp
    [[nodiscard]] std::string_view mangled(std::string_view name) const {
        return mangle(program_.arena, scope_.class_name, name);
    }
    void lay_out_variables();
    [[nodiscard]] Storage storage_of(std::string_view mangled_name) const;
    [[nodiscard]] Register cell_of(std::string_view mangled_name) const;
    std::optional<Register> local_register(const Expr& node);
    void check_bound(Register variable);
    void note_assigned(Register variable);
    void check_assignable(std::string_view name) const;
    void load_name(std::string_view name, Register destination);
    void store_name(std::string_view name, Operand value);
    void delete_name(std::string_view name);
    void assign(const Expr& target, Operand value);
    void assign_from(const Expr& target, const Expr& value);
    void unpack(syntax::Expressions targets, Operand value);
    void delete_target(const Expr& target);
    Instruction& emit_attribute(Op op, Operand a, Operand b, const syntax::Attribute& node);

    // expressions.cpp
    void load(const Source& source, Register destination);
    Operand operand(const Expr& node, std::optional<Register> usable = std::nullopt);
    Operand fresh(const Source& source);
    void intrinsic(Intrinsic which, Register destination, std::initializer_list<Source> arguments);
    void run_intrinsic(Intrinsic which, std::initializer_list<Source> arguments);
    void expression(const Expr& node, Register destination);
    void in_steps(const Expr& node, Register destination);
    void arithmetic(syntax::Operator op, Register destination, Operand left, const Expr& right, bool in_place);
    Register slice_bounds(const syntax::Slice& slice);
    void subscript(Register destination, Operand container, const Expr& key);
    void branch(const Expr& condition, bool if_true, Label target);
    void branch_on(syntax::Comparison op, Operand left, const Expr& right, bool if_true, Label target);
    void branch_on(syntax::Comparison op, Operand left, Operand right, bool if_true, Label target);
    void branch_on_chain(const syntax::Compare& chain, bool if_true, Label target);
    void comparison(const syntax::Compare& chain, Register destination);
    void truth_value(Register destination, const std::function<void(Label if_false)>& test);
    void sequence(syntax::Expressions items, syntax::ExprKind kind, Register destination, Register given = 0,
                  int given_count = 0);
    void dict(const syntax::Dict& node, Register destination);
    void joined_string(const syntax::JoinedStr& node, Register destination);
    void call(const syntax::Call& node, Register destination);
    void finish_call(Register destination, Register callable, int given, bool is_method, syntax::Expressions arguments,
                     syntax::Sequence<syntax::Keyword*> keywords);
    [[nodiscard]] bool top_level_await_allowed() const {
        return scope_.kind == ScopeKind::Module && (program_.options.flags & syntax::flag::allow_top_level_await) != 0;
    }
    void check_awaitable(const char* what);
    void await(Register destination, const Source& value, const char* origin = nullptr);
    void delegate(Register destination, Register iterator);
    void yield(const Expr& node, Register destination);

    // statements.cpp
    void statements(syntax::Statements body);
    void statement(const Stmt& node);
    void assignment(const syntax::Assign& node);
    void augmented_assignment(const syntax::AugAssign& node);
    void annotated_assignment(const syntax::AnnAssign& node);
    void evaluate_and_drop(const Expr& node);
    void assertion(const syntax::Assert& node);
    void import(const syntax::Import& node);
    void import_from(const syntax::ImportFrom& node);

    // control.cpp
    void within(Block block, Guard guard, const Action& body);
    void leave_blocks(std::size_t remaining, const Action& then);
    void leave_loop(bool continues);
    void return_statement(const syntax::Return& node);
    void if_statement(const syntax::If& node);
    void while_loop(const syntax::While& node);
    void for_loop(const Expr& target, Register iterator, bool is_async, Label break_to,
                  const std::function<void(Label next)>& body);
    void for_statement(const syntax::For& node);
    void start_iteration(const Expr& iterable, bool is_async, Register destination);
    void protect(const Action& body, Action leave, const Action& after,
                 const std::function<void(Register exception, Label done)>& handle);
    void try_statement(const syntax::Try& node);
    void except_clauses(const syntax::Try& node, Register exception, Label done);
    void except_star_clauses(const syntax::Try& node, Register exception, Label done);
    void handler_body(const syntax::ExceptHandler& handler, Register exception);
    void with_statement(const syntax::With& node, std::size_t index);

    // definitions.cpp
    void begin_code();
    SharedCode end_code();
    void body_with_namespace(syntax::Statements body);
    void make_function(Register destination, SharedCode code, Register first_part, int parts);
    void annotation(const Expr& node, Register destination);
    void function(const Scope& scope, const syntax::Arguments& list, const syntax::FunctionDef* definition,
                  const Expr* lambda_body, Register destination);
    void class_object(const syntax::ClassDef& node, Register destination);
    void decorated(syntax::Expressions decorators, std::string_view name, const std::function<void(Register)>& make);
    void comprehension(const Expr& node, syntax::Sequence<syntax::Comprehension*> clauses, const Expr& element,
                       const Expr* value, Register destination);
    void comprehension_loop(syntax::Sequence<syntax::Comprehension*> clauses, Register iterator,
                            const Action& innermost);

    // patterns.cpp
    void match_statement(const syntax::Match& node);
    void gather_captures(const syntax::Pattern& node, std::vector<std::string_view>& names, bool may_be_irrefutable);
    void pattern(const syntax::Pattern& node, Register subject, const Captures& captures, Label mismatch);
    void sequence_pattern(syntax::Patterns items, Register subject, const Captures& captures, Label mismatch);
    void match_values(Register values, const std::vector<const syntax::Pattern*>& items, const Captures& captures,
                      Label mismatch);

    const Program& program_;
    const Scope& scope_;
    std::unordered_map<std::string_view, Register> registers_;
    std::vector<Block> blocks_;
};

}  // namespace skerry::compile
