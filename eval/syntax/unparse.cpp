// An expression as source text, for annotations that are kept as strings.
#include <charconv>
#include <cmath>

#include "eval/syntax/parser.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

// From the loosest to the tightest.
enum Level : std::uint8_t {
    tuple,
    test,
    disjunction,
    conjunction,
    inversion,
    comparison,
    bit_or,
    bit_xor,
    bit_and,
    shift,
    sum,
    term,
    factor,
    power,
    await,
    atom
};

std::string quoted(std::string_view text, bool is_bytes) {
    const char quote =
        text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos ? '"' : '\'';
    std::string shown(1, quote);
    for (const char* position = text.data(); position != text.end();) {
        const char* start = position;
        const char32_t c = is_bytes ? *position++ & 0xff : unicode::decode_utf8(position, text.end());
        if (c == static_cast<char32_t>(quote) || c == '\\' || c == '\n' || c == '\r' || c == '\t') {
            (shown += '\\') += c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : *start;
        } else if (unicode::is_printable(c) && !(is_bytes && c >= 0x80)) {
            shown.append(start, position);
        } else {
            shown += c < 0x100 ? "\\x" : c < 0x10000 ? "\\u" : "\\U";
            for (int digit = c < 0x100 ? 2 : c < 0x10000 ? 4 : 8; digit-- > 0;)
                shown += "0123456789abcdef"[c >> 4 * digit & 15];
        }
    }
    return shown + quote;
}

