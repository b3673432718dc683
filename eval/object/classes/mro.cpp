// The method resolution order, by C3 linearization. It merges the orders of the bases and the list of the bases itself:
// again and again it takes the first head of a list that is in the tail of none. So each class comes before its bases,
// and every order that a base has promised is kept. If no head can be taken, there is no such order.
#include "eval/object/classes/hierarchy.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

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

// Fails if any list has been left over.
Status check_merged(Context& cx, const Vector<Values>& lists) {
    const Ref<Dict> stuck = TRY(make<Dict>(cx));  // as a set that keeps its order
    for (const Values list : lists) {
        if (!list.empty()) TRY(stuck->set(cx, list[0].as<Type>().name, none));
    }
    if (stuck->size == 0) return ok;
    const Ref<Str> names = TRY(join_strs(cx, ", "_name, stuck));
    return raise<TypeError>(cx, "Cannot create a consistent method resolution\norder (MRO) for bases {}", *names);
}

// Uses the lists up.
Status merge_orders(Context& cx, Vector<Values>& lists, List& order) {
    while (true) {
        Type* const head = TRY(next_in_order(cx, lists));
        if (head == nullptr) return check_merged(cx, lists);
        TRY(order.append(cx, head));
        for (Values& list : lists) {
            if (!list.empty() && list[0] == Value(head)) list = list.after(1);
        }
    }
}

bool is_laid_out_on(const Type& type, const Type& ancestor) {
    const Type& solid = solid_base(ancestor);
    for (const Type* layout = &type; layout != nullptr; layout = layout->base) {
        if (layout == &solid) return true;
    }
    return false;
}

// The methods of a class in the MRO take the struct for granted, so a metaclass may not name just any.
Status check_custom_mro(Context& cx, const Type& type, const Tuple& mro) {
    for (const Value entry : mro.values()) {
        if (!is<Type>(entry)) return raise<TypeError>(cx, "mro() returned a non-class ('{}')", type_name(entry));
        if (!is_laid_out_on(type, entry.as<Type>())) {
            return raise<TypeError>(cx, "mro() returned base with unsuitable layout ('{}')", entry.as<Type>());
        }
    }
    return ok;
}

}  // namespace

New<List> linearize(Context& cx, Type& type) {
    Ref<List> order = TRY(make<List>(cx));
    TRY(order->append(cx, type));
    // Owned, since other code may run during a long merge and assign `__bases__`.
    Vector<Ref<Tuple>> orders;
    for (const Value base : type.bases->values()) {
        if (base.as<Type>().mro->size == 0) {
            return raise<TypeError>(cx, "Cannot extend an incomplete type '{}'", base.as<Type>());
        }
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

Status compute_mro(Context& cx, Type& type) {
    const bool is_custom = type.type != &type_for<Type>;
    Ref<> order;
    if (is_custom) {
        const Value method = type.type->lookup(cx, "mro"_name);
        order = TRY(call_found(cx, method, type));
    } else {
        order = TRY(linearize(cx, type));
    }
    const Ref<Tuple> mro = TRY(to_tuple(cx, order));
    if (mro->size == 0) return raise<TypeError>(cx, "type MRO must not be empty");
    if (is_custom) TRY(check_custom_mro(cx, type, *mro));
    replace_owned(type.mro, *mro);
    type.version = cx.interpreter.next_version();
    return ok;
}

}  // namespace skerry::py
