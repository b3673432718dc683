#include "eval/object/exceptions/base_exception.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> create(Context& cx, Type& type, const Args& args) {
    const Ref<Tuple> arguments = TRY(tuple_from(cx, args.positional()));
    return allocate_exception(cx, type, *arguments);
}

// Whether `__new__` has already stored these arguments. Only the usual cases, of none or one, are recognized.
bool holds_arguments(const BaseException& self, const Args& args) {
    const Tuple& stored = *self.arguments;
    if (stored.size != args.count) return false;
    return stored.size == 0 || (stored.size == 1 && stored[0] == args.values[0]);
}

New<Str> represent(Context& cx, BaseException& self) {
    const Ref<Tuple> arguments = self.arguments;
    if (arguments->size == 1) return format_str(cx, "{}({})", *self.type->name, Repr{(*arguments)[0]});
    return format_str(cx, "{}{}", *self.type->name, Repr{arguments});
}

New<> reduce(Context& cx, BaseException& self) {
    const Ref<Dict> state = TRY(copy_own_attributes(cx, self));
    return reduce_exception_with(cx, self, self.arguments, *state);
}

Status restore_state(Context& cx, BaseException& self, Value state) {
    if (state.is_none()) return ok;
    if (!is<Dict>(state)) return raise<TypeError>(cx, "state is not a dictionary");
    // A copy, since setting an attribute may change the original.
    const Ref<Dict> items = TRY(copy_dict(cx, state.as<Dict>()));
    for (Size position = 0; const Dict::Entry* entry = items->next(position);) {
        Str* const name = TRY(attribute_name(cx, entry->key));
        TRY(set_attribute(cx, self, *name, entry->value));
    }
    return ok;
}

Status set_traceback(Context& cx, BaseException& self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "__traceback__ may not be deleted");
    if (!value.is_none() && !is_exactly<Traceback>(value)) {
        return raise<TypeError>(cx, "__traceback__ must be a traceback or None");
    }
    self.traceback = value.unless_none();
    return ok;
}

Status set_link(Context& cx, Ref<>& link, Value value, const char* name) {
    if (value.empty()) return raise<TypeError>(cx, "__{}__ may not be deleted", name);
    if (!value.is_none() && !is<BaseException>(value)) {
        return raise<TypeError>(cx, "exception {} must be None or derive from BaseException", name);
    }
    link = value.unless_none();
    return ok;
}

Status add_note(Context& cx, BaseException& self, Value note) {
    if (!is<Str>(note)) return raise<TypeError>(cx, "note must be a str, not '{}'", type_name(note));
    Ref<> notes = TRY(find_attribute(cx, self, "__notes__"_name));
    if (notes.empty()) {
        notes = TRY(make<List>(cx));
        TRY(set_attribute(cx, self, "__notes__"_name, notes));
    }
    if (!is<List>(notes)) return raise<TypeError>(cx, "Cannot add note: __notes__ is not a list");
    return notes.as<List>().append(cx, note);
}

New<> with_traceback(Context& cx, BaseException& self, Value traceback) {
    TRY(set_traceback(cx, self, traceback));
    return self;
}

Status set_arguments(Context& cx, BaseException& self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "args may not be deleted");
    self.arguments = TRY(to_tuple(cx, value));
    return ok;
}

Status set_context(Context& cx, BaseException& self, Value value) {
    Ref<> earlier;
    TRY(set_link(cx, earlier, value, "context"));
    self.follow(earlier);
    return ok;
}

Status set_cause(Context& cx, BaseException& self, Value value) {
    TRY(set_link(cx, self.cause, value, "cause"));
    self.suppress_context = true;
    return ok;
}

template <auto field>
Value get(Context& /*cx*/, BaseException& self) {
    return self.*field;
}

void define_base_exception(TypeBuilder& type) {
    type.doc("What all that can be raised derives from. A program's own errors should derive from Exception.");
    type.flags(Type::subclassable);
    type.instance_dict();
    type.constructor("(*args, **kwargs)", create);
    type.method("__init__(*args, **kwargs)", initialize_exception);
    type.slots.str = slot<describe_exception>;
    type.slots.repr = slot<represent>;
    type.method("__reduce__()", reduce);
    type.method("__setstate__(state, /)", restore_state);
    type.method("add_note(note, /)", add_note);
    type.method("with_traceback(traceback, /)", with_traceback);
    type.property("args", get<&BaseException::arguments>, set_arguments);
    type.property("__traceback__", get<&BaseException::traceback>, set_traceback);
    type.property("__context__", get<&BaseException::context>, set_context);
    type.property("__cause__", get<&BaseException::cause>, set_cause);
    type.writable_field("__suppress_context__", &BaseException::suppress_context);
}

const BuiltinType<BaseException> base_exception_type{"BaseException", define_base_exception};

}  // namespace

New<BaseException> allocate_exception(Context& cx, Type& type, Tuple& arguments) {
    const std::size_t extra = type.instance_size - sizeof(BaseException);
    Ref<BaseException> error = TRY(make_sized<BaseException>(cx, type, extra));
    // A derived struct may put its first field in the base's padding, but every one starts with a Ref, which cannot.
    std::memset(static_cast<void*>(error.get() + 1), 0, extra);
    error->arguments = arguments;
    return error;
}

Status initialize_exception(Context& cx, BaseException& self, const Args& args) {
    TRY(refuse_keywords(cx, args, type_name(self)));
    if (holds_arguments(self, args)) return ok;
    self.arguments = TRY(tuple_from(cx, args.positional()));
    return ok;
}

New<Str> describe_exception(Context& cx, BaseException& self) {
    const Ref<Tuple> arguments = self.arguments;
    if (arguments->size == 0) return ""_name;
    if (arguments->size == 1) return to_str(cx, (*arguments)[0]);
    return to_str(cx, arguments);
}

New<> reduce_exception_with(Context& cx, BaseException& self, Value arguments, const Dict& state) {
    if (state.size == 0) return tuple_of(cx, self.type, arguments);
    return tuple_of(cx, self.type, arguments, state);
}

void define_exception_with_fields(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", create);
}

}  // namespace skerry::py
