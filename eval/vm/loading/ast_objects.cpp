// The `_ast` module. Each node's fields are listed once, in `fields`, and that list serves to define its class, to make
// objects from a tree, and to read a tree from objects. What is done for each field or kind is kept out of line: there
// are hundreds of them, and inlined they take minutes to compile.
#include "eval/vm/loading/ast_objects.hpp"

#include <string>

#include "eval/compile/folding.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/complex.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/code.hpp"
#include "eval/vm/loading/ast_checks.hpp"

namespace skerry::py {
namespace {

namespace s = syntax;
using ast::Need;

struct Node : Object {};

// This interpreter's node classes, which programs may change.
struct Classes {
    Ref<Dict> by_name;
    Ref<Dict> singletons;
};

constexpr std::pair<std::string_view, int s::Span::*> positions[] = {{"lineno", &s::Span::line},
                                                                     {"col_offset", &s::Span::column},
                                                                     {"end_lineno", &s::Span::end_line},
                                                                     {"end_col_offset", &s::Span::end_column}};

template <class T>
constexpr bool has_span = requires(T node) {
    node.span;
};

class Definer {
public:
    Definer(Context& cx, Dict& classes) : cx_(cx), classes_(classes) {}

    struct Field {
        std::string_view name;
        bool is_optional;
    };

    [[gnu::noinline]] Status define(std::string_view name, Value base, bool is_placed = false,
                                    std::span<const Field> fields = {}) {
        const Ref<Dict> contents = TRY(make<Dict>(cx_));
        const Ref<List> names = TRY(make<List>(cx_)), attributes = TRY(make<List>(cx_));
        const auto add = [&](List& list, Field field) -> Status {
            const Ref<> key = TRY(intern(cx_, field.name));
            TRY(list.append(cx_, key));
            return field.is_optional ? contents->set(cx_, key, none) : ok;
        };
        for (const Field& field : fields) TRY(add(*names, field));
        for (int index = 0; is_placed && index < 4; ++index)
            TRY(add(*attributes, {positions[index].first, index >= 2}));
        if (is_placed || base == type_for<Node>)
            TRY(contents->set(cx_, "_attributes"_name, TRY(to_tuple(cx_, attributes))));
        for (Str* key : {&"_fields"_name, &"__match_args__"_name})
            TRY(contents->set(cx_, key, TRY(to_tuple(cx_, names))));
        TRY(contents->set(cx_, "__module__"_name, "ast"_name));
        const Ref<Str> key = TRY(intern(cx_, name));
        const Ref<> made = TRY(create_class(cx_, type_for<Type>, *key, *TRY(tuple_of(cx_, base)), *contents));
        return classes_.set(cx_, key, made);
    }

    // Borrowed from the classes.
    [[gnu::noinline]] Result<Value> define_base(std::string_view name, bool is_placed = false) {
        TRY(define(name, type_for<Node>, is_placed));
        return classes_.get_name(*TRY(intern(cx_, name)));
    }

    template <class T>
    Status define(std::string_view name, Value base, bool is_placed = false) {
        Field fields[7];  // `arguments` has the most
        std::size_t count = 0;
        T sample;
        TRY(ast::fields(sample, [&](std::string_view field, auto& /*value*/, Need need = Need::required) {
            return fields[count++] = {field, need == Need::optional}, ok;
        }));
        return define(name, base, is_placed, {fields, count});
    }

    template <class Base>
    Status family(std::string_view name) {
        const Value base = TRY(define_base(name, true));
        return ast::for_each_kind(static_cast<Base*>(nullptr),
                                  [&]<class T>(std::string_view kind, auto, T*) { return define<T>(kind, base); });
    }

    template <class Enum>
    Status choices(std::string_view name) {
        const Value base = TRY(define_base(name));
        for (const std::string_view choice : ast::names_of(Enum())) TRY(define(choice, base));
        return ok;
    }

    template <class... Parts>
    Status parts() {
        return (define<Parts>(ast::name_of(static_cast<Parts*>(nullptr)), type_for<Node>, has_span<Parts>).failed() ||
                ...)
                   ? Raised{}
                   : ok;
    }

