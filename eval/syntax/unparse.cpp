// An expression as source text, for annotations that are kept as strings.
#include <utility>

#include "eval/syntax/literal_text.hpp"
#include "eval/syntax/parser.hpp"
#include "eval/syntax/precedence.hpp"

namespace skerry::syntax {
namespace {

// Each is in the order of its enum.
constexpr const char* binary_symbols[] = {" + ",  " - ",  " * ", " @ ", " / ", " % ", " ** ",
                                          " << ", " >> ", " | ", " ^ ", " & ", " // "};
constexpr const char* unary_symbols[] = {"~", "not ", "+", "-"};
constexpr const char* comparison_symbols[] = {" == ", " != ", " < ",      " <= ", " > ",
                                              " >= ", " is ", " is not ", " in ", " not in "};

// How tightly an expression holds together with no parentheses around it.
Level level_of(const Expr& node) {
    switch (node.kind) {
        case ExprKind::BoolOp:
            return node.as<BoolOp>().op == BooleanOperator::And ? Level::conjunction : Level::disjunction;
        case ExprKind::NamedExpr: return Level::tuple;
        case ExprKind::BinOp: return syntax::level_of(node.as<BinOp>().op);
        case ExprKind::UnaryOp: return node.as<UnaryOp>().op == UnaryOperator::Not ? Level::inversion : Level::factor;
        case ExprKind::Lambda:
        case ExprKind::IfExp: return Level::test;
        case ExprKind::Await: return Level::await;
        case ExprKind::Compare: return Level::comparison;
        case ExprKind::Tuple: return node.as<Tuple>().elts.empty() ? Level::atom : Level::tuple;
        default: return Level::atom;
    }
}

std::string constant_text(const Constant& value) {
    switch (value.kind) {
        case Constant::Kind::None: return "None";
        case Constant::Kind::False: return "False";
        case Constant::Kind::True: return "True";
        case Constant::Kind::Ellipsis: return "...";
        case Constant::Kind::Int: return std::to_string(value.integer);
        case Constant::Kind::BigInt: return std::string(base_prefix(value.base)).append(value.text);
        case Constant::Kind::Float: return float_text(value.real);
        case Constant::Kind::Complex: return imaginary_text(value.imaginary);
        case Constant::Kind::Str: return str_text(value.text);
        case Constant::Kind::Bytes: return bytes_text(value.text);
        case Constant::Kind::Tuple:
        case Constant::Kind::FrozenSet: break;
    }
    std::vector<std::string> items;
    for (const Constant& item : value.items) items.push_back(constant_text(item));
    return tuple_text(items);
}

// Each place in an expression asks for a level, and what holds together more loosely than that gets parentheses.
class Unparser {
public:
    explicit Unparser(StackLimit stack) : stack_(stack) {}

    std::string text_of(const Expr& node, Level wanted) {
        std::string outer = std::exchange(text_, {});
        write(&node, wanted);
        return std::exchange(text_, std::move(outer));
    }

private:
    // Writes nothing the first time, and after that its text.
    class Separator {
    public:
        explicit Separator(const char* text = ", ") : text_(text) {}
        const char* next() { return std::exchange(coming_, text_); }

    private:
        const char* text_;
        const char* coming_ = "";
    };

    void write(const Expr* node, Level wanted = Level::test) {
        if (node == nullptr) return;
        stack_.check();
        const bool needs_parentheses = level_of(*node) < wanted;
        if (needs_parentheses) text_ += '(';
        bare(*node);
        if (needs_parentheses) text_ += ')';
    }

    void write_after(std::string_view prefix, const Expr* node, Level wanted = Level::test) {
        text_ += prefix;
        write(node, wanted);
    }

    void write_between(const char* open, const Expr* node, const char* close, Level wanted = Level::test) {
        write_after(open, node, wanted);
        text_ += close;
    }

    void list(const char* open, Expressions items, const char* close) {
        text_ += open;
        Separator comma;
        for (const Expr* item : items) write_after(comma.next(), item);
        text_ += close;
    }

    void boolean(const BoolOp& node) {
        Separator word(node.op == BooleanOperator::And ? " and " : " or ");
        for (const Expr* value : node.values) write_after(word.next(), value, tighter_than(level_of(node)));
    }

    void named(const NamedExpr& node) {
        write(node.target);
        write_after(" := ", node.value, Level::atom);
    }

