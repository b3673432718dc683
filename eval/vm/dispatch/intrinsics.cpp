#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py::slow {
namespace {

using compile::Intrinsic;

New<> none_after(Status status) { return status.failed() ? New<>(Raised{}) : New<>(none); }

New<> delete_variable(Context& cx, Value names, Str& name) {
    if (!set_item(cx, names, name, {}).failed()) return none;
    return catch_error<KeyError>(cx) ? raise_undefined(cx, name) : Raised{};
}

Raised raise_statement(Context& cx, Values arguments) {
    const Ref<BaseException> exception = TRY(to_exception(cx, arguments[0]));
    if (arguments.size() > 1) {
        const Value cause = arguments[1];
        if (!cause.is_none() && !is<BaseException>(cause) && !is_exception_class(cause))
            return raise<TypeError>(cx, "exception causes must derive from BaseException");
        exception->cause = cause.is_none() ? Ref<BaseException>() : TRY(to_exception(cx, cause));
        exception->suppress_context = true;
    }
    return raise_object(cx, exception);
}

New<> awaitable(Context& cx, Value value, Value origin) {
    if (!origin.is_none() && type_of(value).slots.await == nullptr && !is_exactly<Generator>(value)) {
        return raise<TypeError>(cx, "'async with' received an object from {} that does not implement __await__: {}",
                                origin.as<Str>(), type_name(value));
    }
    if (is_exactly<Coroutine>(value) && !value.as<Generator>().delegate().empty())
        return raise<RuntimeError>(cx, "coroutine is being awaited already");
    return awaitable_iterator(cx, value);
}

New<> async_iterate(Context& cx, Value iterable) {
    const UnarySlot start = type_of(iterable).slots.async_iterate;
    if (start == nullptr)
        return raise<TypeError>(cx, "'async for' requires an object with __aiter__ method, got {}",
                                type_name(iterable));
    Ref<> iterator = TRY(start(cx, iterable));
    if (type_of(iterator).slots.async_next != nullptr) return iterator;
    return raise<TypeError>(cx, "'async for' received an object from __aiter__ that does not implement __anext__: {}",
                            type_name(iterator));
}

New<> async_next(Context& cx, Value iterator) {
    const UnarySlot next = type_of(iterator).slots.async_next;
    if (next == nullptr)
        return raise<TypeError>(cx, "'async for' requires an iterator with __anext__ method, got {}",
                                type_name(iterator));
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
    const Value first = arguments.empty() ? Value() : arguments[0];
    const Value locals = (frame.code->block->flags & compile::optimized) != 0 ? Value()
                         : frame.registers()[0].empty()                       ? Value(frame.globals)
                                                                              : frame.registers()[0];
    switch (which) {
        case Intrinsic::build_class: {
            New<> builder = get_item(cx, frame.function->builtins, "__build_class__"_name);
            if (builder.failed() && catch_error<KeyError>(cx)) return raise<NameError>(cx, "__build_class__ not found");
            return builder;
        }
        case Intrinsic::import_name:
            return import_name(cx, frame.function->builtins, *frame.globals, locals, first, arguments[1], arguments[2]);
        case Intrinsic::import_from: return import_from(cx, first, *TRY(attribute_name(cx, arguments[1])));
        case Intrinsic::import_star: return none_after(import_star(cx, first, locals));
        case Intrinsic::print_expression: {
            const Ref<> hook = TRY(find_sys_attribute(cx, "displayhook"_name));
            if (hook.empty()) return raise<RuntimeError>(cx, "lost sys.displayhook");
            TRY(call(cx, hook, first));
            return none;
        }
        case Intrinsic::set_up_annotations:
            return TRY(load_from_namespace(cx, frame, "__annotations__"_name)).empty()
                       ? none_after(set_item(cx, locals, "__annotations__"_name, TRY(make<Dict>(cx))))
                       : New<>(none);
        case Intrinsic::load_class_variable: {
            Ref<> value = TRY(load_from_namespace(cx, frame, *TRY(attribute_name(cx, first))));
            if (value.empty()) value = arguments[1].as<Cell>().value;
            Size variable = frame.code->variable_count - 1;
            while (frame.registers()[variable] != arguments[1]) --variable;
            return value.empty() ? raise_unbound(cx, frame, variable) : New<>(value);
        }
        case Intrinsic::delete_global: return delete_variable(cx, frame.globals, *TRY(attribute_name(cx, first)));
        case Intrinsic::delete_name: return delete_variable(cx, locals, *TRY(attribute_name(cx, first)));
        case Intrinsic::delete_cell: {
            Size variable = 0;
            while (frame.registers()[variable] != first) ++variable;
            if (first.as<Cell>().value.empty()) return raise_unbound(cx, frame, variable);
            first.as<Cell>().value.reset();
            return none;
        }
        case Intrinsic::delete_attribute:
            return none_after(set_attribute(cx, first, *TRY(attribute_name(cx, arguments[1])), {}));
        case Intrinsic::delete_item: return none_after(set_item(cx, first, arguments[1], {}));
        case Intrinsic::make_slice: return make_slice(cx, first, arguments[1], arguments[2]);
        case Intrinsic::make_set: {
            Ref<Set> set = TRY(make<Set>(cx));
            for (const Value item : arguments) TRY(set->add(cx, item));
            return set;
        }
        case Intrinsic::to_tuple: return to_tuple(cx, first);
        case Intrinsic::list_extend:
            if (!is_iterable(arguments[1]))
                return raise<TypeError>(cx, "Value after * must be an iterable, not {}", type_name(arguments[1]));
            TRY(first.as<List>().extend(cx, arguments[1]));
            return first;
        case Intrinsic::set_update: TRY(first.as<Set>().update(cx, arguments[1])); return first;
        case Intrinsic::dict_update:
            if (!merge_mapping(cx, first.as<Dict>(), arguments[1]).failed()) return first;
            return catch_error<AttributeError>(cx)
                       ? raise<TypeError>(cx, "'{}' object is not a mapping", type_name(arguments[1]))
                       : Raised{};
        case Intrinsic::merge_keywords:
            TRY(merge_keywords(cx, first.as<Dict>(), arguments[1], arguments[2]));
            return first;
        case Intrinsic::raise: return raise_statement(cx, arguments);
        case Intrinsic::fail_assertion: return raise_with(cx, type_for<AssertionError>, first);
        case Intrinsic::exit_arguments:
            return tuple_of(cx, type_of(first), first, first.as<BaseException>().traceback.or_none());
        case Intrinsic::split_group: {
            Ref<> match, rest;
            TRY(split_for_except_star(cx, first, arguments[1], match, rest));
            if (!match.is_none()) cx.handled->exception = match;
            return tuple_of(cx, match, rest);
        }
        case Intrinsic::combine_group: return combine_for_except_star(cx, first, arguments[1].as<List>());
        case Intrinsic::yield_from_iterator:
            if (!is_exactly<Coroutine>(first)) return iterate(cx, first);
            if ((frame.code->flags & compile::iterable_coroutine) != 0) return first;
            return raise<TypeError>(cx, "cannot 'yield from' a coroutine object in a non-coroutine generator");
        case Intrinsic::awaitable: return awaitable(cx, first, is<Str>(arguments[1]) ? arguments[1] : none);
        case Intrinsic::async_iterate: return async_iterate(cx, first);
        case Intrinsic::async_next: return async_next(cx, first);
        case Intrinsic::ends_async_for: return Value::boolean(is<StopAsyncIteration>(first));
        default: return match(cx, which, arguments);
    }
}

}  // namespace skerry::py::slow
