// `_contextvars`. Copies of a context share one dict until one of them is written to.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct MissingMarker;

struct Variables : Object {
    void visit(Visitor& visit) { visit(values); }

    Status assign(Context& cx, Value variable, Value value) {
        if (values->count > 1) values = TRY(copy_dict(cx, *values));
        if (!value.empty()) return values->set(cx, variable, value);
        TRY(values->remove(cx, variable));
        return ok;
    }

    Ref<Dict> values;
    bool entered = false;
};

struct Variable : Object {
    void visit(Visitor& visit) { visit(name, fallback); }

    Ref<> name, fallback;
};

struct Token : Object {
    void visit(Visitor& visit) { visit(context, variable, old_value); }

    Ref<> context, variable, old_value;
    bool used = false;
};

struct Current {
    Ref<Variables> context;
};

New<Variables> make_context(Context& cx, Dict* values) {
    Ref<Variables> made = TRY(make<Variables>(cx));
    made->values = values != nullptr ? Ref<Dict>(values) : TRY(make<Dict>(cx));
    return made;
}

New<Variables> current_context(Context& cx) {
    Ref<Variables>& context = cx.state<Current>().context;
    if (context.empty()) context = TRY(make_context(cx, nullptr));
    return context;
}

New<> look_up(Context& cx, Variables& self, Value key) {
    if (!is<Variable>(key)) return raise<TypeError>(cx, "a ContextVar key was expected, got {}", Repr{key});
    return self.values->get(cx, key);
}

New<> run(Context& cx, Variables& self, const Args& args) {
    if (args.count == 0) return raise<TypeError>(cx, "run() missing 1 required positional argument");
    if (self.entered) return raise<RuntimeError>(cx, "cannot enter context: {} is already entered", Repr{self});
    self.entered = true;
    Ref<Variables> outer = std::exchange(cx.state<Current>().context, self);
    New<> result = call_with(cx, args.values[0], args.without_first());
    self.entered = false;
    cx.state<Current>().context = std::move(outer);
    return result;
}

void define_context(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::keyed_only);
    type.constructor("(*args, **kwargs)", [](Context& cx, Type&, const Args& args) -> New<> {
        if (args.count > 0 || args.keywords != nullptr)
            return raise<TypeError>(cx, "Context() does not accept any arguments");
        return make_context(cx, nullptr);
    });
    type.method("run(*args, **kwargs)", run);
    type.method("copy()", [](Context& cx, Variables& self) { return make_context(cx, self.values.get()); });
    type.method("get(key, default=None, /)", [](Context& cx, Variables& self, Value key, Value fallback) -> New<> {
        const Ref<> value = TRY(look_up(cx, self, key));
        return value.empty() ? fallback : Value(value);
    });
    type.method("keys()",
                [](Context& cx, Variables& self) { return make_dict_view(cx, *self.values, DictPart::keys); });
    type.method("values()",
                [](Context& cx, Variables& self) { return make_dict_view(cx, *self.values, DictPart::values); });
    type.method("items()",
                [](Context& cx, Variables& self) { return make_dict_view(cx, *self.values, DictPart::items); });
    type.slots.iterate = [](Context& cx, Value self) { return iterate(cx, self.as<Variables>().values); };
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Variables>().values->size; };
    type.slots.contains = [](Context& cx, Value self, Value key) -> Result<bool> {
        return !TRY(look_up(cx, self.as<Variables>(), key)).empty();
    };
    type.slots.get_item = [](Context& cx, Value self, Value key) -> New<> {
        const Ref<> value = TRY(look_up(cx, self.as<Variables>(), key));
        return value.empty() ? raise_key_error(cx, key) : New<>(value);
    };
    type.slots.hash = unhashable;
    type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
        if (!is<Variables>(other) || !is_equality(op)) return not_implemented;
        return compare(cx, Ref<>(self.as<Variables>().values), Ref<>(other.as<Variables>().values), op);
    };
}

