// The life of a class: its layout, its MRO, its place among its relatives, and its end.
#include "eval/object/binding/publication.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/closure.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct AllClasses {
    Type* newest = nullptr;
};

void leave_parents(Type& type) {
    ClassData& data = *type.class_data;
    for (Size index = 0; index < data.parents.size(); ++index) {
        if (ClassData* parent = data.parents[index]->class_data) parent->subclasses.remove(data.places[index]);
    }
    data.places.clear();
    data.parents.clear();
}

// Also leaves any former ones.
Status join_parents(Context& cx, Type& type) {
    ClassData& data = *type.class_data;
    // Letting go of a parent may run a finalizer that assigns `__bases__` again.
    while (data.parents.size() > 0) leave_parents(type);
    TRY(data.parents.reserve(cx, type.bases->size));
    TRY(data.places.reserve(cx, type.bases->size));
    for (const Value base : type.bases->values()) {
        data.parents.push_reserved(base.as<Type>());
        data.places.push_reserved({&type, {}});
        if (ClassData* parent = base.as<Type>().class_data) parent->subclasses.insert(data.places.back());
    }
    return ok;
}

template <class T>
void replace_owned(T*& field, T& value) {
    Value(value).retain();
    Value(std::exchange(field, &value)).release();
}

// The least derived type with the same struct and members.
const Type& solid_base(const Type& type) {
    const Type* solid = &type;
    while (solid->base != nullptr && solid->base->instance_size == solid->instance_size &&
           solid->base->member_count == solid->member_count && solid->base->destruct == solid->destruct) {
        solid = solid->base;
    }
    return *solid;
}

Result<Type*> choose_base(Context& cx, const Tuple& bases) {
    Type* best = nullptr;
    for (const Value candidate : bases.values()) {
        Type* base = cast<Type>(candidate);
        if (base == nullptr) return raise<TypeError>(cx, "bases must be types");
        if (!base->has(Type::subclassable))
            return raise<TypeError>(cx, "type '{}' is not an acceptable base type", *base);
        if (best != nullptr && solid_base(*best).is_subtype_of(solid_base(*base))) continue;
        if (best != nullptr && !solid_base(*base).is_subtype_of(solid_base(*best))) {
            return raise<TypeError>(cx, "multiple bases have instance lay-out conflict");
        }
        best = base;
    }
    return best;
}

Status compute_mro(Context& cx, Type& type) {
    const bool custom = type.type != &type_for<Type>;
    const Ref<> order =
        TRY(custom ? call_found(cx, type.type->lookup(cx, "mro"_name), type) : New<>(linearize(cx, type)));
    const Ref<Tuple> mro = TRY(to_tuple(cx, order));
    if (mro->size == 0) return raise<TypeError>(cx, "type MRO must not be empty");
    for (const Value entry : custom ? mro->values() : Values()) {
        if (!is<Type>(entry)) return raise<TypeError>(cx, "mro() returned a non-class ('{}')", type_name(entry));
        for (const Type* layout = &type; layout != &solid_base(entry.as<Type>()); layout = layout->base) {
            if (layout->base == nullptr)
                return raise<TypeError>(cx, "mro() returned base with unsuitable layout ('{}')", entry.as<Type>());
        }
    }
    replace_owned(type.mro, *mro);
    type.version = cx.interpreter.next_version();
    return ok;
}

// Notes each class and its old MRO in `undo`.
Status recompute_mros(Context& cx, Type& type, List& undo) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    TRY(undo.append(cx, TRY(tuple_of(cx, type, type.mro))));
    TRY(compute_mro(cx, type));
    const Ref<List> children = TRY(subclasses_of(cx, type));
    for (const Value child : children->items.values()) TRY(recompute_mros(cx, child.as<Type>(), undo));
    return ok;
}

New<Str> mangled(Context& cx, const Str& class_name, Str& name) {
    const auto dunder_at = [&](Size index) { return name[index] == '_' && name[index + 1] == '_'; };
    Size start = 0;
    while (start < class_name.length && class_name[start] == '_') ++start;
    if (name.length < 2 || !dunder_at(0) || dunder_at(name.length - 2) || start == class_name.length)
        return intern(cx, name);
    StrBuilder text(cx);
    TRY(text.append('_'));
    TRY(text.append(class_name, start, class_name.length));
    TRY(text.append(name));
    return intern(cx, *TRY(text.finish()));
}

