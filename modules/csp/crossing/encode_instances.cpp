// Choosing the way for an object that is no plain data, and encoding instances and exceptions by their attributes.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/loading/import.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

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

bool holds(const Type& type, Value item) {
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        if (entry->value == item) return true;
    }
    return false;
}

// Whether encoding the class may lead to this instance. A metaclass could keep it anywhere.
bool may_hold(const Type& type, Value item) {
    constexpr int counts_while_encoding = 2;  // the place where it was found, and the encoder
    if (!type.has(Type::is_class) || item.object().count <= counts_while_encoding) return false;
    return !is_exactly<Type>(type) || holds(type, item);
}

// What `copyreg.pickle` has registered for the type, or empty.
New<> registered_reducer(Context& cx, Type& type) {
    Module* copyreg = cast<Module>(loaded_module(cx, "copyreg"_name));
    if (copyreg == nullptr) return Value();
    Dict* table = cast<Dict>(copyreg->dict().get_name("dispatch_table"_name));
    if (table == nullptr) return Value();
    return table->get(cx, type);
}

// Each name and then its value, of an instance that has a shape. A shape leads back from the last name to the first.
Status list_shaped_attributes(Context& cx, Object& source, Vector<Ref<>>& found) {
    if (source.shape == 0) return ok;
    const Vector<Shape>& shapes = source.type->shapes->shapes;
    TRY(found.resize(cx, 2 * Size{shapes[source.shape].size}));
    for (std::uint16_t shape = source.shape; shape != 0; shape = shapes[shape].parent) {
        const Size index = shapes[shape].size - 1;
        found[2 * index] = shapes[shape].name;
        found[2 * index + 1] = shaped_values(source)[index];
    }
    return ok;
}

}  // namespace

Status Encoder::program_object(Value item) {
    if (is_exactly<Object>(item)) return marker_object(item);
    if (is<Module>(item)) return module_object(item.as<Module>());
    if (is_exactly<Code>(item)) return code_object(item.as<Code>(), CodeUse::running);
    if (is_exactly<MemoryView>(item)) return shared_view(item);
    if (is_exactly<Cell>(item)) {
        TRY(start(cell, item, true));
        return value(Ref<>(item.as<Cell>().value));
    }
    if (is_exactly<Traceback>(item)) {
        TRY(start(trace, item, true));
        return traceback(&item.as<Traceback>());
    }
    if (is_exactly<Function>(item)) return function_object(item.as<Function>());
    if (is<Type>(item)) return class_object(item.as<Type>());
    if (TRY(as_singleton(item))) return ok;
    return instance_of_class(item);
}

Status Encoder::marker_object(Value item) {
    if (TRY(as_made_by_import(item))) return ok;
    TRY(start(marker, item, true));
    identity(registry().entry_for(item));
    return ok;
}

Status Encoder::instance_of_class(Value item) {
    Type& type = type_of(item);
    const Ref<> reducer = TRY(registered_reducer(cx_, type));
    const Custom custom = reducer.empty() ? custom_for(cx_, type) : Custom{Way::pickle};
    if (custom.way == Way::attributes) return plain_instance(item, type);

    // A class that is still being encoded cannot yet rebuild its own instances, as an enum would its members.
    const bool is_of_open_class = open_class_ != nullptr && &open_class_->type == &type;
    if (is_of_open_class && (!open_class_->has_its_methods || holds(type, item))) {
        if (has_known_layout(type)) return plain_instance(item, type);
        if (TRY(as_member_of_open_class(item))) return ok;
    }
    if (custom.way == Way::pickle && may_hold(type, item) && numbers_.find(type) < 0)
        return after_its_class(item, type);
    return by_custom(item, custom, reducer);
}

Status Encoder::class_and_layout(Type& type) {
    TRY(value(type));
    number(layout_of(type));
    return ok;
}

