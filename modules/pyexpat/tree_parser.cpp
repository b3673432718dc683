// `xml.etree.ElementTree.XMLParser`, which is part of `_elementtree`. It is fed as a parser of `pyexpat` is, but has
// callbacks of its own. They call the methods of its target, or a plain TreeBuilder directly.
#include "modules/elementtree/tree_builder.hpp"
#include "modules/pyexpat/parser.hpp"

namespace skerry::py::xml {
namespace {

using Chars = const XML_Char*;

// What a target may define, in the order in which they are looked up.
enum Method : std::uint8_t { start_ns, end_ns, start, data, end, comment, pi, close, doctype, method_count };

struct TreeParser : Parser {
    static constexpr std::size_t recent_name_count = 64;

    void visit(Visitor& visit) {
        Parser::visit(visit);
        visit(target, entities);
        for (Ref<>& method : methods) visit(method);
    }
    // Null unless the target is a TreeBuilder and no subclass.
    [[nodiscard]] TreeBuilder* builder() const {
        return is_exactly<TreeBuilder>(target) ? &target.as<TreeBuilder>() : nullptr;
    }

    // None of these three changes while it runs.
    Ref<> target;
    Ref<> methods[method_count];  // empty for those that it lacks, and all for a plain builder
    Ref<Dict> entities;