    // `**` groups to the right, and the others to the left.
    void binary(const BinOp& node) {
        const Level own = level_of(node);
        const bool groups_right = node.op == Operator::Pow;
        write(node.left, groups_right ? tighter_than(own) : own);
        write_after(binary_symbols[static_cast<int>(node.op)], node.right, groups_right ? own : tighter_than(own));
    }

    void unary(const UnaryOp& node) {
        write_after(unary_symbols[static_cast<int>(node.op)], node.operand, level_of(node));
    }

    void parameter(Separator& comma, const char* stars, const Arg* named, const Expr* fallback = nullptr) {
        text_ += comma.next();
        text_ += stars;
        if (named != nullptr) text_ += named->arg;
        if (fallback != nullptr) write_after("=", fallback);
    }

    void lambda(const Lambda& node) {
        const Arguments& list = *node.args;
        const std::size_t before_slash = list.posonlyargs.size();
        const std::size_t positional = before_slash + list.args.size();
        const std::size_t required = positional - list.defaults.size();
        text_ += positional > 0 ? "lambda " : "lambda";
        Separator comma;
        for (std::size_t index = 0; index < positional; ++index) {
            const Arg* named = index < before_slash ? list.posonlyargs[index] : list.args[index - before_slash];
            const Expr* fallback = index < required ? nullptr : list.defaults[index - required];
            parameter(comma, "", named, fallback);
            if (index + 1 == before_slash) text_ += ", /";
        }
        if (list.vararg != nullptr || !list.kwonlyargs.empty()) parameter(comma, "*", list.vararg);
        for (std::size_t index = 0; index < list.kwonlyargs.size(); ++index) {
            parameter(comma, "", list.kwonlyargs[index], list.kw_defaults[index]);
        }
        if (list.kwarg != nullptr) parameter(comma, "**", list.kwarg);
        write_after(": ", node.body);
    }

    void conditional(const IfExp& node) {
        write(node.body, Level::disjunction);
        write_after(" if ", node.test, Level::disjunction);
        write_after(" else ", node.orelse);
    }

    void dict(const Dict& node) {
        text_ += '{';
        Separator comma;
        for (std::size_t index = 0; index < node.keys.size(); ++index) {
            text_ += comma.next();
            if (node.keys[index] == nullptr) {
                write_after("**", node.values[index], Level::bit_or);
                continue;
            }
            write(node.keys[index]);
            write_after(": ", node.values[index]);
        }
        text_ += '}';
    }

    // An empty set has no display of its own.
    void set(const Set& node) { list(node.elts.empty() ? "{*()" : "{", node.elts, "}"); }

    void tuple(const Tuple& node) {
        if (node.elts.empty()) {
            list("(", node.elts, ")");
            return;
        }
        list("", node.elts, node.elts.size() == 1 ? "," : "");
    }

    void comprehension(const char* open, const Expr& node, const char* close) {
        const ComprehensionParts parts = parts_of_comprehension(node);
        write_after(open, parts.element);
        if (parts.value != nullptr) write_after(": ", parts.value);
        for (const Comprehension* clause : parts.clauses) {
            write_after(clause->is_async != 0 ? " async for " : " for ", clause->target, Level::tuple);
            write_after(" in ", clause->iter, Level::disjunction);
            for (const Expr* condition : clause->ifs) write_after(" if ", condition, Level::disjunction);
        }
        text_ += close;
    }

    void yield(const Yield& node) { write_between(node.value != nullptr ? "(yield " : "(yield", node.value, ")"); }

    void comparison(const Compare& node) {
        write(node.left, Level::bit_or);
        for (std::size_t index = 0; index < node.ops.size(); ++index) {
            write_after(comparison_symbols[static_cast<int>(node.ops[index])], node.comparators[index], Level::bit_or);
        }
    }

    void call(const Call& node) {
        write(node.func, Level::atom);
        const bool has_one_argument = node.args.size() == 1 && node.keywords.empty();
        if (has_one_argument && node.args[0]->is<GeneratorExp>()) {
            write(node.args[0]);
            return;
        }
        text_ += '(';
        Separator comma;
        for (const Expr* argument : node.args) write_after(comma.next(), argument);
        for (const Keyword* keyword : node.keywords) {
            text_ += comma.next();
            text_ += keyword->arg;
            write_after(is_present(keyword->arg) ? "=" : "**", keyword->value);
        }
        text_ += ')';
    }

