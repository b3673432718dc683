// Decoding instances and exceptions: from their attributes, or by the recipes that pickle would follow.
#include "eval/object/classes/class.hpp"
#include "eval/vm/frames/call_stack.hpp"
#include "modules/csp/crossing/decoder.hpp"

namespace skerry::py::wire {
namespace {

Raised raise_other_layout(Context& cx, const Type& type) {
    return raise<TypeError>(cx, "the class {} is laid out differently here", type);
}

// Runs none of the class's own code. `arguments` give its built-in value, and are null if it has none.
New<> make_bare_instance(Context& cx, Type& type, Tuple* arguments) {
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
    if (layout != layout_of(*type)) return raise_other_layout(cx_, *type);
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
    Ref<> made = TRY(make_bare_instance(cx_, *type, arguments.get()));
    remember(slot, made);
    TRY(members_and_attributes(made.object()));
    return made;
}

Status Decoder::traceback(BaseException& error) {
    error.suppress_context = flag();
    Ref<>* link = &error.traceback;
    while (true) {
        const Ref<Code> where = TRY(expect_or_empty<Code>());
        if (where.empty()) return ok;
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
    return ok;
}

New<> Decoder::exception_object(Size slot) {
    const Ref<Type> type = TRY(class_with_same_layout());
    Ref<BaseException> made = TRY(allocate_exception(cx_, *type, empty_tuple()));
    // Python code may come upon it before its fields are read, and a group relies on these two.
    if (auto* group = cast<BaseExceptionGroup>(made)) {
        group->message = ""_name;
        group->exceptions = empty_tuple();
    }
    remember(slot, made);
    made->arguments = TRY(expect<Tuple>());
    TRY(exception_links(*made));
    const ExceptionFields fields = own_fields_of(*made);
    const auto field_count = number<std::size_t>();
    if (field_count != fields.count) return raise_other_layout(cx_, *type);
    for (Ref<>* field : fields.all()) *field = TRY(value());
    if (CodecError* codec = as_codec_error(*made)) {
        codec->start = number();
        codec->end = number();
    }
    TRY(traceback(*made));
    TRY(members_and_attributes(*made));
    return made;
}

New<> Decoder::call_maker() {
    const Ref<> maker = TRY(value());
    const Ref<Tuple> arguments = TRY(expect<Tuple>());
    return call_unpacked(cx_, maker, arguments->values(), nullptr);
}

Status Decoder::recipe_items(Value made) {
    const Ref<> items = TRY(value());
    if (!items.empty()) TRY(append_all(cx_, made, items));
    const Ref<> pairs = TRY(value());
    if (!pairs.empty()) TRY(set_all(cx_, made, pairs));
    return ok;
}

Status Decoder::recipe_state(Value made) {
    const bool is_dict = flag();
    const Ref<> state = TRY(is_dict ? dict_object(no_slot) : value());
    const Ref<> setter = TRY(value());
    if (state.empty()) return ok;
    if (setter.empty()) return restore_state(cx_, made, state);
    TRY(call(cx_, setter, made, state));
    return ok;
}

New<> Decoder::by_recipe(Size slot) {
    Ref<> made = TRY(call_maker());
    remember(slot, made);
    TRY(recipe_items(made));
    TRY(recipe_state(made));
    const bool was_exception = flag();
    if (!was_exception) return made;
    const Ref<BaseException> error = TRY(exception_or_stand_in(cx_, made));
    TRY(exception_links(*error));
    TRY(traceback(*error));
    return made;
}

}  // namespace skerry::py::wire
