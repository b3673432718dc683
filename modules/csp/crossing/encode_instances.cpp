// Encoding instances and exceptions: by their attributes, or by the recipes that pickle would follow.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/loading/import.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

constexpr int pickle_protocol = 4;

// The places in the tuple that `__reduce__` gives. The first two are required.
enum RecipeStep : std::uint8_t { maker, arguments, state, list_items, dict_items, state_setter, most_steps };

// Such as ".name", for a member that `__slots__` made.
std::string path_to_member(const Type& type, Size index) {
    for (const Value owner : type.mro->values()) {
        for (Size position = 0; const Dict::Entry* entry = owner.as<Type>().dict->next(position);) {
            const Member* member = cast<Member>(entry->value);
            if (member != nullptr && member->index == index) return "." + lossless_utf8(*member->name);
        }
    }
    return {};
}

// Whether encoding the class may lead to this instance. A metaclass could keep it anywhere.
bool may_hold(const Type& type, Value item) {
    constexpr int counts_while_encoding = 2;  // the place where it was found, and the encoder
    if (!type.has(Type::is_class) || item.object().count <= counts_while_encoding) return false;
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        if (entry->value == item) return true;
    }
    return !is_exactly<Type>(type);
}

bool inherits(Context& cx, const Type& type, Str& name) {
    return type.lookup(cx, name) == type.native->lookup(cx, name);
}

bool has_usual_reduce(Context& cx, const Type& type) {
    return inherits(cx, type, "__reduce_ex__"_name) && inherits(cx, type, "__reduce__"_name);
}

bool has_usual_state(Context& cx, const Type& type) {
    return inherits(cx, type, "__getstate__"_name) && inherits(cx, type, "__setstate__"_name) &&
           inherits(cx, type, "__getnewargs__"_name) && inherits(cx, type, "__getnewargs_ex__"_name);
}

// Whether it derives from an immutable built-in, whose value is given when an instance is created.
bool has_builtin_value(const Type& type) {
    return type.family == Family::integer || type.family == Family::real || type.family == Family::str ||
           type.family == Family::bytes || type.native == &type_for<Tuple>;
}

// What `copyreg.pickle` has registered for the type, or empty.
New<> registered_reducer(Context& cx, Type& type) {
    Module* copyreg = cast<Module>(loaded_module(cx, "copyreg"_name));
    if (copyreg == nullptr) return Value();
    Dict* table = cast<Dict>(copyreg->dict().get_name("dispatch_table"_name));
    if (table == nullptr) return Value();
    return table->get(cx, type);
}

New<> recipe_that_calls(Context& cx, Value callable, auto... values) {
    return pack(cx, callable, tuple_of(cx, Value(values).or_none()...));
}

// A recipe for the descriptors and the like that classes hold, which pickle refuses. Empty for anything else.
New<> reduce_builtin(Context& cx, Value item) {
    Type& type = type_of(item);
    if (is_exactly<BoundMethod>(item)) {
        const auto& method = item.as<BoundMethod>();
        return recipe_that_calls(cx, type, method.function, method.self);
    }
    if (is_exactly<StaticMethod>(item) || is_exactly<ClassMethod>(item))
        return recipe_that_calls(cx, type, item.as<StaticMethod>().callable);
    if (const Tuple* members = union_members(item)) {
        const Ref<> reduce = TRY(import_attribute(cx, "_functools", "reduce"));
        const Ref<> unite = TRY(import_attribute(cx, "_operator", "or_"));
        return recipe_that_calls(cx, reduce, unite, members);
    }
    if (is_exactly<Property>(item)) {
        const auto& property = item.as<Property>();
        return recipe_that_calls(cx, type, property.getter, property.setter, property.deleter, property.doc);
    }
    if (type.name == &"mappingproxy"_name && type.immortal()) {
        const Ref<> contents = TRY(call(cx, type_for<Dict>, item));
        return recipe_that_calls(cx, type, contents);
    }
    if (type.name == &"complex"_name && type.immortal())
        return pack(cx, type, call_method(cx, item, "__getnewargs__"_name));
    return Value();
}

}  // namespace

Status Encoder::own_attributes(Object& source) {
    const Ref<Dict> attributes = TRY(copy_own_attributes(cx_, source));
    return entries(*attributes, true);
}

Status Encoder::members_and_attributes(Object& source) {
    for (Size index = 0; index < source.type->member_count; ++index) {
        const Ref<> member = member_of(source, index);
        TRY(part(member, [&] { return path_to_member(*source.type, index); }));
    }
    if (!source.type->has(Type::has_dict)) return ok;
    return own_attributes(source);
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
    TRY(traceback(error));
    return members_and_attributes(error);
}

