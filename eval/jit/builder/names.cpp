// Globals and attributes. What the inline caches would test at each use is a guard here, and is known from then on.
#include <algorithm>

#include "eval/jit/builder/builder.hpp"
#include "eval/vm/dispatch/caches.hpp"

namespace skerry::py::jit {
namespace {

using compile::Op;

// Whether its key is a type's version with a shape.
bool is_keyed_by_shape(const Target& target) {
    switch (target.op) {
        case Op::get_shaped:
        case Op::get_member:
        case Op::get_tuple_field:
        case Op::get_from_dict:
        case Op::get_from_class:
        case Op::get_method_of_class:
        case Op::get_method_shaped:
        case Op::get_method_of_own_type:
        case Op::set_shaped:
        case Op::set_new_shaped:
        case Op::set_member: return true;
        case Op::get_property: return target.serial != 0;
        default: return false;
    }
}

bool is_of_module(const Target& target) {
    return target.op == Op::get_from_module || target.op == Op::get_method_from_module;
}
bool is_of_type(const Target& target) { return target.op == Op::get_of_type || target.op == Op::get_method_of_type; }

constexpr std::uint64_t version_in(std::uint64_t key) { return key & ~(version_step - 1); }
constexpr std::uint64_t shape_in(std::uint64_t key) { return key & (version_step - 1); }

}  // namespace

// Globals.

// Two names are never one place. The choice of bit does not use the name's hash, which differs from run to run.
Field Builder::named_value(std::int32_t offset, const Str& name) const {
    Size mixed = 0;
    for (Size index = 0; index < name.length; ++index) mixed = (mixed * 5 + name[index]) % 16;
    return field::value(offset, kind::value, Aliases{1} << (16 + mixed));
}

// Gives the address of its value.
Node* Builder::find_global(std::uint64_t name, bool is_builtin) {
    const NameSlots& names = scope_->profile.names;
    Node* const table = address(&names);
    Node* const globals =
        is_inlined() ? load(function_in_progress(), field::function_globals) : load(frame_, field::frame_globals);
    const auto noted = [&](std::size_t offset) { return load(table, field::raw(offset)); };
    guard_field(globals, field::keys_version, noted(offsetof(NameSlots, globals_version)), ExitReason::stale_names);
    if (is_builtin) {
        Node* const builtins = noted(offsetof(NameSlots, builtins));
        guard_field(function_in_progress(), field::function_builtins, builtins, ExitReason::stale_names);
        guard_field(builtins, field::keys_version, noted(offsetof(NameSlots, builtins_version)),
                    ExitReason::stale_names);
    }
    const std::vector<Value*>& slots = is_builtin ? names.in_builtins : names.in_globals;
    Node* const found = load(address(slots.data()), field::raw(name * sizeof(Value*)));
    guard({Condition::not_equal, found, integer(0)});
    return found;
}

// For a load_global that follows the instruction in progress, with nothing between that has an effect. Null if it is
// not a plain one.
Node* Builder::read_global_early(int index) {
    const Instruction& at = scope_->block.instructions[index];
    Instruction& own = scope_->profile.code.instructions[index];
    if (at.op != Op::load_global || Cache::of(&own).key == Cache::never_filled || own.word != 0) return nullptr;
    const auto& name = (*scope_->profile.code.names)[static_cast<Size>(at.word)].as<Str>();
    return load(find_global(at.word, false), named_value(0, name));
}

bool Builder::build_global(bool stores) {
    if (Cache::of(&live()).key == Cache::never_filled) return false;
    if (now().op == Op::load_name || now().op == Op::store_name) {
        if (seen().c != kind::empty) return false;
        guard(is(peek(0), Value()));
    }
    const Field place = named_value(0, (*scope_->profile.code.names)[static_cast<Size>(now().word)].as<Str>());
    Node* const found = find_global(now().word, !stores && live().word != 0);
    if (stores) {
        overwrite(found, place, nullptr, now().a, now().has(Instruction::consumes_a));
    } else {
        put(now().a, {load(found, place), Hold::borrowed});
    }
    go_on();
    return true;
}

// Attributes.

// For what a class holds, once its version has been checked.
Node* Builder::sighted(const Sighting& sighting) {
    return unseen_constant(sighting.value, sighting.kinds, sighting.is_immortal, true);
}

void Builder::expect_key(Node* object, const Target& target) {
    if (is_within(target.receiver, kind::without_attributes)) {
        expect(object, target.receiver);
        return;
    }
    Node* const type = load(expect(object, kind::object), field::type);
    guard_field(type, field::version, integer(static_cast<std::int64_t>(version_in(target.key))));
    guard_field(object, field::shape, integer(static_cast<std::int64_t>(shape_in(target.key))));
}

void Builder::expect_class(Node* type, std::uint64_t version) {
    Node* const metaclass = load(expect(type, kind::object), field::type);
    guard_field(metaclass, field::family, integer(static_cast<int>(Family::type)));
    guard_field(type, field::version, integer(static_cast<std::int64_t>(version)));
}

bool Builder::build_attribute() {
    Node* const object = peek(now().op == Op::set_attribute ? now().a : now().b);
    std::vector<Target> targets = seen().targets;
    if (seen().has(Feedback::many_targets)) return build_shared_attribute(object);
    std::erase_if(targets, [&](const Target& target) { return !may_be(likely(object, kind::any), target.receiver); });
    if (targets.empty()) return false;
    if (targets.size() == 1) {
        const Target& only = targets[0];
        if (is_of_module(only)) {
            guard({Condition::has_type, box(object), constant(type_for<Module>)});
            guard_field(load(object, field::attribute_word), field::keys_version,
                        integer(static_cast<std::int64_t>(only.key)));
        } else if (is_of_type(only)) {
            expect_class(object, only.key);
        } else if (is_keyed_by_shape(only)) {
            expect_key(object, only);
        } else {
            return false;
        }
        if (is_live()) build_target(object, only);
        return true;
    }
    const auto is_of_object = [](const Target& target) {
        return is_keyed_by_shape(target) && may_be(target.receiver, kind::object);
    };
    if (!std::ranges::all_of(targets, is_of_object)) return false;
    Node* const type = load(expect(object, kind::object), field::type);
    Node* const key = compute(Operation::bit_or, load(type, field::version), load(object, field::shape));
    for (const Target& target : targets) {
        Path others = fork({Condition::equal, key, integer(static_cast<std::int64_t>(target.key))});
        if (is_live()) build_target(object, target);
        resume(std::move(others));
    }
    end_with_exit(ExitReason::wrong_guess);
    return true;
}

bool Builder::build_shared_attribute(Node* object) {
    const Kinds kinds = now().op == Op::set_attribute ? seen().a : seen().b;
    if (seen().has(Feedback::unusual) || !is_only(kinds, kind::object) || seen().failures > 1) return false;
    auto& entries = root_.engine.attributes.entries;
    if (entries == nullptr)
        entries = std::make_unique<helper::AttributeCache::Entry[]>(1 << helper::AttributeCache::index_bits);
    Inputs arguments{context_, address(entries.get()), address(&live()), expect(object, kind::object)};
    if (now().op == Op::set_attribute) {
        Node* const place = call(helper::find_place, 0, std::move(arguments));
        guard({Condition::not_equal, place, integer(0)});
        overwrite(place, field::value(0, kind::value, alias::attributes), nullptr, now().b,
                  now().has(Instruction::consumes_b));
        consume();
        go_on();
        return true;
    }
    Node* const found = call(helper::find_attribute, kind::any, std::move(arguments));
    guard(!is(found, Value()));
    if (now().op == Op::get_method) {
        finish_method(found, object);
    } else {
        finish(found);
    }
    return true;
}

// The target's key has been checked.
void Builder::build_target(Node* object, const Target& target) {
    if (now().op == Op::set_attribute) {
        write_attribute(object, target);
    } else if (now().op == Op::get_method) {
        build_method(object, target);
    } else if (target.op != Op::get_property) {
        finish(read_attribute(object, target));
    } else if (Profile* const getter = callee_of(target)) {
        Node* const function = load(sighted(target.found), field::value(offsetof(Property, getter), kind::any));
        expect_code(function, target);
        call_python({getter, {function}, {{nullptr, now().b, now().has(Instruction::consumes_b)}}});
    } else {
        perform();
    }
}

Node* Builder::read_attribute(Node* object, const Target& target) {
    const auto& name = Value::from_bits(live().word).as<Str>();
    const auto position = static_cast<std::int64_t>(target.data);
    switch (target.op) {
        case Op::get_shaped:
        case Op::get_method_shaped: return load(load(object, field::attribute_word), field::shaped(target.index));
        case Op::get_member: {
            Node* const member = load(object, field::member(target.index));
            guard(!is(member, Value()));
            return member;
        }
        case Op::get_tuple_field:
            guard({Condition::below, integer(position), load(object, field::tuple_size)});
            return load(object, field::tuple_item(), integer(position));
        case Op::get_from_dict: {
            Node* const dict = load(object, field::attribute_word);
            guard({Condition::below, integer(position), load(dict, field::dict_used)});
            Node* const entry =
                compute(Operation::add, load(dict, field::dict_entries), integer(position * Size{sizeof(Dict::Entry)}));
            guard_field(entry, field::raw(offsetof(Dict::Entry, key), alias::keys), address(&name));
            return load(entry, named_value(offsetof(Dict::Entry, value), name));
        }
        case Op::get_from_module:
        case Op::get_method_from_module: return load(integer(position), named_value(0, name));
        default: break;
    }
    Node* const found = sighted(target.found);
    // The class of what was found may have gained a `__get__` since.
    if (target.op == Op::get_of_type && target.found.kinds == kind::other && target.found.type == nullptr)
        guard_field(load(found, field::type), field::descriptor_slot, integer(0));
    return found;
}

// `self` is null for a callable that takes none.
void Builder::finish_method(Node* callable, Node* self) {
    const Instruction& at = now();
    Slot first_argument{self != nullptr ? self : constant(Value()), Hold::borrowed};
    if (self == peek(at.b)) {
        narrow(self);
        first_argument = claim(at.b, at.a == at.b);
    }
    put(at.a + 1, first_argument);
    put(at.a, {callable, Hold::borrowed});
    go_on();
}

void Builder::build_method(Node* object, const Target& target) {
    if (target.op == Op::get_method_of_class) {
        finish_method(sighted(target.found), peek(now().b));
        return;
    }
    const bool is_class_method = target.found.type == &type_for<ClassMethod>;
    if (!is_class_method && target.found.type != &type_for<StaticMethod>) {
        finish_method(read_attribute(object, target), nullptr);
        return;
    }
    // The two have one layout.
    Node* const callable = load(sighted(target.found), field::value(offsetof(StaticMethod, callable), kind::any));
    guard(is_class_method ? has_kind(callable, kind::function) : !is(callable, Value()));
    Node* const type = target.op == Op::get_method_of_type ? object : load(object, field::type);
    finish_method(callable, is_class_method ? type : nullptr);
}

void Builder::write_attribute(Node* object, const Target& target) {
    const bool takes_value = now().has(Instruction::consumes_b);
    if (target.op == Op::set_member) {
        overwrite(object, field::member(target.index), nullptr, now().b, takes_value);
    } else if (target.op == Op::set_shaped) {
        overwrite(load(object, field::attribute_word), field::shaped(target.index), nullptr, now().b, takes_value);
    } else {
        Node* const values = load(object, field::attribute_word);
        if (target.index == 0) guard({Condition::not_equal, values, integer(0)});
        guard({Condition::greater, load(values, field::attribute_capacity), integer(target.index)});
        narrow(peek(now().b));
        // The place was empty, so nothing has been read from it.
        Node* const value = keep(claim(now().b, takes_value));
        initialize(values, field::shaped(target.index), value);
        note_contents(values, field::shaped(target.index), value);
        store(object, field::shape, integer(static_cast<std::int64_t>(target.data)));
    }
    consume();
    go_on();
}

}  // namespace skerry::py::jit