    void add_field(std::string& body, const FormattedValue& field) {
        const std::string value = text_of(*field.value, Level::disjunction);
        // Two braces together would be an escape.
        body += value.starts_with('{') ? "{ " : "{";
        body += value;
        if (field.conversion > 0) {
            body += '!';
            body += static_cast<char>(field.conversion);
        }
        if (field.format_spec != nullptr) {
            body += ':';
            add_to_f_string(body, *field.format_spec);
        }
        body += '}';
    }

    void add_to_f_string(std::string& body, const Expr& node) {
        if (const auto* all = node.as_if<JoinedStr>()) {
            for (const Expr* part : all->values) add_to_f_string(body, *part);
        } else if (const auto* field = node.as_if<FormattedValue>()) {
            add_field(body, *field);
        } else if (const auto* literal = node.as_if<ConstantExpr>()) {
            for (const char c : literal->value.text) {
                body += c;
                if (c == '{' || c == '}') body += c;
            }
        }
    }

    void f_string(const Expr& node) {
        std::string body;
        add_to_f_string(body, node);
        text_ += 'f';
        text_ += str_text(body);
    }

    void constant(const ConstantExpr& node) {
        text_ += node.prefix;
        text_ += constant_text(node.value);
    }

    void attribute(const Attribute& node) {
        write(node.value, Level::atom);
        // A dot straight after an int would be read as its decimal point.
        const auto* literal = node.value->as_if<ConstantExpr>();
        if (literal != nullptr && literal->value.kind == Constant::Kind::Int) text_ += ' ';
        text_ += '.';
        text_ += node.attr;
    }

    void subscript(const Subscript& node) {
        write(node.value, Level::atom);
        write_between("[", node.slice, "]", Level::tuple);
    }

    void slice(const Slice& node) {
        write(node.lower);
        write_after(":", node.upper);
        if (node.step != nullptr) write_after(":", node.step);
    }

    void name(const Name& node) { text_ += node.id; }

    void bare(const Expr& node) {
        switch (node.kind) {
            case ExprKind::BoolOp: boolean(node.as<BoolOp>()); break;
            case ExprKind::NamedExpr: named(node.as<NamedExpr>()); break;
            case ExprKind::BinOp: binary(node.as<BinOp>()); break;
            case ExprKind::UnaryOp: unary(node.as<UnaryOp>()); break;
            case ExprKind::Lambda: lambda(node.as<Lambda>()); break;
            case ExprKind::IfExp: conditional(node.as<IfExp>()); break;
            case ExprKind::Dict: dict(node.as<Dict>()); break;
            case ExprKind::Set: set(node.as<Set>()); break;
            case ExprKind::ListComp: comprehension("[", node, "]"); break;
            case ExprKind::SetComp:
            case ExprKind::DictComp: comprehension("{", node, "}"); break;
            case ExprKind::GeneratorExp: comprehension("(", node, ")"); break;
            case ExprKind::Await: write_after("await ", node.as<Await>().value, Level::atom); break;
            case ExprKind::Yield: yield(node.as<Yield>()); break;
            case ExprKind::YieldFrom: write_between("(yield from ", node.as<YieldFrom>().value, ")"); break;
            case ExprKind::Compare: comparison(node.as<Compare>()); break;
            case ExprKind::Call: call(node.as<Call>()); break;
            case ExprKind::FormattedValue:
            case ExprKind::JoinedStr: f_string(node); break;
            case ExprKind::Constant: constant(node.as<ConstantExpr>()); break;
            case ExprKind::Attribute: attribute(node.as<Attribute>()); break;
            case ExprKind::Subscript: subscript(node.as<Subscript>()); break;
            case ExprKind::Starred: write_after("*", node.as<Starred>().value, Level::bit_or); break;
            case ExprKind::Name: name(node.as<Name>()); break;
            case ExprKind::List: list("[", node.as<List>().elts, "]"); break;
            case ExprKind::Tuple: tuple(node.as<Tuple>()); break;
            case ExprKind::Slice: slice(node.as<Slice>()); break;
        }
    }

    StackLimit stack_;
    std::string text_;
};

}  // namespace

std::string unparse(const Expr& expression, StackLimit stack) {
    return Unparser(stack).text_of(expression, Level::test);
}

}  // namespace skerry::syntax