    Ref<Str> recent_names[recent_name_count];
    Vector<char> gathered;  // text for a plain builder, which Expat gives a line at a time
};

Raised raise_parse_error(Context& cx, Parser& self, XML_Error code, std::string_view reason) {
    const Size line = EXPAT(XML_GetCurrentLineNumber)(self.expat);
    const Size column = EXPAT(XML_GetCurrentColumnNumber)(self.expat);
    const Ref<> message = TRY(format_str(cx, "{}: line {}, column {}", reason, line, column));
    const Ref<> error = TRY(call(cx, type_for<ParseError>, message));
    const Ref<> position = TRY(pack(cx, line, column));
    TRY(set_attribute(cx, error, "code"_name, Value::small(code)));
    TRY(set_attribute(cx, error, "position"_name, position));
    return raise_object(cx, error);
}

// Expat gives "uri}local" for what ElementTree calls "{uri}local". No other name has a brace.
New<Str> make_name(Context& cx, TreeParser& self, std::string_view given) {
    Ref<Str> made = TRY(make_str(cx, given));
    if (given.find('}') != std::string_view::npos) made = TRY(concat_strs(cx, "{"_name, *made));
    const Ref<> known = TRY(self.names.as<Dict>().get(cx, made));
    if (is_exactly<Str>(known)) return known.as<Str>();
    TRY(self.names.as<Dict>().set(cx, made, made));
    return made;
}

// Equal names share one str. A document has few, so most are found without making another.
New<Str> to_name(Context& cx, TreeParser& self, std::string_view given) {
    constexpr std::size_t spread = 31;
    constexpr std::size_t telling_bytes = 6;  // at the end, since names share their namespaces
    std::size_t hash = given.size();
    for (const char byte : given.substr(given.size() - std::min(given.size(), telling_bytes)))
        hash = hash * spread + static_cast<std::uint8_t>(byte);
    Ref<Str>& recent = self.recent_names[hash % TreeParser::recent_name_count];
    if (!recent.empty() && recent->ascii) {
        const std::string_view text = recent->latin1();
        if (text.substr(text.starts_with('{') ? 1 : 0) == given) return recent;
    }
    recent = TRY(make_name(cx, self, given));
    return recent;
}

New<> to_text(Context& cx, Chars chars, Value if_null = ""_name) {
    if (chars == nullptr) return if_null;
    return make_str(cx, chars);
}

// Names and values alternate, and a null pointer follows the last. Empty if there are none.
New<Dict> to_attributes(Context& cx, TreeParser& self, const Chars* strings) {
    if (*strings == nullptr) return Ref<Dict>();
    Ref<Dict> attributes = TRY(make<Dict>(cx));
    for (; *strings != nullptr; strings += 2) {
        const Ref<> name = TRY(to_name(cx, self, strings[0]));
        const Ref<> value = TRY(make_str(cx, strings[1]));
        TRY(attributes->set(cx, name, value));
    }
    return attributes;
}

template <class... Arguments>
Status tell_target(Context& cx, const TreeParser& self, Method method, const Arguments&... arguments) {
    if (!self.methods[method].empty()) TRY(call(cx, self.methods[method], arguments...));
    return ok;
}

Status hand_over_text(Context& cx, TreeParser& self) {
    if (self.gathered.empty()) return ok;
    const std::string_view text(self.gathered.begin(), self.gathered.end());
    self.gathered.set_size(0);
    return self.builder()->add_text(cx, TRY(make_str(cx, text)));
}

// The events. Each runs after the text that came before it has been handed over.

Status start_element(Context& cx, TreeParser& self, Chars name, Chars* strings) {
    const Ref<> tag = TRY(to_name(cx, self, name));
    Ref<Dict> attributes = TRY(to_attributes(cx, self, strings));
    if (TreeBuilder* builder = self.builder()) {
        TRY(builder->start(cx, tag, std::move(attributes)));
        return ok;
    }
    if (attributes.empty()) attributes = TRY(make<Dict>(cx));
    return tell_target(cx, self, start, tag, attributes);
}

Status end_element(Context& cx, TreeParser& self, Chars name) {
    if (TreeBuilder* builder = self.builder()) {
        TRY(builder->end(cx));
        return ok;
    }
    const Ref<> tag = TRY(to_name(cx, self, name));
    return tell_target(cx, self, end, tag);
}

Status take_comment(Context& cx, TreeParser& self, Chars chars) {
    const Ref<> text = TRY(to_text(cx, chars));
    if (TreeBuilder* builder = self.builder()) TRY(builder->add_comment(cx, text));
    return tell_target(cx, self, comment, text);
}

Status take_instruction(Context& cx, TreeParser& self, Chars target_chars, Chars chars) {
    const Ref<> target = TRY(to_text(cx, target_chars));
    const Ref<> text = TRY(to_text(cx, chars));
    if (TreeBuilder* builder = self.builder()) TRY(builder->add_instruction(cx, target, text));
    return tell_target(cx, self, pi, target, text);
}

Status start_namespace(Context& cx, TreeParser& self, Chars prefix_chars, Chars uri_chars) {
    const Ref<> prefix = TRY(to_text(cx, prefix_chars));
    const Ref<> uri = TRY(to_text(cx, uri_chars));
    if (TreeBuilder* builder = cast<TreeBuilder>(self.target)) {
        const Ref<> pair = TRY(tuple_of(cx, prefix, uri));
        TRY(builder->announce(cx, TreeEvent::start_namespace, pair));
    }
    return tell_target(cx, self, start_ns, prefix, uri);
}

Status end_namespace(Context& cx, TreeParser& self, Chars prefix_chars) {
    if (TreeBuilder* builder = cast<TreeBuilder>(self.target))
        TRY(builder->announce(cx, TreeEvent::end_namespace, none));
    const Ref<> prefix = TRY(to_text(cx, prefix_chars));
    return tell_target(cx, self, end_ns, prefix);
}

Status start_doctype(Context& cx, TreeParser& self, Chars name_chars, Chars system_chars, Chars public_chars,
                     int /*has_subset*/) {
    if (self.methods[doctype].empty()) {
        if (TRY(find_attribute(cx, self, "doctype"_name)).empty()) return ok;
        return warn<RuntimeWarning>(
            cx, "The doctype() method of XMLParser is ignored.  Define doctype() method on the TreeBuilder target.");
    }
    const Ref<> name = TRY(to_text(cx, name_chars));
    const Ref<> public_id = TRY(to_text(cx, public_chars, none));
    const Ref<> system_id = TRY(to_text(cx, system_chars, none));
    return tell_target(cx, self, doctype, name, public_id, system_id);
}

// Of what has no callback of its own, only a reference to an entity that Expat could not expand matters.
Status take_other(Context& cx, TreeParser& self, Chars chars, int size) {
    const std::string_view markup(chars, size);
    if (!markup.starts_with('&') || markup.size() < 2) return ok;
    const Ref<> name = TRY(make_str(cx, markup.substr(1, markup.size() - 2)));
    const Ref<> text = TRY(self.entities->get(cx, name));
    if (text.empty())
        return raise_parse_error(cx, self, XML_ERROR_UNDEFINED_ENTITY, "undefined entity " + std::string(markup));
    if (TreeBuilder* builder = self.builder()) return builder->add_text(cx, text);
    return tell_target(cx, self, data, text);
}

// Makes one of the functions above a callback of Expat's.
template <auto event, class... Arguments>
void on(void* parser, Arguments... arguments) {
    attempt(parser, [&](Context& cx, Parser& base) -> Status {
        auto& self = static_cast<TreeParser&>(base);
        TRY(hand_over_text(cx, self));
        return event(cx, self, arguments...);
    });
}

void on_text(void* parser, Chars chars, int size) {
    attempt(parser, [&](Context& cx, Parser& base) -> Status {
        auto& self = static_cast<TreeParser&>(base);
        if (self.builder() != nullptr) return self.gathered.append(cx, chars, size);
        const Ref<> text = TRY(make_str(cx, std::string_view(chars, size)));
        return tell_target(cx, self, data, text);
    });
}

void install_callbacks(XML_Parser expat) {
    EXPAT(XML_SetElementHandler)(expat, on<start_element>, on<end_element>);
    EXPAT(XML_SetCharacterDataHandler)(expat, on_text);
    EXPAT(XML_SetCommentHandler)(expat, on<take_comment>);
    EXPAT(XML_SetProcessingInstructionHandler)(expat, on<take_instruction>);
    EXPAT(XML_SetNamespaceDeclHandler)(expat, on<start_namespace>, on<end_namespace>);
    EXPAT(XML_SetStartDoctypeDeclHandler)(expat, on<start_doctype>);
    EXPAT(XML_SetDefaultHandlerExpand)(expat, on<take_other>);
}

Status initialize(Context& cx, TreeParser& self, Value given_target, const char* encoding) {
    Ref<> target = given_target;
    if (target.is_none()) target = TRY(call(cx, type_for<TreeBuilder>));
    Str* const names[method_count] = {&"start_ns"_name, &"end_ns"_name, &"start"_name, &"data"_name,   &"end"_name,
                                      &"comment"_name,  &"pi"_name,     &"close"_name, &"doctype"_name};
    Ref<> methods[method_count];
    for (int index = 0; index < method_count && !is_exactly<TreeBuilder>(target); ++index)
        methods[index] = TRY(find_attribute(cx, target, *names[index]));
    Ref<Dict> entities = TRY(make<Dict>(cx));
    if (self.names.empty()) self.names = TRY(make<Dict>(cx));

    // No Python code runs from here until what a former call left is released, at the return.
    if (self.running != nullptr) return raise<RuntimeError>(cx, "the parser is already running");
    TRY(start_expat(cx, self, encoding, "}"));
    install_callbacks(self.expat);
    self.raise_error = raise_parse_error;
    self.gathered.set_size(0);
    std::swap(self.target, target);
    std::swap(self.methods, methods);
    std::swap(self.entities, entities);
    return ok;
}

Status check_initialized(Context& cx, const TreeParser& self) {
    if (self.expat == nullptr) return raise<ValueError>(cx, "XMLParser.__init__() wasn't called");
    return ok;
}

Status feed_tree(Context& cx, TreeParser& self, Value text, bool is_final) {
    TRY(check_initialized(cx, self));
    TRY(parse(cx, self, text, is_final));
    return hand_over_text(cx, self);
}

New<> finish(Context& cx, TreeParser& self) {
    const Ref<> nothing = TRY(make_bytes(cx, {}));
    TRY(feed_tree(cx, self, nothing, true));
    if (const TreeBuilder* builder = self.builder()) return builder->root;
    const Ref<> method = self.methods[close];
    if (method.empty()) return none;
    return call(cx, method);
}

Result<int> event_named(Context& cx, Value name) {
    // In the order of TreeEvent.
    constexpr std::string_view names[tree_event_count] = {"start", "end", "comment", "pi", "start-ns", "end-ns"};
    if (!is<Str>(name) && !is<Bytes>(name)) return raise<ValueError>(cx, "invalid events sequence");
    for (int index = 0; index < tree_event_count; ++index) {
        if (is<Str>(name) ? name.as<Str>().equals(names[index]) : name.as<Bytes>().view() == names[index]) return index;
    }
    return raise<ValueError>(cx, "unknown event {}", Repr{name});
}

Status set_events(Context& cx, TreeParser& self, Value queue, Value wanted) {
    TRY(check_initialized(cx, self));
    const Ref<TreeBuilder> builder = cast<TreeBuilder>(self.target);
    if (builder.empty())
        return raise<TypeError>(cx, "event handling is only supported for ElementTree.TreeBuilder targets");
    builder->report = TRY(get_attribute(cx, queue, "append"_name));
    for (Ref<>& name : builder->event_names) name.reset();
    if (wanted.is_none()) {
        builder->event_names[static_cast<int>(TreeEvent::end)] = "end"_name;
        return ok;
    }
    if (!is_iterable(wanted)) return raise<TypeError>(cx, "events must be a sequence");
    return for_each(cx, wanted, [&](const Ref<>& name) -> Status {
        const int index = TRY(event_named(cx, name));
        builder->event_names[index] = name;
        return ok;
    });
}

New<Str> describe_version(Context& cx, TreeParser& /*self*/) {
    const XML_Expat_Version version = EXPAT(XML_ExpatVersionInfo)();
    return format_str(cx, "Expat {}.{}.{}", version.major, version.minor, version.micro);
}

void define_parser(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("Parses XML, and tells a target of what it finds. The target is a TreeBuilder by default.");
    type.blank_constructor<TreeParser>();
    type.method("__init__(*, target=None, encoding=None)", initialize);
    type.method("feed(data, /)",
                [](Context& cx, TreeParser& self, Value text) { return feed_tree(cx, self, text, false); });
    type.method("close()", finish);
    type.method("_setevents(events_queue, events_to_report=None, /)", set_events);
    type.field("entity", &TreeParser::entities);
    type.field("target", &TreeParser::target);
    type.property("version", describe_version);
}

void define_module(ModuleBuilder& module) {
    // Without the library this import fails, and ElementTree keeps its own classes.
    module.on_import([](Context& cx, Module&) { return libexpat.open<ImportError>(cx); });
    module.add_type<TreeParser>();
}

const BuiltinType<TreeParser> parser_type{"xml.etree.ElementTree.XMLParser", define_parser};
const BuiltinModule elementtree_module{"_elementtree", define_module};

}  // namespace
}  // namespace skerry::py::xml
