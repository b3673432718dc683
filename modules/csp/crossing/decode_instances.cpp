// Decoding instances and exceptions: from their attributes, or by the recipes that pickle would follow.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/vm/frames/call_stack.hpp"
#include "modules/csp/crossing/decoder.hpp"

namespace skerry::py::wire {
namespace {

// Runs none of the class's own code. `arguments` give its built-in value, and are null if it has none.
New<> make_bare_instance(Context& cx, Type& type, Tuple* arguments) {
    if (type.native == &type_for<Property>) return make_as<Property>(cx, type);
    if (type.native == &type_for<StaticMethod>) return make_as<StaticMethod>(cx, type);
    if (type.native == &type_for<ClassMethod>) return make_as<ClassMethod>(cx, type);
    if (type.native == &type_for<List>) return make_as<List>(cx, type);
    if (type.native == &type_for<Dict>) return make_as<Dict>(cx, type);
    if (arguments == nullptr) return make_instance(cx, type);
    return call_with_first(cx, type.native->new_function, type, {arguments->begin(), arguments->size});
}

Status append_all(Context& cx, Value target, Value items) {
    return for_each(cx, items, [&](const Ref<>& item) -> Status {
        TRY(call_method(cx, target, "append"_name, item));
        return ok;
    });
}

Status set_all(Context& cx, Value target, Value pairs) {
    return for_each(cx, pairs, [&](const Ref<>& pair) -> Status {
        const Ref<> key = TRY(get_item(cx, pair, Value::small(0)));
        const Ref<> item = TRY(get_item(cx, pair, Value::small(1)));
        return set_item(cx, target, key, item);
    });
}

Status restore_attributes(Context& cx, Value made, Value attributes) {
    if (attributes.is_none()) return ok;
    const Ref<> own = TRY(get_attribute(cx, made, "__dict__"_name));
    TRY(call_method(cx, own, "update"_name, attributes));
    return ok;
}

Status restore_members(Context& cx, Value made, Value members) {
    if (members.is_none()) return ok;
    return for_each(cx, members, [&](const Ref<>& key) -> Status {
        const auto name = TRY(attribute_name(cx, key));
        const Ref<> item = TRY(get_item(cx, members, key));
        return set_attribute(cx, made, *name, item);
    });
}

// With no `__setstate__`, pickle takes the state to be the attributes, or a pair of those and the `__slots__` members.
Status restore_state(Context& cx, Value made, Value state) {
    const Ref<> hook = TRY(find_attribute(cx, made, "__setstate__"_name));
    if (!hook.empty()) {
        TRY(call(cx, hook, state));
        return ok;
    }
    const Tuple* pair = cast<Tuple>(state);
    if (pair == nullptr || pair->size != 2) return restore_attributes(cx, made, state);
    TRY(restore_attributes(cx, made, (*pair)[0]));
    return restore_members(cx, made, (*pair)[1]);
}

// A recipe may turn an exception into something else. Its links and traceback must still be read, into a stand-in.
New<BaseException> exception_or_stand_in(Context& cx, Value made) {
    if (is<BaseException>(made)) return made.as<BaseException>();
    return allocate_exception(cx, type_for<Exception>, empty_tuple());
}

}  // namespace

Raised Decoder::raise_other_layout(const Type& type) {
    return raise<TypeError>(cx_, "the class {} is laid out differently here", type);
}

Status Decoder::descriptor_fields(Object& target) {
    const Fields fields = fields_of_descriptor(target);
    for (Ref<>* field : fields.all()) *field = TRY(value());
    if (Property* property = cast<Property>(target)) property->doc_is_getters = flag();
    return ok;
}

Status Decoder::attributes(Object& target) {
    return entries(number(), [&](Value key, Value item) -> Status {
        if (is<Str>(key)) return set_own_attribute(cx_, target, key.as<Str>(), item);
        const auto own = TRY(instance_dict(cx_, target));
        return own->set(cx_, key, item);
    });
}

// The layout is the sender's, so a class that was found by name must have the same.
New<Type> Decoder::class_with_same_layout() {
    Ref<Type> type = TRY(expect<Type>());
    const Size layout = number();
    if (layout != layout_of(*type)) return raise_other_layout(*type);
    return type;
}

Status Decoder::members_and_attributes(Object& target) {
    const Ref<Type> type = target.type;
    for (Size index = 0; index < type->member_count; ++index) member_of(target, index) = TRY(value());
    if (!type->has(Type::has_dict)) return ok;
    return attributes(target);
}

New<> Decoder::instance_object(Size slot) {
    const Ref<Type> type = TRY(class_with_same_layout());
    const Ref<Tuple> arguments = TRY(expect_or_empty<Tuple>());
    if (const Value earlier = built_meanwhile(); !earlier.empty()) return earlier;
    Ref<> made = TRY(make_bare_instance(cx_, *type, arguments.get()));
    remember(slot, made);
    if (is_descriptor(*type)) TRY(descriptor_fields(made.object()));
    TRY(members_and_attributes(made.object()));
    if (type->native == &type_for<List>) TRY(list_items(made.as<List>()));
    if (type->native == &type_for<Dict>) TRY(dict_entries(made.as<Dict>()));
    return made;
}

// Empty if it has no frames.
New<> Decoder::traceback() {
    Ref<> first;
    Ref<>* link = &first;
    while (true) {
        const Ref<Code> where = TRY(expect_or_empty<Code>());
        if (where.empty()) return first;
        const Ref<Traceback> entry = TRY(make<Traceback>(cx_));
        const auto site = static_cast<std::int32_t>(number());
        entry->last_instruction = 2 * site;
        entry->line = static_cast<std::int32_t>(number());
        entry->frame = TRY(make_ended_frame(cx_, *where, site));
        *link = entry;
        link = &entry->next;
    }
}

Status Decoder::exception_links(BaseException& error) {
    Ref<BaseException> context = TRY(expect_or_empty<BaseException>());
    error.follow(std::move(context));
    error.cause = TRY(expect_or_empty<BaseException>());
    error.suppress_context = flag();
    error.traceback = TRY(traceback());
    return ok;
}

New<> Decoder::exception_object(Size slot) {
    const Ref<Type> type = TRY(class_with_same_layout());
    if (const Value earlier = built_meanwhile(); !earlier.empty()) return earlier;
    Ref<BaseException> made = TRY(allocate_exception(cx_, *type, empty_tuple()));
    // Python code may come upon it before its fields are read, and a group relies on these two.
    if (auto* group = cast<BaseExceptionGroup>(made)) {
        group->message = ""_name;
        group->exceptions = empty_tuple();
    }
    remember(slot, made);
    made->arguments = TRY(expect<Tuple>());
    const Fields fields = own_fields_of(*made);
    const auto field_count = number<std::size_t>();
    if (field_count != fields.count) return raise_other_layout(*type);
    for (Ref<>* field : fields.all()) *field = TRY(value());
    if (CodecError* codec = as_codec_error(*made)) {
        codec->start = number();
        codec->end = number();
    }
    TRY(exception_links(*made));
    TRY(members_and_attributes(*made));
    return made;
}

// Here and in recipe_state, `made` is empty if the steps are only to be read.
Status Decoder::recipe_items(Value made) {
    const Ref<> items = TRY(value());
    if (!made.empty() && !items.empty()) TRY(append_all(cx_, made, items));
    const Ref<> pairs = TRY(value());
    if (!made.empty() && !pairs.empty()) TRY(set_all(cx_, made, pairs));
    return ok;
}

Status Decoder::recipe_state(Value made) {
    const bool is_dict = flag();
    const Ref<> state = TRY(is_dict ? dict_object(no_slot) : value());
    const Ref<> setter = TRY(value());
    if (made.empty() || state.empty()) return ok;
    if (setter.empty()) return restore_state(cx_, made, state);
    TRY(call(cx_, setter, made, state));
    return ok;
}

// A singular object that is known stays as it is, but its functions still bring their globals.
New<> Decoder::by_recipe(Tag tag, Size slot) {
    const Ref<> maker = TRY(value());
    const Ref<Tuple> arguments = TRY(expect<Tuple>());
    if (const Value earlier = built_meanwhile(); !earlier.empty()) return earlier;
    const std::shared_ptr<Claim> identity = tag == singular ? claim() : nullptr;
    const Registry::Entry* const known = identity != nullptr ? registry().find(identity) : nullptr;
    Ref<> made = known != nullptr ? known->object : TRY(call_unpacked(cx_, maker, arguments->values(), nullptr));
    if (identity != nullptr && made.is_object()) made = registry().add(made, identity).object;
    remember(slot, made);

    const Value unfilled = known == nullptr ? made : Value();
    TRY(recipe_items(unfilled));
    TRY(recipe_state(unfilled));
    const bool was_exception = flag();
    if (!was_exception) return made;
    const Ref<BaseException> error = TRY(exception_or_stand_in(cx_, made));
    TRY(exception_links(*error));
    return made;
}

}  // namespace skerry::py::wire
