#include "eval/jit/feedback.hpp"

#include <algorithm>
#include <optional>

#include "eval/jit/engine.hpp"
#include "eval/jit/runtime/helpers.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/protocols/iterator_adapters.hpp"
#include "eval/object/tables/plain_keys.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::jit {
namespace {

using compile::Access;
using compile::Instruction;
using compile::Op;
using Way = Target::Way;
using Wide = __int128;

std::optional<Wide> as_word(Value integer) {
    const IntView view(integer);
    if (view.size > 1 || view.limb(0) > INT64_MAX) return std::nullopt;
    return view.negative ? -Wide{view.limb(0)} : Wide{view.limb(0)};
}

bool is_natural(Value value) {
    if (value.is_small()) return value.as_small() >= 0;
    return is_exactly<Int>(value) && value.as<BoxedInt>().signed_size == 1;
}

// Near enough to tell its size.
Wide outcome_of(BinaryOp op, Wide left, Wide right) {
    constexpr int longest_shift = 63;
    switch (op) {
        case BinaryOp::add: return left + right;
        case BinaryOp::subtract: return left - right;
        case BinaryOp::multiply: return left * right;
        case BinaryOp::power: return left * left;
        case BinaryOp::floor_divide: return right > 0 ? left / right : 0;
        case BinaryOp::remainder: return right > 0 ? left % right : 0;
        case BinaryOp::shift_left: return left * (Wide{1} << std::clamp<Wide>(right, 0, longest_shift));
        case BinaryOp::shift_right: return left >> std::clamp<Wide>(right, 0, longest_shift);
        case BinaryOp::bit_and: return left & right;
        case BinaryOp::bit_or: return left | right;
        case BinaryOp::bit_xor: return left ^ right;
        default: return 0;
    }
}

class Recorder {
public:
    Recorder(Context& cx, Engine& engine, const Instruction& instruction, Feedback& feedback)
        : cx_(cx), engine_(engine), instruction_(instruction), feedback_(feedback), registers_(cx.frame->registers()) {}

    void record() {
        const compile::OpcodeInfo& info = compile::info_of(instruction_.op);
        const Op op = info.general;
        note(Feedback::has_run);
        if (op == Op::call || op == Op::call_method || op == Op::call_keywords) {
            record_call(op);
            return;
        }
        const Value a = operand(info.a, instruction_.a, feedback_.a);
        const Value b = operand(info.b, instruction_.b, feedback_.b);
        Value c = operand(info.c, instruction_.c, feedback_.c);
        if (info.payload == compile::Payload::constant) c = Value::from_bits(instruction_.word);
        if (info.payload == compile::Payload::branch_and_number) c = Value::small(instruction_.branch.number);
        if (is_arithmetic(op)) record_arithmetic(operator_of(op), b, c);
        if (is_comparing_jump(op) || op == Op::compare) note_if(plain_equal(b, c) == Answer::unsure, Feedback::unusual);
        switch (op) {
            case Op::load_name:
            case Op::store_name: feedback_.c |= kind_of(registers_[0]); break;
            case Op::get_attribute:
            case Op::get_method: record_attribute(b); break;
            case Op::set_attribute: record_attribute(a); break;
            case Op::get_item:
            case Op::get_item_constant:
                record_subscript(b, c);
                record_special_method(b, "__getitem__"_name);
                note_if(is_exactly<Dict>(b) && helper::find_value(&cx_, &b.as<Dict>(), c).empty(), Feedback::unusual);
                break;
            case Op::set_item:
                if (const Value* const old = list_slot(a, b)) note_if(old->is_object(), Feedback::replaces_object);
                [[fallthrough]];
            case Op::set_add: record_subscript(a, b); break;
            case Op::jump_in: note_if(helper::contains(&cx_, c, b) == helper::unsure, Feedback::unusual); break;
            case Op::jump_if:
                note_if(kind_of(b) == kind::other && quick_truth(b) != Truth::yes, Feedback::unusual);
                break;
            case Op::yield: note_if(cx_.frame->caller == Frame::Caller::delegate, Feedback::meets_interpreter); break;
            case Op::for_next: record_iterator(b); break;
            default: break;
        }
    }

private:
    void note(Feedback::Sign sign) { feedback_.signs |= sign; }
    void note_if(bool applies, Feedback::Sign sign) {
        if (applies) note(sign);
    }

    Value operand(compile::Role role, compile::Register reg, Kinds& kinds) {
        const bool is_read =
            role.access == Access::borrow || role.access == Access::read || role.access == Access::advance;
        if (!is_read || role.extent != compile::Extent::one) return {};
        kinds |= kind_of(registers_[reg]);
        return registers_[reg];
    }

    void add(const Target& target) {
        const auto is_same = [&](const Target& known) {
            return known.way == target.way && known.key == target.key && known.serial == target.serial;
        };
        std::vector<Target>& targets = feedback_.targets;
        if (const auto known = std::ranges::find_if(targets, is_same); known != targets.end()) {
            *known = target;
        } else if (targets.size() < Feedback::most_targets) {
            targets.push_back(target);
        } else {
            note(Feedback::many_targets);
        }
    }

