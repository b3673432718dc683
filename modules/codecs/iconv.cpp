// `_iconv`: the East Asian encodings that have no shift states, from the C library. See lib/_multibytecodec.py.
#include <iconv.h>

#include <cerrno>
#include <memory>

#include "eval/object/codecs/error_handler.hpp"

namespace skerry::py {
namespace {

using Converter = std::shared_ptr<void>;

Result<Converter> open_converter(Context& cx, const char* to, const char* from, std::string_view name) {
    iconv_t opened = iconv_open(to, from);
    if (reinterpret_cast<std::intptr_t>(opened) == -1)
        return raise<LookupError>(cx, "the C library has no converter for the encoding {}", name);
    return Converter(opened, iconv_close);
}

New<Bytes> encode(Context& cx, std::string_view name, const char* charset, Str& text, std::string_view errors) {
    const Converter converter = TRY(open_converter(cx, charset, "WCHAR_T", name));
    return encode_each(cx, text, name, errors, "illegal multibyte sequence",
                       [&](char32_t c, Vector<char>& output) -> Result<bool> {
                           char room[16], *source = reinterpret_cast<char*>(&c), *target = room;
                           std::size_t left = sizeof c, space = sizeof room;
                           if (iconv(converter.get(), &source, &left, &target, &space) == SIZE_MAX) return false;
                           iconv(converter.get(), nullptr, nullptr, &target, &space);
                           TRY(output.append(cx, room, target - room));
                           return true;
                       });
}

New<> decode(Context& cx, std::string_view name, const char* charset, const Buffer& input, std::string_view errors,
             bool final) {
    const Converter converter = TRY(open_converter(cx, "WCHAR_T", charset, name));
    CodecErrors handler(cx, name, errors);
    StrBuilder text(cx);
    Size position = 0;
    while (position < input.size()) {
        char32_t room[256];
        char *source = input.data() + position, *target = reinterpret_cast<char*>(room);
        std::size_t left = input.size() - position, space = sizeof room;
        const int error = iconv(converter.get(), &source, &left, &target, &space) == SIZE_MAX ? errno : 0;
        for (const char32_t* c = room; c != reinterpret_cast<char32_t*>(target); ++c) TRY(text.append(*c));
        position = source - input.data();
        if (error == EINVAL && !final) break;
        if (error == EINVAL)
            position =
                TRY(handler.on_decode(input.view(), position, input.size(), "incomplete multibyte sequence", text));
        if (error == EILSEQ)
            position = TRY(handler.on_decode(input.view(), position, position + 1, "illegal multibyte sequence", text));
    }
    return pack(cx, text.finish(), position);
}

const BuiltinModule iconv_module{"_iconv", [](ModuleBuilder& module) {
                                     module.function("encode(name, charset, text, errors, /)", encode);
                                     module.function("decode(name, charset, data, errors, final, /)", decode);
                                 }};

}  // namespace
}  // namespace skerry::py
