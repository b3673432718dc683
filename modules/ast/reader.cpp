// Makes a syntax tree from the objects of `_ast`, which may hold anything.
#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/complex.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/ast/checks.hpp"
#include "modules/ast/classes.hpp"
#include "modules/ast/conversion.hpp"

namespace skerry::py {
namespace {

using ast::Need;
using ConstantKind = syntax::Constant::Kind;

template <class T>
constexpr const char* family_name() {
    if (std::is_base_of_v<syntax::Expr, T>) return "expr";
    return std::is_base_of_v<syntax::Stmt, T> ? "stmt" : "pattern";
}

const char* root_name(syntax::Mode mode) {
    if (mode == syntax::Mode::Module) return "Module";
    return mode == syntax::Mode::Interactive ? "Interactive" : "Expression";
}

// For None, a bool or the ellipsis.
ConstantKind kind_of_singleton(Value given) {
    if (given.is_none()) return ConstantKind::None;
    if (given == ellipsis) return ConstantKind::Ellipsis;
    return given == true_value ? ConstantKind::True : ConstantKind::False;
}

class Reader {
public:
    Reader(Context& cx, syntax::Arena& arena) : cx_(cx), arena_(arena) {}

    template <class T>
    Status node(std::string_view name, Value source, T& target) {
        const RecursionGuard guard(cx_);
        TRY(guard.check(" while traversing a syntax tree"));
        const auto get_field = [&](std::string_view field, auto& value, Need need = Need::required) {
            return get(name, source, field, value, need);
        };
        // This order decides which of two faults is told of, and is CPython's.
        constexpr bool is_of_family = requires { target.kind; };
        if constexpr (is_of_family) TRY(get_span(family_name<T>(), source, target.span));
        TRY(ast::fields(target, get_field));
        if constexpr (ast::has_span<T> && !is_of_family) TRY(get_span(name, source, target.span));
        return ast::check_node(cx_, name, target);
    }

    [[gnu::noinline]] Result<bool> is_a(Value source, std::string_view name) {
        const Type& type = *TRY(ast::class_named(cx_, name));
        return type_of(source).is_subtype_of(type);
    }

private:
    template <class Field>
    [[gnu::noinline]] Status get(std::string_view name, Value source, std::string_view field, Field& value, Need need) {
        const Ref<Str> key = TRY(intern(cx_, field));
        const Ref<> given = TRY(find_attribute(cx_, source, *key));
        if (need == Need::optional && given.unless_none().empty()) return ok;
        if (given.empty()) return raise<TypeError>(cx_, "required field \"{}\" missing from {}", field, name);
        if (given.is_none() && !std::is_same_v<Field, syntax::Constant> && !std::is_same_v<Field, int>)
            return raise<ValueError>(cx_, "field '{}' is required for {}", field, name);
        return read(given, value, need);
    }

    // A node that does not say where it ends, ends where it starts.
    [[gnu::noinline]] Status get_span(std::string_view name, Value source, syntax::Span& span) {
        for (const ast::Position& position : ast::positions) {
            TRY(get(name, source, position.name, span.*position.member, position.need));
            if (position.need == Need::required) span = {span.line, span.column, span.line, span.column};
        }
        TRY(ast::check_span(cx_, span));
        for (const ast::Position& position : ast::positions)
            span.*position.member = std::max(span.*position.member, -1);
        return ok;
    }

    Status read_int(Value given, syntax::Constant& constant) {
        constexpr int base = 16;  // which has no limit on digits
        constant.kind = ConstantKind::Int;
        if (int_fits(given, constant.integer)) return ok;
        const Ref<Str> digits = TRY(int_to_str(cx_, given, base));
        constant = {ConstantKind::BigInt, base, 0, 0, 0, arena_.copy(digits->latin1()), {}};
        return ok;
    }

    // One `read` for each type that a field can have.

    Status read(Value given, int& number, Need /*need*/) {
        constexpr Size largest = INT32_MAX / 2;  // so that two can be added
        if (!is_int(given)) return raise<ValueError>(cx_, "invalid integer value: {}", Repr{given});
        const Size wide = TRY(to_clamped_size(cx_, given));
        number = static_cast<int>(std::clamp<Size>(wide, -largest, largest));
        return ok;
    }

    Status read(Value given, std::string_view& text, Need /*need*/) {
        if (!is<Str>(given)) return raise<TypeError>(cx_, "AST identifier must be of type str");
        text = arena_.copy(lossless_utf8(given.as<Str>()));
        return ok;
    }