    // Zero unless it is a Python function whose code has a profile.
    std::uint32_t serial_of(Value function) {
        if (!is_exactly<Function>(function)) return 0;
        Code& code = *function.as<Function>().code;
        return engine_.profile_of(cx_, code) != nullptr ? code.serial : 0;
    }

    void record_arithmetic(BinaryOp op, Value left, Value right) {
        note_if(!is_natural(left), Feedback::unnatural_left);
        note_if(!is_natural(right), Feedback::unnatural_right);
        if (!is_within(kind_of(left) | kind_of(right), kind::integer | kind::boolean)) {
            if (kind_of(left) == kind::other) record_operator(op, left, right);
            return;
        }
        const std::optional<Wide> first = as_word(left);
        const std::optional<Wide> second = as_word(right);
        if (!first || !second) {
            const bool is_cut_small =
                (op == BinaryOp::bit_and || op == BinaryOp::remainder) && right.is_small() && right.as_small() > 0;
            note(is_cut_small ? Feedback::huge_operand : Feedback::huge_result);
            note_if(!helper::is_quick_operation(op, left, right), Feedback::unusual);
            return;
        }
        const bool divides = op == BinaryOp::floor_divide || op == BinaryOp::remainder;
        const bool shifts = op == BinaryOp::shift_left || op == BinaryOp::shift_right;
        constexpr int longest_shift = 62;
        note_if((divides && *second <= 0) || (shifts && (*second < 0 || *second > longest_shift)),
                Feedback::huge_result);
        const Wide outcome = outcome_of(op, *first, *second);
        note_if(outcome < Value::smallest_small || outcome > Value::largest_small, Feedback::wide_result);
        note_if(outcome < INT64_MIN || outcome > INT64_MAX, Feedback::huge_result);
    }

    void record_operator(BinaryOp op, Value left, Value right) {
        const Str* const name = slow::sole_operator_method(op, left, right);
        if (name != nullptr) record_special_method(left, *name);
        note_if(name == nullptr, Feedback::unusual);
    }

    void record_special_method(Value self, const Str& name) {
        if (kind_of(self) != kind::other || helper::has_quiet_items(*self.object().type)) return;
        const Type& type = *self.object().type;
        const Value method = type.has(Type::is_class) ? type.lookup(cx_, name) : Value();
        const std::uint32_t serial = serial_of(method);
        note_if(serial == 0, Feedback::unusual);
        if (serial != 0)
            add({.way = Way::special_method, .serial = serial, .key = type.version, .found = Sighting(method)});
    }

    void record_subscript(Value container, Value key) {
        if (is_exactly<Dict>(container) || is_exactly<Set>(container)) {
            note_if(helper::contains(&cx_, container, key) == helper::unsure, Feedback::unusual);
            return;
        }
        if (kind_of(container) == kind::other && helper::has_quiet_items(*container.object().type)) {
            const Type& type = *container.object().type;
            add({.way = Way::native, .key = type.version, .found = Sighting(type)});
        } else if (kind_of(container) == kind::other && instruction_.op == Op::set_item) {
            note(Feedback::unusual);
        }
        note_if(key.is_small() && key.as_small() < 0, Feedback::negative_index);
        note_if(is_exactly<Str>(container) && container.as<Str>().width != 1, Feedback::unusual);
    }

    void record_super_method(const Super& super) {
        const bool is_of_instance = !super.instance_type.empty() && super.instance.is_object() &&
                                    super.instance.object().type == super.instance_type.get() &&
                                    !is<Type>(super.instance);
        const auto& name = Value::from_bits(instruction_.word).as<Str>();
        const Value found = is_of_instance ? lookup_after(cx_, *super.instance_type, *super.after, name) : Value();
        if (found.empty() || !type_of(found).has(Type::binds_as_method)) {
            note(Feedback::many_targets);
        } else {
            add({.way = Way::super_method,
                 .key = super.instance_type->version,
                 .data = super.after->version,
                 .found = Sighting(found)});
        }
        note(Feedback::unusual);
    }

    void record_attribute(Value object) {
        if (is_exactly<Super>(object) && instruction_.op == Op::get_method) {
            record_super_method(object.as<Super>());
            return;
        }
        const std::uint64_t key = Cache::key_for(object);
        if (std::ranges::count(feedback_.targets, key, &Target::key) != 0) return;
        const Resolution resolved = resolve_attribute(cx_, instruction_, object);
        Target target{.op = resolved.op, .index = resolved.index, .receiver = kind_of(object), .key = key};
        if (resolved.cache.key != Cache::never_filled) target.key = resolved.cache.key;
        target.data = resolved.cache.data;
        note_if(!helper::is_shared_form(resolved.op), Feedback::unusual);
        switch (resolved.op) {
            case Op::get_from_module:
            case Op::get_method_from_module:
                // A module that has gained a name will not be seen with its old version again.
                std::erase_if(feedback_.targets, [&](const Target& old) { return old.op == target.op; });
                break;
            case Op::get_property:
                target.serial = serial_of(resolved.cache.value().as<Property>().getter);
                [[fallthrough]];
            case Op::get_from_class:
            case Op::get_of_type:
            case Op::get_method_of_class:
            case Op::get_method_of_type:
            case Op::get_method_of_own_type: target.found = Sighting(resolved.cache.value()); break;
            default: break;
        }
        add(target);
    }

