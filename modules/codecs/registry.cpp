// The functions of `_codecs` that register codecs and error handlers, and find them by name.
#include "eval/object/codecs/error_handler.hpp"

namespace skerry::py {
namespace {

template <CodecDirection direction>
New<> apply_by_name(Context& cx, Value subject, const char* encoding, const char* errors) {
    const Ref<> codec = TRY(lookup_codec(cx, encoding));
    return apply_codec(cx, codec, encoding, direction, subject, errors);
}

void define_functions(ModuleBuilder& module) {
    module.function("register(search_function, /)", register_codec_searcher);
    module.function("unregister(search_function, /)", unregister_codec_searcher);
    module.function("lookup(encoding, /)", [](Context& cx, const char* name) { return lookup_codec(cx, name); });
    module.function("encode(obj, encoding='utf-8', errors='')", apply_by_name<CodecDirection::encode>);
    module.function("decode(obj, encoding='utf-8', errors='')", apply_by_name<CodecDirection::decode>);
    module.function("register_error(errors, handler, /)", register_error_handler);
    module.function("lookup_error(name, /)", lookup_error_handler);
}

const BuiltinModule codecs_module{"_codecs", define_functions};

}  // namespace
}  // namespace skerry::py
