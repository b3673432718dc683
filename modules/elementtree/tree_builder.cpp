#include "modules/elementtree/tree_builder.hpp"

namespace skerry::py::xml {
namespace {

// The library's `Comment` and `ProcessingInstruction`, which it hands over as it is imported.
struct DefaultFactories {
    Ref<> comment;
    Ref<> instruction;
};

New<> join_pieces(Context& cx, Vector<Ref<>>& pieces) {
    if (pieces.size() == 1) return pieces.pop();
    const Ref<List> taken = TRY(make<List>(cx));
    taken->items.swap(pieces);
    return join_strs(cx, ""_name, taken);
}

// Makes the text that has been gathered the text or the tail of the last node.
Status place_text(Context& cx, TreeBuilder& self) {
    if (self.pieces.empty()) return ok;
    const Ref<> node = self.last;
    const bool is_tail = self.last_has_ended;
    Ref<> text = TRY(join_pieces(cx, self.pieces));
    if (is_exactly<Element>(node)) {
        Ref<>& place = is_tail ? node.as<Element>().tail : node.as<Element>().text;
        if (place.is_none()) {
            place = std::move(text);
            return ok;
        }
    }
    Str& name = is_tail ? "tail"_name : "text"_name;
    const Ref<> earlier = TRY(get_attribute(cx, node, name));
    if (!earlier.is_none()) text = TRY(binary_op(cx, BinaryOp::add, earlier, text));
    return set_attribute(cx, node, name, text);
}

// Some node must be open.
Status append_to_innermost(Context& cx, TreeBuilder& self, Value node) {
    const Ref<> parent = self.open.back();
    if (!is_exactly<Element>(parent)) {
        TRY(call_method(cx, parent, "append"_name, node));
        return ok;
    }
    TRY(check_element(cx, node));
    return parent.as<Element>().append(cx, node);
}

New<> make_node(Context& cx, const TreeBuilder& self, Value tag, Ref<Dict> attributes) {
    if (self.element_factory.empty()) return make_element(cx, tag, std::move(attributes));
    if (attributes.empty()) attributes = TRY(make<Dict>(cx));
    return call(cx, Ref<>(self.element_factory), tag, attributes);
}

// For a comment or an instruction. One that is left out does not divide the text round it.
Status insert_leaf(Context& cx, TreeBuilder& self, Value node) {
    TRY(place_text(cx, self));
    if (self.open.empty()) return ok;
    TRY(append_to_innermost(cx, self, node));
    self.last_has_ended = true;
    self.last = node;
    return ok;
}

void initialize(Context& cx, TreeBuilder& self, Value element_factory, Value comment_factory, Value pi_factory,
                bool inserts_comments, bool inserts_instructions) {
    const DefaultFactories& defaults = cx.interpreter.state<DefaultFactories>();
    self.element_factory = element_factory.unless_none();
    self.comment_factory = comment_factory.is_none() ? Value(defaults.comment) : comment_factory;
    self.instruction_factory = pi_factory.is_none() ? Value(defaults.instruction) : pi_factory;
    self.inserts_comments = inserts_comments;
    self.inserts_instructions = inserts_instructions;
}

New<> set_factories(Context& cx, Value comment, Value instruction) {
    if (!comment.is_none() && !is_callable(comment))
        return raise<TypeError>(cx, "Comment factory must be callable, not {}", type_name(comment));
    if (!instruction.is_none() && !is_callable(instruction))
        return raise<TypeError>(cx, "PI factory must be callable, not {}", type_name(instruction));
    DefaultFactories& defaults = cx.interpreter.state<DefaultFactories>();
    Ref<> former = TRY(pack(cx, defaults.comment, defaults.instruction));
    defaults = {comment.unless_none(), instruction.unless_none()};
    return former;
}

void define_builder(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("Builds a tree of elements from calls of start, data and end.");
    type.blank_constructor<TreeBuilder>();
    type.method(
        "__init__(element_factory=None, *, comment_factory=None, pi_factory=None, insert_comments=False, "
        "insert_pis=False)",
        initialize);
    type.method("start(tag, attrs, /)", [](Context& cx, TreeBuilder& self, Value tag, Dict& attributes) {
        return self.start(cx, tag, attributes);
    });
    type.method("end(tag, /)", [](Context& cx, TreeBuilder& self, Value) { return self.end(cx); });
    type.method("data(data, /)", [](Context& cx, TreeBuilder& self, Value piece) { return self.add_text(cx, piece); });
    type.method("comment(text, /)",
                [](Context& cx, TreeBuilder& self, Value text) { return self.add_comment(cx, text); });
    type.method("pi(target, text=None, /)", [](Context& cx, TreeBuilder& self, Value target, Value text) {
        return self.add_instruction(cx, target, text);
    });
    type.method("close()", [](Context&, TreeBuilder& self) { return self.root; });
}

void define_module(ModuleBuilder& module) {
    module.add_type<TreeBuilder>();
    module.function("_set_factories(comment_factory, pi_factory, /)", set_factories);
}

const BuiltinType<TreeBuilder> builder_type{"xml.etree.ElementTree.TreeBuilder", define_builder};
const BuiltinModule elementtree_module{"_elementtree", define_module};

}  // namespace

New<> TreeBuilder::start(Context& cx, Value tag, Ref<Dict> attributes) {
    TRY(place_text(cx, *this));
    Ref<> node = TRY(make_node(cx, *this, tag, std::move(attributes)));
    if (!open.empty()) {
        TRY(append_to_innermost(cx, *this, node));
    } else if (root.empty()) {
        root = node;
    } else {
        return raise<ParseError>(cx, "multiple elements on top level");
    }
    TRY(open.push(cx, node));
    last_has_ended = false;
    last = node;
    TRY(announce(cx, TreeEvent::start, node));
    return node;
}

New<> TreeBuilder::end(Context& cx) {
    TRY(place_text(cx, *this));
    if (open.empty()) return raise<IndexError>(cx, "pop from empty stack");
    Ref<> node = open.pop();
    last_has_ended = true;
    last = node;
    TRY(announce(cx, TreeEvent::end, node));
    return node;
}

Status TreeBuilder::add_text(Context& cx, Ref<> piece) {
    if (last.empty()) return ok;  // text before the root has no place
    return pieces.push(cx, std::move(piece));
}

New<> TreeBuilder::add_comment(Context& cx, Value text) {
    Ref<> node = text;
    if (!comment_factory.empty()) {
        node = TRY(call(cx, Ref<>(comment_factory), text));
        if (inserts_comments) TRY(insert_leaf(cx, *this, node));
    }
    TRY(announce(cx, TreeEvent::comment, node));
    return node;
}

New<> TreeBuilder::add_instruction(Context& cx, Value target, Value text) {
    Ref<> node;
    if (instruction_factory.empty()) {
        node = TRY(tuple_of(cx, target, text));
    } else {
        node = TRY(call(cx, Ref<>(instruction_factory), target, text));
        if (inserts_instructions) TRY(insert_leaf(cx, *this, node));
    }
    TRY(announce(cx, TreeEvent::instruction, node));
    return node;
}

Status TreeBuilder::announce(Context& cx, TreeEvent event, Value subject) {
    const Value name = event_names[static_cast<int>(event)];
    if (name.empty()) return ok;
    const Ref<> pair = TRY(tuple_of(cx, name, subject));
    TRY(call(cx, Ref<>(report), pair));
    return ok;
}

}  // namespace skerry::py::xml
