// The code generator for one scope. Its parts are in the files that the comments below name.
//
// An expression is compiled into a destination register. If that is a variable, only its last instruction writes there,
// because the expression may read the variable, or raise.
#pragma once

#include <functional>
#include <optional>
#include <span>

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

bool has_starred(syntax::Expressions items);

class Unit : Emitter {
public:
    Unit(const Program& program, const Scope& scope, const Unit* parent);
    SharedCode module(const syntax::Module& tree);

private:
    using Expr = syntax::Expr;
    using Stmt = syntax::Stmt;
    using Action = std::function<void()>;
    using Keywords = syntax::Sequence<syntax::Keyword*>;
    using Names = std::vector<std::string_view>;

    // Longer displays, calls and f-strings are built piece by piece, so that frames stay small.
    static constexpr std::size_t most_display_registers = 32;
    static constexpr std::size_t most_call_registers = 256;

    // A statement that `break`, `continue` or `return` may have to leave.
    struct Block {
        [[nodiscard]] bool is_loop() const { return break_to != Label::none; }

        Guard outside = {};
        Action leave = {};  // emits what leaving it takes; may be empty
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
    // A `case` that is being tried.
    struct Attempt {
        std::span<const std::pair<std::string_view, Register>> captures;  // where each name's value waits
        Label mismatch;
    };

    [[noreturn]] void fail(std::string message) const { syntax::throw_syntax_error(span_, std::move(message)); }
    [[nodiscard]] Setting<syntax::Span> at(const syntax::Span& span) { return {span_, span}; }
    void warn(const std::string& message) const {
        program_.warnings.push_back({syntax::Warning::Kind::Syntax, message, span_});
    }

    // unit.cpp
    [[nodiscard]] std::string qualify(std::string_view name) const;
    void begin_code();
    SharedCode end_code();
    void body_with_namespace(syntax::Statements body);
    [[nodiscard]] bool keeps_docstrings() const { return program_.options.optimize < Options::without_docstrings; }
    [[nodiscard]] bool prints_expressions() const { return program_.interactive && scope_.kind == ScopeKind::Module; }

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

    // targets.cpp
    void assign(const Expr& target, Operand value);
    void assign_item(const syntax::Subscript& target, Operand value);
    void assign_from(const Expr& target, const Expr& value);
    std::optional<Register> consecutive_variables(syntax::Expressions targets);
    std::optional<std::size_t> find_star(syntax::Expressions targets) const;
    void unpack(syntax::Expressions targets, Operand value);
    void delete_target(const Expr& target);

    // expressions.cpp
    void load(const Source& source, Register destination);
    Operand operand(const Expr& node, std::optional<Register> usable = std::nullopt);
    Operand fresh(const Source& source);
    void intrinsic(Intrinsic which, Register destination, std::initializer_list<Source> arguments);
    void run_intrinsic(Intrinsic which, std::initializer_list<Source> arguments);
    void expression(const Expr& node, Register destination);
    bool load_if_known(const Expr& node, Register destination);
    void in_steps(const Expr& node, Register destination);
    void attribute(const syntax::Attribute& node, Register destination);
    void emit_attribute(Op op, Operand a, Operand b, const syntax::Attribute& node);
    void binary(const syntax::BinOp& node, Register destination);
    void arithmetic(syntax::Operator op, Register destination, Operand left, const Expr& right, bool in_place);
    void unary(const syntax::UnaryOp& node, Register destination);
    Register slice_bounds(const syntax::Slice& slice);
    void slice_object(const syntax::Slice& slice, Register destination);
    void subscript(const syntax::Subscript& node, Register destination);

    // conditions.cpp
    void conditional(const syntax::IfExp& node, Register destination);
    void short_circuit(const syntax::BoolOp& node, Register destination);
    void truth_value(Register destination, const std::function<void(Label if_false)>& test);
    void branch(const Expr& condition, bool if_true, Label target);
    void branch_on_each(const syntax::BoolOp& node, bool if_true, Label target);
    void branch_on_truth(const Expr& condition, bool if_true, Label target);
    void branch_on(syntax::Comparison op, Operand left, const Expr& right, bool if_true, Label target);
    void branch_on(syntax::Comparison op, Operand left, Operand right, bool if_true, Label target);
    void branch_on_chain(const syntax::Compare& chain, bool if_true, Label target);
    void warn_of_identity_with_literals(const syntax::Compare& chain) const;
    void comparison(const syntax::Compare& chain, Register destination);

    // displays.cpp
    void sequence(syntax::Expressions items, syntax::ExprKind kind, Register destination, int given = 0);
    void emit_collection(syntax::ExprKind kind, Register destination, Register first, int count);
    void add_items(syntax::Expressions items, bool is_set, Register collection);
    void dict(const syntax::Dict& node, Register destination);
    void joined_string(const syntax::JoinedStr& node, Register destination);
    void formatted_value(const syntax::FormattedValue& node, Register destination);

