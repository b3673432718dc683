// isinstance() and issubclass(). Beside real types they accept whatever claims to be a class by having `__bases__`, and
// believe an object that claims a class through `__class__`, as proxies and mocks do.
#include "eval/object/classes/class.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// `__bases__`, if it is a tuple: that is all it takes to pass for a class.
New<Tuple> claimed_bases(Context& cx, Value value) {
    Ref<> bases = TRY(find_attribute(cx, value, "__bases__"_name));
    if (!is<Tuple>(bases)) return Ref<Tuple>();
    return Ref<Tuple>::from(std::move(bases));
}

Status require_class(Context& cx, Value value, std::string_view complaint) {
    const Ref<Tuple> bases = TRY(claimed_bases(cx, value));
    if (bases.empty()) return raise<TypeError>(cx, complaint);
    return ok;
}

Result<bool> claims_to_derive(Context& cx, Value derived, Value base) {
    if (derived == base) return true;
    const RecursionGuard guard(cx);
    TRY(guard.check(" in __issubclass__"));
    const Ref<Tuple> bases = TRY(claimed_bases(cx, derived));
    if (bases.empty()) return false;
    for (const Value parent : bases->values()) {
        if (TRY(claims_to_derive(cx, parent, base))) return true;
    }
    return false;
}

// Whether `__class__` is sure to give the real type, so that there is no need to ask.
SKERRY_INLINE bool is_honest(Context& cx, const Type& type) {
    if (type.slots.get_attribute != generic_get_attribute) return false;
    return !type.has(Type::is_class) || is_exactly<NativeProperty>(type.lookup(cx, "__class__"_name));
}

// The items of a tuple or the members of a union. Null for anything else.
SKERRY_INLINE const Tuple* alternatives_in(Value classes) {
    if (is<Tuple>(classes)) return &classes.as<Tuple>();
    if (is<Type>(classes)) return nullptr;
    return union_members(classes);
}

using ClassCheck = Result<bool> (*)(Context&, Value subject, Value classes);

// Applies `whole` to each alternative. A single class answers through its hook, or is left to `plain` if it has none.
Result<bool> check_classes(Context& cx, Value subject, Value classes, Str& hook, ClassCheck whole, ClassCheck plain) {
    const RecursionGuard guard(cx);
    const char* const where = &hook == &"__instancecheck__"_name ? " in __instancecheck__" : " in __subclasscheck__";
    TRY(guard.check(where));
    if (const Tuple* alternatives = alternatives_in(classes)) {
        for (const Value alternative : alternatives->values()) {
            if (TRY(whole(cx, subject, alternative))) return true;
        }
        return false;
    }
    const Value checker = type_of(classes).lookup(cx, hook);
    if (checker.empty()) return plain(cx, subject, classes);
    const Ref<> answer = TRY(call_found(cx, checker, classes, {&subject, 1}));
    return is_true(cx, answer);
}

}  // namespace

Result<bool> is_plainly_instance(Context& cx, Value value, Value kind) {
    if (is<Type>(kind)) {
        const Type& type = type_of(value);
        if (type.is_subtype_of(kind.as<Type>())) return true;
        if (is_honest(cx, type)) return false;
    } else {
        TRY(require_class(cx, kind, "isinstance() arg 2 must be a type, a tuple of types, or a union"));
    }
    const Ref<> claimed = TRY(find_attribute(cx, value, "__class__"_name));
    if (claimed.empty()) return false;
    if (is<Type>(kind)) return is<Type>(claimed) && claimed.as<Type>().is_subtype_of(kind.as<Type>());
    return claims_to_derive(cx, claimed, kind);
}

Result<bool> is_plainly_subclass(Context& cx, Value derived, Value kind) {
    if (is<Type>(derived) && is<Type>(kind)) return derived.as<Type>().is_subtype_of(kind.as<Type>());
    TRY(require_class(cx, derived, "issubclass() arg 1 must be a class"));
    TRY(require_class(cx, kind, "issubclass() arg 2 must be a class, a tuple of classes, or a union"));
    return claims_to_derive(cx, derived, kind);
}

Result<bool> is_instance(Context& cx, Value value, Value classes) {
    if (classes == type_of(value)) return true;
    if (is_exactly<Type>(classes)) return is_plainly_instance(cx, value, classes);
    if (is_exactly<Tuple>(classes) && classes.as<Tuple>().size > 0 && classes.as<Tuple>()[0] == type_of(value)) {
        return true;
    }
    return check_classes(cx, value, classes, "__instancecheck__"_name, is_instance, is_plainly_instance);
}

Result<bool> is_subclass(Context& cx, Value derived, Value classes) {
    if (is_exactly<Type>(classes)) return is_plainly_subclass(cx, derived, classes);
    return check_classes(cx, derived, classes, "__subclasscheck__"_name, is_subclass, is_plainly_subclass);
}

}  // namespace skerry::py
