#include "modules/csp/pool/snapshot.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "eval/object/classes/class.hpp"
#include "eval/vm/frames/function.hpp"
#include "modules/csp/crossing/encoder.hpp"
#include "modules/csp/pool/carrier.hpp"

namespace skerry::py {
namespace {

using channels::Message;

// A global, or with no name a cell, and what it held.
struct Variable {
    [[nodiscard]] Value current() const {
        return name.empty() ? Value(holder.as<Cell>().value) : holder.as<Dict>().get_name(*name);
    }

    Ref<> holder;
    Ref<Str> name;
    wire::Witness seen;
};

// The sender's side.
struct Snapshot : Object {
    void visit(Visitor& visit) {
        for (const Variable& variable : variables) {
            visit.trace(variable.holder);
            variable.seen.trace(visit);
        }
    }

    Ref<> carrier;
    std::vector<Variable> variables;
    interp::Instant taken_at = 0;
};

// Whether the receiver imports these globals, and so gets none of them from the sender.
bool are_imported(Context& cx, Dict& globals) {
    Module* const home = wire::importable(cx, globals.get_name("__name__"_name));
    return home != nullptr && &home->dict() == &globals;
}

// Whether a function or class lies where an import could find it.
Result<bool> has_public_place(Context& cx, Value module_name, Str& qualified_name) {
    if (wire::importable(cx, module_name) == nullptr) return false;
    const bool is_nested = TRY(contains(cx, qualified_name, "<"_name));
    return !is_nested;
}

// Finds the variables that a value takes with it when it crosses. Finding too many costs at worst a needless snapshot.
// It runs no Python code, so it may borrow.
class Survey {
public:
    Survey(Context& cx, std::vector<Variable>& found) : cx_(cx), found_(found) {}

    Status run(Value root) {
        add(root);
        while (!pending_.empty()) {
            Object& next = *pending_.back();
            pending_.pop_back();
            TRY(look_into(next));
        }
        return ok;
    }

private:
    void add(Value value) {
        if (!value.is_object() || value.object().immortal()) return;
        Object& object = value.object();
        const bool may_hold_others = object.type->prefix_size != 0;
        if (!may_hold_others) return;
        const bool is_new = object.count == 1 || seen_.insert(&object).second;
        if (is_new) pending_.push_back(&object);
    }

    Status note(Value holder, Str* name) {
        Variable variable{holder, name, {}};
        const Value current = variable.current();
        variable.seen = TRY(wire::Witness::of(cx_, current));
        found_.push_back(std::move(variable));
        add(current);
        return ok;
    }

    Status look_into(Object& object) {
        const Value value = object;
        if (is<Cell>(value)) return note(value, nullptr);
        if (is<Function>(value)) return look_into_function(value.as<Function>());
        if (is<Type>(value)) return look_into_class(value.as<Type>());
        if (is<Module>(value)) return look_into_module(value.as<Module>().dict());
        add_parts(object);
        return ok;
    }

    Status look_into_class(Type& type) {
        const Value module_name = type.dict->get_name("__module__"_name);
        if (TRY(has_public_place(cx_, module_name, qualified_name_of(type)))) return ok;
        add(type.dict);
        add(type.bases);
        return ok;
    }

    Status look_into_module(Dict& globals) {
        if (are_imported(cx_, globals)) return ok;
        for (Size position = 0; const Dict::Entry* entry = globals.next(position);) {
            const bool crosses = is_exactly<Str>(entry->key) && entry->key != "__builtins__"_name;
            if (crosses) TRY(note(globals, &entry->key.as<Str>()));
        }
        return ok;
    }

    void add_parts(Object& object) {
        Visitor visitor([](Object& part, void* own) { static_cast<Survey*>(own)->add(part); }, this);
        visit_object(object, visitor);
    }

    // Its namespaces do not cross whole: only the globals that its code names do.
    Status look_into_function(Function& function) {
        const bool brings_globals = !are_imported(cx_, *function.globals);
        if (!brings_globals && TRY(has_public_place(cx_, function.module, *function.qualified_name))) return ok;
        const std::size_t first_part = pending_.size();
        add_parts(function);
        const auto is_namespace = [&](Value part) { return part == function.globals || part == function.builtins; };
        pending_.erase(std::remove_if(pending_.begin() + first_part, pending_.end(), is_namespace), pending_.end());
        if (!brings_globals) return ok;
        return note_globals(*function.code, *function.globals);
    }

