#include "modules/ast/classes.hpp"

#include <string>

#include "eval/object/classes/class.hpp"

namespace skerry::py::ast {
namespace {

struct Field {
    std::string_view name;
    Need need;
    const char* sort = nullptr;
    bool is_list = false;
};

// A class's docstring is its rule in the abstract grammar, as in "Name(identifier id, expr_context ctx)".
std::string describe(std::string_view name, std::span<const Field> fields) {
    std::string rule(name);
    for (const Field& field : fields) {
        const bool is_any_text = field.name == "type_comment" || field.name == "kind" || field.name == "tag";
        rule += &field == fields.data() ? "(" : ", ";
        rule += is_any_text ? "string" : field.sort;
        if (field.is_list) rule += '*';
        if (field.need == Need::optional) rule += '?';
        rule += ' ';
        rule += field.name;
    }
    return fields.empty() ? rule : rule + ")";
}

class Definer {
public:
    Definer(Context& cx, Dict& classes) : cx_(cx), classes_(classes) {}

    Status define_all() {
        const Value module = TRY(define_base("mod"));
        TRY(define<ModuleRoot>("Module", module));
        TRY(define<InteractiveRoot>("Interactive", module));
        TRY(define<ExpressionRoot>("Expression", module));
        TRY(define<FunctionTypeRoot>("FunctionType", module));
        const Value ignore = TRY(define_base("type_ignore"));
        TRY(define<syntax::TypeIgnore>("TypeIgnore", ignore));
        TRY(define_family<syntax::Stmt>("stmt"));
        TRY(define_family<syntax::Expr>("expr"));
        TRY(define_family<syntax::Pattern>("pattern"));
        const Value handler = TRY(define_base("excepthandler", true));
        TRY(define<syntax::ExceptHandler>("ExceptHandler", handler));
        TRY(define_part<syntax::Comprehension>());
        TRY(define_part<syntax::Arguments>());
        TRY(define_part<syntax::Arg>());
        TRY(define_part<syntax::Keyword>());
        TRY(define_part<syntax::Alias>());
        TRY(define_part<syntax::WithItem>());
        TRY(define_part<syntax::MatchCase>());
        TRY(define_choices<syntax::ExprContext>("expr_context"));
        TRY(define_choices<syntax::BooleanOperator>("boolop"));
        TRY(define_choices<syntax::Operator>("operator"));
        TRY(define_choices<syntax::UnaryOperator>("unaryop"));
        return define_choices<syntax::Comparison>("cmpop");
    }

private:
    // Gives their names. One that is optional is None unless an instance sets it.
    New<Tuple> declare(Dict& contents, std::span<const Field> fields) {
        Ref<Tuple> names = TRY(allocate_tuple(cx_, std::ssize(fields)));
        for (Size index = 0; index < names->size; ++index) {
            const Ref<Str> name = TRY(intern(cx_, fields[index].name));
            if (fields[index].need == Need::optional) TRY(contents.set(cx_, name, none));
            (*names)[index] = name;
        }
        return names;
    }

    New<Tuple> declare_positions(Dict& contents) {
        Field fields[std::size(positions)];
        for (std::size_t index = 0; index < std::size(positions); ++index)
            fields[index] = {positions[index].name, positions[index].need};
        return declare(contents, fields);
    }

    // The class is borrowed from the table.
    [[gnu::noinline]] Result<Value> define_class(std::string_view name, Value base, bool is_placed,
                                                 std::span<const Field> fields) {
        const Ref<Dict> contents = TRY(make<Dict>(cx_));
        const Ref<Tuple> field_names = TRY(declare(*contents, fields));
        if (is_placed) {
            const Ref<Tuple> attributes = TRY(declare_positions(*contents));
            TRY(contents->set(cx_, "_attributes"_name, attributes));
        } else if (base == type_for<Node>) {
            TRY(contents->set(cx_, "_attributes"_name, empty_tuple()));
        }
        TRY(contents->set(cx_, "_fields"_name, field_names));
        TRY(contents->set(cx_, "__match_args__"_name, field_names));
        TRY(contents->set(cx_, "__module__"_name, "ast"_name));
        const Ref<Str> key = TRY(intern(cx_, name));
        const Ref<Tuple> bases = TRY(tuple_of(cx_, base));
        const Ref<> made = TRY(create_class(cx_, type_for<Type>, *key, *bases, *contents));
        TRY(classes_.set(cx_, key, made));
        TRY(document(made, base, describe(name, fields)));
        return Value(made);
    }

    // The rule of a base lists those of its classes, which are defined straight after it.
    Status document(Value made, Value base, const std::string& rule) {
        TRY(set_doc(made, rule));
        if (base == type_for<Node>) {
            base_name_size_ = rule.size();
            base_rule_ = rule;
            return ok;
        }
        const bool is_first = base_rule_.size() == base_name_size_;
        const bool has_fields = base_rule_.find('(') != std::string::npos;
        const std::string gap = has_fields ? "\n" + std::string(base_name_size_, ' ') : "";
        base_rule_ += is_first ? " = " : gap + " | ";
        base_rule_ += rule;
        return set_doc(base, base_rule_);
    }

    Status set_doc(Value target, const std::string& text) {
        const Ref<Str> doc = TRY(make_str(cx_, text));
        return set_attribute(cx_, target, "__doc__"_name, doc);
    }

    Result<Value> define_base(std::string_view name, bool is_placed = false) {
        return define_class(name, type_for<Node>, is_placed, {});
    }

    template <class T>
    Status define(std::string_view name, Value base, bool is_placed = false) {
        constexpr std::size_t most_fields = 7;  // of `arguments`
        Field listed[most_fields];
        std::size_t count = 0;
        const auto note = [&](std::string_view field, auto& value, Need need = Need::required) {
            constexpr bool is_list = requires { value.count; };
            listed[count++] = {field, need, sort_of(value), is_list};
            return ok;
        };
        T sample;
        TRY(fields(sample, note));
        TRY(define_class(name, base, is_placed, {listed, count}));
        return ok;
    }

    template <class Base>
    Status define_family(std::string_view name) {
        const Value base = TRY(define_base(name, true));
        const auto define_kind = [&]<class T>(std::string_view kind, auto, T*) { return define<T>(kind, base); };
        return for_each_kind(static_cast<Base*>(nullptr), define_kind);
    }

    template <class Part>
    Status define_part() {
        return define<Part>(name_of(static_cast<Part*>(nullptr)), type_for<Node>, has_span<Part>);
    }

    template <class Enum>
    Status define_choices(std::string_view name) {
        const Value base = TRY(define_base(name));
        for (const std::string_view choice : names_of(Enum())) TRY(define_class(choice, base, false, {}));
        return ok;
    }

    Context& cx_;
    Dict& classes_;
    std::string base_rule_;
    std::size_t base_name_size_ = 0;
};

}  // namespace

Result<Classes*> classes_of(Context& cx) {
    auto& classes = cx.interpreter.state<Classes>();
    if (!classes.by_name.empty()) return &classes;
    const Ref<Dict> made = TRY(make<Dict>(cx));
    TRY(Definer(cx, *made).define_all());
    classes.singletons = TRY(make<Dict>(cx));
    classes.by_name = made;
    return &classes;
}

Result<Type*> class_named(Context& cx, std::string_view name) {
    const Classes& classes = *TRY(classes_of(cx));
    const Ref<Str> key = TRY(intern(cx, name));
    return &classes.by_name->get_name(*key).as<Type>();
}

}  // namespace skerry::py::ast
