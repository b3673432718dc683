// `pyexpat.xmlparser`: making one, feeding it, and its settings.
#include "modules/pyexpat/parser.hpp"

#include <algorithm>
#include <climits>

#include "modules/support/library_memory.hpp"

namespace skerry::py::xml {
namespace {

constexpr std::size_t largest_piece = interp::mebibyte;  // a kill or Ctrl-C is noticed between pieces
constexpr Size size_of_read = 2048;                      // as in CPython, since handlers see where text is cut

thread_local interp::Heap* lent_heap = nullptr;

constexpr XML_Memory_Handling_Suite memory_suite{
    [](std::size_t size) { return allocate_for_library(*lent_heap, size); },
    [](void* block, std::size_t size) { return resize_for_library(*lent_heap, block, size); }, free_for_library};

Size error_code(Context& /*cx*/, Parser& self) { return EXPAT(XML_GetErrorCode)(self.expat); }
Size line_number(Context& /*cx*/, Parser& self) { return EXPAT(XML_GetCurrentLineNumber)(self.expat); }
Size column_number(Context& /*cx*/, Parser& self) { return EXPAT(XML_GetCurrentColumnNumber)(self.expat); }
Size byte_index(Context& /*cx*/, Parser& self) { return EXPAT(XML_GetCurrentByteIndex)(self.expat); }

Raised report_error(Context& cx, Parser& self, XML_Error code) {
    if (code == XML_ERROR_NO_MEMORY) return raise_no_memory(cx);
    const char* const reason = EXPAT(XML_ErrorString)(code);
    return self.raise_error(cx, self, code, reason != nullptr ? reason : "unknown error");
}

Status feed_piece(Context& cx, Parser& self, std::string_view piece, bool is_final) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while parsing XML"));
    if (self.running != nullptr) return raise<RuntimeError>(cx, "the parser is already running");
    TRY(check_entity_depth(cx, self));
    lend_heap(cx);
    self.running = &cx;
    const XML_Status status = EXPAT(XML_Parse)(self.expat, piece.data(), static_cast<int>(piece.size()), is_final);
    self.running = nullptr;
    if (std::exchange(self.has_failed, false)) return Raised{};
    if (status == XML_STATUS_ERROR) return report_error(cx, self, EXPAT(XML_GetErrorCode)(self.expat));
    return ok;
}

Result<int> feed(Context& cx, Parser& self, std::string_view data, bool is_final) {
    while (data.size() > largest_piece) {
        TRY(feed_piece(cx, self, data.substr(0, largest_piece), false));
        data.remove_prefix(largest_piece);
        TRY(check_interrupts(cx));
    }
    TRY(feed_piece(cx, self, data, is_final));
    TRY(flush_text(cx, self));
    return XML_STATUS_OK;
}

Result<int> parse_file(Context& cx, Parser& self, Value file) {
    const Ref<> read = TRY(find_attribute(cx, file, "read"_name));
    if (read.empty()) return raise<TypeError>(cx, "argument must have 'read' attribute");
    while (true) {
        const Ref<> data = TRY(call(cx, read, Value::small(size_of_read)));
        if (type_of(data).family != Family::bytes && type_of(data).family != Family::byte_array) {
            return raise<TypeError>(cx, "read() did not return a bytes object (type={})", type_name(data));
        }
        const Buffer bytes = TRY(Buffer::of(cx, data));
        if (bytes.size() > size_of_read) {
            return raise<ValueError>(cx, "read() returned too much data: {} bytes requested, {} returned", size_of_read,
                                     bytes.size());
        }
        if (bytes.size() == 0) return feed(cx, self, {}, true);
        TRY(feed_piece(cx, self, bytes.view(), false));
    }
}

New<Parser> create_entity_parser(Context& cx, Parser& self, Value context, const char* encoding) {
    Utf8 encoded_context;
    if (is<Str>(context)) {
        encoded_context = TRY(Utf8::of(cx, context.as<Str>()));
    } else if (!context.is_none()) {
        return raise<TypeError>(cx, "ExternalEntityParserCreate() argument 1 must be str or None, not {}",
                                type_name(context));
    }
    Ref<Parser> made = TRY(make<Parser>(cx));
    made->parent = Value(self);
    made->root = Value(self.document());
    lend_heap(cx);
    made->expat = EXPAT(XML_ExternalEntityParserCreate)(self.expat, encoded_context.c_str(), encoding);
    if (made->expat == nullptr) return raise_no_memory(cx);
    std::ranges::copy(self.handlers, made->handlers);
    made->names = self.names;
    made->buffer_size = self.buffer_size;
    made->buffers_text = self.buffers_text;
    made->ordered_attributes = self.ordered_attributes;
    made->specified_attributes = self.specified_attributes;
    made->namespace_prefixes = self.namespace_prefixes;
    made->has_default_callback = self.has_default_callback;
    install_first_callbacks(*made);
    return made;
}

Status set_base(Context& cx, Parser& self, const char* base) {
    lend_heap(cx);
    if (EXPAT(XML_SetBase)(self.expat, base) == XML_STATUS_ERROR) return raise_no_memory(cx);
    return ok;
}

New<> get_base(Context& cx, Parser& self) {
    const char* const base = EXPAT(XML_GetBase)(self.expat);
    if (base == nullptr) return none;
    return make_str(cx, base);
}

New<> input_context(Context& cx, Parser& self) {
    if (self.running == nullptr) return none;
    int offset = 0;
    int size = 0;
    const char* const input = EXPAT(XML_GetInputContext)(self.expat, &offset, &size);
    if (input == nullptr) return none;
    return make_bytes(cx, {input + offset, input + size});
}

int set_parameter_entity_parsing(Context& /*cx*/, Parser& self, int flag) {
    // Expat takes any other number for "always", but the enumeration cannot hold it.
    const bool is_named = flag >= XML_PARAM_ENTITY_PARSING_NEVER && flag <= XML_PARAM_ENTITY_PARSING_ALWAYS;
    const auto choice = is_named ? static_cast<XML_ParamEntityParsing>(flag) : XML_PARAM_ENTITY_PARSING_ALWAYS;
    return EXPAT(XML_SetParamEntityParsing)(self.expat, choice);
}

Status use_foreign_dtd(Context& cx, Parser& self, bool flag) {
    const XML_Error code = EXPAT(XML_UseForeignDTD)(self.expat, flag);
    if (code != XML_ERROR_NONE) return report_error(cx, self, code);
    return ok;
}

Result<bool> to_flag(Context& cx, Value value) {
    if (value.empty()) return raise<RuntimeError>(cx, "Cannot delete attribute");
    return is_true(cx, value);
}

template <bool Parser::*flag>
bool get_flag(Context& /*cx*/, Parser& self) {
    return self.*flag;
}

template <bool Parser::*flag>
Status set_flag(Context& cx, Parser& self, Value value) {
    self.*flag = TRY(to_flag(cx, value));
    return ok;
}

Status set_buffer_text(Context& cx, Parser& self, Value value) {
    self.buffers_text = TRY(to_flag(cx, value));
    if (self.buffers_text) return ok;
    return flush_text(cx, self);
}

Status set_namespace_prefixes(Context& cx, Parser& self, Value value) {
    self.namespace_prefixes = TRY(to_flag(cx, value));
    EXPAT(XML_SetReturnNSTriplet)(self.expat, self.namespace_prefixes);
    return ok;
}

Status set_buffer_size(Context& cx, Parser& self, Value value) {
    if (value.empty()) return raise<RuntimeError>(cx, "Cannot delete attribute");
    if (type_of(value).family != Family::integer) return raise<TypeError>(cx, "buffer_size must be an integer");
    const Size size = TRY(to_int64(cx, value));
    if (size <= 0) return raise<ValueError>(cx, "buffer_size must be greater than zero");
    if (size > INT_MAX) return raise<ValueError>(cx, "buffer_size must not be greater than {}", INT_MAX);
    if (size == self.buffer_size) return ok;
    TRY(flush_text(cx, self));
    self.buffer_size = size;
    self.buffers_text = true;  // as in CPython
    return ok;
}

void define_attributes(TypeBuilder& type) {
    type.property("ErrorCode", error_code);
    for (const char* name : {"ErrorLineNumber", "CurrentLineNumber"}) type.property(name, line_number);
    for (const char* name : {"ErrorColumnNumber", "CurrentColumnNumber"}) type.property(name, column_number);
    for (const char* name : {"ErrorByteIndex", "CurrentByteIndex"}) type.property(name, byte_index);
    type.field("intern", &Parser::names);
    type.property("buffer_used", [](Context&, Parser& self) { return self.text.size(); });
    const auto get_buffer_size = [](Context&, Parser& self) { return self.buffer_size; };
    type.property("buffer_size", get_buffer_size, set_buffer_size);
    type.property("buffer_text", get_flag<&Parser::buffers_text>, set_buffer_text);
    type.property("namespace_prefixes", get_flag<&Parser::namespace_prefixes>, set_namespace_prefixes);
    type.property("ordered_attributes", get_flag<&Parser::ordered_attributes>, set_flag<&Parser::ordered_attributes>);
    type.property("specified_attributes", get_flag<&Parser::specified_attributes>,
                  set_flag<&Parser::specified_attributes>);
}

void define_parser(TypeBuilder& type) {
    define_handlers(type);
    define_attributes(type);
    type.method("Parse(data, isfinal=False, /)", parse);
    type.method("ParseFile(file, /)", parse_file);
    type.method("SetBase(base, /)", set_base);
    type.method("GetBase()", get_base);
    type.method("GetInputContext()", input_context);
    type.method("ExternalEntityParserCreate(context, encoding=<absent>, /)", create_entity_parser);
    type.method("SetParamEntityParsing(flag, /)", set_parameter_entity_parsing);
    type.method("UseForeignDTD(flag=True, /)", use_foreign_dtd);
}

const BuiltinType<Parser> parser_type{"pyexpat.xmlparser", define_parser};

}  // namespace

