// Encoding instances and exceptions: by their attributes, or by the recipes that pickle would follow.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/loading/import.hpp"
#include "modules/csp/encoder.hpp"

namespace skerry::py::wire {

Raised Encoder::refuse(Value item) {
    culprit = "a '" + lossless_utf8(type_name(item)) + "' object";
    return raise_with(cx_, type_for<NotShareableError>);
}

Status Encoder::members_and_attributes(Object& source) {
    for (Size index = 0; index < source.type->member_count; ++index) {
        TRY(part(Ref<>(member_of(source, index)), [&] {
            for (const Value owner : source.type->mro->values()) {
                for (Size position = 0; const Dict::Entry* entry = owner.as<Type>().dict->next(position);) {
                    if (is<Member>(entry->value) && entry->value.as<Member>().index == index)
                        return "." + lossless_utf8(*entry->value.as<Member>().name);
                }
            }
            return std::string();
        }));
    }
    return source.type->has(Type::has_dict) ? entries(*TRY(copy_own_attributes(cx_, source)), true) : ok;
}

Status Encoder::exception_object(BaseException& error) {
    TRY(start(exception, error, true));
    TRY(value(error.type));
    number(layout_of(*error.type));
    TRY(attribute("args"_name, Ref<>(error.arguments)));
    TRY(attribute("__context__"_name, Ref<>(error.context)));
    TRY(attribute("__cause__"_name, Ref<>(error.cause)));
    const ExceptionFields fields = own_fields_of(error);
    number(fields.count);
    for (const Ref<>* field : fields.all()) TRY(attribute("args"_name, Ref<>(*field)));
    if (const CodecError* codec = as_codec_error(error)) {
        number(codec->start);
        number(codec->end);
    }
    number(error.suppress_context ? 1 : 0);
    TRY(traceback(error));
    return members_and_attributes(error);
}

Status Encoder::traceback(const BaseException& error) {
    for (const Traceback* entry = cast<Traceback>(error.traceback); entry != nullptr; entry = entry->next.get()) {
        Code& where = *entry->frame->frame->code;
        TRY(where.is_replaced ? code_object(where, CodeUse::traceback) : value(Ref<>(where)));
        number(larger(smaller(entry->last_instruction / 2, static_cast<Size>(where.block->sites.size()) - 1), 0));
        number(entry->line);
    }
    return value({});
}

bool Encoder::may_hold(const Type& type, Value item) {
    if (!type.has(Type::is_class) || item.object().count <= 2) return false;
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        if (entry->value == item) return true;
    }
    return !is_exactly<Type>(type);
}

// For the descriptors that classes hold, which pickle refuses.
New<> Encoder::reduce_builtin(Value item) {
    const auto call_of = [&](Value callable, auto... arguments) {
        return pack(cx_, callable, tuple_of(cx_, Value(arguments).or_none()...));
    };
    if (is_exactly<BoundMethod>(item))
        return call_of(type_of(item), item.as<BoundMethod>().function, item.as<BoundMethod>().self);
    if (is_exactly<StaticMethod>(item) || is_exactly<ClassMethod>(item))
        return call_of(type_of(item), item.as<StaticMethod>().callable);
    if (const Tuple* members = union_members(item))
        return call_of(TRY(import_attribute(cx_, "_functools", "reduce")),
                       TRY(import_attribute(cx_, "_operator", "or_")), members);
    if (is_exactly<Property>(item))
        return call_of(type_of(item), item.as<Property>().getter, item.as<Property>().setter,
                       item.as<Property>().deleter, item.as<Property>().doc);
    if (type_of(item).name == &"mappingproxy"_name && type_of(item).immortal())
        return call_of(type_of(item), TRY(call(cx_, type_for<Dict>, item)));
    if (type_of(item).name == &"complex"_name && type_of(item).immortal())
        return pack(cx_, type_of(item), call_method(cx_, item, "__getnewargs__"_name));
    return Value();
}