Status add_members(Context& cx, Type& type, Value declared) {
    const Ref<List> names = TRY(make<List>(cx));
    for (const Ref<Tuple> listed = TRY(is<Str>(declared) ? tuple_of(cx, declared) : to_tuple(cx, declared));
         const Value item : listed->values()) {
        if (type.has(Type::variable_size) && !(is<Str>(item) && item.as<Str>().equals("__dict__"))) {
            return raise<TypeError>(cx, "nonempty __slots__ not supported for subtype of '{}'", *type.base);
        }
        Str* name = cast<Str>(item);
        if (name == nullptr) return raise<TypeError>(cx, "__slots__ items must be strings, not '{}'", type_name(item));
        if (!is_identifier(*name)) return raise<TypeError>(cx, "__slots__ must be identifiers");
        if (name->equals("__dict__")) {
            if (type.has(Type::has_dict) || type.family == Family::type)
                return raise<TypeError>(cx, "__dict__ slot disallowed: we already got one");
            type.flags |= Type::has_dict;
        } else if (name->equals("__weakref__")) {
            if (type.has(Type::weakly_referenceable)) {
                return raise<TypeError>(cx,
                                        "__weakref__ slot disallowed: either we already got one, or __itemsize__ != 0");
            }
            type.flags |= Type::weakly_referenceable;
        } else {
            const Ref<Str> member = TRY(mangled(cx, *type.name, *name));
            if (!type.dict->get_name(*member).empty() && !member->equals("__qualname__") &&
                !member->equals("__classcell__")) {
                return raise<ValueError>(cx, "{} in __slots__ conflicts with class variable", Repr{member});
            }
            TRY(names->append(cx, member));
        }
    }
    TRY(names->sort(cx));
    for (const Value name : names->items.values()) {
        const Ref<Member> member = TRY(make<Member>(cx));
        member->owner = type;
        member->name = name.as<Str>();
        member->index = type.member_count++;
        TRY(type.dict->set(cx, name, member));
    }
    return ok;
}

Status add_class_property(Context& cx, Type& type, Str& name, NativeProperty::Getter get, NativeProperty::Setter set) {
    if (!type.dict->get_name(name).empty()) return ok;
    const Ref<NativeProperty> property = TRY(make<NativeProperty>(cx));
    property->get = get;
    property->set = set;
    property->owner = type;
    property->name = &name;
    return type.dict->set(cx, name, property);
}

Status lay_out(Context& cx, Type& type, Value declared_members) {
    const Type& base = *type.base;
    if (!declared_members.empty()) {
        TRY(add_members(cx, type, declared_members));
    } else if (type.family != Family::type) {
        type.flags |= Type::has_dict | (type.has(Type::variable_size) ? 0U : Type::weakly_referenceable);
    }
    for (const Value other : type.bases->values()) {
        if (type.family != Family::type)
            type.flags |= other.as<Type>().flags & (Type::has_dict | Type::weakly_referenceable);
    }
    type.prefix_size = prefix_size_of(type);
    if (type.has(Type::has_dict) && !base.has(Type::has_dict)) {
        TRY(add_class_property(
            cx, type, "__dict__"_name,
            [](Context& context, const NativeProperty&, Value self) { return get_instance_dict(context, self); },
            [](Context& context, const NativeProperty&, Value self, Value value) {
                return set_instance_dict(context, self, value);
            }));
    }
    if (!type.has(Type::weakly_referenceable) || base.has(Type::weakly_referenceable)) return ok;
    return add_class_property(
        cx, type, "__weakref__"_name,
        [](Context& context, const NativeProperty&, Value self) -> New<> {
            return Value(first_weak_reference(context, self)).or_none();
        },
        nullptr);
}

template <class Wrapper>
Status wrap_implicitly(Context& cx, Dict& dict, Str& name) {
    const Value function = dict.get_name(name);
    if (!is_exactly<Function>(function)) return ok;
    return dict.set(cx, name, TRY(call(cx, type_for<Wrapper>, function)));
}