    Status all() {
        const Value module = TRY(define_base("mod"));
        TRY(define<ast::ModuleRoot>("Module", module));
        TRY(define<ast::InteractiveRoot>("Interactive", module));
        TRY(define<ast::ExpressionRoot>("Expression", module));
        TRY(family<s::Stmt>("stmt"));
        TRY(family<s::Expr>("expr"));
        TRY(family<s::Pattern>("pattern"));
        TRY(define<s::ExceptHandler>("ExceptHandler", TRY(define_base("excepthandler", true))));
        TRY(parts<s::Comprehension, s::Arguments, s::Arg, s::Keyword, s::Alias, s::WithItem, s::MatchCase>());
        TRY(choices<s::ExprContext>("expr_context"));
        TRY(choices<s::BooleanOperator>("boolop"));
        TRY(choices<s::Operator>("operator"));
        TRY(choices<s::UnaryOperator>("unaryop"));
        return choices<s::Comparison>("cmpop");
    }

private:
    Context& cx_;
    Dict& classes_;
};

Result<Classes*> classes_of(Context& cx) {
    auto& classes = cx.interpreter.state<Classes>();
    if (!classes.by_name.empty()) return &classes;
    const Ref<Dict> made = TRY(make<Dict>(cx));
    TRY(Definer(cx, *made).all());
    classes.singletons = TRY(make<Dict>(cx));
    classes.by_name = made;
    return &classes;
}

[[gnu::noinline]] Result<Type*> class_named(Context& cx, std::string_view name) {
    return &TRY(classes_of(cx))->by_name->get_name(*TRY(intern(cx, name))).as<Type>();
}

class Writer {
public:
    explicit Writer(Context& cx) : cx_(cx) {}

    template <class T>
    New<> node(std::string_view name, const T& source) {
        Ref<Node> made = TRY(blank(name));
        TRY(ast::fields(const_cast<T&>(source), [&](std::string_view field, const auto& value, Need = Need::required) {
            return put(*made, field, value);
        }));
        if constexpr (has_span<T>) TRY(put_span(*made, source.span));
        return made;
    }

private:
    [[gnu::noinline]] New<Node> blank(std::string_view name) {
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " during ast construction");
        return make_as<Node>(cx_, *TRY(class_named(cx_, name)));
    }
    template <class Field>
    [[gnu::noinline]] Status put(Node& made, std::string_view field, const Field& value) {
        return set_own_attribute(cx_, made, *TRY(intern(cx_, field)), TRY(write(value)));
    }
    [[gnu::noinline]] Status put_span(Node& made, const s::Span& span) {
        for (const auto& [field, member] : positions) TRY(put(made, field, span.*member));
        return ok;
    }

    [[gnu::noinline]] static Status keep(Ref<>& target, New<>&& made) { return target = TRY(made), ok; }

    New<> write(int number) { return Value::small(number); }
    New<> write(std::string_view text) { return s::is_present(text) ? New<>(intern(cx_, text)) : New<>(none); }
    New<> write(const s::Constant& constant) { return make_constant(cx_, compile::literal_of(constant)); }
    template <class Enum>
    requires std::is_enum_v<Enum> New<> write(Enum choice) {
        Type& type = *TRY(class_named(cx_, ast::names_of(choice)[static_cast<int>(choice)]));
        Dict& singletons = *TRY(classes_of(cx_))->singletons;
        if (TRY(singletons.get(cx_, type)).empty()) TRY(singletons.set(cx_, type, TRY(make_as<Node>(cx_, type))));
        return singletons.get(cx_, type);
    }
    template <class T>
    New<> write(s::Sequence<T> items) {
        Ref<List> list = TRY(make<List>(cx_));
        for (const T& item : items) TRY(list->append(cx_, TRY(write(item))));
        return list;
    }
    template <class T>
    New<> write(T* part) {
        if (part == nullptr) return none;
        if constexpr (requires { part->kind; }) {
            Ref<> made;
            TRY(ast::for_each_kind(part, [&]<class Kind>(std::string_view name, auto kind, Kind*) -> Status {
                return kind == part->kind ? keep(made, node(name, part->template as<Kind>())) : ok;
            }));
            return made;
        } else {
            return node(ast::name_of(part), *part);
        }
    }

    Context& cx_;
};

class Reader {
public:
    Reader(Context& cx, s::Arena& arena) : cx_(cx), arena_(arena) {}

    template <class T>
    Status node(std::string_view name, Value source, T& target) {
        const RecursionGuard guard(cx_);
        TRY(guard.check(" while traversing a syntax tree"));
        TRY(ast::fields(target, [&](std::string_view field, auto& value, Need need = Need::required) {
            return get(name, source, field, value, need);
        }));
        if constexpr (has_span<T>) TRY(get_span(name, source, target.span));
        return ast::check_node(cx_, name, target);
    }

