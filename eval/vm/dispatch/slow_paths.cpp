// Unpacking, building, `with`, and unbound variables.
#include "eval/vm/dispatch/slow_paths.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py::slow {
namespace {

using Items = Vector<Ref<>>;

// The items of a list, or of a tuple that iterates as tuples do. Empty for anything else.
Values items_at_hand(Value source) {
    if (is_exactly<List>(source)) return source.as<List>().items.values();
    const bool is_tuple = is<Tuple>(source) && source.object().type->slots.iterate == type_for<Tuple>.slots.iterate;
    return is_tuple ? source.as<Tuple>().values() : Values();
}

constexpr Size few_items = 16;

// The old values are released last, since a finalizer may change the list that the items are borrowed from.
void assign_few(Value* targets, Values items) {
    std::uint64_t replaced[few_items];
    for (Size index = 0; index < items.size(); ++index)
        replaced[index] = std::exchange(targets[index], retained(items[index])).bits();
    for (Size index = 0; index < items.size(); ++index) Value::from_bits(replaced[index]).release();
}

// Takes items until there are `wanted`, for which there is room, or the iterator ends.
Status take_items(Context& cx, Value iterator, Size wanted, Items& items) {
    while (items.size() < wanted) {
        Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) break;
        items.push_reserved(std::move(item));
    }
    return ok;
}

Status take_exactly(Context& cx, Value iterator, Size count, Items& items) {
    TRY(take_items(cx, iterator, count + 1, items));
    if (items.size() > count) return raise<ValueError>(cx, "too many values to unpack (expected {})", count);
    if (items.size() == count) return ok;
    return raise<ValueError>(cx, "not enough values to unpack (expected {}, got {})", count, items.size());
}

// Of the `count` items, the one at `star` is a list of all that the others leave.
Status take_around_star(Context& cx, Value iterator, Size count, Size star, Items& items) {
    const auto raise_too_few = [&](Size found) {
        return raise<ValueError>(cx, "not enough values to unpack (expected at least {}, got {})", count - 1, found);
    };
    TRY(take_items(cx, iterator, star, items));
    if (items.size() < star) return raise_too_few(items.size());
    const Ref<List> rest = TRY(to_list(cx, iterator));
    const Size after = count - star - 1;
    if (rest->size() < after) return raise_too_few(star + rest->size());
    items.push_reserved(rest);
    TRY(items.append(cx, rest->items.end() - after, after));
    return rest->items.resize(cx, rest->size() - after);
}

// `!r`, `!s` or `!a`.
New<Str> convert_for_format(Context& cx, Value value, std::uint64_t conversion) {
    if (conversion == 'r') return to_repr(cx, value);
    if (conversion == 's') return to_str(cx, value);
    return to_ascii(cx, value);
}

// Within a function, the builtins are handed on with no look at the globals.
New<Function> make_bare_function(Context& cx, Code& code, const Frame& frame) {
    if (!frame.is_function()) return py::make_function(cx, code, *frame.globals);
    return make_nested_function(cx, code, *frame.function);
}

}  // namespace

Status unpack(Context& cx, const Instruction& instruction, Value* registers) {
    const Value source = registers[instruction.b];
    Value* const targets = registers + instruction.a;
    const Size count = instruction.c;
    const bool is_starred = instruction.op == compile::Op::unpack_starred;
    const Values at_hand = items_at_hand(source);
    if (!is_starred && at_hand.size() == count && count > 0 && count <= few_items) {
        assign_few(targets, at_hand);
        return ok;
    }
    if (!is_iterable(source)) return raise<TypeError>(cx, "cannot unpack non-iterable {} object", type_name(source));
    Items items;
    TRY(items.reserve(cx, count + 1));
    const Ref<> iterator = TRY(iterate(cx, source));
    if (is_starred) {
        TRY(take_around_star(cx, iterator, count, static_cast<Size>(instruction.word), items));
    } else {
        TRY(take_exactly(cx, iterator, count, items));
    }
    // The old values go with `items`, once every target is set.
    for (Size index = 0; index < count; ++index) std::swap<Value>(targets[index], items[index]);
    return ok;
}

New<> build_list(Context& cx, Value* items, Size count) {
    Ref<List> list = TRY(make<List>(cx));
    TRY(list->items.reserve(cx, count));
    Value* const target = list->items.data();
    for (Size index = 0; index < count; ++index) target[index] = take(items[index]);
    list->items.set_size(count);
    return list;
}

