// open(), and the standard streams.
#include <fcntl.h>
#include <unistd.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "modules/io/streams.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// The `buffer` of sys.stdout or sys.stderr. Closing it leaves the sink to the other interpreters.
struct SinkWriter : Stream {
    OutputSink* sink = nullptr;
};

const BuiltinType<SinkWriter> sink_type{
    "_io._SharedWriter", type_for<BufferedStream>, [](TypeBuilder& type) {
        type.method("write(buffer, /)", [](Context& cx, SinkWriter& self, const Buffer& bytes) -> Result<Size> {
            TRY(self.closed ? raise_closed(cx) : self.sink->write(cx, bytes.view()));
            return bytes.size();
        });
        type.method("flush()", [](Context& cx, SinkWriter& self) {
            return self.closed ? raise_closed(cx) : self.sink->flush(cx);
        });
        type.method("writable()", [](Context&, SinkWriter&) { return true; });
        type.method("fileno()", [](Context& cx, SinkWriter& self) {
            return self.sink->descriptor >= 0 ? Result<int>(self.sink->descriptor) : raise_unsupported(cx, "fileno");
        });
        type.method("isatty()", [](Context&, SinkWriter& self) { return isatty(self.sink->descriptor) != 0; });
        type.constant("mode", "wb");
    }};

New<> wrap(Context& cx, Value raw, Str& mode, Size buffering, Str* encoding, Str* errors, Str* newline) {
    const auto has = [&](char letter) { return mode.latin1().find(letter) != std::string_view::npos; };
    if (buffering == 0) return has('b') ? New<>(raw) : raise<ValueError>(cx, "can't have unbuffered text I/O");
    Type& kind = has('+') ? type_for<BufferedRandom> : has('r') ? type_for<BufferedReader> : type_for<BufferedWriter>;
    Ref<> buffered = TRY(call(cx, kind, raw, TRY(make_int(cx, buffering < 2 ? default_buffer_size : buffering))));
    if (has('b')) return buffered;
    const bool by_lines =
        buffering == 1 || (buffering < 0 && !has('r') && TRY(call_method(cx, raw, "isatty"_name)) == true_value);
    Ref<> text = TRY(call(cx, type_for<TextFile>, buffered, Value(encoding).or_none(), Value(errors).or_none(),
                          Value(newline).or_none(), Value::boolean(by_lines)));
    TRY(set_attribute(cx, text, "mode"_name, mode));
    return text;
}

New<> open_file(Context& cx, Value file, Str& mode, Size buffering, Str* encoding, Str* errors, Str* newline, bool owns,
                Value opener) {
    const std::string_view letters = mode.ascii ? mode.latin1() : "?";
    std::string raw_mode;
    for (const char letter : letters) {
        if (std::string_view("rwaxbt+").find(letter) == std::string_view::npos ||
            letters.find(letter) != letters.rfind(letter))
            return raise<ValueError>(cx, "invalid mode: {}", Repr{mode});
        if (letter != 't' && letter != 'b') raw_mode += letter;
    }
    if (letters.size() - raw_mode.size() > 1) return raise<ValueError>(cx, "can't have text and binary mode at once");
    if (letters.find_first_of("rwax") != letters.find_last_of("rwax"))
        return raise<ValueError>(cx, "must have exactly one of create/read/write/append mode");
    if (letters.find('b') != std::string_view::npos &&
        (encoding != nullptr || errors != nullptr || newline != nullptr)) {
        return raise<ValueError>(cx, "binary mode doesn't take {} argument",
                                 encoding != nullptr ? "an encoding"
                                 : errors != nullptr ? "an errors"
                                                     : "a newline");
    }
    const Ref<> name = is_int(file) ? Ref<>(file) : TRY(file_system_path(cx, file));
    const Ref<> raw = TRY(call(cx, type_for<RawFile>, name, TRY(make_str(cx, raw_mode)), Value::boolean(owns), opener));
    New<> stream = wrap(cx, raw, mode, buffering, encoding, errors, newline);
    if (stream.failed()) static_cast<void>(ErrorAside(cx), call_method(cx, raw, "close"_name));
    return stream;
}

constexpr const char* open_declaration =
    "open(file, mode='r', buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None)";

const BuiltinModule builtins_module{"builtins",
                                    [](ModuleBuilder& module) { module.function(open_declaration, open_file); }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) {
                                  module.function(open_declaration, open_file);
                                  module.function("open_code(path)", [](Context& cx, Str& path) {
                                      return open_file(cx, path, "rb"_name, -1, nullptr, nullptr, nullptr, true, none);
                                  });
                                  module.function("text_encoding(encoding, stacklevel=2, /)",
                                                  [](Context&, Value encoding, int) {
                                                      return encoding.is_none() ? Value("utf-8"_name) : encoding;
                                                  });
                              }};

New<Str> configured_errors(Context& cx) {
    const std::string& errors = configuration_of(cx).io_errors;
    return errors.empty() ? New<Str>("strict"_name) : decode_file_name(cx, errors);
}

New<> open_standard_input(Context& cx) {
    New<> opened = call(cx, type_for<RawFile>, Value::small(STDIN_FILENO), "r"_name, false_value);
    if (opened.failed() && catch_error<OSError>(cx)) return none;
    const Ref<> raw = TRY(opened);
    TRY(set_attribute(cx, raw, "name"_name, "<stdin>"_name));
    const Ref<Str> errors = TRY(configured_errors(cx));
    Ref<> stream = TRY(wrap(cx, raw, "r"_name, -1, nullptr, errors.get(), nullptr));
    TRY(set_encoding_lazily(cx, stream, configuration_of(cx).io_encoding));
    return stream;
}

}  // namespace

New<> open_standard_stream(Context& cx, int descriptor) {
    if (descriptor == STDIN_FILENO) return open_standard_input(cx);
    const Configuration& configuration = configuration_of(cx);
    const bool is_output = descriptor == STDOUT_FILENO;
    OutputSink& sink = *(is_output ? configuration.standard_output : configuration.standard_error);
    if (sink.descriptor >= 0 && fcntl(descriptor, F_GETFD) < 0) return none;
    Ref<SinkWriter> writer = TRY(make<SinkWriter>(cx));
    writer->sink = &sink;
    TRY(set_attribute(cx, writer, "name"_name, is_output ? "<stdout>"_name : "<stderr>"_name));
    const Ref<Str> errors = is_output ? TRY(configured_errors(cx)) : Ref<Str>("backslashreplace"_name);
    Ref<> stream = TRY(call(cx, type_for<TextFile>, writer, none, errors));
    TRY(set_encoding_lazily(cx, stream, configuration.io_encoding));
    TRY(set_attribute(cx, stream, "mode"_name, "w"_name));
    // What is printed while the interpreter ends must still come out, so these two are never closed for it.
    writer->marks |= Object::finalized;
    stream.object().marks |= Object::finalized;
    return stream;
}

}  // namespace skerry::py