Status complete_namespace(Context& cx, Type& type) {
    Dict& dict = *type.dict;
    if (const Dict* globals = current_globals(cx); globals != nullptr && dict.get_name("__module__"_name).empty()) {
        if (const Value module = globals->get_name("__name__"_name); !module.empty())
            TRY(dict.set(cx, "__module__"_name, module));
    }
    const Ref<> qualified_name = TRY(dict.remove(cx, "__qualname__"_name));
    if (!qualified_name.empty() && !is<Str>(qualified_name)) {
        return raise<TypeError>(cx, "type __qualname__ must be a str, not {}", type_name(qualified_name));
    }
    if (!qualified_name.empty()) type.class_data->qualified_name = qualified_name.as<Str>();
    const Ref<> cell = TRY(dict.remove(cx, "__classcell__"_name));
    if (!cell.empty() && !is<Cell>(cell))
        return raise<TypeError>(cx, "__classcell__ must be a nonlocal cell, not {}", Repr{type_of(cell)});
    TRY(wrap_implicitly<StaticMethod>(cx, dict, "__new__"_name));
    TRY(wrap_implicitly<ClassMethod>(cx, dict, "__init_subclass__"_name));
    TRY(wrap_implicitly<ClassMethod>(cx, dict, "__class_getitem__"_name));
    TRY(lay_out(cx, type, Ref<>(dict.get_name("__slots__"_name))));
    if (dict.get_name("__doc__"_name).empty()) TRY(dict.set(cx, "__doc__"_name, none));
    if (!dict.get_name("__eq__"_name).empty() && dict.get_name("__hash__"_name).empty())
        TRY(dict.set(cx, "__hash__"_name, none));
    if (!cell.empty()) cell.as<Cell>().value = type;
    return ok;
}

Status announce(Context& cx, Type& type, Dict* keywords) {
    const Ref<Dict> contents = TRY(copy_dict(cx, *type.dict));
    for (Size position = 0; const Dict::Entry* entry = contents->next(position);) {
        const Ref<> hook = TRY(find_special(cx, entry->value, "__set_name__"_name));
        if (hook.empty() || !call(cx, hook, type, entry->key).failed()) continue;
        const Ref<> cause = take_error(cx);
        static_cast<void>(raise<RuntimeError>(cx, "Error calling __set_name__ on '{}' instance {} in '{}'",
                                              type_name(entry->value), Repr{entry->key}, type));
        return caused_by(cx, cause);
    }
    const Value hook = lookup_after(cx, type, type, "__init_subclass__"_name);
    if (!hook.empty()) TRY(call_unpacked(cx, TRY(bind_found(cx, hook, {}, type)), {}, keywords));
    return ok;
}

bool is_in_a_tail(const Vector<Values>& lists, Value type) {
    for (const Values list : lists) {
        for (Size index = 1; index < list.size(); ++index) {
            if (list[index] == type) return true;
        }
    }
    return false;
}

// The first head that nothing must precede. Null if there is none.
Result<Type*> next_in_order(Context& cx, const Vector<Values>& lists) {
    for (const Values list : lists) {
        if (list.empty()) continue;
        TRY(check_interrupts(cx));
        if (!is_in_a_tail(lists, list[0])) return &list[0].as<Type>();
    }
    return static_cast<Type*>(nullptr);
}

// The merge of C3, which uses the lists up.
Status merge_orders(Context& cx, Vector<Values>& lists, List& order) {
    while (true) {
        Type* const head = TRY(next_in_order(cx, lists));
        if (head == nullptr) break;
        TRY(order.append(cx, head));
        for (Values& list : lists) {
            if (!list.empty() && list[0] == Value(head)) list = list.after(1);
        }
    }
    const Ref<Dict> stuck = TRY(make<Dict>(cx));
    for (const Values list : lists) {
        if (!list.empty()) TRY(stuck->set(cx, list[0].as<Type>().name, none));
    }
    if (stuck->size == 0) return ok;
    return raise<TypeError>(cx, "Cannot create a consistent method resolution\norder (MRO) for bases {}",
                            *TRY(join_strs(cx, ", "_name, stuck)));
}

void inherit_patterns(Type& type) {
    constexpr std::uint32_t kinds = Type::matches_sequence | Type::matches_mapping;
    for (const Value ancestor : type.mro->values()) {
        if ((type.flags & kinds) == 0) type.flags |= ancestor.as<Type>().flags & kinds;
    }
}

}  // namespace

Class::~Class() {
    leave_parents(*this);
    if (data.older != nullptr) data.older->class_data->newer = data.newer;
    if (data.newer != nullptr) data.newer->class_data->older = data.older;
    auto* all = interpreter_of(*this).attachments.find<AllClasses>();
    if (all != nullptr && all->newest == this) all->newest = data.older;
    for (const Value owned : {Value(dict), Value(mro), Value(bases), Value(base), Value(name)}) owned.release();
}