New<> build_dict(Context& cx, Values items) {
    Ref<Dict> dict = TRY(make<Dict>(cx));
    TRY(dict->reserve(cx, items.size() / 2));
    for (Size index = 0; index < items.size(); index += 2) TRY(dict->set(cx, items[index], items[index + 1]));
    return dict;
}

New<> format(Context& cx, const Instruction& instruction, const Value* registers) {
    Ref<> value = registers[instruction.b];
    if (instruction.word != 0) value = TRY(convert_for_format(cx, value, instruction.word));
    if (!instruction.has(Instruction::variant)) return format_value(cx, value, ""_name);
    const Value specifier = registers[instruction.c];
    if (!is<Str>(specifier)) return raise<TypeError>(cx, "Format specifier must be a string");
    return format_value(cx, value, specifier.as<Str>());
}

New<Function> make_nested_function(Context& cx, Code& code, const Function& maker) {
    // Nobody sees the `__module__` of a comprehension.
    const bool is_comprehension = code.block->positional == 1 && code.block->variables[0].name[0] == '.';
    const Value module = is_comprehension ? none : maker.globals->get_name("__name__"_name);
    return py::make_function(cx, code, *maker.globals, maker.builtins, module);
}

New<> make_function(Context& cx, const Instruction& instruction, Frame& frame) {
    auto& code = Value::from_bits(instruction.word).as<Code>();
    Ref<Function> function = TRY(make_bare_function(cx, code, frame));
    Value* part = frame.registers() + instruction.b;
    const auto fill = [&](compile::FunctionPart which, Value& field) {
        if ((instruction.c & which) != 0) field = take(*part++);
    };
    fill(compile::with_defaults, function->defaults);
    fill(compile::with_keyword_defaults, function->keyword_defaults);
    fill(compile::with_annotations, function->annotations);
    fill(compile::with_closure, function->closure);
    return function;
}

Status prepare_with(Context& cx, const Instruction& instruction, Value* registers) {
    const Value manager = registers[instruction.b];
    const bool is_async = instruction.has(Instruction::variant);
    const char* const protocol = is_async ? "asynchronous context manager" : "context manager";
    Ref<> enter = TRY(find_special(cx, manager, is_async ? "__aenter__"_name : "__enter__"_name));
    if (enter.empty())
        return raise<TypeError>(cx, "'{}' object does not support the {} protocol", type_name(manager), protocol);
    Str& exit_name = is_async ? "__aexit__"_name : "__exit__"_name;
    Ref<> exit = TRY(find_special(cx, manager, exit_name));
    if (exit.empty()) {
        return raise<TypeError>(cx, "'{}' object does not support the {} protocol (missed {} method)",
                                type_name(manager), protocol, exit_name);
    }
    store(registers[instruction.a], exit.leak());
    store(registers[instruction.a + 1], enter.leak());
    return ok;
}

// Goes outwards through the handlers that surround the site.
void run_native_exits(Context& cx, Frame& frame, const compile::Site& site) {
    constexpr Size exit_to_exception = 2;  // the handler of a `with` finds its exception this far above `__exit__`
    const ErrorAside aside(cx);
    const std::vector<compile::Site>& sites = frame.code->block->sites;
    for (const compile::Site* within = &site; within->handler >= 0; within = &sites[within->handler]) {
        const Size exit_register = within->kept - exit_to_exception;
        if (exit_register < frame.code->variable_count) continue;
        Value& exit = frame.registers()[exit_register];
        if (!is_exactly<NativeFunction>(exit) || exit.as<NativeFunction>().spec->name != &"__exit__"_name) continue;
        const Ref<> method = Ref<>::adopt(take(exit));
        if (call(cx, method, none, none, none).failed()) cx.raised.reset();
    }
}

Raised raise_unbound(Context& cx, const Frame& frame, Size variable) {
    const Str& name = (*frame.code->variables)[variable].as<Str>();
    const bool is_free = frame.code->block->variables[variable].kind == compile::Variable::Kind::free;
    if (is_free) {
        const Ref<Str> message = TRY(format_str(
            cx, "cannot access free variable '{}' where it is not associated with a value in enclosing scope", name));
        return raise_name_error(cx, type_for<NameError>, *message, name);
    }
    const Ref<Str> message =
        TRY(format_str(cx, "cannot access local variable '{}' where it is not associated with a value", name));
    return raise_name_error(cx, type_for<UnboundLocalError>, *message, {});
}

}  // namespace skerry::py::slow