    [[gnu::noinline]] Result<bool> is_a(Value source, std::string_view name) {
        return type_of(source).is_subtype_of(*TRY(class_named(cx_, name)));
    }

private:
    template <class Field>
    [[gnu::noinline]] Status get(std::string_view name, Value source, std::string_view field, Field& value, Need need) {
        const Ref<> given = TRY(find_attribute(cx_, source, *TRY(intern(cx_, field))));
        if (given.empty() && need != Need::optional)
            return raise<TypeError>(cx_, "required field \"{}\" missing from {}", field, name);
        if (given.empty() || (given.is_none() && need == Need::optional)) return ok;
        if (given.is_none() && !std::is_same_v<Field, s::Constant>)
            return raise<ValueError>(cx_, "field '{}' is required for {}", field, name);
        return read(given, value, need);
    }
    [[gnu::noinline]] Status get_span(std::string_view name, Value source, s::Span& span) {
        for (int index = 0; index < 4; ++index) {
            if (index == 2) span = {span.line, span.column, span.line, span.column};
            TRY(get(name, source, positions[index].first, span.*positions[index].second,
                    index < 2 ? Need::required : Need::optional));
        }
        return ok;
    }

    Status read(Value given, int& number, Need /*need*/) {
        if (!is_int(given)) return raise<ValueError>(cx_, "invalid integer value: {}", Repr{given});
        number = static_cast<int>(larger(smaller(TRY(to_clamped_size(cx_, given)), INT32_MAX / 2), -1));
        return ok;
    }
    Status read(Value given, std::string_view& text, Need /*need*/) {
        if (!is<Str>(given)) return raise<TypeError>(cx_, "AST identifier must be of type str");
        text = arena_.copy(lossless_utf8(given.as<Str>()));
        return ok;
    }
    Status read(Value given, s::Constant& constant, Need need) {
        using Kind = s::Constant::Kind;
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " during compilation");
        if (given.is_none() || given.is_bool() || given == ellipsis) {
            constant.kind = given.is_none()       ? Kind::None
                            : given == ellipsis   ? Kind::Ellipsis
                            : given == true_value ? Kind::True
                                                  : Kind::False;
        } else if (is_exact_int(given)) {
            constant.kind = int_fits(given, constant.integer) ? Kind::Int : Kind::BigInt;
            if (constant.kind == Kind::BigInt)
                constant = {Kind::BigInt, 16, 0, 0, 0, arena_.copy(TRY(int_to_str(cx_, given, 16))->latin1()), {}};
        } else if (is_exact_float(given) || is_exactly<Complex>(given)) {
            const ComplexNumber number = TRY(to_complex(cx_, given));
            constant = {is_float(given) ? Kind::Float : Kind::Complex, 10, 0, number.real, number.imaginary, {}, {}};
        } else if (is_exactly<Str>(given) || is_exactly<Bytes>(given)) {
            constant.kind = is<Str>(given) ? Kind::Str : Kind::Bytes;
            constant.text =
                arena_.copy(is<Str>(given) ? lossless_utf8(given.as<Str>()) : std::string(given.as<Bytes>().view()));
        } else if (is_exactly<Tuple>(given) || is_exactly<FrozenSet>(given)) {
            constant.kind = is<Tuple>(given) ? Kind::Tuple : Kind::FrozenSet;
            return read(TRY(to_list(cx_, given)), constant.items, need);
        } else {
            return raise<TypeError>(cx_, "got an invalid type in Constant: {}", type_name(given));
        }
        return ok;
    }
    template <class Enum>
    requires std::is_enum_v<Enum> Status read(Value given, Enum& choice, Need /*need*/) {
        for (std::size_t index = 0; index < ast::names_of(choice).size(); ++index) {
            choice = static_cast<Enum>(index);
            if (TRY(is_a(given, ast::names_of(choice)[index]))) return ok;
        }
        return raise<TypeError>(cx_, "expected an operator or a context, but got {}", Repr{given});
    }
    template <class T>
    Status read(Value given, s::Sequence<T>& items, Need need) {
        if (!is<List>(given))
            return raise<TypeError>(cx_, "a field of a node must be a list, not a {}", type_name(given));
        const Ref<Tuple> all = TRY(to_tuple(cx_, given));
        items = arena_.make_sequence<T>(all->size);
        for (Size index = 0; index < all->size; ++index) {
            if (std::is_pointer_v<T> && (*all)[index].is_none() && need != Need::with_gaps)
                return raise<ValueError>(cx_, "None disallowed in a list of nodes");
            if (!std::is_pointer_v<T> || !(*all)[index].is_none()) TRY(read((*all)[index], items[index], need));
        }
        return ok;
    }
    template <class T>
    Status read(Value given, T*& part, Need /*need*/) {
        if constexpr (requires { part->kind; }) {
            TRY(ast::for_each_kind(part, [&]<class Kind>(std::string_view name, auto kind, Kind*) -> Status {
                if (part != nullptr || !TRY(is_a(given, name))) return ok;
                auto* made = arena_.make<Kind>();
                (part = made)->kind = kind;
                return node(name, given, *made);
            }));
            return part != nullptr ? ok
                                   : raise<TypeError>(cx_, "expected some sort of {}, but got {}",
                                                      std::is_same_v<T, s::Expr>   ? "expr"
                                                      : std::is_same_v<T, s::Stmt> ? "stmt"
                                                                                   : "pattern",
                                                      Repr{given});
        } else {
            part = arena_.make<T>();
            return node(ast::name_of(part), given, *part);
        }
    }

