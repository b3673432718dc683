// The operations that are too rare to earn an opcode. compile/intrinsics.hpp lists their arguments. A name among those
// is a constant, which `code.replace` may have changed, so it is checked.
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py::slow {
namespace {

using compile::Intrinsic;

// For one that is done only for its effect.
New<> none_after(Status status) {
    TRY(status);
    return none;
}

// For one that gives back the container that it has changed.
New<> container_after(Status status, Value container) {
    TRY(status);
    return container;
}

// Names and namespaces.

// Empty in a function.
Value locals_of(const Frame& frame) { return frame.is_function() ? Value() : frame.name_space(); }

New<> find_class_builder(Context& cx, const Frame& frame) {
    New<> builder = get_item(cx, frame.function->builtins, "__build_class__"_name);
    if (builder.failed() && catch_error<KeyError>(cx)) return raise<NameError>(cx, "__build_class__ not found");
    return builder;
}

New<> import_one_name(Context& cx, Value module, Value name) {
    const Ref<Str> checked = TRY(attribute_name(cx, name));
    return import_from(cx, module, *checked);
}

Status print_expression(Context& cx, Value value) {
    const Ref<> hook = TRY(find_sys_attribute(cx, "displayhook"_name));
    if (hook.empty()) return raise<RuntimeError>(cx, "lost sys.displayhook");
    TRY(call(cx, hook, value));
    return ok;
}

Status set_up_annotations(Context& cx, Frame& frame) {
    const Ref<> present = TRY(load_from_namespace(cx, frame, "__annotations__"_name));
    if (!present.empty()) return ok;
    const Ref<Dict> annotations = TRY(make<Dict>(cx));
    return set_item(cx, locals_of(frame), "__annotations__"_name, annotations);
}

// The cell is that of one of the frame's variables.
Raised raise_empty_cell(Context& cx, const Frame& frame, Value cell) {
    Size variable = frame.code->variable_count - 1;
    while (frame.registers()[variable] != cell) --variable;
    return raise_unbound(cx, frame, variable);
}

New<> load_class_variable(Context& cx, Frame& frame, Value name, Value cell) {
    const Ref<Str> checked = TRY(attribute_name(cx, name));
    Ref<> value = TRY(load_from_namespace(cx, frame, *checked));
    if (value.empty()) value = cell.as<Cell>().value;
    if (value.empty()) return raise_empty_cell(cx, frame, cell);
    return value;
}

Status delete_variable(Context& cx, Value names, Value name) {
    const Ref<Str> checked = TRY(attribute_name(cx, name));
    const Status deleted = set_item(cx, names, checked, {});
    if (deleted.failed() && catch_error<KeyError>(cx)) return raise_undefined(cx, *checked);
    return deleted;
}

Status delete_cell(Context& cx, const Frame& frame, Value cell) {
    Ref<>& contents = cell.as<Cell>().value;
    if (contents.empty()) return raise_empty_cell(cx, frame, cell);
    contents.reset();
    return ok;
}

Status delete_attribute(Context& cx, Value object, Value name) {
    const Ref<Str> checked = TRY(attribute_name(cx, name));
    return set_attribute(cx, object, *checked, {});
}

// Displays.

New<> make_set_of(Context& cx, Values items) {
    Ref<Set> set = TRY(make<Set>(cx));
    for (const Value item : items) TRY(set->add(cx, item));
    return set;
}

Status extend_display(Context& cx, List& list, Value iterable) {
    if (!is_iterable(iterable))
        return raise<TypeError>(cx, "Value after * must be an iterable, not {}", type_name(iterable));
    return list.extend(cx, iterable);
}

Status update_display(Context& cx, Dict& dict, Value mapping) {
    const Status merged = merge_mapping(cx, dict, mapping);
    if (merged.failed() && catch_error<AttributeError>(cx))
        return raise<TypeError>(cx, "'{}' object is not a mapping", type_name(mapping));
    return merged;
}

// Exceptions.

Status set_cause(Context& cx, BaseException& exception, Value cause) {
    if (cause.is_none()) {
        exception.cause.reset();
    } else if (is<BaseException>(cause) || is_exception_class(cause)) {
        exception.cause = TRY(to_exception(cx, cause));
    } else {
        return raise<TypeError>(cx, "exception causes must derive from BaseException");
    }
    exception.suppress_context = true;
    return ok;
}

// `cause` is empty if there is no `from`.
Raised raise_statement(Context& cx, Value raised, Value cause) {
    const Ref<BaseException> exception = TRY(to_exception(cx, raised));
    if (!cause.empty()) TRY(set_cause(cx, *exception, cause));
    return raise_object(cx, exception);
}

New<> exit_arguments(Context& cx, Value exception) {
    return tuple_of(cx, type_of(exception), exception, exception.as<BaseException>().traceback.or_none());
}

New<> split_group(Context& cx, Value exception, Value classes) {
    Ref<> match;
    Ref<> rest;
    TRY(split_for_except_star(cx, exception, classes, match, rest));
    if (!match.is_none()) cx.handled->exception = match;
    return tuple_of(cx, match, rest);
}

// Generators and coroutines.

New<> yield_from_iterator(Context& cx, const Frame& frame, Value iterable) {
    if (!is_exactly<Coroutine>(iterable)) return iterate(cx, iterable);
    if ((frame.code->flags & compile::iterable_coroutine) != 0) return iterable;
    return raise<TypeError>(cx, "cannot 'yield from' a coroutine object in a non-coroutine generator");
}

// `origin` names the method of `async with` that gave the value, if one did.
New<> awaitable(Context& cx, Value value, Value origin) {
    if (is<Str>(origin) && type_of(value).slots.await == nullptr && !is_exactly<Generator>(value)) {
        return raise<TypeError>(cx, "'async with' received an object from {} that does not implement __await__: {}",
                                origin.as<Str>(), type_name(value));
    }
    if (is_exactly<Coroutine>(value) && !value.as<Generator>().delegate().empty())
        return raise<RuntimeError>(cx, "coroutine is being awaited already");
    return awaitable_iterator(cx, value);
}

New<> async_iterate(Context& cx, Value iterable) {
    const UnarySlot start = type_of(iterable).slots.async_iterate;
    if (start == nullptr) {
        return raise<TypeError>(cx, "'async for' requires an object with __aiter__ method, got {}",
                                type_name(iterable));
    }
    Ref<> iterator = TRY(start(cx, iterable));
    if (type_of(iterator).slots.async_next != nullptr) return iterator;
    return raise<TypeError>(cx, "'async for' received an object from __aiter__ that does not implement __anext__: {}",
                            type_name(iterator));
}

New<> async_next(Context& cx, Value iterator) {
    const UnarySlot next = type_of(iterator).slots.async_next;
    if (next == nullptr) {
        return raise<TypeError>(cx, "'async for' requires an iterator with __anext__ method, got {}",
                                type_name(iterator));
    }
    const Ref<> step = TRY(next(cx, iterator));
    New<> result = awaitable_iterator(cx, step);
    if (!result.failed()) return result;
    const Ref<> cause = take_error(cx);
    static_cast<void>(
        raise<TypeError>(cx, "'async for' received an invalid object from __anext__: {}", type_name(step)));
    return caused_by(cx, cause);
}

}  // namespace

New<> intrinsic(Context& cx, Intrinsic which, Frame& frame, Values arguments) {
    const Value first = arguments.size() > 0 ? arguments[0] : Value();
    const Value second = arguments.size() > 1 ? arguments[1] : Value();
    const Value third = arguments.size() > 2 ? arguments[2] : Value();
    switch (which) {
        case Intrinsic::build_class: return find_class_builder(cx, frame);
        case Intrinsic::import_name:
            return import_name(cx, frame.function->builtins, *frame.globals, locals_of(frame), first, second, third);
        case Intrinsic::import_from: return import_one_name(cx, first, second);
        case Intrinsic::import_star: return none_after(import_star(cx, first, locals_of(frame)));
        case Intrinsic::print_expression: return none_after(print_expression(cx, first));
        case Intrinsic::set_up_annotations: return none_after(set_up_annotations(cx, frame));
        case Intrinsic::load_class_variable: return load_class_variable(cx, frame, first, second);
        case Intrinsic::delete_global: return none_after(delete_variable(cx, frame.globals, first));
        case Intrinsic::delete_name: return none_after(delete_variable(cx, locals_of(frame), first));
        case Intrinsic::delete_cell: return none_after(delete_cell(cx, frame, first));
        case Intrinsic::delete_attribute: return none_after(delete_attribute(cx, first, second));
        case Intrinsic::delete_item: return none_after(set_item(cx, first, second, {}));
        case Intrinsic::make_slice: return make_slice(cx, first, second, third);
        case Intrinsic::make_set: return make_set_of(cx, arguments);
        case Intrinsic::to_tuple: return to_tuple(cx, first);
        case Intrinsic::list_extend: return container_after(extend_display(cx, first.as<List>(), second), first);
        case Intrinsic::set_update: return container_after(first.as<Set>().update(cx, second), first);
        case Intrinsic::dict_update: return container_after(update_display(cx, first.as<Dict>(), second), first);
        case Intrinsic::merge_keywords:
            return container_after(merge_keywords(cx, first.as<Dict>(), second, third), first);
        case Intrinsic::raise: return raise_statement(cx, first, second);
        case Intrinsic::fail_assertion: return raise_with(cx, type_for<AssertionError>, first);
        case Intrinsic::exit_arguments: return exit_arguments(cx, first);
        case Intrinsic::split_group: return split_group(cx, first, second);
        case Intrinsic::combine_group: return combine_for_except_star(cx, first, second.as<List>());
        case Intrinsic::yield_from_iterator: return yield_from_iterator(cx, frame, first);
        case Intrinsic::awaitable: return awaitable(cx, first, second);
        case Intrinsic::async_iterate: return async_iterate(cx, first);
        case Intrinsic::async_next: return async_next(cx, first);
        case Intrinsic::ends_async_for: return Value::boolean(is<StopAsyncIteration>(first));
        default: return match(cx, which, arguments);
    }
}

}  // namespace skerry::py::slow
