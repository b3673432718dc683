// `pyexpat`, with `pyexpat.errors` and `pyexpat.model`.
#include "modules/pyexpat/parser.hpp"

namespace skerry::py::xml {

constinit SharedLibrary libexpat{SKERRY_SONAME, "libexpat1"};

namespace {

// In the order of Expat's codes, which start at one.
constexpr const char* error_names[] = {"NO_MEMORY",
                                       "SYNTAX",
                                       "NO_ELEMENTS",
                                       "INVALID_TOKEN",
                                       "UNCLOSED_TOKEN",
                                       "PARTIAL_CHAR",
                                       "TAG_MISMATCH",
                                       "DUPLICATE_ATTRIBUTE",
                                       "JUNK_AFTER_DOC_ELEMENT",
                                       "PARAM_ENTITY_REF",
                                       "UNDEFINED_ENTITY",
                                       "RECURSIVE_ENTITY_REF",
                                       "ASYNC_ENTITY",
                                       "BAD_CHAR_REF",
                                       "BINARY_ENTITY_REF",
                                       "ATTRIBUTE_EXTERNAL_ENTITY_REF",
                                       "MISPLACED_XML_PI",
                                       "UNKNOWN_ENCODING",
                                       "INCORRECT_ENCODING",
                                       "UNCLOSED_CDATA_SECTION",
                                       "EXTERNAL_ENTITY_HANDLING",
                                       "NOT_STANDALONE",
                                       "UNEXPECTED_STATE",
                                       "ENTITY_DECLARED_IN_PE",
                                       "FEATURE_REQUIRES_XML_DTD",
                                       "CANT_CHANGE_FEATURE_ONCE_PARSING",
                                       "UNBOUND_PREFIX",
                                       "UNDECLARING_PREFIX",
                                       "INCOMPLETE_PE",
                                       "XML_DECL",
                                       "TEXT_DECL",
                                       "PUBLICID",
                                       "SUSPENDED",
                                       "NOT_SUSPENDED",
                                       "ABORTED",
                                       "FINISHED",
                                       "SUSPEND_PE",
                                       "RESERVED_PREFIX_XML",
                                       "RESERVED_PREFIX_XMLNS",
                                       "RESERVED_NAMESPACE_URI",
                                       "INVALID_ARGUMENT",
                                       "NO_BUFFER",
                                       "AMPLIFICATION_LIMIT_BREACH"};
static_assert(std::size(error_names) == XML_ERROR_AMPLIFICATION_LIMIT_BREACH);

struct Constant {
    const char* name;
    int value;
};
constexpr Constant model_constants[] = {{"XML_CTYPE_EMPTY", XML_CTYPE_EMPTY},   {"XML_CTYPE_ANY", XML_CTYPE_ANY},
                                        {"XML_CTYPE_MIXED", XML_CTYPE_MIXED},   {"XML_CTYPE_NAME", XML_CTYPE_NAME},
                                        {"XML_CTYPE_CHOICE", XML_CTYPE_CHOICE}, {"XML_CTYPE_SEQ", XML_CTYPE_SEQ},
                                        {"XML_CQUANT_NONE", XML_CQUANT_NONE},   {"XML_CQUANT_OPT", XML_CQUANT_OPT},
                                        {"XML_CQUANT_REP", XML_CQUANT_REP},     {"XML_CQUANT_PLUS", XML_CQUANT_PLUS}};

New<> error_string(Context& cx, Size code) {
    if (code <= XML_ERROR_NONE || code > std::ssize(error_names)) return none;
    const char* const message = EXPAT(XML_ErrorString)(static_cast<XML_Error>(code));
    if (message == nullptr) return none;
    return make_str(cx, message);
}

New<Parser> create(Context& cx, const char* encoding, const char* separator, Value given_names) {
    if (separator != nullptr && std::strlen(separator) > 1) {
        return raise<ValueError>(cx, "namespace_separator must be at most one character, omitted, or None");
    }
    Ref<> names;
    if (given_names.empty()) {
        names = TRY(make<Dict>(cx));
    } else if (is<Dict>(given_names)) {
        names = given_names;
    } else if (!given_names.is_none()) {
        return raise<TypeError>(cx, "intern must be a dictionary");
    }
    return create_parser(cx, encoding, separator, std::move(names));
}

Status add(Context& cx, Module& module, std::string_view name, New<> made) {
    const Ref<> value = TRY(made);
    const Ref<Str> key = TRY(intern(cx, name));
    return module.dict().set(cx, key, value);
}

// `pyexpat` is no package, so its parts can be imported only because they are in sys.modules.
New<Module> add_part(Context& cx, Module& module, std::string_view name) {
    const Ref<Str> whole_name = TRY(format_str(cx, "pyexpat.{}", name));
    Ref<Module> part = TRY(make_module(cx, *whole_name));
    TRY(cx.interpreter.modules->set(cx, whole_name, part));
    TRY(add(cx, module, name, part));
    return part;
}

Status add_errors(Context& cx, Module& module) {
    const Ref<Module> errors = TRY(add_part(cx, module, "errors"));
    const Ref<Dict> codes = TRY(make<Dict>(cx));
    const Ref<Dict> messages = TRY(make<Dict>(cx));
    for (Size code = 1; code <= std::ssize(error_names); ++code) {
        const Ref<> message = TRY(error_string(cx, code));
        const Ref<Str> name = TRY(format_str(cx, "XML_ERROR_{}", error_names[code - 1]));
        TRY(add(cx, *errors, name->latin1(), message));
        TRY(codes->set(cx, message, Value::small(code)));
        TRY(messages->set(cx, Value::small(code), message));
    }
    TRY(add(cx, *errors, "codes", codes));
    return add(cx, *errors, "messages", messages);
}

Status add_model(Context& cx, Module& module) {
    const Ref<Module> model = TRY(add_part(cx, module, "model"));
    for (const Constant& constant : model_constants) TRY(add(cx, *model, constant.name, Value::small(constant.value)));
    return ok;
}

New<> list_features(Context& cx) {
    Ref<List> features = TRY(make<List>(cx));
    for (const XML_Feature* feature = EXPAT(XML_GetFeatureList)(); feature->feature != XML_FEATURE_END; ++feature) {
        Ref<> pair = TRY(pack(cx, feature->name, feature->value));
        TRY(features->append(cx, std::move(pair)));
    }
    return features;
}

Status initialize(Context& cx, Module& module) {
    TRY(libexpat.open<ImportError>(cx));
    const XML_Expat_Version version = EXPAT(XML_ExpatVersionInfo)();
    TRY(add(cx, module, "version_info", pack(cx, version.major, version.minor, version.micro)));
    TRY(add(cx, module, "EXPAT_VERSION", make_str(cx, EXPAT(XML_ExpatVersion)())));
    TRY(add(cx, module, "features", list_features(cx)));
    TRY(add_errors(cx, module));
    return add_model(cx, module);
}

void define_module(ModuleBuilder& module) {
    module.on_import(initialize);
    module.add_type<ExpatError>();
    module.alias("error", "ExpatError");
    module.add("XMLParserType", type_for<Parser>);
    module.constant("native_encoding", "UTF-8");
    SKERRY_CONSTANTS(module, XML_PARAM_ENTITY_PARSING_NEVER, XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE,
                     XML_PARAM_ENTITY_PARSING_ALWAYS);
    module.function("ParserCreate(encoding=None, namespace_separator=None, intern=<absent>)", create);
    module.function("ErrorString(code, /)", error_string);
}

const BuiltinError<ExpatError> error_type{"xml.parsers.expat.ExpatError"};
const BuiltinModule pyexpat_module{"pyexpat", define_module};

}  // namespace
}  // namespace skerry::py::xml