std::string show_real(double number, bool with_point) {
    if (std::isinf(number)) return "1e309";
    char room[32];
    const bool plain = number == 0 || (std::fabs(number) >= 1e-4 && std::fabs(number) < 1e16);
    const std::string text(room, std::to_chars(room, room + sizeof room, number,
                                               plain ? std::chars_format::fixed : std::chars_format::scientific)
                                     .ptr);
    return with_point && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

class Unparser {
public:
    explicit Unparser(StackLimit stack) : stack_(stack) {}

    std::string show(const Expr* node, int level = test) {
        if (node == nullptr) return {};
        stack_.check();
        int own = atom;
        std::string text = bare(*node, own);
        return own < level ? "(" + text + ")" : text;
    }

private:
    template <class Items, class Show>
    static std::string joined(const Items& items, const char* separator, Show show_item) {
        std::string text;
        for (std::size_t index = 0; index < items.size(); ++index)
            (text += index > 0 ? separator : "") += show_item(index);
        return text;
    }
    std::string listed(Expressions items) {
        return joined(items, ", ", [&](std::size_t index) { return show(items[index]); });
    }

    std::string constant(const Constant& value) {
        switch (value.kind) {
            case Constant::Kind::None: return "None";
            case Constant::Kind::False: return "False";
            case Constant::Kind::True: return "True";
            case Constant::Kind::Ellipsis: return "...";
            case Constant::Kind::Int: return std::to_string(value.integer);
            case Constant::Kind::BigInt:
                return (value.base == 16  ? "0x"
                        : value.base == 8 ? "0o"
                        : value.base == 2 ? "0b"
                                          : "") +
                       std::string(value.text);
            case Constant::Kind::Float: return show_real(value.real, true);
            case Constant::Kind::Complex: return show_real(value.imaginary, false) + "j";
            case Constant::Kind::Str: return quoted(value.text, false);
            case Constant::Kind::Bytes: return "b" + quoted(value.text, true);
            default:
                return "(" +
                       joined(value.items, ", ", [&](std::size_t index) { return constant(value.items[index]); }) +
                       (value.items.size() == 1 ? ",)" : ")");
        }
    }

    std::string clauses(Sequence<Comprehension*> generators) {
        std::string text;
        for (const Comprehension* clause : generators) {
            text += (clause->is_async != 0 ? " async for " : " for ") + show(clause->target, tuple) + " in " +
                    show(clause->iter, disjunction);
            for (const Expr* condition : clause->ifs) text += " if " + show(condition, disjunction);
        }
        return text;
    }

    std::string parameters(const Arguments& list) {
        std::vector<std::string> parts;
        const auto add = [&](const Arg* parameter, const Expr* fallback) {
            parts.push_back(std::string(parameter->arg) + (fallback != nullptr ? "=" : "") + show(fallback));
        };
        const std::size_t count = list.posonlyargs.size() + list.args.size(), required = count - list.defaults.size();
        for (std::size_t index = 0; index < count; ++index) {
            add(index < list.posonlyargs.size() ? list.posonlyargs[index] : list.args[index - list.posonlyargs.size()],
                index < required ? nullptr : list.defaults[index - required]);
            if (index + 1 == list.posonlyargs.size()) parts.emplace_back("/");
        }
        if (list.vararg != nullptr || !list.kwonlyargs.empty())
            parts.push_back("*" + std::string(list.vararg != nullptr ? list.vararg->arg : ""));
        for (std::size_t index = 0; index < list.kwonlyargs.size(); ++index)
            add(list.kwonlyargs[index], list.kw_defaults[index]);
        if (list.kwarg != nullptr) parts.push_back("**" + std::string(list.kwarg->arg));
        return (count > 0 ? " " : "") + joined(parts, ", ", [&](std::size_t index) { return parts[index]; });
    }

    std::string f_string_body(const Expr& node) {
        std::string text;
        if (const auto* all = node.as_if<JoinedStr>()) {
            for (const Expr* part : all->values) text += f_string_body(*part);
        } else if (const auto* field = node.as_if<FormattedValue>()) {
            const std::string value = show(field->value, disjunction);
            text = (value.starts_with('{') ? "{ " : "{") + value;
            if (field->conversion > 0) (text += '!') += static_cast<char>(field->conversion);
            text += (field->format_spec != nullptr ? ":" + f_string_body(*field->format_spec) : "") + "}";
        } else if (const auto* literal = node.as_if<ConstantExpr>()) {
            for (const char c : literal->value.text) text.append(c == '{' || c == '}' ? 2 : 1, c);
        }
        return text;
    }

    std::string call(const Call& node) {
        if (node.args.size() == 1 && node.keywords.empty() && node.args[0]->is<GeneratorExp>())
            return show(node.func, atom) + show(node.args[0]);
        const std::string keywords = joined(node.keywords, ", ", [&](std::size_t index) {
            const Keyword& keyword = *node.keywords[index];
            return (is_present(keyword.arg) ? std::string(keyword.arg) + "=" : "**") + show(keyword.value);
        });
        return show(node.func, atom) + "(" + listed(node.args) + (node.args.empty() || keywords.empty() ? "" : ", ") +
               keywords + ")";
    }

    std::string bare(const Expr& node, int& level) {
        switch (node.kind) {
            case ExprKind::BoolOp: {
                const auto& all = node.as<BoolOp>();
                level = all.op == BooleanOperator::And ? conjunction : disjunction;
                return joined(all.values, level == conjunction ? " and " : " or ",
                              [&](std::size_t index) { return show(all.values[index], level + 1); });
            }
            case ExprKind::NamedExpr:
                level = tuple;
                return show(node.as<NamedExpr>().target) + " := " + show(node.as<NamedExpr>().value, atom);
            case ExprKind::BinOp: {
                constexpr const char* symbols[] = {" + ",  " - ",  " * ", " @ ", " / ", " % ", " ** ",
                                                   " << ", " >> ", " | ", " ^ ", " & ", " // "};
                constexpr Level levels[] = {sum,   sum,   term,   term,    term,    term, power,
                                            shift, shift, bit_or, bit_xor, bit_and, term};
                const auto& binary = node.as<BinOp>();
                level = levels[static_cast<int>(binary.op)];
                return show(binary.left, level + (level == power ? 1 : 0)) + symbols[static_cast<int>(binary.op)] +
                       show(binary.right, level + (level == power ? 0 : 1));
            }
            case ExprKind::UnaryOp: {
                constexpr const char* symbols[] = {"~", "not ", "+", "-"};
                level = node.as<UnaryOp>().op == UnaryOperator::Not ? inversion : factor;
                return symbols[static_cast<int>(node.as<UnaryOp>().op)] + show(node.as<UnaryOp>().operand, level);
            }
            case ExprKind::Lambda:
                level = test;
                return "lambda" + parameters(*node.as<Lambda>().args) + ": " + show(node.as<Lambda>().body);
            case ExprKind::IfExp:
                level = test;
                return show(node.as<IfExp>().body, disjunction) + " if " + show(node.as<IfExp>().test, disjunction) +
                       " else " + show(node.as<IfExp>().orelse);
            case ExprKind::Dict: {
                const auto& dict = node.as<Dict>();
                return "{" +
                       joined(dict.keys, ", ",
                              [&](std::size_t index) {
                                  return dict.keys[index] == nullptr
                                             ? "**" + show(dict.values[index], bit_or)
                                             : show(dict.keys[index]) + ": " + show(dict.values[index]);
                              }) +
                       "}";
            }
            case ExprKind::Set: return node.as<Set>().elts.empty() ? "{*()}" : "{" + listed(node.as<Set>().elts) + "}";
            case ExprKind::ListComp:
                return "[" + show(node.as<ListComp>().elt) + clauses(node.as<ListComp>().generators) + "]";
            case ExprKind::SetComp:
                return "{" + show(node.as<SetComp>().elt) + clauses(node.as<SetComp>().generators) + "}";
            case ExprKind::GeneratorExp:
                return "(" + show(node.as<GeneratorExp>().elt) + clauses(node.as<GeneratorExp>().generators) + ")";
            case ExprKind::DictComp:
                return "{" + show(node.as<DictComp>().key) + ": " + show(node.as<DictComp>().value) +
                       clauses(node.as<DictComp>().generators) + "}";
            case ExprKind::Await: level = await; return "await " + show(node.as<Await>().value, atom);
            case ExprKind::Yield:
                return node.as<Yield>().value == nullptr ? "(yield)" : "(yield " + show(node.as<Yield>().value) + ")";
            case ExprKind::YieldFrom: return "(yield from " + show(node.as<YieldFrom>().value) + ")";
            case ExprKind::Compare: {
                constexpr const char* symbols[] = {" == ", " != ", " < ",      " <= ", " > ",
                                                   " >= ", " is ", " is not ", " in ", " not in "};
                const auto& chain = node.as<Compare>();
                level = comparison;
                return show(chain.left, bit_or) + joined(chain.ops, "", [&](std::size_t index) {
                           return symbols[static_cast<int>(chain.ops[index])] + show(chain.comparators[index], bit_or);
                       });
            }
            case ExprKind::Call: return call(node.as<Call>());
            case ExprKind::FormattedValue:
            case ExprKind::JoinedStr: return "f" + quoted(f_string_body(node), false);
            case ExprKind::Constant:
                return std::string(node.as<ConstantExpr>().prefix) + constant(node.as<ConstantExpr>().value);
            case ExprKind::Attribute: {
                const auto* number = node.as<Attribute>().value->as_if<ConstantExpr>();
                return show(node.as<Attribute>().value, atom) +
                       (number != nullptr && number->value.kind == Constant::Kind::Int ? " ." : ".") +
                       std::string(node.as<Attribute>().attr);
            }
            case ExprKind::Subscript:
                return show(node.as<Subscript>().value, atom) + "[" + show(node.as<Subscript>().slice, tuple) + "]";
            case ExprKind::Starred: return "*" + show(node.as<Starred>().value, bit_or);
            case ExprKind::Name: return std::string(node.as<Name>().id);
            case ExprKind::List: return "[" + listed(node.as<List>().elts) + "]";
            case ExprKind::Tuple:
                if (node.as<Tuple>().elts.empty()) return "()";
                level = tuple;
                return listed(node.as<Tuple>().elts) + (node.as<Tuple>().elts.size() == 1 ? "," : "");
            case ExprKind::Slice:
                return show(node.as<Slice>().lower) + ":" + show(node.as<Slice>().upper) +
                       (node.as<Slice>().step != nullptr ? ":" : "") + show(node.as<Slice>().step);
        }
        return {};
    }

    StackLimit stack_;
};

}  // namespace

std::string unparse(const Expr& expression, StackLimit stack) { return Unparser(stack).show(&expression); }

}  // namespace skerry::syntax
