// Copying and pickling an Element. Its state is a dict with the attributes of the library's Python class, so either
// class reads the other's pickles.
#include "eval/object/classes/default_reduce.hpp"
#include "eval/object/core/attributes.hpp"
#include "modules/elementtree/element.hpp"

namespace skerry::py::xml {
namespace {

// As in CPython, the two share their dict of attributes.
New<Element> copy(Context& cx, Element& self) {
    Ref<Element> made = TRY(make_element(cx, self.tag, self.attributes));
    made->text = self.text;
    made->tail = self.tail;
    TRY(made->items.append(cx, self.items.data(), self.size()));
    return made;
}

bool is_its_own_copy(Value value) { return !value.is_object() || is_exactly<Str>(value); }

// One call of `__deepcopy__`. A copy is made blank and filled in later, so that depth takes no stack.
class DeepCopier {
public:
    DeepCopier(Context& cx, Dict& memo) : cx_(cx), memo_(memo) {}

    New<Element> copy_tree(Element& root) {
        Ref<Element> made = TRY(start_copy(root));
        while (!unfilled_.empty()) {
            const Pair pair = unfilled_.pop();
            TRY(fill(*pair.copy, *pair.original));
            TRY(check_interrupts(cx_));
        }
        return made;
    }

private:
    struct Pair {
        Ref<Element> original;
        Ref<Element> copy;
    };

    New<Element> start_copy(Element& original) {
        Ref<Element> made = TRY(make<Element>(cx_));
        const Ref<> id = TRY(make_int(cx_, identity_of(original)));
        TRY(set_item(cx_, memo_, id, made));
        TRY(unfilled_.push(cx_, {original, made}));
        return made;
    }

    Status fill(Element& made, const Element& original) {
        made.tag = TRY(copy_value(original.tag));
        made.text = TRY(copy_value(original.text));
        made.tail = TRY(copy_value(original.tail));
        if (!original.attributes.empty()) made.attributes = TRY(copy_attributes(*original.attributes));
        TRY(made.items.reserve(cx_, original.size()));
        for (Size index = 0; index < original.size(); ++index) {
            Ref<> child = TRY(copy_child(original.child(index)));
            TRY(check_element(cx_, child));
            TRY(made.append(cx_, std::move(child)));
        }
        return ok;
    }

    New<> copy_child(const Ref<Element>& child) {
        if (!is_exactly<Element>(child)) return copy_value(child);
        const Ref<> id = TRY(make_int(cx_, identity_of(child)));
        Ref<> known = TRY(memo_.get(cx_, id));
        if (!known.empty()) return known;
        return start_copy(*child);
    }

    // A dict that only its element holds needs no place in the memo.
    New<Dict> copy_attributes(Dict& attributes) {
        bool is_plain = is_exactly<Dict>(attributes) && attributes.count == 1;
        for (Size position = 0; const Dict::Entry* entry = attributes.next(position);)
            is_plain = is_plain && is_its_own_copy(entry->key) && is_its_own_copy(entry->value);
        if (is_plain) return copy_dict(cx_, attributes);
        const Ref<> made = TRY(copy_value(attributes));
        if (!is<Dict>(made)) return raise<TypeError>(cx_, "attrib must be dict, not {}", type_name(made));
        return made.as<Dict>();
    }

    New<> copy_value(Ref<> value) {
        if (is_its_own_copy(value)) return value;
        if (library_copy_.empty()) library_copy_ = TRY(import_attribute(cx_, "copy", "deepcopy"));
        return call(cx_, library_copy_, value, memo_);
    }

    Context& cx_;
    Dict& memo_;
    Vector<Pair> unfilled_;
    Ref<> library_copy_;
};

New<Dict> get_state(Context& cx, Element& self) {
    const Ref<List> children = TRY(list_from(cx, self.items.values()));
    const Ref<Dict> attributes = self.attributes.empty() ? TRY(make<Dict>(cx)) : self.attributes;
    Ref<Dict> state = TRY(make<Dict>(cx));
    TRY(state->set(cx, "tag"_name, self.tag));
    TRY(state->set(cx, "_children"_name, children));
    TRY(state->set(cx, "attrib"_name, attributes));
    TRY(state->set(cx, "text"_name, self.text));
    TRY(state->set(cx, "tail"_name, self.tail));
    return state;
}

Status set_children(Context& cx, Element& self, Value given) {
    const List* const children = cast<List>(given);
    if (children == nullptr) return raise<TypeError>(cx, "'_children' is not a list");
    for (const Value child : children->items) TRY(check_element(cx, child));
    Vector<Ref<>> items;
    TRY(items.append(cx, children->items.data(), children->size()));
    self.items.swap(items);
    return ok;
}

// A name other than the five is one that a program gave to an instance of the Python class.
Status set_part(Context& cx, Element& self, Str& name, Value value) {
    if (name.equals("_children")) return set_children(cx, self, value);
    if (name.equals("tag")) {
        self.tag = value;
    } else if (name.equals("text")) {
        self.text = value;
    } else if (name.equals("tail")) {
        self.tail = value;
    } else if (name.equals("attrib")) {
        if (!is<Dict>(value)) return raise<TypeError>(cx, "attrib must be dict, not {}", type_name(value));
        self.attributes = value.as<Dict>();
    } else {
        return set_own_attribute(cx, self, name, value);
    }
    return ok;
}

Status set_parts(Context& cx, Element& self, const Dict& parts, bool are_slots) {
    for (Size position = 0; const Dict::Entry* entry = parts.next(position);) {
        const Ref<> value = entry->value;
        const Ref<Str> name = TRY(attribute_name(cx, entry->key));
        TRY(are_slots ? set_attribute(cx, self, *name, value) : set_part(cx, self, *name, value));
    }
    return ok;
}

// A subclass of the Python class that has `__slots__` wrote a pair of dicts.
Status set_state(Context& cx, Element& self, Value state) {
    const Tuple* const pair = cast<Tuple>(state);
    const bool has_slots = pair != nullptr && pair->size == 2 && is<Dict>((*pair)[1]);
    const Dict* const parts = cast<Dict>(has_slots ? Value((*pair)[0]) : state);
    if (parts == nullptr) return raise<TypeError>(cx, "Don't know how to unpickle \"{}\" as an Element", Repr{state});
    if (parts->get_name("tag"_name).empty()) return raise<TypeError>(cx, "tag may not be NULL");
    self.text = none;
    self.tail = none;
    TRY(set_parts(cx, self, *parts, false));
    if (!has_slots) return ok;
    return set_parts(cx, self, (*pair)[1].as<Dict>(), true);
}

void define_copies(TypeBuilder& type) {
    type.method("__copy__()", copy);
    type.method("__deepcopy__(memo, /)",
                [](Context& cx, Element& self, Dict& memo) { return DeepCopier(cx, memo).copy_tree(self); });
    type.method("__getstate__()", get_state);
    type.method("__setstate__(state, /)", set_state);
    // The form of protocol 2, which the older ones can write too. Their own would fail for a built-in class.
    type.method("__reduce__()", [](Context& cx, Value self) { return default_reduce(cx, self, 2); });
}

const BuiltinMethods<Element> copies{define_copies};

}  // namespace
}  // namespace skerry::py::xml