    void note_callee(Code& code) {
        const Profile* const profile = engine_.profile_of(cx_, code);
        note_if(profile == nullptr || profile->waits_for_others, Feedback::meets_interpreter);
    }

    void record_iterator(Value iterator) {
        if (is_exactly<Generator>(iterator)) note_callee(*iterator.as<Generator>().code);
        if (kind_of(iterator) != kind::other) return;
        const Type& type = *iterator.object().type;
        note_if(!type.immortal(), Feedback::unusual);
        if (type.immortal()) add({.way = Way::native, .key = type.version, .found = Sighting(type)});
        if (&type == &type_for<Enumerate>) feedback_.a |= kind_of(iterator.as<Enumerate>().source);
        if (&type != &type_for<Zip>) return;
        const Tuple& sources = *iterator.as<Zip>().sources;
        note_if(sources.size != 2, Feedback::unusual);
        if (sources.size != 2) return;
        feedback_.a |= kind_of(sources[0]);
        feedback_.c |= kind_of(sources[1]);
    }

    void record_call(Op op) {
        const Value* const callable = registers_ + instruction_.b;
        const bool follows_method =
            op == Op::call_method || (op == Op::call_keywords && instruction_.has(Instruction::variant));
        const bool has_self = follows_method && !callable[1].empty();
        const Values arguments(callable + (follows_method && !has_self ? 2 : 1), instruction_.c + (has_self ? 1 : 0));
        note(has_self ? Feedback::with_self : Feedback::without_self);
        feedback_.b |= kind_of(*callable);
        if (!arguments.empty()) feedback_.a |= kind_of(arguments[0]);
        if (arguments.size() > 1) feedback_.c |= kind_of(arguments[1]);
        record_callee(*callable, arguments);
    }

    void record_callee(Value callable, Values arguments) {
        Target target;
        if (is_exactly<Function>(callable)) {
            target = {.way = Way::function, .serial = serial_of(callable)};
            if (target.serial != 0) note_callee(*callable.as<Function>().code);
        } else if (is_exactly<BoundMethod>(callable)) {
            target = {.way = Way::bound_method, .serial = serial_of(callable.as<BoundMethod>().function)};
        } else if (is<Type>(callable) && is_plain_class(callable)) {
            const auto& type = callable.as<Type>();
            const Sighting initializer(type.init_function);
            target = {.way = Way::plain_class,
                      .serial = serial_of(initializer.value),
                      .key = type.version,
                      .found = initializer};
        } else if (callable.is_object() && callable.object().immortal()) {
            record_native_call(callable, arguments);
            return;
        }
        if (target.serial != 0) add(target);
        note_if(target.serial == 0, Feedback::many_targets);
    }

    void record_native_call(Value callable, Values arguments) {
        add({.way = Way::native, .key = callable.bits(), .found = Sighting(callable)});
        if (is_exactly<NativeMethod>(callable) && !arguments.empty()) {
            const NativeSpec& method = *callable.as<NativeMethod>().spec;
            if (const char* const parameters = helper::quiet_parameters(method)) {
                const bool is_own = &type_of(arguments[0]) == method.owner;
                note_if(!is_own || !helper::is_quiet_call(parameters, arguments[0], arguments.after(1)),
                        Feedback::unusual);
            }
        }
        if (arguments.size() < 2) return;
        const bool is_table = may_be(kind_of(arguments[0]), kind::dict | kind::set);
        if (is_exactly<NativeMethod>(callable) && is_table) record_subscript(arguments[0], arguments[1]);
        const bool asks_type = is_exactly<NativeFunction>(callable) &&
                               callable.as<NativeFunction>().spec->shortcut == NativeSpec::Shortcut::is_instance;
        if (asks_type)
            note_if(helper::is_instance(&cx_, arguments[0], arguments[1]) == helper::unsure, Feedback::unusual);
    }

    Context& cx_;
    Engine& engine_;
    const Instruction& instruction_;
    Feedback& feedback_;
    const Value* const registers_;
};

}  // namespace

Sighting::Sighting(Value seen) : value(seen), kinds(kind_of(seen)) {
    if (!seen.is_object()) return;
    is_immortal = seen.object().immortal();
    if (seen.object().type->immortal()) type = seen.object().type;
}

void record(Context& cx, Engine& engine, const Instruction& instruction, Feedback& feedback) {
    Recorder(cx, engine, instruction, feedback).record();
}

}  // namespace skerry::py::jit
