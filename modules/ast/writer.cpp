// Makes the objects of `_ast` from a syntax tree.
#include "eval/compile/folding.hpp"
#include "eval/vm/frames/code.hpp"
#include "modules/ast/classes.hpp"
#include "modules/ast/conversion.hpp"

namespace skerry::py {
namespace {

using ast::Need;
using ast::Node;

class Writer {
public:
    explicit Writer(Context& cx) : cx_(cx) {}

    template <class T>
    New<> node(std::string_view name, const T& source) {
        Ref<Node> made = TRY(blank(name));
        const auto put_field = [&](std::string_view field, const auto& value, Need = Need::required) {
            return put(*made, field, value);
        };
        TRY(ast::fields(const_cast<T&>(source), put_field));
        if constexpr (ast::has_span<T>) TRY(put_span(*made, source.span));
        return made;
    }

private:
    [[gnu::noinline]] New<Node> blank(std::string_view name) {
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " during ast construction");
        Type& type = *TRY(ast::class_named(cx_, name));
        return make_as<Node>(cx_, type);
    }

    template <class Field>
    [[gnu::noinline]] Status put(Node& made, std::string_view field, const Field& value) {
        const Ref<Str> name = TRY(intern(cx_, field));
        const Ref<> written = TRY(write(value));
        return set_own_attribute(cx_, made, *name, written);
    }

    [[gnu::noinline]] Status put_span(Node& made, const syntax::Span& span) {
        for (const ast::Position& position : ast::positions) TRY(put(made, position.name, span.*position.member));
        return ok;
    }

    [[gnu::noinline]] static Status keep(Ref<>& target, New<>&& made) {
        target = TRY(made);
        return ok;
    }

    New<> singleton(std::string_view name) {
        Type& type = *TRY(ast::class_named(cx_, name));
        Dict& singletons = *TRY(ast::classes_of(cx_))->singletons;
        Ref<> instance = TRY(singletons.get(cx_, type));
        if (!instance.empty()) return instance;
        instance = TRY(make_as<Node>(cx_, type));
        TRY(singletons.set(cx_, type, instance));
        return instance;
    }

    // One `write` for each type that a field can have.

    New<> write(int number) { return Value::small(number); }
    New<> write(const syntax::Constant& constant) { return make_constant(cx_, compile::literal_of(constant)); }

    New<> write(std::string_view text) {
        if (!syntax::is_present(text)) return none;
        return intern(cx_, text);
    }

    template <class Enum>
    requires std::is_enum_v<Enum> New<> write(Enum choice) {
        return singleton(ast::names_of(choice)[static_cast<int>(choice)]);
    }

    template <class T>
    New<> write(syntax::Sequence<T> items) {
        Ref<List> list = TRY(make<List>(cx_));
        for (const T& item : items) {
            const Ref<> written = TRY(write(item));
            TRY(list->append(cx_, written));
        }
        return list;
    }

    template <class T>
    New<> write(T* part) {
        if (part == nullptr) return none;
        if constexpr (requires { part->kind; }) {
            Ref<> made;
            const auto write_if_of_kind = [&]<class Kind>(std::string_view name, auto kind, Kind*) -> Status {
                if (kind != part->kind) return ok;
                return keep(made, node(name, part->template as<Kind>()));
            };
            TRY(ast::for_each_kind(part, write_if_of_kind));
            return made;
        } else {
            return node(ast::name_of(part), *part);
        }
    }

    Context& cx_;
};

}  // namespace

New<> tree_to_objects(Context& cx, const syntax::Module& module) {
    Writer writer(cx);
    if (module.kind == syntax::Mode::Expression)
        return writer.node("Expression", ast::ExpressionRoot{module.expression});
    if (module.kind == syntax::Mode::FunctionType)
        return writer.node("FunctionType", ast::FunctionTypeRoot{module.argtypes, module.expression});
    if (module.kind == syntax::Mode::Module)
        return writer.node("Module", ast::ModuleRoot{module.body, module.type_ignores});
    return writer.node("Interactive", ast::InteractiveRoot{module.body});
}

}  // namespace skerry::py