void Class::visit(Visitor& visit) {
    // The dict and the tuples break the cycles. Caches borrow from the dict, so they must be retired first.
    if (visit.clearing()) version = interpreter_of(*this).next_version();
    for (const Value owned : {Value(dict), Value(mro), Value(bases), Value(base), Value(name)}) visit.trace(owned);
    for (const Value parent : data.parents) visit.trace(parent);
}

New<List> linearize(Context& cx, Type& type) {
    Ref<List> order = TRY(make<List>(cx));
    TRY(order->append(cx, type));
    // Owned, since other code may run during a long merge and assign `__bases__`.
    Vector<Ref<Tuple>> orders;
    for (const Value base : type.bases->values()) {
        if (base.as<Type>().mro->size == 0)
            return raise<TypeError>(cx, "Cannot extend an incomplete type '{}'", base.as<Type>());
        for (const Ref<Tuple>& earlier : orders) {
            if ((*earlier)[0] == base) return raise<TypeError>(cx, "duplicate base class {}", *base.as<Type>().name);
        }
        TRY(orders.push(cx, base.as<Type>().mro));
    }
    if (orders.size() == 1) {
        TRY(order->extend(cx, orders[0]));
        return order;
    }
    TRY(orders.push(cx, type.bases));
    Vector<Values> lists;
    for (const Ref<Tuple>& each : orders) TRY(lists.push(cx, each->values()));
    TRY(merge_orders(cx, lists, *order));
    return order;
}

Result<Type*> choose_metaclass(Context& cx, Type& metaclass, const Tuple& bases) {
    Type* winner = &metaclass;
    for (const Value base : bases.values()) {
        Type& candidate = type_of(base);
        if (winner->is_subtype_of(candidate)) continue;
        if (!candidate.is_subtype_of(*winner)) {
            return raise<TypeError>(cx,
                                    "metaclass conflict: the metaclass of a derived class must be a (non-strict) "
                                    "subclass of the metaclasses of all its bases");
        }
        winner = &candidate;
    }
    return winner;
}

New<> create_class(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents, Dict* keywords) {
    Ref<> made = TRY(create_class_quietly(cx, metaclass, name, bases, contents));
    TRY(announce(cx, made.as<Type>(), keywords));
    return made;
}

New<> create_class_quietly(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents) {
    if (TRY(Utf8::of(cx, name)).view().find('\0') != std::string_view::npos) {
        return raise<ValueError>(cx, "type name must not contain null characters");
    }
    Ref<Tuple> parents = bases;
    if (bases.size == 0) parents = TRY(tuple_of(cx, type_for<Object>));
    Type& base = *TRY(choose_base(cx, *parents));
    Ref<Dict> dict = TRY(make<Dict>(cx));
    TRY(dict->update(cx, contents));

    Ref<Class> made = TRY(make_as<Class>(cx, metaclass));
    Type& type = *made;
    constexpr std::uint32_t inherited =
        Type::has_dict | Type::weakly_referenceable | Type::matches_self | Type::variable_size;
    type.flags = (base.flags & inherited) | Type::subclassable | Type::is_class;
    type.version = cx.interpreter.next_version();
    type.family = base.family;
    type.member_count = base.member_count;
    type.instance_size = base.instance_size;
    type.dispose = base.native == &type_for<Object> ? dispose_instance : dispose_in_general;
    type.destruct = base.destruct;
    type.visit_instance = base.visit_instance;
    type.native = base.native;
    type.slots = base.slots;
    type.class_data = &made->data;
    type.shapes = &made->data.shape_table;
    type.mro = &empty_tuple();
    replace_owned(type.name, name);
    replace_owned(type.base, base);
    replace_owned(type.bases, *parents);
    replace_owned(type.dict, *dict);
    type.display_name = type.name;
    made->data.qualified_name = name;
    made->data.older = std::exchange(cx.interpreter.state<AllClasses>().newest, &type);
    if (made->data.older != nullptr) made->data.older->class_data->newer = &type;

    TRY(complete_namespace(cx, type));
    TRY(compute_mro(cx, type));
    TRY(join_parents(cx, type));
    inherit_patterns(type);
    if (type.mro->size == base.mro->size + 1 && (*type.mro)[0] == type && (*type.mro)[1] == base) {
        derive_slots(cx, type, &"__new__"_name);
        for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
            if (is<Str>(entry->key)) derive_slots(cx, type, &entry->key.as<Str>());
        }
    } else {
        derive_slots(cx, type, nullptr);
    }

    return made;
}

