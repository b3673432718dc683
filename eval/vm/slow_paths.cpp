#include "eval/vm/slow_paths.hpp"

#include "eval/object/descriptors.hpp"
#include "eval/object/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/generator.hpp"

namespace skerry::py::slow {

namespace {

// Ints from 0 to 2^127, which is where hashes and random numbers live.
SKERRY_INLINE bool as_natural(Value value, unsigned __int128& number) {
    if (value.is_small()) return number = value.as_small(), value.as_small() >= 0;
    const auto& boxed = value.as<BoxedInt>();
    if (boxed.signed_size != 1 && boxed.signed_size != 2) return false;
    number = static_cast<unsigned __int128>(boxed.signed_size == 2 ? boxed.limbs()[1] : 0) << 64 | boxed.limbs()[0];
    return number >> 127 == 0;
}

SKERRY_INLINE bool in_two_words(BinaryOp op, Value left, Value right, __int128& result) {
    unsigned __int128 a = 0, b = 0;
    if (!as_natural(left, a) || !as_natural(right, b)) return false;
    switch (op) {
        case BinaryOp::add: return (result = static_cast<__int128>(a + b)) >= 0;
        case BinaryOp::subtract: return result = static_cast<__int128>(a - b), true;
        case BinaryOp::multiply: return (a | b) >> 64 == 0 && (result = static_cast<__int128>(a * b)) >= 0;
        case BinaryOp::remainder: return b != 0 && (result = static_cast<__int128>(a % b), true);
        case BinaryOp::shift_left: return a >> 64 == 0 && b < 64 && (result = static_cast<__int128>(a << b), true);
        case BinaryOp::shift_right: return b < 128 && (result = static_cast<__int128>(a >> b), true);
        case BinaryOp::bit_and: return result = static_cast<__int128>(a & b), true;
        case BinaryOp::bit_or: return result = static_cast<__int128>(a | b), true;
        case BinaryOp::bit_xor: return result = static_cast<__int128>(a ^ b), true;
        default: return false;
    }
}

// False unless each is None or a small int, and the step is not zero.
SKERRY_INLINE bool read_plain_bounds(const Value* given, SliceBounds& bounds) {
    const auto read = [](Value bound, Size fallback, Size& number) {
        number = bound.is_small() ? bound.as_small() : fallback;
        return bound.is_small() || bound.is_none();
    };
    return read(given[2], 1, bounds.step) && bounds.step != 0 &&
           read(given[0], bounds.step < 0 ? INT64_MAX : 0, bounds.start) &&
           read(given[1], bounds.step < 0 ? INT64_MIN : INT64_MAX, bounds.stop);
}

// The items of a list, or of a tuple that iterates as tuples do. Empty for anything else.
Values items_at_hand(Value source) {
    if (is_exactly<List>(source)) return source.as<List>().items.values();
    const bool is_tuple = is<Tuple>(source) && source.object().type->slots.iterate == type_for<Tuple>.slots.iterate;
    return is_tuple ? source.as<Tuple>().values() : Values();
}

}  // namespace

New<> arithmetic(Context& cx, BinaryOp op, const Instruction& instruction, Value* r, Value right) {
    Value& left = r[instruction.b];
    if (op == BinaryOp::add && instruction.a == instruction.b && is_exactly<Str>(left) && is_exactly<Str>(right)) {
        TRY(append_to_str(cx, reinterpret_cast<Ref<Str>&>(left), right.as<Str>()));
        return left;
    }
    // Two built-in sequences of one type.
    if (op == BinaryOp::add && left.is_object() && right.is_object() && left.object().type == right.object().type) {
        const Type& type = *left.object().type;
        if (type.slots.concat != nullptr && type.immortal() && type.slots.binary[op] == nullptr &&
            (!instruction.has(Instruction::variant) ||
             (type.slots.concat_in_place == nullptr && type.slots.in_place[op] == nullptr)))
            return type.slots.concat(cx, left, right);
    }
    if (is_exact_int(left) && is_exact_int(right) && op != BinaryOp::matrix_multiply) {
        if (__int128 wide = 0; in_two_words(op, left, right, wide)) return make_wide_int(cx, wide);
        return type_for<Int>.slots.binary[op](cx, left, right);
    }
    // Two operands of one class leave no choice of method, unless the first declines.
    if (const Type& type = type_of(left); type.has(Type::is_class) && &type == &type_of(right) &&
                                          type.slots.binary[op] != nullptr && type.slots.in_place[op] == nullptr &&
                                          type.slots.concat == nullptr && type.slots.repeat == nullptr) {
        Ref<> answer = TRY(type.slots.binary[op](cx, left, right));
        return answer != not_implemented
                   ? New<>(std::move(answer))
                   : raise_unsupported_operands(cx, op, left, right, instruction.has(Instruction::variant));
    }
    return instruction.has(Instruction::variant) ? in_place_op(cx, op, left, right) : binary_op(cx, op, left, right);
}

New<> get_slice(Context& cx, Value container, const Value* bounds) {
    SliceBounds part{};
    if (!read_plain_bounds(bounds, part))
        return get_item(cx, container, TRY(make_slice(cx, bounds[0], bounds[1], bounds[2])));
    if (is_exactly<Str>(container)) return slice_str(cx, container.as<Str>(), part);
    if (is_exactly<Tuple>(container)) return slice_tuple(cx, container.as<Tuple>(), part);
    if (is_exactly<List>(container)) return slice_list(cx, container.as<List>(), part);
    if (is_exactly<Bytes>(container) && part.step == 1) {
        const std::string_view all = container.as<Bytes>().view();
        const Size count = part.fit(std::ssize(all));
        return count == std::ssize(all) ? New<>(container) : New<>(make_bytes(cx, all.substr(part.start, count)));
    }
    return get_item(cx, container, TRY(make_slice(cx, bounds[0], bounds[1], bounds[2])));
}

Status set_slice(Context& cx, Value container, const Value* bounds, Value value) {
    if (SliceBounds part{}; is_exactly<List>(container) && read_plain_bounds(bounds, part))
        return assign_list_slice(cx, container.as<List>(), part, value);
    return set_item(cx, container, TRY(make_slice(cx, bounds[0], bounds[1], bounds[2])), value);
}

New<> make_super(Context& cx, Values arguments) {
    Ref<Super> made = TRY(make<Super>(cx));
    if (arguments.empty()) {
        TRY(find_super_arguments(cx, made->after, made->instance));
    } else if (arguments.size() == 2 && is<Type>(arguments[0])) {
        made->after = arguments[0].as<Type>();
        made->instance = arguments[1];
    }
    if (made->instance.unless_none().empty()) return call_unpacked(cx, type_for<Super>, arguments, nullptr);
    made->instance_type = TRY(type_searched_by_super(cx, *made->after, made->instance));
    return made;
}

Status unpack(Context& cx, const Instruction& instruction, Value* r) {
    const Value source = r[instruction.b];
    const bool starred = instruction.op == compile::Op::unpack_starred;
    const Size count = instruction.c, star = starred ? static_cast<Size>(instruction.word) : count;
    constexpr Size few = 16;
    if (const Values all = items_at_hand(source); !starred && all.size() == count && count > 0 && count <= few) {
        // The old values are released last, since a finalizer may change the list.
        std::uint64_t old[few];
        for (Size index = 0; index < count; ++index)
            old[index] = std::exchange(r[instruction.a + index], retained(all[index])).bits();
        for (Size index = 0; index < count; ++index) Value::from_bits(old[index]).release();
        return ok;
    }
    if (!is_iterable(source)) return raise<TypeError>(cx, "cannot unpack non-iterable {} object", type_name(source));
    Vector<Ref<>> items;
    TRY(items.reserve(cx, count + 1));
    const Ref<> iterator = TRY(iterate(cx, source));
    while (items.size() < (starred ? star : count + 1)) {
        Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) break;
        items.push_reserved(std::move(item));
    }
    if (items.size() > count) return raise<ValueError>(cx, "too many values to unpack (expected {})", count);
    Size found = items.size();
    if (starred && found == star) {
        const Ref<List> rest = TRY(to_list(cx, iterator));
        found += rest->size();
        const Size after = smaller(count - star - 1, rest->size());
        items.push_reserved(rest);
        TRY(items.append(cx, rest->items.end() - after, after));
        TRY(rest->items.resize(cx, rest->size() - after));
    }
    if (items.size() < count)
        return raise<ValueError>(cx, "not enough values to unpack (expected {}{}, got {})", starred ? "at least " : "",
                                 starred ? count - 1 : count, found);
    for (Size index = 0; index < count; ++index) std::swap<Value>(r[instruction.a + index], items[index]);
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

New<> format(Context& cx, const Instruction& instruction, const Value* r) {
    Ref<> value = r[instruction.b];
    if (instruction.word != 0)
        value = TRY(instruction.word == 'r'   ? to_repr(cx, value)
                    : instruction.word == 's' ? to_str(cx, value)
                                              : to_ascii(cx, value));
    if (instruction.has(Instruction::variant) && !is<Str>(r[instruction.c]))
        return raise<TypeError>(cx, "Format specifier must be a string");
    return format_value(cx, value, instruction.has(Instruction::variant) ? r[instruction.c].as<Str>() : ""_name);
}

New<> make_function(Context& cx, const Instruction& instruction, Frame& frame) {
    // A function hands on its builtins, and nobody sees the `__module__` of a comprehension.
    auto& code = Value::from_bits(instruction.word).as<Code>();
    const bool is_hidden = code.block->positional == 1 && code.block->variables[0].name[0] == '.';
    Ref<Function> function = TRY((frame.code->block->flags & compile::optimized) == 0
                                     ? py::make_function(cx, code, *frame.globals)
                                     : py::make_function(cx, code, *frame.globals, frame.function->builtins,
                                                         is_hidden ? none : frame.globals->get_name("__name__"_name)));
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

Status prepare_with(Context& cx, const Instruction& instruction, Value* r) {
    const Value manager = r[instruction.b];
    const bool is_async = instruction.has(Instruction::variant);
    Ref<> enter = TRY(find_special(cx, manager, is_async ? "__aenter__"_name : "__enter__"_name));
    Ref<> exit = enter.empty() ? enter : TRY(find_special(cx, manager, is_async ? "__aexit__"_name : "__exit__"_name));
    if (exit.empty()) {
        return raise<TypeError>(cx, "'{}' object does not support the {}context manager protocol{}", type_name(manager),
                                is_async ? "asynchronous " : "",
                                enter.empty() ? ""
                                : is_async    ? " (missed __aexit__ method)"
                                              : " (missed __exit__ method)");
    }
    store(r[instruction.a], exit.leak());
    store(r[instruction.a + 1], enter.leak());
    return ok;
}

// The handler of a `with` finds its exception two registers above `__exit__`.
void run_native_exits(Context& cx, Frame& frame, const compile::Site& site) {
    const ErrorAside aside(cx);
    for (const compile::Site* within = &site; within->handler >= 0;
         within = &frame.code->block->sites[within->handler]) {
        if (within->kept < frame.code->variable_count + 2) continue;
        Value& exit = frame.registers()[within->kept - 2];
        if (!is_exactly<NativeFunction>(exit) || exit.as<NativeFunction>().spec->name != &"__exit__"_name) continue;
        if (call(cx, Ref<>::adopt(take(exit)), none, none, none).failed()) cx.raised.reset();
    }
}

Raised raise_unbound(Context& cx, const Frame& frame, Size variable) {
    const Str& name = (*frame.code->variables)[variable].as<Str>();
    if (frame.code->block->variables[variable].kind == compile::Variable::Kind::free) {
        return raise_name_error(
            cx, type_for<NameError>,
            *TRY(format_str(
                cx, "cannot access free variable '{}' where it is not associated with a value in enclosing scope",
                name)),
            name);
    }
    return raise_name_error(
        cx, type_for<UnboundLocalError>,
        *TRY(format_str(cx, "cannot access local variable '{}' where it is not associated with a value", name)), {});
}

New<Str> describe_callable(Context& cx, Value callable) {
    const Ref<> name = TRY(find_attribute(cx, callable, "__qualname__"_name));
    if (name.empty()) return to_str(cx, callable);
    const Ref<> module = TRY(find_attribute(cx, callable, "__module__"_name));
    if (!is<Str>(module) || module.as<Str>().equals("builtins")) return format_str(cx, "{}()", StrOf{name});
    return format_str(cx, "{}.{}()", StrOf{module}, StrOf{name});
}

Status merge_keywords(Context& cx, Dict& keywords, Value mapping, Value callable) {
    if (!is<Dict>(mapping) && TRY(find_attribute(cx, mapping, "keys"_name)).empty()) {
        return raise<TypeError>(cx, "{} argument after ** must be a mapping, not {}",
                                *TRY(describe_callable(cx, callable)), type_name(mapping));
    }
    Ref<> duplicate;
    TRY(merge_mapping(cx, keywords, mapping, &duplicate));
    return duplicate.empty() ? ok
                             : raise<TypeError>(cx, "{} got multiple values for keyword argument '{}'",
                                                *TRY(describe_callable(cx, callable)), StrOf{duplicate});
}

Result<Frame*> call_unpacked(Context& cx, const Instruction& instruction, Value* r, Value& result) {
    const Value callable = r[instruction.b], spread = r[instruction.b + 1],
                mapping = instruction.has(Instruction::variant) ? r[instruction.b + 2] : Value();
    Ref<Dict> keywords = is_exactly<Dict>(mapping) ? &mapping.as<Dict>() : nullptr;
    if (!mapping.empty() && keywords.empty()) {
        keywords = TRY(make<Dict>(cx));
        TRY(merge_keywords(cx, *keywords, mapping, callable));
    }
    if (!is_iterable(spread))
        return raise<TypeError>(cx, "{} argument after * must be an iterable, not {}",
                                *TRY(describe_callable(cx, callable)), type_name(spread));
    const Ref<Tuple> positional = TRY(to_tuple(cx, spread));
    const BoundMethod* method = is_exactly<BoundMethod>(callable) ? &callable.as<BoundMethod>() : nullptr;
    const Value function = method != nullptr ? Value(method->function) : callable;
    if (!is_exactly<Function>(function)) {
        result = TRY(py::call_unpacked(cx, callable, positional->values(), keywords.get())).leak();
        return nullptr;
    }
    SpreadArguments spread_out;
    TRY(spread_out.fill(cx, positional->values(), keywords.get()));
    return push_call(cx, function.as<Function>(), method != nullptr ? Value(method->self) : Value(), spread_out.args);
}

New<> send(Context& cx, Value iterator, Value sent, bool& finished) {
    if (is_exactly<Generator>(iterator) || is_exactly<Coroutine>(iterator)) {
        New<> value = resume_generator(cx, iterator.as<Generator>(), sent);
        finished = iterator.as<Generator>().state == Generator::State::finished;
        return value;
    }
    if (is_exactly<AsyncStep>(iterator)) return advance_async_step(cx, iterator, sent, finished);
    New<> step = sent.is_none() ? step_iterator(cx, iterator) : call_method(cx, iterator, "send"_name, sent);
    finished = step.failed();
    if (finished) return take_stop_value(cx);
    const Ref<> value = step.take();
    finished = value.empty();
    return value.or_none();
}

}  // namespace skerry::py::slow
