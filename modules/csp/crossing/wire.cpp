#include "modules/csp/crossing/wire.hpp"

#include <unistd.h>

#include "eval/object/classes/descriptors.hpp"

namespace skerry::py::wire {
namespace {

template <class... Members>
Fields list_of(Members&... fields) {
    return {{&fields...}, sizeof...(fields)};
}

}  // namespace

ParkedSocket::~ParkedSocket() {
    if (descriptor >= 0) close(descriptor);
}

bool is_descriptor(const Type& type) {
    const Type* const native = type.native;
    return native == &type_for<Property> || native == &type_for<StaticMethod> || native == &type_for<ClassMethod>;
}

Fields fields_of_descriptor(Object& descriptor) {
    if (auto* own = cast<Property>(descriptor))
        return list_of(own->getter, own->setter, own->deleter, own->doc, own->name);
    if (auto* own = cast<StaticMethod>(descriptor)) return list_of(own->callable);
    return list_of(static_cast<ClassMethod&>(descriptor).callable);
}

CodecError* as_codec_error(BaseException& error) {
    if (auto* encoding = cast<UnicodeEncodeError>(error)) return encoding;
    if (auto* decoding = cast<UnicodeDecodeError>(error)) return decoding;
    return cast<UnicodeTranslateError>(error);
}

Fields own_fields_of(BaseException& error) {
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