Status Encoder::plain_instance(Value item, Type& type) {
    const Size own = TRY(start_unbuilt(instance, item));
    TRY(class_and_layout(type));
    Ref<> builtin_value;
    if (has_builtin_value(type)) {
        const Value get_arguments = type.native->lookup(cx_, "__getnewargs__"_name);
        builtin_value = TRY(call(cx_, get_arguments, item));
    }
    TRY(builtin_arguments(builtin_value));
    if (!must_be_built(item, own)) return ok;
    if (is_descriptor(type)) TRY(descriptor_fields(item.object()));
    TRY(members_and_attributes(item.object(), Parts::needed));
    if (type.native == &type_for<List>) return items(item.as<List>().items);
    if (type.native == &type_for<Dict>) return entries(item.as<Dict>(), Labels::keys);
    return ok;
}

// The tuple that wraps the value is no step of a path that the program could follow.
Status Encoder::builtin_arguments(Value arguments) {
    if (arguments.empty()) return value({});
    TRY(start(tuple, {}, false));
    number(1);
    return value(arguments.as<Tuple>()[0]);
}

Status Encoder::descriptor_fields(Object& source) {
    const Fields own_fields = fields_of_descriptor(source);
    for (const Ref<>* field : own_fields.all()) TRY(value(Ref<>(*field)));
    if (const Property* property = cast<Property>(source)) flag(property->doc_is_getters);
    return ok;
}

Status Encoder::members_and_attributes(Object& source, Parts parts) {
    const Ref<Type> type = source.type;
    for (Size index = 0; index < type->member_count; ++index) {
        const Ref<> member = member_of(source, index);
        if (parts == Parts::expendable) {
            TRY(value_or_repr(member));
        } else {
            TRY(part(member, [&] { return path_to_member(*type, index); }));
        }
    }
    if (!type->has(Type::has_dict)) return ok;
    return own_attributes(source, parts);
}

Status Encoder::own_attributes(Object& source, Parts parts) {
    if (source.shape == dict_shape) {
        const Ref<Dict> attributes = TRY(copy_own_attributes(cx_, source));
        return entries(*attributes, Labels::attributes, parts);
    }
    Vector<Ref<>> attributes;
    TRY(list_shaped_attributes(cx_, source, attributes));
    number(attributes.size() / 2);
    for (Size index = 0; index < attributes.size(); index += 2) {
        TRY(value(attributes[index]));
        TRY(attribute(attributes[index].as<Str>(), attributes[index + 1], parts));
    }
    return ok;
}

// Its type is what a caller catches it by, so nothing that it holds may keep it from crossing.
Status Encoder::exception_object(BaseException& error) {
    const Size own = TRY(start_unbuilt(exception, error));
    TRY(class_and_layout(*error.type));
    if (!must_be_built(error, own)) return ok;

    const Ref<Tuple> arguments = error.arguments;
    TRY(start(tuple, {}, false));
    number(arguments->size);
    for (const Value argument : arguments->values()) TRY(value_or_repr(argument));

    // A group's members must be exceptions.
    const Parts of_fields = is<BaseExceptionGroup>(error) ? Parts::needed : Parts::expendable;
    const Fields own_fields = own_fields_of(error);
    number(own_fields.count);
    for (const Ref<>* field : own_fields.all()) TRY(attribute("args"_name, Ref<>(*field), of_fields));
    if (const CodecError* codec = as_codec_error(error)) {
        number(codec->start);
        number(codec->end);
    }
    TRY(exception_links(error));
    return members_and_attributes(error, Parts::expendable);
}

Status Encoder::exception_links(const BaseException& error) {
    TRY(value_or_empty(Ref<>(error.context)));
    TRY(value_or_empty(Ref<>(error.cause)));
    flag(error.suppress_context);
    return traceback(cast<Traceback>(error.traceback));
}

// Only the code and the place of each frame cross, and none of its variables.
Status Encoder::traceback(const Traceback* first) {
    for (const Traceback* entry = first; entry != nullptr; entry = entry->next.get()) {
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

}  // namespace skerry::py::wire