    Status read(Value given, syntax::Constant& constant, Need need) {
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " during compilation");
        if (is_exact_int(given)) return read_int(given, constant);
        if (given.is_none() || given.is_bool() || given == ellipsis) {
            constant.kind = kind_of_singleton(given);
        } else if (is_exact_float(given) || is_exactly<Complex>(given)) {
            const ComplexNumber number = TRY(to_complex(cx_, given));
            constant.kind = is_float(given) ? ConstantKind::Float : ConstantKind::Complex;
            constant.real = number.real;
            constant.imaginary = number.imaginary;
        } else if (is_exactly<Str>(given)) {
            constant.kind = ConstantKind::Str;
            constant.text = arena_.copy(lossless_utf8(given.as<Str>()));
        } else if (is_exactly<Bytes>(given)) {
            constant.kind = ConstantKind::Bytes;
            constant.text = arena_.copy(given.as<Bytes>().view());
        } else if (is_exactly<Tuple>(given) || is_exactly<FrozenSet>(given)) {
            constant.kind = is<Tuple>(given) ? ConstantKind::Tuple : ConstantKind::FrozenSet;
            const Ref<List> items = TRY(to_list(cx_, given));
            return read(items, constant.items, need);
        } else {
            return raise<TypeError>(cx_, "got an invalid type in Constant: {}", type_name(given));
        }
        return ok;
    }

    template <class Enum>
    requires std::is_enum_v<Enum> Status read(Value given, Enum& choice, Need /*need*/) {
        const std::span<const std::string_view> names = ast::names_of(choice);
        for (std::size_t index = 0; index < names.size(); ++index) {
            if (!TRY(is_a(given, names[index]))) continue;
            choice = static_cast<Enum>(index);
            return ok;
        }
        return raise<TypeError>(cx_, "expected an operator or a context, but got {}", Repr{given});
    }

    template <class T>
    Status read(Value given, syntax::Sequence<T>& items, Need need) {
        if (!is<List>(given))
            return raise<TypeError>(cx_, "a field of a node must be a list, not a {}", type_name(given));
        // A copy, since reading an attribute of one item may change the list.
        const Ref<Tuple> all = TRY(to_tuple(cx_, given));
        items = arena_.make_sequence<T>(all->size);
        for (Size index = 0; index < all->size; ++index) {
            const Value item = (*all)[index];
            const bool is_gap = std::is_pointer_v<T> && item.is_none();
            if (is_gap && need != Need::with_gaps) return raise<ValueError>(cx_, "None disallowed in a list of nodes");
            if (!is_gap) TRY(read(item, items[index], need));
        }
        return ok;
    }

    template <class T>
    Status read(Value given, T*& part, Need /*need*/) {
        if constexpr (requires { part->kind; }) {
            const auto read_if_of_kind = [&]<class Kind>(std::string_view name, auto kind, Kind*) -> Status {
                if (part != nullptr || !TRY(is_a(given, name))) return ok;
                auto* made = arena_.make<Kind>();
                part = made;
                part->kind = kind;
                return node(name, given, *made);
            };
            TRY(ast::for_each_kind(part, read_if_of_kind));
            if (part != nullptr) return ok;
            return raise<TypeError>(cx_, "expected some sort of {}, but got {}", ast::sort_of(part), Repr{given});
        } else {
            part = arena_.make<T>();
            return node(ast::name_of(part), given, *part);
        }
    }

    Context& cx_;
    syntax::Arena& arena_;
};

}  // namespace

Result<syntax::Module*> objects_to_tree(Context& cx, syntax::Arena& arena, Value node, syntax::Mode mode) {
    arena.meter.payer = &cx.heap;
    Reader reader(cx, arena);
    const char* const name = root_name(mode);
    if (!TRY(reader.is_a(node, name))) return raise<TypeError>(cx, "expected {} node, got {}", name, type_name(node));
    ast::InteractiveRoot statements;
    ast::ExpressionRoot expression;
    if (mode == syntax::Mode::Expression) {
        TRY(reader.node(name, node, expression));
    } else {
        TRY(reader.node(name, node, statements));
    }
    auto* tree = arena.make<syntax::Module>();
    *tree = {mode, statements.body, expression.body};
    return tree;
}

}  // namespace skerry::py
