// An Element as a container: making one, its attributes and its children.
#include "modules/elementtree/element.hpp"

#include "eval/object/sequences/sequences.hpp"

namespace skerry::py::xml {
namespace {

// `given` is the dict that was passed by position, or empty. Gives a new dict, or empty in place of an empty one.
New<Dict> gather_attributes(Context& cx, std::string_view callee, int place, Ref<> given, Keywords extra) {
    if (!given.empty() && !is<Dict>(given))
        return raise<TypeError>(cx, "{}() argument {} must be dict, not {}", callee, place, type_name(given));
    if (given.empty() && extra.dict != nullptr) {
        given = TRY(extra.dict->remove(cx, "attrib"_name));
        if (!given.empty() && !is<Dict>(given))
            return raise<TypeError>(cx, "attrib must be dict, not {}", type_name(given));
    }
    if (given.empty() || given.as<Dict>().size == 0) return extra.dict;
    Ref<Dict> gathered = TRY(make<Dict>(cx));
    TRY(merge_mapping(cx, *gathered, given));
    if (extra.dict != nullptr) TRY(merge_mapping(cx, *gathered, extra.dict));
    return gathered;
}

Status initialize(Context& cx, Element& self, Value tag, Value given, Keywords extra) {
    Ref<Dict> attributes = TRY(gather_attributes(cx, "Element", 2, given, extra));
    if (!attributes.empty()) self.attributes = std::move(attributes);
    self.tag = tag;
    self.text = none;
    self.tail = none;
    return ok;
}

New<Element> make_sub_element(Context& cx, Element& parent, Value tag, Value given, Keywords extra) {
    Ref<Dict> attributes = TRY(gather_attributes(cx, "SubElement", 3, given, extra));
    Ref<Element> child = TRY(make_element(cx, tag, std::move(attributes)));
    TRY(parent.append(cx, child));
    return child;
}

New<Element> make_another(Context& cx, Element& /*self*/, Value tag, Dict& given) {
    Ref<Dict> attributes = TRY(gather_attributes(cx, "makeelement", 2, given, {nullptr}));
    return make_element(cx, tag, std::move(attributes));
}

// The element is empty before any finalizer can look at it.
void clear(Context& /*cx*/, Element& self) {
    const Vector<Ref<>> children = std::move(self.items);
    const Ref<> attributes = std::move(self.attributes);
    const Ref<> text = std::exchange(self.text, none);
    self.tail = none;
}

New<Str> represent(Context& cx, Element& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return raise<RuntimeError>(cx, "reentrant call inside {}.__repr__", *self.type);
    const Ref<> tag = self.tag;
    return format_str(cx, "<Element {} at 0x{:x}>", Repr{tag}, identity_of(self));
}

// Attributes.

New<Dict> attributes_of(Context& cx, Element& self) {
    if (self.attributes.empty()) self.attributes = TRY(make<Dict>(cx));
    return self.attributes;
}

Raised refuse_deletion(Context& cx) { return raise<AttributeError>(cx, "can't delete element attribute"); }

Status replace_attributes(Context& cx, Element& self, Value value) {
    if (value.empty()) return refuse_deletion(cx);
    if (!is<Dict>(value)) return raise<TypeError>(cx, "attrib must be dict, not {}", type_name(value));
    self.attributes = value.as<Dict>();
    return ok;
}

template <Ref<> Element::*field>
void define_field(TypeBuilder& type, std::string_view name) {
    const auto get = [](Context&, Element& self) -> Value { return self.*field; };
    const auto set = [](Context& cx, Element& self, Value value) -> Status {
        if (value.empty()) return refuse_deletion(cx);
        self.*field = value;
        return ok;
    };
    type.property(name, get, set);
}

New<> get(Context& cx, Element& self, Value key, Value fallback) {
    const Ref<Dict> attributes = self.attributes;  // hashing the key may replace them
    if (attributes.empty()) return fallback;
    Ref<> found = TRY(attributes->get(cx, key));
    if (found.empty()) return fallback;
    return found;
}

Status set(Context& cx, Element& self, Value key, Value value) {
    const Ref<Dict> attributes = TRY(attributes_of(cx, self));
    return set_item(cx, attributes, key, value);
}

template <DictPart part>
New<List> list_attributes(Context& cx, Element& self) {
    const Ref<Dict> attributes = self.attributes;
    Ref<List> listed = TRY(make<List>(cx));
    if (attributes.empty()) return listed;
    if (!is_exactly<Dict>(attributes)) {
        const Ref<> view = TRY(call_method(cx, attributes, part == DictPart::keys ? "keys"_name : "items"_name));
        return to_list(cx, view);
    }
    TRY(listed->items.reserve(cx, attributes->size));
    for (Size position = 0; const Dict::Entry* entry = attributes->next(position);) {
        Ref<> item = entry->key;
        if (part == DictPart::items) item = TRY(tuple_of(cx, entry->key, entry->value));
        listed->items.push_reserved(std::move(item));
    }
    return listed;
}

// Children.

// A new list.
New<List> checked_children(Context& cx, Value iterable) {
    if (!is_iterable(iterable)) return raise<TypeError>(cx, "expected sequence, not \"{}\"", type_name(iterable));
    Ref<List> children = TRY(to_list(cx, iterable));
    for (const Value child : children->items) TRY(check_element(cx, child));
    return children;
}

Status extend(Context& cx, Element& self, Value iterable) {
    const Ref<List> children = TRY(checked_children(cx, iterable));
    return self.items.append(cx, children->items.data(), children->size());
}

Status insert(Context& cx, Element& self, Size index, Element& child) {
    return self.insert(cx, insertion_point(index, self.size()), child);
}

Status remove(Context& cx, Element& self, Element& child) {
    const Size index = TRY(find_item(cx, self.items, child));
    if (index < 0) return raise<ValueError>(cx, "list.remove(x): x not in list");
    if (index < self.size()) self.remove_at(index);  // the comparison may have taken it away
    return ok;
}

Result<Size> to_child_index(Context& cx, const Element& self, Value key, const char* what) {
    if (!has_index(key)) return raise<TypeError>(cx, "element indices must be integers");
    const Size index = TRY(to_subscript(cx, key));
    return fit_index(cx, index, self.size(), what);
}

New<> get_child(Context& cx, Element& self, Value key) {
    if (key.is_small() && key.as_small() >= 0 && key.as_small() < self.size()) return self.items[key.as_small()];
    if (is_exactly<Slice>(key)) return slice_list(cx, self, TRY(key.as<Slice>().bounds(cx)));
    const Size index = TRY(to_child_index(cx, self, key, "child index"));
    return self.items[index];
}

Status set_child(Context& cx, Element& self, Value key, Value value) {
    if (is_exactly<Slice>(key)) {
        const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
        const Ref<> children = value.empty() ? Ref<List>() : TRY(checked_children(cx, value));
        return assign_list_slice(cx, self, bounds, children);
    }
    const Size index = TRY(to_child_index(cx, self, key, "child assignment index"));
    if (value.empty()) {
        self.remove_at(index);
        return ok;
    }
    TRY(check_element(cx, value));
    self.items[index] = value;
    return ok;
}

Size count_children(Context& /*cx*/, Element& self) { return self.size(); }

void define_element(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.doc("A node of an XML tree: a tag, attributes, text, and a sequence of children.");
    // CPython's C class has no dict. The library's Python class has, and its pickles and programs must keep working.
    type.instance_dict();
    type.constant("_replaces_python_class", true);
    type.blank_constructor<Element>();
    type.method("__init__(tag, attrib=<absent>, /, **extra)", initialize);
    type.method("makeelement(tag, attrib, /)", make_another);
    type.method("clear()", clear);
    type.slots.repr = slot<represent>;

    define_field<&Element::tag>(type, "tag");
    define_field<&Element::text>(type, "text");
    define_field<&Element::tail>(type, "tail");
    type.property("attrib", attributes_of, replace_attributes);
    type.method("get(key, default=None)", get);
    type.method("set(key, value, /)", set);
    type.method("keys()", list_attributes<DictPart::keys>);
    type.method("items()", list_attributes<DictPart::items>);

    type.method("append(subelement, /)",
                [](Context& cx, Element& self, Element& child) { return self.append(cx, child); });
    type.method("extend(elements, /)", extend);
    type.method("insert(index, subelement, /)", insert);
    type.method("remove(subelement, /)", remove);
    type.slots.length = slot<count_children>;
    type.slots.get_item = slot<get_child>;
    type.slots.set_item = slot<set_child>;
}

void define_module(ModuleBuilder& module) {
    module.doc("The elements, tree builder and parser of xml.etree.ElementTree.");
    module.add_types<Element, ParseError>();
    module.function("SubElement(parent, tag, attrib=<absent>, /, **extra)", make_sub_element);
}

const BuiltinType<Element> element_type{"xml.etree.ElementTree.Element", define_element};
const BuiltinType<ParseError, SyntaxError> error_type{"xml.etree.ElementTree.ParseError", type_for<SyntaxError>,
                                                      [](TypeBuilder& type) { type.flags(Type::subclassable); }};
const BuiltinModule elementtree_module{"_elementtree", define_module};

}  // namespace

New<Element> make_element(Context& cx, Value tag, Ref<Dict> attributes) {
    Ref<Element> made = TRY(make<Element>(cx));
    made->tag = tag;
    made->attributes = std::move(attributes);
    return made;
}

Status check_element(Context& cx, Value child) {
    if (is<Element>(child)) return ok;
    return raise<TypeError>(cx, "expected an Element, not \"{}\"", type_name(child));
}

}  // namespace skerry::py::xml