    Status note_globals(Code& outermost, Dict& globals) {
        std::vector<Code*> codes{&outermost};
        while (!codes.empty()) {
            Code& code = *codes.back();
            codes.pop_back();
            TRY(code.load_tables(cx_));
            for (Size index = 0; index < code.names->size; ++index) {
                Str& name = (*code.names)[index].as<Str>();
                const bool is_new = code.block->names[index].is_global && named_.emplace(&globals, &name).second;
                if (is_new) TRY(note(globals, &name));
            }
            for (const Value constant : code.constants->values()) {
                if (is<Code>(constant)) codes.push_back(&constant.as<Code>());
            }
        }
        return ok;
    }

    Context& cx_;
    std::vector<Variable>& found_;
    std::vector<Object*> pending_;
    std::unordered_set<const Object*> seen_;
    std::set<std::pair<const Dict*, const Str*>> named_;
};

// The survey comes first, so that what another task rebinds during the encoding counts as changed.
New<> take_snapshot(Context& cx, Type& /*type*/, Value value, bool shares_memory) {
    Ref<Snapshot> made = TRY(make<Snapshot>(cx));
    std::vector<Variable> variables;
    TRY(Survey(cx, variables).run(value));
    made->variables = std::move(variables);
    Message message = TRY(encode_message(cx, value, "function", shares_memory ? Audience::borrower : Audience::any));
    made->taken_at = interp::real_now();
    made->carrier = TRY(make_carrier(cx, std::make_shared<Message>(std::move(message))));
    return made;
}

// A global that was rebound, sent, and then given its old value back has changed too, for whoever received it.
bool has_changed(Context& cx, const Variable& variable, interp::Instant since) {
    if (!variable.seen.saw(variable.current())) return true;
    if (variable.name.empty()) return false;
    const auto& bindings = wire::Registry::of(cx).entry_for(variable.holder).bindings;
    const auto sent = bindings.find(variable.name.get());
    return sent != bindings.end() && sent->second.time > since;
}

bool is_current(Context& cx, Snapshot& self) {
    const auto is_stale = [&](const Variable& variable) { return has_changed(cx, variable, self.taken_at); };
    return std::ranges::none_of(self.variables, is_stale);
}

// The receiver's side. A copy is dropped, when the next is made, once nobody has its snapshot any longer.
struct Copies {
    std::map<std::weak_ptr<Message>, Ref<>, std::owner_less<>> by_source;
};

// Releasing a copy may run any code, so that waits until the table is in order.
void drop_orphans(Copies& copies) {
    std::vector<Ref<>> doomed;
    for (auto next = copies.by_source.begin(); next != copies.by_source.end();) {
        const auto place = next++;
        if (!place->first.expired()) continue;
        doomed.push_back(place->second);
        copies.by_source.erase(place);
    }
}

void define_snapshot(TypeBuilder& type) {
    type.constructor("(value, shares_memory, /)", take_snapshot);
    type.method("is_current()\nFalse once a global or a variable of a closure in it has been rebound.", is_current);
    type.property("carrier", [](Context&, Snapshot& self) { return self.carrier; });
}

void define_module(ModuleBuilder& module) {
    module.add_type<Snapshot>();
    module.function("open_snapshot(carrier, /)\nAny other value is given back as it is.", open_snapshot);
}

const BuiltinType<Snapshot> snapshot_type{"_pools.Snapshot", define_snapshot};
const BuiltinModule pools_module{"_pools", define_module};

}  // namespace

New<> open_snapshot(Context& cx, Value carrier) {
    const std::shared_ptr<Message> source = cargo_of<Message>(carrier);
    if (source == nullptr) return carrier;
    auto& copies = cx.interpreter.state<Copies>();
    if (const auto known = copies.by_source.find(source); known != copies.by_source.end()) return known->second;
    drop_orphans(copies);
    Ref<> value = TRY(decode_message(cx, *source));
    copies.by_source.emplace(source, value);
    return value;
}

}  // namespace skerry::py