New<> create_variable(Context& cx, Type& /*type*/, Value name, Value fallback) {
    if (!is<Str>(name)) return raise<TypeError>(cx, "context variable name must be a str");
    TRY(hash_of(cx, name));
    Ref<Variable> made = TRY(make<Variable>(cx));
    made->name = name;
    made->fallback = fallback;
    return made;
}

New<> get(Context& cx, Variable& self, Value fallback) {
    const Ref<> value = TRY(TRY(current_context(cx))->values->get(cx, self));
    if (!value.empty()) return value;
    if (!fallback.empty()) return fallback;
    return self.fallback.empty() ? raise_with(cx, type_for<LookupError>, self) : New<>(self.fallback);
}

New<> set(Context& cx, Variable& self, Value value) {
    const Ref<Variables> context = TRY(current_context(cx));
    Ref<Token> token = TRY(make<Token>(cx));
    token->context = context;
    token->variable = self;
    token->old_value = TRY(context->values->get(cx, self));
    TRY(context->assign(cx, self, value));
    return token;
}

Status reset(Context& cx, Variable& self, Value given) {
    Token* token = cast<Token>(given);
    if (token == nullptr) return raise<TypeError>(cx, "expected an instance of Token, got {}", Repr{given});
    if (token->used) return raise<RuntimeError>(cx, "{} has already been used once", Repr{given});
    if (token->variable != Value(self))
        return raise<ValueError>(cx, "{} was created by a different ContextVar", Repr{given});
    const Ref<Variables> context = TRY(current_context(cx));
    if (token->context != context) return raise<ValueError>(cx, "{} was created in a different Context", Repr{given});
    token->used = true;
    return context->assign(cx, self, token->old_value);
}

void define_variable(TypeBuilder& type) {
    type.generic();
    type.constructor("(name, /, *, default=<absent>)", create_variable);
    type.field("name", &Variable::name);
    type.method("get(default=<absent>, /)", get);
    type.method("set(value, /)", set);
    type.method("reset(token, /)", reset);
    type.slots.repr = [](Context& cx, Value value) {
        const auto& self = value.as<Variable>();
        if (self.fallback.empty())
            return format_str(cx, "<ContextVar name={} at 0x{:x}>", Repr{self.name}, identity_of(self));
        return format_str(cx, "<ContextVar name={} default={} at 0x{:x}>", Repr{self.name}, Repr{self.fallback},
                          identity_of(self));
    };
}

void define_token(TypeBuilder& type) {
    type.generic();
    type.add("MISSING", make_as<Object>(type.cx, type_for<MissingMarker>));
    type.field("var", &Token::variable);
    type.property("old_value", [](Context&, Token& self) {
        return self.old_value.empty() ? self.type->dict->get_name("MISSING"_name) : Value(self.old_value);
    });
    type.slots.hash = unhashable;
    type.slots.repr = [](Context& cx, Value self) {
        return format_str(cx, "<Token {}var={} at 0x{:x}>", self.as<Token>().used ? "used " : "",
                          Repr{self.as<Token>().variable}, identity_of(self));
    };
}

void define_marker(TypeBuilder& type) {
    type.slots.repr = [](Context&, Value) -> New<Str> { return "<Token.MISSING>"_name; };
}

void define_module(ModuleBuilder& module) {
    module.add_types<Variables, Variable, Token>();
    module.function("copy_context()",
                    [](Context& cx) -> New<> { return make_context(cx, TRY(current_context(cx))->values.get()); });
}

const BuiltinType<MissingMarker, Object> marker_type{"Token.MISSING", define_marker};
const BuiltinType<Variables> context_type{"_contextvars.Context", define_context};
const BuiltinType<Variable> variable_type{"_contextvars.ContextVar", define_variable};
const BuiltinType<Token> token_type{"_contextvars.Token", define_token};
const BuiltinModule context_module{"_contextvars", define_module};

}  // namespace
}  // namespace skerry::py
