// Expat's callbacks, which call a parser's handlers, and the attributes that hold those handlers.
#include "eval/object/codecs/codecs.hpp"
#include "modules/pyexpat/parser.hpp"

namespace skerry::py::xml {
namespace {

using Chars = const XML_Char*;

// One argument of a handler, as Expat gave it. A null string becomes None.
struct Item {
    enum class Kind : std::uint8_t { name, text, number, attributes, model };

    Kind kind;
    const void* data;
    Size number;  // or the length of a string
};
using Items = std::initializer_list<Item>;

Size size_of(Chars chars) { return chars == nullptr ? 0 : static_cast<Size>(std::strlen(chars)); }
// Unlike other text, a name is interned.
Item name(Chars chars) { return {Item::Kind::name, chars, size_of(chars)}; }
Item text(Chars chars, Size size) { return {Item::Kind::text, chars, size}; }
Item text(Chars chars) { return text(chars, size_of(chars)); }
Item number(int value) { return {Item::Kind::number, nullptr, value}; }

New<> convert_string(Context& cx, Parser& self, const Item& item) {
    if (item.data == nullptr) return none;
    Ref<> made = TRY(make_str(cx, std::string_view(static_cast<Chars>(item.data), item.number)));
    if (item.kind == Item::Kind::text || self.names.empty()) return made;
    Ref<> known = TRY(self.names.as<Dict>().get(cx, made));
    if (!known.empty()) return known;
    TRY(self.names.as<Dict>().set(cx, made, made));
    return made;
}

// Names and values alternate, and a null pointer follows the last.
New<> convert_attributes(Context& cx, Parser& self, const Chars* strings) {
    Size count = 0;
    while (strings[count] != nullptr) count += 2;
    if (self.specified_attributes) count = EXPAT(XML_GetSpecifiedAttributeCount)(self.expat);
    if (self.ordered_attributes) {
        Ref<List> list = TRY(make<List>(cx));
        for (Size index = 0; index < count; ++index) {
            const Item item = index % 2 == 0 ? name(strings[index]) : text(strings[index]);
            Ref<> converted = TRY(convert_string(cx, self, item));
            TRY(list->append(cx, std::move(converted)));
        }
        return list;
    }
    Ref<Dict> dict = TRY(make<Dict>(cx));
    for (Size index = 0; index < count; index += 2) {
        const Ref<> key = TRY(convert_string(cx, self, name(strings[index])));
        const Ref<> value = TRY(convert_string(cx, self, text(strings[index + 1])));
        TRY(dict->set(cx, key, value));
    }
    return dict;
}

New<> convert_model(Context& cx, Parser& self, const XML_Content& model) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while converting a content model"));
    Vector<Ref<>> children;
    for (unsigned index = 0; index < model.numchildren; ++index) {
        Ref<> child = TRY(convert_model(cx, self, model.children[index]));
        TRY(children.push(cx, std::move(child)));
    }
    const Ref<> element = TRY(convert_string(cx, self, text(model.name)));
    const Ref<Tuple> parts = TRY(tuple_from(cx, children.values()));
    return tuple_of(cx, Value::small(model.type), Value::small(model.quant), element, parts);
}

New<> convert(Context& cx, Parser& self, const Item& item) {
    switch (item.kind) {
        case Item::Kind::number: return Value::small(item.number);
        case Item::Kind::attributes: return convert_attributes(cx, self, static_cast<const Chars*>(item.data));
        case Item::Kind::model: return convert_model(cx, self, *static_cast<const XML_Content*>(item.data));
        default: return convert_string(cx, self, item);
    }
}

// Empty if there is no handler.
New<> call_handler(Context& cx, Parser& self, Event event, Items items) {
    constexpr int most_items = 7;
    const Ref<> handler = self.handler(event);
    if (handler.empty()) return Value();
    Ref<> arguments[most_items];
    int count = 0;
    for (const Item& item : items) {
        arguments[count] = TRY(convert(cx, self, item));
        ++count;
    }
    return call_unpacked(cx, handler, {arguments, count}, nullptr);
}

New<> deliver(Context& cx, Parser& self, Event event, Items items) {
    if (self.handler(event).empty()) return Value();
    TRY(flush_text(cx, self));
    return call_handler(cx, self, event, items);
}

void report(void* parser, Event event, Items items) {
    attempt(parser, [&](Context& cx, Parser& self) -> Status {
        TRY(deliver(cx, self, event, items));
        return ok;
    });
}

// For the handlers that answer with a number, of which zero is a refusal.
int ask(void* parser, Event event, Items items) {
    bool is_accepted = false;
    attempt(parser, [&](Context& cx, Parser& self) -> Status {
        const Ref<> answer = TRY(deliver(cx, self, event, items));
        if (!answer.empty()) is_accepted = TRY(to_int64(cx, answer)) != 0;
        return ok;
    });
    return is_accepted ? XML_STATUS_OK : XML_STATUS_ERROR;
}

Status take_text(Context& cx, Parser& self, Chars chars, Size size) {
    if (self.text.size() + size > self.buffer_size) TRY(flush_text(cx, self));
    if (self.handler(Event::character_data).empty()) return ok;
    if (self.buffers_text && size <= self.buffer_size) return self.text.append(cx, chars, size);
    TRY(call_handler(cx, self, Event::character_data, {text(chars, size)}));
    return ok;
}

void on_text(void* parser, Chars chars, int size) {
    attempt(parser, [&](Context& cx, Parser& self) { return take_text(cx, self, chars, size); });
}

template <Event event>
void on_other(void* parser, Chars chars, int size) {
    attempt(parser, [&](Context& cx, Parser& self) { return note_markup(cx, self, std::string_view(chars, size)); });
    report(parser, event, {text(chars, size)});
}

template <Event event>
void on_mark(void* parser) {
    report(parser, event, {});
}

template <Event event>
void on_name(void* parser, Chars chars) {
    report(parser, event, {name(chars)});
}

void on_start_element(void* parser, Chars element, Chars* attributes) {
    report(parser, Event::start_element, {name(element), {Item::Kind::attributes, attributes, 0}});
}

void on_instruction(void* parser, Chars target, Chars data) {
    report(parser, Event::processing_instruction, {name(target), text(data)});
}

void on_unparsed_entity(void* parser, Chars entity, Chars base, Chars system_id, Chars public_id, Chars notation) {
    report(parser, Event::unparsed_entity,
           {name(entity), name(base), name(system_id), name(public_id), name(notation)});
}

void on_notation(void* parser, Chars notation, Chars base, Chars system_id, Chars public_id) {
    report(parser, Event::notation, {name(notation), name(base), name(system_id), name(public_id)});
}

void on_start_namespace(void* parser, Chars prefix, Chars uri) {
    report(parser, Event::start_namespace, {name(prefix), name(uri)});
}

void on_comment(void* parser, Chars comment) { report(parser, Event::comment, {text(comment)}); }

int on_not_standalone(void* parser) { return ask(parser, Event::not_standalone, {}); }

int on_external_entity(XML_Parser expat, Chars context, Chars base, Chars system_id, Chars public_id) {
    return ask(XML_GetUserData(expat), Event::external_entity,
               {text(context), name(base), name(system_id), name(public_id)});
}

void on_start_doctype(void* parser, Chars doctype, Chars system_id, Chars public_id, int has_subset) {
    report(parser, Event::start_doctype, {name(doctype), name(system_id), name(public_id), number(has_subset)});
}

void on_entity(void* parser, Chars entity, int is_parameter, Chars value, int size, Chars base, Chars system_id,
               Chars public_id, Chars notation) {
    const std::string_view contents(value, size);
    attempt(parser, [&](Context& cx, Parser& self) { return note_entity_value(cx, self, contents); });
    report(parser, Event::entity,
           {name(entity), number(is_parameter), text(value, size), name(base), name(system_id), name(public_id),
            name(notation)});
}

void on_xml_declaration(void* parser, Chars version, Chars encoding, int standalone) {
    report(parser, Event::xml_declaration, {text(version), text(encoding), number(standalone)});
}

void on_element_declaration(void* parser, Chars element, XML_Content* model) {
    report(parser, Event::element_declaration, {name(element), {Item::Kind::model, model, 0}});
    EXPAT(XML_FreeContentModel)(static_cast<Parser*>(parser)->expat, model);
}

void on_attribute_list(void* parser, Chars element, Chars attribute, Chars type, Chars fallback, int is_required) {
    report(parser, Event::attribute_list,
           {name(element), name(attribute), text(type), text(fallback), number(is_required)});
}

void on_skipped_entity(void* parser, Chars entity, int is_parameter) {
    report(parser, Event::skipped_entity, {name(entity), number(is_parameter)});
}

// Asks Python's codec what each byte stands for.
Status describe_encoding(Context& cx, Chars encoding, XML_Encoding& description) {
    constexpr Size byte_count = 256;
    constexpr char32_t replacement_character = 0xFFFD;
    char bytes[byte_count];
    for (Size byte = 0; byte < byte_count; ++byte) bytes[byte] = static_cast<char>(byte);
    const Ref<Str> decoded = TRY(decode_bytes(cx, {bytes, byte_count}, encoding, "replace"));
    if (decoded->length != byte_count) return raise<ValueError>(cx, "multi-byte encodings are not supported");
    description = {};
    for (Size byte = 0; byte < byte_count; ++byte) {
        const char32_t character = (*decoded)[byte];
        description.map[byte] = character == replacement_character ? -1 : static_cast<int>(character);
    }
    return ok;
}

int on_unknown_encoding(void* parser, Chars encoding, XML_Encoding* description) {
    const bool is_known =
        attempt(parser, [&](Context& cx, Parser&) { return describe_encoding(cx, encoding, *description); });
    return is_known ? XML_STATUS_OK : XML_STATUS_ERROR;
}

// An entity's declaration must reach one callback or the other: see entity_depth.cpp.
void install_entity_callback(Parser& self) {
    const bool is_wanted = !self.handler(Event::entity).empty() || !self.has_default_callback;
    EXPAT(XML_SetEntityDeclHandler)(self.expat, is_wanted ? on_entity : nullptr);
    // The change may come in the middle of a declaration, whose start no default handler has seen.
    if (self.has_entity_callback && !is_wanted) self.may_be_in_entity = true;
    self.has_entity_callback = is_wanted;
}

// Expat is given a callback only where there is a handler, since other events go to the default handler.
void install_callback(Parser& self, Event event) {
    // Expat reports long text in a loop, without looking again whether it still has a callback.
    const bool is_in_loop = event == Event::character_data || event == Event::other || event == Event::other_expanded;
    const bool is_wanted = !self.handler(event).empty() || (is_in_loop && self.running != nullptr);
#define INSTALL(setter, callback) EXPAT(setter)(self.expat, is_wanted ? &callback : nullptr)
    switch (event) {
        case Event::start_element: INSTALL(XML_SetStartElementHandler, on_start_element); break;
        case Event::end_element: INSTALL(XML_SetEndElementHandler, on_name<Event::end_element>); break;
        case Event::processing_instruction: INSTALL(XML_SetProcessingInstructionHandler, on_instruction); break;
        case Event::character_data: INSTALL(XML_SetCharacterDataHandler, on_text); break;
        case Event::unparsed_entity: INSTALL(XML_SetUnparsedEntityDeclHandler, on_unparsed_entity); break;
        case Event::notation: INSTALL(XML_SetNotationDeclHandler, on_notation); break;
        case Event::start_namespace: INSTALL(XML_SetStartNamespaceDeclHandler, on_start_namespace); break;
        case Event::end_namespace: INSTALL(XML_SetEndNamespaceDeclHandler, on_name<Event::end_namespace>); break;
        case Event::comment: INSTALL(XML_SetCommentHandler, on_comment); break;
        case Event::start_cdata: INSTALL(XML_SetStartCdataSectionHandler, on_mark<Event::start_cdata>); break;
        case Event::end_cdata: INSTALL(XML_SetEndCdataSectionHandler, on_mark<Event::end_cdata>); break;
        case Event::other: INSTALL(XML_SetDefaultHandler, on_other<Event::other>); break;
        case Event::other_expanded: INSTALL(XML_SetDefaultHandlerExpand, on_other<Event::other_expanded>); break;
        case Event::not_standalone: INSTALL(XML_SetNotStandaloneHandler, on_not_standalone); break;
        case Event::external_entity: INSTALL(XML_SetExternalEntityRefHandler, on_external_entity); break;
        case Event::start_doctype: INSTALL(XML_SetStartDoctypeDeclHandler, on_start_doctype); break;
        case Event::end_doctype: INSTALL(XML_SetEndDoctypeDeclHandler, on_mark<Event::end_doctype>); break;
        case Event::entity: install_entity_callback(self); break;
        case Event::xml_declaration: INSTALL(XML_SetXmlDeclHandler, on_xml_declaration); break;
        case Event::element_declaration: INSTALL(XML_SetElementDeclHandler, on_element_declaration); break;
        case Event::attribute_list: INSTALL(XML_SetAttlistDeclHandler, on_attribute_list); break;
        case Event::skipped_entity: INSTALL(XML_SetSkippedEntityHandler, on_skipped_entity); break;
    }
#undef INSTALL
    if (event != Event::other && event != Event::other_expanded) return;
    self.has_default_callback = is_wanted;  // Expat has one place for the two
    install_entity_callback(self);
}

// A property's `field` is its Event.
New<> get_handler(Context& /*cx*/, const NativeProperty& property, Value self) {
    const Value handler = self.as<Parser>().handlers[property.field];
    return handler.empty() ? none : handler;
}

Status set_handler(Context& cx, const NativeProperty& property, Value parser, Value handler) {
    if (handler.empty()) return raise<RuntimeError>(cx, "Cannot delete attribute");
    Parser& self = parser.as<Parser>();
    const auto event = static_cast<Event>(property.field);
    if (event == Event::character_data) TRY(flush_text(cx, self));
    const Ref<> former = std::move(self.handler(event));  // its finalizer must find the change complete
    if (!handler.is_none()) self.handler(event) = handler;
    install_callback(self, event);
    return ok;
}

// In the order of Event.
constexpr const char* handler_names[event_count] = {"StartElementHandler",
                                                    "EndElementHandler",
                                                    "ProcessingInstructionHandler",
                                                    "CharacterDataHandler",
                                                    "UnparsedEntityDeclHandler",
                                                    "NotationDeclHandler",
                                                    "StartNamespaceDeclHandler",
                                                    "EndNamespaceDeclHandler",
                                                    "CommentHandler",
                                                    "StartCdataSectionHandler",
                                                    "EndCdataSectionHandler",
                                                    "DefaultHandler",
                                                    "DefaultHandlerExpand",
                                                    "NotStandaloneHandler",
                                                    "ExternalEntityRefHandler",
                                                    "StartDoctypeDeclHandler",
                                                    "EndDoctypeDeclHandler",
                                                    "EntityDeclHandler",
                                                    "XmlDeclHandler",
                                                    "ElementDeclHandler",
                                                    "AttlistDeclHandler",
                                                    "SkippedEntityHandler"};

}  // namespace

void define_handlers(TypeBuilder& type) {
    for (int event = 0; event < event_count; ++event) {
        type.add_field(handler_names[event], get_handler, set_handler, event);
    }
}

void install_first_callbacks(Parser& self) {
    EXPAT(XML_SetUserData)(self.expat, &self);
    EXPAT(XML_SetUnknownEncodingHandler)(self.expat, on_unknown_encoding, &self);
    install_entity_callback(self);
}

Status flush_text(Context& cx, Parser& self) {
    if (self.text.empty()) return ok;
    // The buffer is emptied first, since the handler may do something that flushes it.
    const std::string_view held(self.text.begin(), self.text.end());
    self.text.set_size(0);
    const Ref<> handler = self.handler(Event::character_data);
    if (handler.empty()) return ok;
    const Ref<> characters = TRY(make_str(cx, held));
    TRY(call(cx, handler, characters));
    return ok;
}

}  // namespace skerry::py::xml
