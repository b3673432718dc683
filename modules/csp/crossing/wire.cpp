#include "modules/csp/crossing/wire.hpp"

namespace skerry::py::wire {
namespace {

template <class... Fields>
ExceptionFields list_of(Fields&... fields) {
    return {{&fields...}, sizeof...(fields)};
}

}  // namespace

CodecError* as_codec_error(BaseException& error) {
    if (auto* encoding = cast<UnicodeEncodeError>(error)) return encoding;
    if (auto* decoding = cast<UnicodeDecodeError>(error)) return decoding;
    return cast<UnicodeTranslateError>(error);
}

ExceptionFields own_fields_of(BaseException& error) {
    if (auto* own = cast<StopIteration>(error)) return list_of(own->value);
    if (auto* own = cast<SystemExit>(error)) return list_of(own->code);
    if (auto* own = cast<OSError>(error)) {
        return list_of(own->error_number, own->description, own->filename, own->second_filename,
                       own->characters_written);
    }
    if (auto* own = cast<SyntaxError>(error)) {
        return list_of(own->message, own->filename, own->line, own->offset, own->text, own->end_line, own->end_offset,
                       own->print_file_and_line);
    }
    if (auto* own = cast<ImportError>(error)) return list_of(own->message, own->name, own->path);
    // Its `obj` is a bystander, which may be anything, and stays behind.
    if (auto* own = cast<AttributeError>(error)) return list_of(own->name);
    if (auto* own = cast<NameError>(error)) return list_of(own->name);
    if (auto* own = as_codec_error(error)) return list_of(own->encoding, own->object, own->reason);
    if (auto* own = cast<BaseExceptionGroup>(error)) return list_of(own->message, own->exceptions);
    return {};
}

}  // namespace skerry::py::wire
