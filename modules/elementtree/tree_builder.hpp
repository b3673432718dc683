// `xml.etree.ElementTree.TreeBuilder`, which turns a parser's calls into a tree. A node is an Element, or whatever a
// program's factory gives. Factories and event queues run Python code, which may call the builder again.
#pragma once

#include "modules/elementtree/element.hpp"

namespace skerry::py::xml {

// What a pull parser may ask to be told of.
enum class TreeEvent : std::uint8_t { start, end, comment, instruction, start_namespace, end_namespace };
inline constexpr int tree_event_count = static_cast<int>(TreeEvent::end_namespace) + 1;

struct TreeBuilder : Object {
    void visit(Visitor& visit) {
        open.visit(visit);
        pieces.visit(visit);
        visit(root, last, element_factory, comment_factory, instruction_factory, report);
        for (Ref<>& name : event_names) visit(name);
    }

    // Each that gives a value gives the node. The dict may be empty, and is kept.
    New<> start(Context& cx, Value tag, Ref<Dict> attributes);
    New<> end(Context& cx);
    Status add_text(Context& cx, Ref<> piece);
    New<> add_comment(Context& cx, Value text);
    New<> add_instruction(Context& cx, Value target, Value text);
    // Puts the event and its subject in the queue, if it was asked for.
    Status announce(Context& cx, TreeEvent event, Value subject);

    Ref<> root;
    Vector<Ref<>> open;    // the nodes that have started and not ended, outermost first
    Vector<Ref<>> pieces;  // of the text that follows `last`
    Ref<> last;            // the node that was last started, ended or inserted
    bool last_has_ended = false;

    // Each of these may be empty.
    Ref<> element_factory;
    Ref<> comment_factory;
    Ref<> instruction_factory;
    bool inserts_comments = false;
    bool inserts_instructions = false;

    Ref<> report;                         // the `append` of a pull parser's queue
    Ref<> event_names[tree_event_count];  // empty for those that it does not want
};

}  // namespace skerry::py::xml