void lend_heap(Context& cx) { lent_heap = &cx.heap; }

Raised raise_expat_error(Context& cx, Parser& self, XML_Error code, std::string_view reason) {
    const Size line = line_number(cx, self);
    const Size column = column_number(cx, self);
    const Ref<> message = TRY(format_str(cx, "{}: line {}, column {}", reason, line, column));
    const Ref<> error = TRY(call(cx, type_for<ExpatError>, message));
    TRY(set_attribute(cx, error, "code"_name, Value::small(code)));
    TRY(set_attribute(cx, error, "offset"_name, Value::small(column)));
    TRY(set_attribute(cx, error, "lineno"_name, Value::small(line)));
    return raise_object(cx, error);
}

Result<int> parse(Context& cx, Parser& self, Value data, bool is_final) {
    if (!is<Str>(data)) {
        const Buffer bytes = TRY(Buffer::of(cx, data));
        return feed(cx, self, bytes.view(), is_final);
    }
    const Utf8 encoded = TRY(Utf8::of(cx, data.as<Str>()));
    // This overrides what the document declares. Once parsing has begun it is refused, which does no harm.
    lend_heap(cx);
    EXPAT(XML_SetEncoding)(self.expat, "utf-8");
    return feed(cx, self, encoded.view(), is_final);
}

Status start_expat(Context& cx, Parser& self, const char* encoding, const char* separator) {
    lend_heap(cx);
    XML_Parser made = EXPAT(XML_ParserCreate_MM)(encoding, &memory_suite, separator);
    if (made == nullptr) return raise_no_memory(cx);
    if (self.expat != nullptr) EXPAT(XML_ParserFree)(self.expat);
    self.expat = made;
    self.nesting_entities = 0;
    install_first_callbacks(self);
    return ok;
}

New<Parser> create_parser(Context& cx, const char* encoding, const char* separator, Ref<> names) {
    Ref<Parser> made = TRY(make<Parser>(cx));
    TRY(start_expat(cx, *made, encoding, separator));
    made->names = std::move(names);
    return made;
}

}  // namespace skerry::py::xml