    Context& cx_;
    s::Arena& arena_;
};

const BuiltinType<Node> node_type{
    "ast.AST", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.instance_dict();
        type.blank_constructor<Node>();
        for (const char* name : {"_fields", "_attributes", "__match_args__"}) type.constant(name, Value(empty_tuple()));
        type.method(
            "__init__(*args, **kwargs)", [](Context& cx, Value self, Values values, Keywords keywords) -> Status {
                const Ref<Tuple> names = TRY(to_tuple(cx, TRY(get_attribute(cx, type_of(self), "_fields"_name))));
                if (values.size() > names->size)
                    return raise<TypeError>(cx, "{} constructor takes at most {} positional argument{}",
                                            type_name(self), names->size, names->size == 1 ? "" : "s");
                for (Size index = 0; index < values.size(); ++index)
                    TRY(set_attribute(cx, self, *TRY(attribute_name(cx, (*names)[index])), values[index]));
                for (Size position = 0;
                     const Dict::Entry* entry = keywords.dict != nullptr ? keywords.dict->next(position) : nullptr;)
                    TRY(set_attribute(cx, self, entry->key.as<Str>(), entry->value));
                return ok;
            });
        type.method("__reduce__()", [](Context& cx, Object& self) {
            return pack(cx, self.type, empty_tuple(), instance_dict(cx, self));
        });
    }};

const BuiltinModule ast_module{"_ast", [](ModuleBuilder& module) {
                                   module.add_type<Node>();
                                   module.constant("PyCF_ONLY_AST", 0x400);
                                   module.constant("PyCF_TYPE_COMMENTS", 0x1000);
                                   module.constant("PyCF_ALLOW_TOP_LEVEL_AWAIT", 0x2000);
                                   module.on_import([](Context& cx, Module& own) -> Status {
                                       return own.dict().update(cx, TRY(classes_of(cx))->by_name);
                                   });
                               }};

}  // namespace

bool is_ast_object(Context& /*cx*/, Value value) { return is<Node>(value); }

New<> tree_to_objects(Context& cx, const s::Module& module) {
    if (module.kind == s::Mode::Expression)
        return Writer(cx).node("Expression", ast::ExpressionRoot{module.expression});
    return module.kind == s::Mode::Module ? Writer(cx).node("Module", ast::ModuleRoot{module.body, {}})
                                          : Writer(cx).node("Interactive", ast::InteractiveRoot{module.body});
}

Result<s::Module*> objects_to_tree(Context& cx, s::Arena& arena, Value node, s::Mode mode) {
    arena.meter.payer = &cx.heap;
    Reader reader(cx, arena);
    const char* name = mode == s::Mode::Module ? "Module" : mode == s::Mode::Interactive ? "Interactive" : "Expression";
    if (!TRY(reader.is_a(node, name))) return raise<TypeError>(cx, "expected {} node, got {}", name, type_name(node));
    ast::InteractiveRoot statements;
    ast::ExpressionRoot expression;
    TRY(mode == s::Mode::Expression ? reader.node(name, node, expression) : reader.node(name, node, statements));
    return &(*arena.make<s::Module>() = {mode, statements.body, expression.body});
}

}  // namespace skerry::py
