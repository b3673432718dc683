// `_ast`, and the base of its classes.
#include "modules/ast/classes.hpp"
#include "modules/ast/conversion.hpp"

namespace skerry::py {
namespace {

using ast::Node;

// The flags of `compile`.
constexpr int only_ast = 0x400;
constexpr int type_comments = 0x1000;
constexpr int allow_top_level_await = 0x2000;

Status initialize(Context& cx, Value self, Values values, Keywords keywords) {
    const Ref<> declared = TRY(get_attribute(cx, type_of(self), "_fields"_name));
    const Ref<Tuple> names = TRY(to_tuple(cx, declared));
    if (values.size() > names->size) {
        const char* const plural = names->size == 1 ? "" : "s";
        return raise<TypeError>(cx, "{} constructor takes at most {} positional argument{}", type_name(self),
                                names->size, plural);
    }
    for (Size index = 0; index < values.size(); ++index) {
        const Ref<Str> name = TRY(attribute_name(cx, (*names)[index]));
        TRY(set_attribute(cx, self, *name, values[index]));
    }
    if (keywords.dict == nullptr) return ok;
    Size position = 0;
    while (const Dict::Entry* entry = keywords.dict->next(position)) {
        for (Size index = 0; index < values.size(); ++index) {
            if (!(*names)[index].as<Str>().equals(entry->key.as<Str>())) continue;
            return raise<TypeError>(cx, "{} got multiple values for argument {}", type_name(self), Repr{entry->key});
        }
        TRY(set_attribute(cx, self, entry->key.as<Str>(), entry->value));
    }
    return ok;
}

New<Tuple> reduce(Context& cx, Object& self) { return pack(cx, self.type, empty_tuple(), instance_dict(cx, self)); }

void define_node(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.instance_dict();
    type.blank_constructor<Node>();
    for (const char* name : {"_fields", "_attributes", "__match_args__"}) type.constant(name, Value(empty_tuple()));
    type.method("__init__(*args, **kwargs)", initialize);
    type.method("__reduce__()", reduce);
}

Status add_classes(Context& cx, Module& module) {
    const ast::Classes& classes = *TRY(ast::classes_of(cx));
    return module.dict().update(cx, classes.by_name);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Node>();
    module.constant("PyCF_ONLY_AST", only_ast);
    module.constant("PyCF_TYPE_COMMENTS", type_comments);
    module.constant("PyCF_ALLOW_TOP_LEVEL_AWAIT", allow_top_level_await);
    module.on_import(add_classes);
}

const BuiltinType<Node> node_type{"ast.AST", define_node};
const BuiltinModule ast_module{"_ast", define_module};

}  // namespace

bool is_ast_object(Context& /*cx*/, Value value) { return is<Node>(value); }

}  // namespace skerry::py