bool same_layout(const Type& left, const Type& right) {
    constexpr std::uint32_t layout_flags = Type::has_dict | Type::weakly_referenceable;
    if (left.prefix_size != right.prefix_size || left.member_count != right.member_count ||
        ((left.flags ^ right.flags) & layout_flags) != 0 || &solid_base(*left.native) != &solid_base(*right.native)) {
        return false;
    }
    const Type& first = solid_base(left);
    const Type& second = solid_base(right);
    if (&first == &second) return true;
    if (first.base != second.base) return false;
    for (Size position = 0; const Dict::Entry* entry = first.dict->next(position);) {
        const Member* member = cast<Member>(entry->value);
        if (member != nullptr && !is<Member>(second.dict->get_name(*member->name))) return false;
    }
    return true;
}

Status assign_bases(Context& cx, Type& type, Tuple& bases) {
    for (const Value base : bases.values()) {
        if (!is<Type>(base))
            return raise<TypeError>(cx, "{}.__bases__ must be tuple of classes, not '{}'", type, type_name(base));
        bool cycle = base.as<Type>().is_subtype_of(type);
        for (const Type* link = &base.as<Type>(); link != nullptr; link = link->base) cycle = cycle || link == &type;
        if (cycle) return raise<TypeError>(cx, "a __bases__ item causes an inheritance cycle");
    }
    Type& base = *TRY(choose_base(cx, bases));
    if (!same_layout(base, *type.base) || base.native->family != type.family) {
        return raise<TypeError>(cx, "__bases__ assignment: '{}' object layout differs from '{}'", base, *type.base);
    }
    const Ref<Tuple> old_bases = type.bases;
    const Ref<Type> old_base = type.base;
    const Ref<List> undo = TRY(make<List>(cx));
    replace_owned(type.bases, bases);
    replace_owned(type.base, base);
    const Status status = recompute_mros(cx, type, *undo);
    if (status.failed()) {
        for (Size index = undo->size(); index-- > 0;) {
            const Tuple& entry = undo->items[index].as<Tuple>();
            replace_owned(entry[0].as<Type>().mro, entry[1].as<Tuple>());
        }
        replace_owned(type.bases, *old_bases);
        replace_owned(type.base, *old_base);
    }
    class_changed(cx, type, nullptr);
    TRY(status);
    return join_parents(cx, type);
}

New<List> subclasses_of(Context& cx, Type& type) {
    Ref<List> found = TRY(make<List>(cx));
    const auto consider = [&](Type& candidate) -> Status {
        for (const Value base : candidate.bases->values()) {
            if (base == type && candidate.count != 0) return found->append(cx, candidate);
        }
        return ok;
    };
    if (type.class_data != nullptr) {
        for (const Subclass* child = type.class_data->subclasses.first(); child != nullptr; child = child->links.next)
            TRY(consider(*child->type));
        return found;
    }
    for (const Value builtin : builtin_types()) TRY(consider(builtin.as<Type>()));
    Type* link = cx.interpreter.state<AllClasses>().newest;
    while (link != nullptr && link->class_data->older != nullptr) link = link->class_data->older;
    for (; link != nullptr; link = link->class_data->newer) {
        if (!link->class_data->parents.empty()) TRY(consider(*link));
    }
    return found;
}

void class_changed(Context& cx, Type& type, const Str* name) {
    // A cache of a class's attribute checks only that class's version, which must so stand for its metaclass too.
    for (Type* each = type.family == Family::type ? cx.interpreter.state<AllClasses>().newest : nullptr;
         each != nullptr; each = each->class_data->older) {
        if (each->type != &type_for<Type>) each->version = cx.interpreter.next_version();
    }
    // Without recursion, since a hierarchy may be deep: `pending` links the classes still to do.
    const std::uint64_t first_version = type.version = cx.interpreter.next_version();
    type.class_data->pending = nullptr;
    for (Type* next = &type; next != nullptr;) {
        Type& changed = *std::exchange(next, next->class_data->pending);
        derive_slots(cx, changed, name);
        for (const Subclass* place = changed.class_data->subclasses.first(); place != nullptr;
             place = place->links.next) {
            Type* const child = place->type;
            if (child->version >= first_version) continue;
            child->version = cx.interpreter.next_version();
            child->class_data->pending = std::exchange(next, child);
        }
    }
}

}  // namespace skerry::py
