// A parser of `pyexpat`. Expat runs with the GIL, and calls back into Python, so any code may run in the middle of it.
//
// An exception cannot pass through Expat. A callback that fails stops the parser and leaves the exception pending,
// and the callbacks that Expat still makes on its way out do nothing.
#pragma once

#include <expat.h>

#include "modules/support/shared_library.hpp"

namespace skerry::py::xml {

extern constinit SharedLibrary libexpat;
#define EXPAT(name) SKERRY_FUNCTION_OF(libexpat, name)

struct ExpatError;

enum class Event : std::uint8_t {
    start_element,
    end_element,
    processing_instruction,
    character_data,
    unparsed_entity,
    notation,
    start_namespace,
    end_namespace,
    comment,
    start_cdata,
    end_cdata,
    other,
    other_expanded,
    not_standalone,
    external_entity,
    start_doctype,
    end_doctype,
    entity,
    xml_declaration,
    element_declaration,
    attribute_list,
    skipped_entity,
};
inline constexpr int event_count = static_cast<int>(Event::skipped_entity) + 1;

struct Parser : Object {
    static constexpr Size default_buffer_size = 8192;

    ~Parser() {
        if (expat != nullptr) EXPAT(XML_ParserFree)(expat);
    }
    void visit(Visitor& visit) {
        for (Ref<>& function : handlers) visit(function);
        visit(names);
        visit.trace(root);
        visit.trace(parent);
    }
    Ref<>& handler(Event event) { return handlers[static_cast<int>(event)]; }
    Parser& document() { return root.empty() ? *this : root.as<Parser>(); }

    XML_Parser expat = nullptr;
    // For an external entity. Expat's parser points into those of its ancestors, which must outlive it.
    Ref<> root;
    Ref<> parent;
    Ref<> handlers[event_count];
    Ref<> names;  // the `intern` dict, or empty

    Context* running = nullptr;  // the task that is inside Expat
    bool has_failed = false;     // a callback of that task has raised

    Vector<char> text;  // character data that is held back by `buffer_text`
    Size buffer_size = default_buffer_size;
    bool buffers_text = false;
    bool ordered_attributes = false;
    bool specified_attributes = false;
    bool namespace_prefixes = false;

    // See entity_depth.cpp.
    Size nesting_entities = 0;  // of the document, so only in its own parser
    bool has_entity_callback = false;
    bool has_default_callback = false;
    bool may_be_in_entity = false;
};

// Expat's allocator is given no argument to say whose memory it is. So this comes before each call that may allocate,
// and again after Python code has run, which may have used a parser of another interpreter.
void lend_heap(Context& cx);

// handlers.cpp
void define_handlers(TypeBuilder& type);
// For a new parser. That of an external entity inherits the other callbacks.
void install_first_callbacks(Parser& self);
// Hands over the text that was held back.
Status flush_text(Context& cx, Parser& self);

// entity_depth.cpp
Status check_entity_depth(Context& cx, Parser& self);
Status note_entity_value(Context& cx, Parser& self, std::string_view value);
// Looks at what Expat gives to a default handler.
Status note_markup(Context& cx, Parser& self, std::string_view markup);

// parser.cpp
New<Parser> create_parser(Context& cx, const char* encoding, const char* separator, Ref<> names);

}  // namespace skerry::py::xml
