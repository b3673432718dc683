// Writing what has no opcode of its own. A class or a function is found by its name, and anything else is rebuilt by
// the call that its reduction describes.
#include "eval/object/classes/default_reduce.hpp"
#include "eval/vm/frames/function.hpp"
#include "modules/pickle/writer.hpp"

namespace skerry::py::pickle {
namespace {

// The places in the tuple that `__reduce__` gives.
enum ReductionPart : std::uint8_t { callable_part, arguments_part, state_part, list_part, dict_part, setter_part };

// Empty if it is left out or None.
Value optional_part(const Tuple& parts, ReductionPart index) {
    return index < parts.size ? parts[index].unless_none() : Value();
}

Raised refuse_part(Context& cx, std::string_view ordinal, std::string_view wanted, Value part) {
    return raise<PicklingError>(cx, "{} element of the tuple returned by __reduce__ must be {}, not {}", ordinal,
                                wanted, type_name(part));
}

Status check_reduction(Context& cx, const Tuple& parts) {
    if (parts.size < 2 || parts.size > 6)
        return raise<PicklingError>(cx, "tuple returned by __reduce__ must contain 2 through 6 elements");
    if (!is_callable(parts[callable_part]))
        return raise<PicklingError>(cx, "first item of the tuple returned by __reduce__ must be callable");
    if (!is<Tuple>(parts[arguments_part]))
        return raise<PicklingError>(cx, "second item of the tuple returned by __reduce__ must be a tuple");
    for (const ReductionPart index : {list_part, dict_part}) {
        const Value items = optional_part(parts, index);
        if (items.empty() || type_of(items).slots.next != nullptr) continue;
        return refuse_part(cx, index == list_part ? "fourth" : "fifth", "an iterator", items);
    }
    const Value setter = optional_part(parts, setter_part);
    if (!setter.empty() && !is_callable(setter)) return refuse_part(cx, "sixth", "a function", setter);
    return ok;
}

// Empty for a class that has a name to go by, as all have but these three.
New<> reduction_of_type(Context& cx, Value type) {
    for (const Value singleton : {none, ellipsis, not_implemented}) {
        if (type == type_of(singleton)) return pack(cx, type_for<Type>, pack(cx, singleton));
    }
    return Value();
}

// For what does not name its module, all modules are searched.
New<> module_name_for(Context& cx, Value value, Str& name) {
    Ref<> own = TRY(find_attribute(cx, value, "__module__"_name));
    if (!own.unless_none().empty()) return own;
    const Ref<Dict> modules = TRY(copy_dict(cx, *cx.interpreter.modules));
    for (Size position = 0; const Dict::Entry* entry = modules->next(position);) {
        if (entry->value.is_none() || !is<Str>(entry->key) || entry->key.as<Str>().equals("__main__")) continue;
        New<> found = find_dotted(cx, entry->value, name);
        if (found.failed() && catch_error<AttributeError>(cx)) continue;
        if (TRY(found) == value) return entry->key;
    }
    return "__main__"_name;
}

New<> import_home(Context& cx, Value value, Value module_name) {
    New<> imported =
        is<Str>(module_name) ? import_named(cx, module_name.as<Str>()) : raise_with(cx, type_for<ImportError>);
    if (imported.failed() && catch_error<Exception>(cx)) {
        return raise<PicklingError>(cx, "Can't pickle {}: import of module {} failed", Repr{value}, Repr{module_name});
    }
    return imported;
}

// Checks that a reader would find this very object by the name, and gives what holds it.
New<> find_holder(Context& cx, Value value, Value module, Value module_name, Str& dotted) {
    Ref<> holder;
    New<> found = find_dotted(cx, module, dotted, &holder);
    if (found.failed() && catch_error<AttributeError>(cx)) {
        return raise<PicklingError>(cx, "Can't pickle {}: attribute lookup {} on {} failed", Repr{value}, dotted,
                                    StrOf{module_name});
    }
    if (TRY(found) != value) {
        return raise<PicklingError>(cx, "Can't pickle {}: it's not the same object as {}.{}", Repr{value},
                                    StrOf{module_name}, dotted);
    }
    return holder;
}

}  // namespace

// What the dispatch table has for a type, or empty.
New<> Writer::registered_reducer(Type& type) {
    if (hooks_.dispatch_table.empty()) hooks_.dispatch_table = TRY(copyreg_attribute(cx_, "dispatch_table"_name));
    const Value table = hooks_.dispatch_table;
    New<> reducer = is_exactly<Dict>(table) ? table.as<Dict>().get(cx_, type) : get_item(cx_, table, type);
    if (reducer.failed() && catch_error<KeyError>(cx_)) return Value();
    return reducer;
}

// Empty for a class or function that goes by name.
New<> Writer::reduction_of(Value value) {
    if (!hooks_.reducer_override.empty()) {
        Ref<> reduced = TRY(call(cx_, hooks_.reducer_override, value));
        if (reduced != not_implemented) return reduced;
    }
    if (is_exactly<Type>(value)) return reduction_of_type(cx_, value);
    if (is_exactly<Function>(value)) return Value();
    const Ref<> reducer = TRY(registered_reducer(type_of(value)));
    if (!reducer.empty()) return call(cx_, reducer, value);
    if (is<Type>(value)) return Value();
    const Ref<> extended = TRY(find_attribute(cx_, value, "__reduce_ex__"_name));
    if (!extended.empty()) return call(cx_, extended, Value::small(protocol_));
    const Ref<> plain = TRY(find_attribute(cx_, value, "__reduce__"_name));
    if (!plain.empty()) return call(cx_, plain);
    return raise<PicklingError>(cx_, "can't pickle '{}' object: {}", type_name(value), Repr{value});
}

Status Writer::save_object(Value value) {
    const Ref<> reduced = TRY(reduction_of(value));
    if (reduced.empty() || is<Str>(reduced)) return save_global(value, reduced);
    if (!is<Tuple>(reduced)) return raise<PicklingError>(cx_, "__reduce__ must return a string or tuple");
    const Tuple& parts = reduced.as<Tuple>();
    TRY(check_reduction(cx_, parts));
    TRY(save_call(parts[callable_part], parts[arguments_part], value));
    const Value list_items = optional_part(parts, list_part);
    if (!list_items.empty()) TRY(save_batches(list_items, append, appends));
    const Value dict_items = optional_part(parts, dict_part);
    if (!dict_items.empty()) TRY(save_batches(dict_items, set_item, set_items));
    const Value state = optional_part(parts, state_part);
    if (state.empty()) return ok;
    return save_state(value, state, optional_part(parts, setter_part));
}

Status Writer::save_state(Value value, Value state, Value setter) {
    if (setter.empty()) {
        TRY(save(state));
        return out_.put(build);
    }
    // Calls the setter with the object and its state, and drops the result.
    for (const Value item : {setter, value, state}) TRY(save(item));
    for (const Opcode opcode : {tuple2, reduce, pop}) TRY(out_.put(opcode));
    return ok;
}

// `value` is what the call will stand for, or empty.
Status Writer::save_call(Value function, Value arguments, Value value) {
    const Ref<> name = protocol_ >= 2 ? TRY(find_attribute(cx_, function, "__name__"_name)) : Ref<>();
    if (is<Str>(name) && name.as<Str>().equals("__newobj_ex__")) {
        TRY(save_new_with_keywords(arguments.as<Tuple>()));
    } else if (is<Str>(name) && name.as<Str>().equals("__newobj__")) {
        TRY(save_new(arguments.as<Tuple>(), value));
    } else {
        TRY(save(function));
        TRY(save(arguments));
        TRY(out_.put(reduce));
    }
    if (value.empty()) return ok;
    if (TRY(refer_if_written(value, pop, 1))) return ok;
    return remember(value);
}

Status Writer::save_new(Tuple& arguments, Value value) {
    if (arguments.size == 0) return raise<PicklingError>(cx_, "__newobj__ arglist is empty");
    if (!is<Type>(arguments[0])) return raise<PicklingError>(cx_, "args[0] from __newobj__ args is not a type");
    if (!value.empty()) {
        const Ref<> kind = TRY(get_attribute(cx_, value, "__class__"_name));
        if (kind != arguments[0]) return raise<PicklingError>(cx_, "args[0] from __newobj__ args has the wrong class");
    }
    TRY(save(arguments[0]));
    const Ref<> rest = TRY(tuple_from(cx_, arguments.values().after(1)));
    TRY(save(rest));
    return out_.put(new_object);
}

Status Writer::save_new_with_keywords(Tuple& parts) {
    if (parts.size != 3 || !is<Type>(parts[0]) || !is<Tuple>(parts[1]) || !is<Dict>(parts[2]))
        return raise<PicklingError>(cx_, "the arguments of __newobj_ex__ must be a class, a tuple and a dict");
    if (protocol_ >= 4) {
        for (const Value part : parts) TRY(save(part));
        return out_.put(new_object_ex);
    }
    // Older protocols cannot pass keywords, so they are bound in `partial(cls.__new__, cls, *args, **keywords)`.
    const Ref<> start = TRY(pack(cx_, get_attribute(cx_, parts[0], "__new__"_name), parts[0]));
    const Ref<> arguments = TRY(binary_op(cx_, BinaryOp::add, start, parts[1]));
    const Ref<> partial = TRY(import_attribute(cx_, "functools", "partial"));
    const Ref<Tuple> positional = TRY(to_tuple(cx_, arguments));
    const Ref<> bound = TRY(call_unpacked(cx_, partial, positional->values(), &parts[2].as<Dict>()));
    return save_call(bound, empty_tuple(), {});
}

Status Writer::save_global(Value value, Ref<> name) {
    if (name.empty()) name = TRY(find_attribute(cx_, value, "__qualname__"_name));
    if (name.empty()) name = TRY(get_attribute(cx_, value, "__name__"_name));
    Str& dotted = *TRY(attribute_name(cx_, name));
    const bool is_nested = has_dot(dotted);
    if (is_nested && TRY(contains(cx_, name, "<locals>"_name)))
        return raise<AttributeError>(cx_, "Can't pickle local object {}", Repr{name});
    const Ref<> module_name = TRY(module_name_for(cx_, value, dotted));
    const Ref<> module = TRY(import_home(cx_, value, module_name));
    const Ref<> holder = TRY(find_holder(cx_, value, module, module_name, dotted));
    if (protocol_ >= 2 && TRY(save_extension(module_name, name))) return ok;
    if (protocol_ >= 4) {
        TRY(save(module_name));
        TRY(save(name));
        TRY(out_.put(stack_global));
    } else if (is_nested) {
        TRY(save_nested_global(holder, module, module_name, dotted));
    } else {
        TRY(save_text_global(module_name, name));
    }
    return remember(value);
}

// Before protocol 4 a name has no dots, so `a.b` is written as `getattr(a, "b")`, unless `a` is the module again.
Status Writer::save_nested_global(Value holder, Value module, Value module_name, Str& dotted) {
    const Ref<> pieces = TRY(call_method(cx_, type_for<Str>, "rpartition"_name, dotted, "."_name));
    const Ref<> last = TRY(get_item(cx_, pieces, Value::small(2)));
    if (holder == module) return save_text_global(module_name, last);
    const Ref<> getter = TRY(find_builtin(cx_, "getattr"_name));
    const Ref<> arguments = TRY(tuple_of(cx_, holder, last));
    return save_call(getter, arguments, {});
}

Status Writer::save_text_global(Ref<> module_name, Ref<> name) {
    if (pickler_.fixes_imports && protocol_ < 3)
        TRY(translate_name(cx_, "REVERSE_NAME_MAPPING", "REVERSE_IMPORT_MAPPING", module_name, name));
    const Ref<Str> lines = TRY(format_str(cx_, "{}\n{}", StrOf{module_name}, StrOf{name}));
    if (protocol_ < 3 && !lines->ascii) {
        return raise<PicklingError>(cx_, "can't pickle global identifier '{}' using pickle protocol {}", StrOf{name},
                                    protocol_);
    }
    const Utf8 encoded = TRY(Utf8::of(cx_, *lines));
    return out_.put_line(global, encoded.view());
}

// Whether `copyreg` has a code for the name, which is then written in its place.
Result<bool> Writer::save_extension(Value module_name, Value name) {
    const Ref<> registry = TRY(copyreg_attribute(cx_, "_extension_registry"_name));
    if (!TRY(is_true(cx_, registry))) return false;
    const Ref<> key = TRY(tuple_of(cx_, module_name, name));
    const Ref<> found = TRY(call_method(cx_, registry, "get"_name, key));
    if (found.is_none()) return false;
    const Size code = TRY(to_int64(cx_, found));
    if (code <= 0 || code > INT32_MAX) return raise<PicklingError>(cx_, "extension code {} is out of range", code);
    if (code <= UINT8_MAX) {
        TRY(out_.put(extension1, code, 1));
    } else if (code <= UINT16_MAX) {
        TRY(out_.put(extension2, code, 2));
    } else {
        TRY(out_.put(extension4, code, 4));
    }
    return true;
}

}  // namespace skerry::py::pickle