    // calls.cpp
    void warn_of_missed_comma(const syntax::Call& node);
    void warn_of_missed_comma(const syntax::Subscript& node);
    void call(const syntax::Call& node, Register destination);
    Literal keyword_names(Keywords keywords);
    void finish_call(Register destination, Register callable, int given, bool is_method, syntax::Expressions arguments,
                     Keywords keywords);
    void unpacked_call(Register destination, Register callable, int given, syntax::Expressions arguments,
                       Keywords keywords);
    void gather_keywords(Keywords keywords, Register callable, Register mapping);

    // suspension.cpp
    [[nodiscard]] bool top_level_await_allowed() const;
    void check_awaitable(const char* what);
    void await_expression(const syntax::Await& node, Register destination);
    void await(Register destination, const Source& value, const char* origin = nullptr);
    void delegate(Register destination, Register iterator);
    void yield(const Expr& node, Register destination);

    // statements.cpp
    void statements(syntax::Statements body);
    void statement(const Stmt& node);
    void expression_statement(const syntax::ExprStmt& node);
    void evaluate_and_drop(const Expr& node);
    void assignment(const syntax::Assign& node);
    void augmented_assignment(const syntax::AugAssign& node);
    void annotated_assignment(const syntax::AnnAssign& node);
    void evaluate_target(const Expr& target);
    void raise_statement(const syntax::Raise& node);
    void assertion(const syntax::Assert& node);
    void import(const syntax::Import& node);
    void import_from(const syntax::ImportFrom& node);

    // control.cpp
    void within(Block block, Guard guard, const Action& body);
    void leave_blocks(std::size_t remaining, const Action& then, const Action& give_up = {});
    void leave_loop(bool continues);
    void return_statement(const syntax::Return& node);
    void if_statement(const syntax::If& node);
    void while_loop(const syntax::While& node);
    void start_iteration(const Expr& iterable, bool is_async, Register destination);
    void for_loop(const Expr& target, Register iterator, bool is_async, Label break_to,
                  const std::function<void(Label next)>& body);
    void end_async_loop(Register exception, Register iterator);
    void for_statement(const syntax::For& node);

    // handlers.cpp
    [[nodiscard]] Guard guarded_by(Label handler, Register kept) const { return {handler, kept, guard_.shielded}; }
    void protect(const Action& body, Action leave, const Action& after,
                 const std::function<void(Register exception, Label done)>& handle);
    void try_statement(const syntax::Try& node);
    void try_except(const syntax::Try& node);
    void except_clauses(const syntax::Try& node, Register exception, Label done);
    void except_star_clauses(const syntax::Try& node, Register exception, Label done);
    void handler_body(const syntax::ExceptHandler& handler, Register exception);
    void call_manager(const syntax::With& node, Op op, Register callable, int count, const char* origin);
    void exit_normally(const syntax::With& node, Register exit);
    void exit_with_exception(const syntax::With& node, Register exit, Register exception, Label swallowed);
    void with_statement(const syntax::With& node, std::size_t index);

    // definitions.cpp
    void make_function(Register destination, SharedCode code, Register first_part, int parts);
    void annotation(const Expr& node, Register destination);
    void add_to_part(int& parts, FunctionPart part, std::string_view name, const Expr* value);
    int function_parts(const syntax::Arguments& list, const Expr* returns);
    void set_parameter_counts(const syntax::Arguments& list);
    void start_at_decorators(syntax::Expressions decorators);
    void function_object(const syntax::FunctionDef& node, Register destination);
    void lambda(const syntax::Lambda& node, Register destination);
    void class_body(const syntax::ClassDef& node);
    void class_object(const syntax::ClassDef& node, Register destination);
    void definition(const Stmt& node, syntax::Expressions decorators, std::string_view name);

    // comprehensions.cpp
    void comprehension(const Expr& node, Register destination);
    void comprehension_body(const Expr& node);
    void comprehension_loop(syntax::Sequence<syntax::Comprehension*> clauses, Register iterator,
                            const Action& innermost);
    void comprehension_item(const Expr& node, Register result);

    // patterns.cpp
    void match_statement(const syntax::Match& node);
    void match_case(const syntax::MatchCase& clause, Register subject, bool is_last, Label done);
    void gather_captures(const syntax::Pattern& node, Names& names, bool may_be_irrefutable);
    Names captures_of_alternatives(const syntax::MatchOr& node, bool may_be_irrefutable);
    void add_capture(Names& names, std::string_view name) const;
    void pattern(const syntax::Pattern& node, Register subject, const Attempt& attempt);
    void value_pattern(const Expr& value, Register subject, const Attempt& attempt);
    void singleton_pattern(const syntax::Constant& value, Register subject, const Attempt& attempt);
    void sequence_pattern(syntax::Patterns items, Register subject, const Attempt& attempt);
    void check_mapping_keys(syntax::Expressions keys);
    Register mapping_pattern(const syntax::MatchMapping& node, Register subject, const Attempt& attempt);
    void class_pattern(const syntax::MatchClass& node, Register subject, const Attempt& attempt);
    void alternatives(syntax::Patterns choices, Register subject, const Attempt& attempt);
    void match_parts(const syntax::Pattern& node, Register values, const Attempt& attempt);

    const Program& program_;
    const Scope& scope_;
    std::unordered_map<std::string_view, Register> registers_;
    std::vector<Block> blocks_;
};

}  // namespace skerry::compile
