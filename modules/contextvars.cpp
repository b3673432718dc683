// `_contextvars`. Copies of a context share one dict until one of them is written to.
#include "modules/contextvars.hpp"

namespace skerry::py {
namespace {

struct MissingMarker;

// What Python calls a Context.
struct Variables : Object {
    void visit(Visitor& visit) { visit(values, recent_variable, recent_value); }

    // An empty value removes the variable.
    Status assign(Context& cx, Value variable, Value value) {
        // Kept until the end, so that no finalizer runs while the dict and the recent value disagree.
        const Ref<> forgotten = std::move(recent_value);
        recent_variable.reset();
        if (values->count > 1) values = TRY(copy_dict(cx, *values));
        if (!value.empty()) return values->set(cx, variable, value);
        TRY(values->remove(cx, variable));
        return ok;
    }

    Ref<Dict> values;
    // The entry that find_context_value last gave.
    Ref<> recent_variable;
    Ref<> recent_value;
    bool entered = false;
};

struct Variable : Object {
    void visit(Visitor& visit) { visit(name, fallback); }

    Ref<> name;
    Ref<> fallback;  // may be empty
};

struct Token : Object {
    void visit(Visitor& visit) { visit(context, variable, old_value); }

    Ref<> context;
    Ref<> variable;
    Ref<> old_value;  // empty if it had none
    bool used = false;
};

// Each task has its own.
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

New<> create_context(Context& cx, Type& /*type*/, const Args& args) {
    if (args.count > 0 || args.keywords != nullptr)
        return raise<TypeError>(cx, "Context() does not accept any arguments");
    return make_context(cx, nullptr);
}

New<> copy_current_context(Context& cx) {
    const Ref<Variables> context = TRY(current_context(cx));
    return make_context(cx, context->values.get());
}

New<> look_up_or(Context& cx, Variables& self, Value key, Value fallback) {
    const Ref<> value = TRY(look_up(cx, self, key));
    return value.empty() ? fallback : Value(value);
}

Result<bool> has_variable(Context& cx, Variables& self, Value key) {
    const Ref<> value = TRY(look_up(cx, self, key));
    return !value.empty();
}

New<> subscript(Context& cx, Variables& self, Value key) {
    Ref<> value = TRY(look_up(cx, self, key));
    if (value.empty()) return raise_key_error(cx, key);
    return value;
}

New<> compare_contexts(Context& cx, Variables& self, Value other, CompareOp op) {
    if (!is<Variables>(other) || !is_equality(op)) return not_implemented;
    const Ref<> left = self.values;
    const Ref<> right = other.as<Variables>().values;
    return compare(cx, left, right, op);
}

template <DictPart part>
New<> view(Context& cx, Variables& self) {
    return make_dict_view(cx, *self.values, part);
}

void define_context(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::keyed_only);
    type.constructor("(*args, **kwargs)", create_context);
    type.method("run(*args, **kwargs)", run);
    type.method("copy()", [](Context& cx, Variables& self) { return make_context(cx, self.values.get()); });
    type.method("get(key, default=None, /)", look_up_or);
    type.method("keys()", view<DictPart::keys>);
    type.method("values()", view<DictPart::values>);
    type.method("items()", view<DictPart::items>);
    type.slots.iterate = [](Context& cx, Value self) { return iterate(cx, self.as<Variables>().values); };
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Variables>().values->size; };
    type.slots.contains = slot<has_variable>;
    type.slots.get_item = slot<subscript>;
    type.slots.hash = unhashable;
    type.slots.compare = slot<compare_contexts>;
}

New<> create_variable(Context& cx, Type& /*type*/, Value name, Value fallback) {
    if (!is<Str>(name)) return raise<TypeError>(cx, "context variable name must be a str");
    TRY(hash_of(cx, name));  // as on CPython, a name that cannot be hashed is refused
    Ref<Variable> made = TRY(make<Variable>(cx));
    made->name = name;
    made->fallback = fallback;
    return made;
}

New<> get(Context& cx, Variable& self, Value fallback) {
    const Ref<Variables> context = TRY(current_context(cx));
    Ref<> value = TRY(context->values->get(cx, self));
    if (!value.empty()) return value;
    if (!fallback.empty()) return fallback;
    if (self.fallback.empty()) return raise_with(cx, type_for<LookupError>, self);
    return self.fallback;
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

New<Str> represent_variable(Context& cx, Variable& self) {
    if (self.fallback.empty())
        return format_str(cx, "<ContextVar name={} at 0x{:x}>", Repr{self.name}, identity_of(self));
    return format_str(cx, "<ContextVar name={} default={} at 0x{:x}>", Repr{self.name}, Repr{self.fallback},
                      identity_of(self));
}

// Another interpreter gets a variable with the same default. Its values belong to contexts, and stay behind.
New<> remake_variable(Context& cx, Variable& self) {
    const Ref<Dict> keywords = TRY(make<Dict>(cx));
    if (!self.fallback.empty()) TRY(keywords->set(cx, "default"_name, self.fallback));
    const Ref<> make_new = TRY(import_attribute(cx, "copyreg", "__newobj_ex__"));
    return pack(cx, make_new, pack(cx, self.type, tuple_of(cx, self.name), keywords));
}

void define_variable(TypeBuilder& type) {
    type.generic();
    type.constructor("(name, /, *, default=<absent>)", create_variable);
    type.field("name", &Variable::name);
    type.method("get(default=<absent>, /)", get);
    type.method("set(value, /)", set);
    type.method("reset(token, /)", reset);
    type.method("_remake_for_crossing()", remake_variable);
    type.slots.repr = slot<represent_variable>;
}

Value old_value_of(Context& /*cx*/, Token& self) {
    if (self.old_value.empty()) return self.type->dict->get_name("MISSING"_name);
    return self.old_value;
}

New<Str> represent_token(Context& cx, Token& self) {
    return format_str(cx, "<Token {}var={} at 0x{:x}>", self.used ? "used " : "", Repr{self.variable},
                      identity_of(self));
}

void define_token(TypeBuilder& type) {
    type.generic();
    type.add("MISSING", make_as<Object>(type.cx, type_for<MissingMarker>));
    type.field("var", &Token::variable);
    type.property("old_value", old_value_of);
    type.slots.hash = unhashable;
    type.slots.repr = slot<represent_token>;
}

void define_marker(TypeBuilder& type) {
    type.slots.repr = [](Context&, Value) -> New<Str> { return "<Token.MISSING>"_name; };
}

void define_module(ModuleBuilder& module) {
    module.add_types<Variables, Variable, Token>();
    module.function("copy_context()", copy_current_context);
}

const BuiltinType<MissingMarker, Object> marker_type{"Token.MISSING", define_marker};
const BuiltinType<Variables> context_type{"_contextvars.Context", define_context};
const BuiltinType<Variable> variable_type{"_contextvars.ContextVar", define_variable};
const BuiltinType<Token> token_type{"_contextvars.Token", define_token};
const BuiltinModule context_module{"_contextvars", define_module};

}  // namespace

New<> make_context_variable(Context& cx, Str& name) { return create_variable(cx, type_for<Variable>, name, {}); }

Result<Value> find_context_value(Context& cx, Value variable) {
    Variables* context = cx.state<Current>().context.get();
    if (context == nullptr) return Value();
    if (context->recent_variable != variable) {
        context->recent_value = TRY(context->values->get(cx, variable));
        context->recent_variable = variable;
    }
    return Value(context->recent_value);
}

Status set_context_value(Context& cx, Value variable, Value value) {
    return TRY(current_context(cx))->assign(cx, variable, value);
}

}  // namespace skerry::py
