// `_thread._local`. It has a dict for each task, which becomes its instance dict at each access.
#include "modules/thread/thread_local.hpp"

#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

struct Local : Object {
    void visit(Visitor& visit) { visit(dicts, arguments, keywords); }

    Ref<Dict> dicts;  // by the task's identity
    Ref<Tuple> arguments;
    Ref<Dict> keywords;
};

Value key_of_task(Context& cx) { return Value::small(static_cast<Size>(PythonTask::of(cx).identity)); }

void drop_dict(Local& local, Value key) {
    if (local.dicts.empty()) return;
    Context& cx = *interpreter_of(local).current;
    const Ref<> removed = local.dicts->remove(cx, key).take();
    if (is<Dict>(removed) && attribute_word(local) == &removed.object()) release_attributes(local);
}

// The locals in which a task has a dict.
class UsedLocals {
public:
    ~UsedLocals() { drop_dicts(); }

    Status add(Context& cx, Local& local) {
        key_ = key_of_task(cx);
        if (references_.size() == references_.capacity()) {
            remove_dead();
            // As many must be added before the next sweep as have survived this one, so the work is linear.
            TRY(references_.reserve(cx, 2 * references_.size()));
        }
        Ref<WeakReference> reference = TRY(make_weak_reference(cx, local));
        return references_.push(cx, std::move(reference));
    }

    // A finalizer that runs meanwhile may use further locals.
    void drop_dicts() {
        while (!references_.empty()) {
            const Ref<> local = references_.pop()->get();
            if (!local.empty()) drop_dict(local.as<Local>(), key_);
        }
    }

private:
    void remove_dead() {
        for (Size index = references_.size() - 1; index >= 0; --index) {
            if (!references_[index]->get().empty()) continue;
            std::swap(references_[index], references_.back());
            references_.pop();
        }
    }

    Value key_;
    Vector<Ref<WeakReference>> references_;
};

bool has_initializer(const Type& type) { return type.init_function != type_for<Object>.init_function; }

Status initialize(Context& cx, Local& self) {
    const Ref<> initializer = TRY(bind_found(cx, self.type->init_function, self, *self.type));
    TRY(call_unpacked(cx, initializer, self.arguments->values(), self.keywords.get()));
    return ok;
}

// Makes the running task's dict the instance's. At a task's first access that dict is new, and `__init__` runs again.
// It is listed before then, so that `__init__` finds it and does not recurse.
Status switch_dict(Context& cx, Local& self, bool initializes) {
    const Value key = key_of_task(cx);
    const Ref<> known = TRY(self.dicts->get(cx, key));
    if (!known.empty()) {
        replace_instance_dict(self, known.as<Dict>());
        return ok;
    }
    const Ref<Dict> fresh = TRY(make<Dict>(cx));
    TRY(cx.state<UsedLocals>().add(cx, self));
    TRY(self.dicts->set(cx, key, fresh));
    if (initializes && has_initializer(*self.type) && initialize(cx, self).failed()) {
        const ErrorAside aside(cx);
        drop_dict(self, key);
        return Raised{};
    }
    replace_instance_dict(self, *fresh);
    return ok;
}

New<> create(Context& cx, Type& kind, Values arguments, Keywords keywords) {
    const bool has_arguments = !arguments.empty() || keywords.dict != nullptr;
    if (has_arguments && !has_initializer(kind)) {
        return raise<TypeError>(cx, "Initialization arguments are not supported");
    }
    Ref<Local> made = TRY(make_as<Local>(cx, kind));
    made->dicts = TRY(make<Dict>(cx));
    made->arguments = TRY(tuple_from(cx, arguments));
    made->keywords = keywords.dict;
    TRY(switch_dict(cx, *made, false));
    return made;
}

New<> get_local_attribute(Context& cx, Value self, Str& name) {
    TRY(switch_dict(cx, self.as<Local>(), true));
    return generic_get_attribute(cx, self, name);
}

Status set_local_attribute(Context& cx, Value self, Str& name, Value value) {
    TRY(switch_dict(cx, self.as<Local>(), true));
    return generic_set_attribute(cx, self, name, value);
}

// Another interpreter gets what another thread would: nothing but what `__init__` sets.
New<> remake(Context& cx, Local& self) {
    if (self.keywords.empty()) return pack(cx, self.type, self.arguments);
    const Ref<> partial = TRY(import_attribute(cx, "_functools", "partial"));
    const Value kind = self.type;
    return pack(cx, call_unpacked(cx, partial, {&kind, 1}, self.keywords.get()), self.arguments);
}

void define_local(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::subclassable | Type::has_dict);
    type.property("__dict__", get_instance_dict);
    type.constructor("(*args, **kwargs)", create);
    type.method("_remake_for_crossing()", remake);
    type.slots.get_attribute = get_local_attribute;
    type.slots.set_attribute = set_local_attribute;
}

const BuiltinType<Local> local_type{"_thread._local", define_local};
const BuiltinModule thread_module{"_thread", [](ModuleBuilder& module) { module.add_type<Local>(); }};

}  // namespace

void forget_thread_locals(Context& cx) {
    if (auto* used = cx.attachments.find<UsedLocals>()) used->drop_dicts();
}

}  // namespace skerry::py