Status Encoder::instance_of_class(Value item) {
    Type& type = type_of(item);
    const Module* copyreg = cast<Module>(loaded_module(cx_, "copyreg"_name));
    Dict* table =
        copyreg != nullptr ? cast<Dict>(const_cast<Module*>(copyreg)->dict().get_name("dispatch_table"_name)) : nullptr;
    const Ref<> reducer = table != nullptr ? TRY(table->get(cx_, type)) : Ref<>();
    const bool is_usual = reducer.empty() && inherits(type, "__reduce_ex__"_name) && inherits(type, "__reduce__"_name);
    if (is_usual && is<BaseException>(item)) return exception_object(item.as<BaseException>());

    bool is_plain = is_usual;
    for (Str* hook : {&"__getstate__"_name, &"__setstate__"_name, &"__getnewargs__"_name, &"__getnewargs_ex__"_name})
        is_plain = is_plain && inherits(type, *hook);
    const bool has_value = type.family == Family::integer || type.family == Family::real ||
                           type.family == Family::str || type.family == Family::bytes ||
                           type.native == &type_for<Tuple>;
    // A class that is still being encoded cannot yet rebuild its own instances, as an enum would its members.
    if (type.has(Type::is_class) && (is_plain || &type == unfinished_) &&
        (type.native == &type_for<Object> || has_value)) {
        TRY(start(instance, item, true));
        TRY(value(type));
        number(layout_of(type));
        TRY(value(has_value ? TRY(call(cx_, type.native->lookup(cx_, "__getnewargs__"_name), item)) : Ref<>()));
        return members_and_attributes(item.object());
    }
    // The class may hold this very instance, as an enum does, and then brings it along.
    if (may_hold(type, item) && number_of(type) < 0) {
        TRY(start(after_others, {}, false));
        TRY(value(Ref<>(type)));
        TRY(value({}));
        return value(item);
    }
    Ref<> recipe = TRY(reduce_builtin(item));
    // Skerry's own classes cross with their channels, which a pickle cannot hold.
    if (!type.lookup(cx_, "_reduce_for_crossing"_name).empty())
        recipe = TRY(call_method(cx_, item, "_reduce_for_crossing"_name));
    if (recipe.empty()) {
        New<> reduced_now =
            reducer.empty() ? call_method(cx_, item, "__reduce_ex__"_name, Value::small(4)) : call(cx_, reducer, item);
        if (reduced_now.failed() && catch_error<TypeError>(cx_)) return refuse(item);
        recipe = TRY(reduced_now);
    }
    if (is<Str>(recipe))
        return TRY(as_importable(item, TRY(find_attribute(cx_, item, "__module__"_name)), recipe.as<Str>()))
                   ? ok
                   : refuse(item);
    return by_recipe(item, recipe);
}

Status Encoder::by_recipe(Value item, Value recipe) {
    const Tuple* steps = cast<Tuple>(recipe);
    if (steps == nullptr || steps->size < 2 || steps->size > 6 || !is<Tuple>((*steps)[1]))
        return raise<TypeError>(cx_, "{}.__reduce__ must return a string or a tuple of 2 to 6 items", type_name(item));
    const auto step = [&](Size index) { return index < steps->size ? (*steps)[index].unless_none() : Value(); };
    TRY(start(reduced, item, true));
    TRY(value(step(0)));
    TRY(part(step(1), [] { return ".__reduce__()[1]"; }));
    for (const Size index : {3, 4}) TRY(value(step(index).empty() ? Ref<>() : Ref<>(TRY(to_list(cx_, step(index))))));
    number(is_exactly<Dict>(step(2)) ? 1 : 0);
    TRY(is_exactly<Dict>(step(2)) ? entries(step(2).as<Dict>(), true)
                                  : part(step(2), [] { return ".__getstate__()"; }));
    TRY(value(step(5)));
    number(is<BaseException>(item) ? 1 : 0);
    if (!is<BaseException>(item)) return ok;
    TRY(value(Ref<>(item.as<BaseException>().context)));
    TRY(value(Ref<>(item.as<BaseException>().cause)));
    number(item.as<BaseException>().suppress_context ? 1 : 0);
    return traceback(item.as<BaseException>());
}

}  // namespace skerry::py::wire