// Only the code and the place of each frame cross, and none of its variables.
Status Encoder::traceback(const BaseException& error) {
    flag(error.suppress_context);
    for (const Traceback* entry = cast<Traceback>(error.traceback); entry != nullptr; entry = entry->next.get()) {
        Code& where = *entry->frame->frame->code;
        if (where.is_replaced) {
            TRY(code_object(where, CodeUse::traceback));
        } else {
            TRY(value(Ref<>(where)));
        }
        // A traceback that was made by hand may name any instruction.
        const Size last_site = static_cast<Size>(where.block->sites.size()) - 1;
        const Size site = smaller(entry->last_instruction / 2, last_site);
        number(larger(site, 0));
        number(entry->line);
    }
    return value({});
}

// An instance whose class has no say in pickling is copied directly, with no Python code run. Any other goes by the
// recipe that pickle would use.
Status Encoder::instance_of_class(Value item) {
    Type& type = type_of(item);
    const Ref<> reducer = TRY(registered_reducer(cx_, type));
    const bool is_usual = reducer.empty() && has_usual_reduce(cx_, type);
    if (is_usual && is<BaseException>(item)) return exception_object(item.as<BaseException>());

    const bool is_plain = is_usual && has_usual_state(cx_, type);
    const bool has_known_layout =
        type.has(Type::is_class) && (type.native == &type_for<Object> || has_builtin_value(type));
    // A class that is still being encoded cannot yet rebuild its own instances, as an enum would its members.
    if (has_known_layout && (is_plain || &type == unfinished_)) return plain_instance(item, type);
    if (may_hold(type, item) && number_of(type) < 0) return after_its_class(item, type);

    const Ref<> recipe = TRY(recipe_for(item, type, reducer));
    if (is<Str>(recipe)) return by_global_name(item, recipe.as<Str>());
    return by_recipe(item, recipe);
}

Status Encoder::plain_instance(Value item, Type& type) {
    TRY(start(instance, item, true));
    TRY(value(type));
    number(layout_of(type));
    Ref<> builtin_value;
    if (has_builtin_value(type)) {
        const Value get_arguments = type.native->lookup(cx_, "__getnewargs__"_name);
        builtin_value = TRY(call(cx_, get_arguments, item));
    }
    TRY(value(builtin_value));
    return members_and_attributes(item.object());
}

// The class may hold this very instance, as an enum does, and then brings it along.
Status Encoder::after_its_class(Value item, Type& type) {
    TRY(start(after_others, {}, false));
    TRY(value(Ref<>(type)));
    TRY(value({}));
    return value(item);
}

New<> Encoder::recipe_for(Value item, const Type& type, Value reducer) {
    Ref<> recipe = TRY(reduce_builtin(cx_, item));
    // Skerry's own classes cross with their channels, which a pickle cannot hold.
    if (!type.lookup(cx_, "_reduce_for_crossing"_name).empty())
        return call_method(cx_, item, "_reduce_for_crossing"_name);
    if (!recipe.empty()) return recipe;
    New<> pickled = reducer.empty() ? call_method(cx_, item, "__reduce_ex__"_name, Value::small(pickle_protocol))
                                    : call(cx_, reducer, item);
    if (pickled.failed() && catch_error<TypeError>(cx_)) return refuse(item);
    return pickled;
}

Status Encoder::by_global_name(Value item, Str& name) {
    const Ref<> module_name = TRY(find_attribute(cx_, item, "__module__"_name));
    if (TRY(as_importable(item, module_name, name))) return ok;
    return refuse(item);
}

Status Encoder::by_recipe(Value item, Value recipe) {
    const Tuple* steps = cast<Tuple>(recipe);
    if (steps == nullptr || steps->size <= arguments || steps->size > most_steps || !is<Tuple>((*steps)[arguments]))
        return raise<TypeError>(cx_, "{}.__reduce__ must return a string or a tuple of 2 to 6 items", type_name(item));
    const auto step = [&](Size index) { return index < steps->size ? (*steps)[index].unless_none() : Value(); };
    TRY(start(reduced, item, true));
    TRY(value(step(maker)));
    TRY(part(step(arguments), [] { return ".__reduce__()[1]"; }));
    TRY(drained(step(list_items)));
    TRY(drained(step(dict_items)));
    TRY(recipe_state(step(state)));
    TRY(value(step(state_setter)));

    // No recipe covers what was added to an exception as it was raised.
    const BaseException* error = cast<BaseException>(item);
    flag(error != nullptr);
    if (error == nullptr) return ok;
    TRY(value(Ref<>(error->context)));
    TRY(value(Ref<>(error->cause)));
    return traceback(*error);
}

// Writes a list of what the iterator gives, or the empty value if there is no iterator.
Status Encoder::drained(Value iterator) {
    if (iterator.empty()) return value({});
    const Ref<List> all = TRY(to_list(cx_, iterator));
    return value(all);
}

// A dict is written as attributes, so that the path to a culprit reads as one.
Status Encoder::recipe_state(Value saved) {
    const bool is_dict = is_exactly<Dict>(saved);
    flag(is_dict);
    if (is_dict) return entries(saved.as<Dict>(), true);
    return part(saved, [] { return ".__getstate__()"; });
}

}  // namespace skerry::py::wire
