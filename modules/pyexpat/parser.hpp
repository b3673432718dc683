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
struct Parser;

Raised raise_expat_error(Context& cx, Parser& self, XML_Error code, std::string_view reason);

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

    // For a document that is not well formed.
    Raised (*raise_error)(Context&, Parser&, XML_Error code, std::string_view reason) = raise_expat_error;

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

// Runs `Status work(Context&, Parser&)` for a callback. False if it fails, or an earlier one has.
template <class Work>
bool attempt(void* parser, Work work) {
    Parser& self = *static_cast<Parser*>(parser);
    if (self.has_failed) return false;
    Context& cx = *self.running;
    self.has_failed = check_interrupts(cx).failed() || work(cx, self).failed();
    lend_heap(cx);
    if (self.has_failed) EXPAT(XML_StopParser)(self.expat, XML_FALSE);
    return !self.has_failed;
}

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
// Gives it a new parser of Expat's, in place of any that it has, which must not be running.
Status start_expat(Context& cx, Parser& self, const char* encoding, const char* separator);
// The data is a str or a bytes-like object.
Result<int> parse(Context& cx, Parser& self, Value data, bool is_final);
New<Parser> create_parser(Context& cx, const char* encoding, const char* separator, Ref<> names);

}  // namespace skerry::py::xml
