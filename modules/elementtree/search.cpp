// Finding an Element's children, and walking its tree. A plain tag is looked for here, and a path is left to the
// library's ElementPath. Comparing two tags may run Python code, which may change the tree.
#include "modules/elementtree/element.hpp"

namespace skerry::py::xml {
namespace {

SKERRY_INLINE Result<bool> has_tag(Context& cx, const Element& element, Value wanted) {
    if (element.tag == wanted) return true;
    if (is_exactly<Str>(element.tag) && is_exactly<Str>(wanted)) return element.tag.as<Str>().equals(wanted.as<Str>());
    return compare_truth(cx, Ref<>(element.tag), wanted, CompareOp::equal);
}

// Whether it has a path's syntax outside the braces round a namespace, or starts with `{}` or `{*}`.
template <class Character>
bool has_path_syntax(const Character* text, Size length) {
    const bool has_wildcard = length >= 3 && text[0] == '{' && (text[1] == '}' || (text[1] == '*' && text[2] == '}'));
    if (has_wildcard) return true;
    bool in_namespace = false;
    for (Size index = 0; index < length; ++index) {
        const Character c = text[index];
        if (c == '{' || c == '}') in_namespace = c == '{';
        if (!in_namespace && (c == '/' || c == '*' || c == '[' || c == '@' || c == '.')) return true;
    }
    return false;
}

bool is_plain_tag(Value path, Value namespaces) {
    if (!namespaces.is_none()) return false;
    if (const Str* text = cast<Str>(path))
        return !text->with_characters([&](const auto* first) { return has_path_syntax(first, text->length); });
    const Bytes* const bytes = cast<Bytes>(path);
    return bytes != nullptr && !has_path_syntax(bytes->data, bytes->size);
}

template <class... Arguments>
New<> follow_path(Context& cx, Str& function, const Arguments&... arguments) {
    const Ref<> module = TRY(cx.interpreter.program->import_module(cx, "xml.etree.ElementPath"_name));
    return call_method(cx, module, function, arguments...);
}

// The first child with this tag from `index` on, which is moved past it. Empty if there is none.
New<Element> next_child(Context& cx, const Element& parent, Value tag, Size& index) {
    while (index < parent.size()) {
        Ref<Element> child = parent.child(index);
        ++index;
        if (TRY(has_tag(cx, *child, tag))) return child;
        TRY(check_interrupts(cx));
    }
    return Ref<Element>();
}

New<> find(Context& cx, Element& self, Value path, Value namespaces) {
    if (!is_plain_tag(path, namespaces)) return follow_path(cx, "find"_name, self, path, namespaces);
    Size index = 0;
    return next_child(cx, self, path, index);
}

New<> find_text(Context& cx, Element& self, Value path, Value fallback, Value namespaces) {
    if (!is_plain_tag(path, namespaces)) return follow_path(cx, "findtext"_name, self, path, fallback, namespaces);
    Size index = 0;
    const Ref<Element> child = TRY(next_child(cx, self, path, index));
    if (child.empty()) return fallback;
    if (child->text.is_none()) return ""_name;
    return child->text;
}

New<> find_all(Context& cx, Element& self, Value path, Value namespaces) {
    if (!is_plain_tag(path, namespaces)) return follow_path(cx, "findall"_name, self, path, namespaces);
    Ref<List> found = TRY(make<List>(cx));
    for (Size index = 0; index < self.size();) {
        Ref<Element> child = TRY(next_child(cx, self, path, index));
        if (!child.empty()) TRY(found->append(cx, std::move(child)));
    }
    return found;
}

New<> find_lazily(Context& cx, Element& self, Value path, Value namespaces) {
    return follow_path(cx, "iterfind"_name, self, path, namespaces);
}

// Walks a tree in document order, with a stack of its own.
struct TreeIterator : Object {
    struct Level {
        Ref<Element> parent;
        Size next_child;
    };

    void visit(Visitor& visit) {
        visit(root, tag);
        if (visit.clearing()) levels.clear();
        for (const Level& level : levels) visit.trace(level.parent);
    }

    Ref<Element> root;  // until it is entered
    Vector<Level> levels;
    Ref<> tag;  // the one that is sought, or None for all
    bool gives_text = false;
};

// Enters or leaves one element, and gives what that yields, or empty. The walk has moved on before any Python code
// runs.
SKERRY_INLINE New<> take_step(Context& cx, TreeIterator& self) {
    Ref<Element> entered = std::move(self.root);
    if (entered.empty()) {
        TreeIterator::Level& level = self.levels.back();
        if (level.next_child >= level.parent->size()) {
            const Ref<Element> left = self.levels.pop().parent;
            const bool tail_is_inside = self.gives_text && !self.levels.empty();
            return tail_is_inside ? Value(left->tail) : Value();
        }
        entered = level.parent->child(level.next_child);
        ++level.next_child;
    }
    TRY(self.levels.push(cx, {entered, 0}));
    if (self.gives_text) return entered->text;
    if (self.tag.is_none() || TRY(has_tag(cx, *entered, self.tag))) return entered;
    return Value();
}

New<> next_in_tree(Context& cx, TreeIterator& self) {
    while (!self.root.empty() || !self.levels.empty()) {
        Ref<> found = TRY(take_step(cx, self));
        if (!found.empty() && (!self.gives_text || TRY(is_true(cx, found)))) return found;
        TRY(check_interrupts(cx));
    }
    return Value();
}

New<TreeIterator> walk_elements(Context& cx, Element& self, Value tag) {
    const bool is_any =
        (is<Str>(tag) && tag.as<Str>().equals("*")) || (is<Bytes>(tag) && tag.as<Bytes>().view() == "*");
    Ref<TreeIterator> iterator = TRY(make<TreeIterator>(cx));
    iterator->root = self;
    iterator->tag = is_any ? none : tag;
    return iterator;
}

New<TreeIterator> walk_text(Context& cx, Element& self) {
    Ref<TreeIterator> iterator = TRY(walk_elements(cx, self, none));
    iterator->gives_text = true;
    return iterator;
}

void define_searches(TypeBuilder& type) {
    type.method("find(path, namespaces=None)", find);
    type.method("findtext(path, default=None, namespaces=None)", find_text);
    type.method("findall(path, namespaces=None)", find_all);
    type.method("iterfind(path, namespaces=None)", find_lazily);
    type.method("iter(tag=None)", walk_elements);
    type.method("itertext()", walk_text);
}

void define_iterator(TypeBuilder& type) {
    type.flags(Type::endless_source);  // a tree that shares subtrees has far more places than elements
    type.iterator(slot<next_in_tree>);
}

const BuiltinMethods<Element> searches{define_searches};
const BuiltinType<TreeIterator> iterator_type{"_elementtree._element_iterator", define_iterator};

}  // namespace
}  // namespace skerry::py::xml
