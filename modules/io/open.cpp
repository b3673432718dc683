// open(), and the standard streams.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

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

Result<Size> write_to_sink(Context& cx, SinkWriter& self, const Buffer& bytes) {
    if (self.closed) return raise_closed(cx);
    TRY(self.sink->write(cx, bytes.view()));
    return bytes.size();
}

Status flush_sink(Context& cx, SinkWriter& self) {
    if (self.closed) return raise_closed(cx);
    return self.sink->flush(cx);
}

Result<int> descriptor_of_sink(Context& cx, SinkWriter& self) {
    if (self.sink->descriptor < 0) return raise_unsupported(cx, "fileno");
    return self.sink->descriptor;
}

void define_sink(TypeBuilder& type) {
    type.method("write(buffer, /)", write_to_sink);
    type.method("flush()", flush_sink);
    type.method("writable()", [](Context&, SinkWriter&) { return true; });
    type.method("fileno()", descriptor_of_sink);
    type.method("isatty()", [](Context&, SinkWriter& self) { return isatty(self.sink->descriptor) != 0; });
    type.constant("mode", "wb");
}

// The values of the `buffering` argument that are not sizes. Any negative one asks for the default.
constexpr Size default_buffering = -1;
constexpr Size unbuffered = 0;
constexpr Size line_buffered = 1;

// The arguments that only a text stream takes. Null stands for None.
struct TextOptions {
    Str* encoding = nullptr;
    Str* errors = nullptr;
    Str* newline = nullptr;
};

bool has_letter(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

Type& buffered_type_for(std::string_view mode) {
    if (has_letter(mode, '+')) return type_for<BufferedRandom>;
    return has_letter(mode, 'r') ? type_for<BufferedReader> : type_for<BufferedWriter>;
}

// By default, only output to a terminal is flushed at each line.
Result<bool> flushes_lines(Context& cx, Value raw, std::string_view mode, Size buffering) {
    if (buffering >= 0) return buffering == line_buffered;
    if (has_letter(mode, 'r')) return false;
    const Ref<> is_terminal = TRY(call_method(cx, raw, "isatty"_name));
    return is_terminal == true_value;
}

// Puts a buffer over the raw stream, and a text stream over that, as far as the arguments call for them. The caller
// keeps `buffered`, which would warn if it were dropped after a failure, with the file still open.
New<> wrap(Context& cx, Value raw, Ref<>& buffered, Str& mode, Size buffering, const TextOptions& options) {
    const std::string_view letters = mode.latin1();
    const bool is_binary = has_letter(letters, 'b');
    if (buffering == unbuffered && is_binary) return raw;
    if (buffering == unbuffered) return raise<ValueError>(cx, "can't have unbuffered text I/O");
    const Ref<> size = TRY(make_int(cx, buffering > line_buffered ? buffering : default_buffer_size));
    buffered = TRY(call(cx, buffered_type_for(letters), raw, size));
    if (is_binary) return buffered;
    const bool by_lines = TRY(flushes_lines(cx, raw, letters, buffering));
    Ref<> text = TRY(call(cx, type_for<TextFile>, buffered, Value(options.encoding).or_none(),
                          Value(options.errors).or_none(), Value(options.newline).or_none(), Value::boolean(by_lines)));
    TRY(set_attribute(cx, text, "mode"_name, mode));
    return text;
}

// Checks the mode, and gives the part of it that is for FileIO.
Result<std::string> raw_mode_from(Context& cx, Str& mode) {
    const std::string_view letters = mode.ascii ? mode.latin1() : "?";
    std::string raw_mode;
    for (const char letter : letters) {
        const bool is_repeated = letters.find(letter) != letters.rfind(letter);
        if (!has_letter("rwaxbt+", letter) || is_repeated) return raise<ValueError>(cx, "invalid mode: {}", Repr{mode});
        if (letter != 't' && letter != 'b') raw_mode += letter;
    }
    if (letters.size() - raw_mode.size() > 1) return raise<ValueError>(cx, "can't have text and binary mode at once");
    if (letters.find_first_of("rwax") != letters.find_last_of("rwax"))
        return raise<ValueError>(cx, "must have exactly one of create/read/write/append mode");
    return raw_mode;
}

Status refuse_text_options(Context& cx, const TextOptions& options) {
    if (options.encoding != nullptr) return raise<ValueError>(cx, "binary mode doesn't take an encoding argument");
    if (options.errors != nullptr) return raise<ValueError>(cx, "binary mode doesn't take an errors argument");
    if (options.newline != nullptr) return raise<ValueError>(cx, "binary mode doesn't take a newline argument");
    return ok;
}

New<> open_file(Context& cx, Value file, Str& mode, Size buffering, Str* encoding, Str* errors, Str* newline, bool owns,
                Value opener) {
    const TextOptions options{encoding, errors, newline};
    const std::string raw_letters = TRY(raw_mode_from(cx, mode));
    const bool is_binary = has_letter(mode.latin1(), 'b');
    if (is_binary) TRY(refuse_text_options(cx, options));
    if (is_binary && buffering == line_buffered) {
        TRY(warn<RuntimeWarning>(
            cx, "line buffering (buffering=1) isn't supported in binary mode, the default buffer size will be used"));
    }
    const Ref<> name = is_int(file) ? Ref<>(file) : TRY(file_system_path(cx, file));
    const Ref<Str> raw_mode = TRY(make_str(cx, raw_letters));
    const Ref<> raw = TRY(call(cx, type_for<RawFile>, name, raw_mode, Value::boolean(owns), opener));
    Ref<> buffered;
    New<> stream = wrap(cx, raw, buffered, mode, buffering, options);
    if (stream.failed()) {
        const ErrorAside aside(cx);
        static_cast<void>(call_method(cx, raw, "close"_name));
    }
    return stream;
}

New<> open_code(Context& cx, Str& path) {
    return open_file(cx, path, "rb"_name, default_buffering, nullptr, nullptr, nullptr, true, none);
}

New<> text_encoding(Context& cx, Value encoding, int stack_level) {
    if (!encoding.is_none()) return encoding;
    TRY(warn_of_default_encoding(cx, stack_level));
    return "utf-8"_name;
}

Value publish_open(ModuleBuilder& module) {
    NativeSpec* spec = module.make_spec(
        "open(file, mode='r', buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None)",
        bind_function(open_file));
    if (spec == nullptr) return {};
    spec->module = &"io"_name;
    New<> function = bind_native(module.cx, *spec, {});
    return function.failed() ? Value() : function.take().leak();
}

// `open` and `io.open` are one object, whose module is `io`. A library that replaces one finds the other by that.
void define_open(ModuleBuilder& module) {
    static const Value function = publish_open(module);
    module.add("open", function.empty() ? New<>(Raised{}) : New<>(function));
}

void define_module(ModuleBuilder& module) {
    define_open(module);
    module.function("open_code(path)", open_code);
    module.function("text_encoding(encoding, stacklevel=2, /)", text_encoding);
}

const BuiltinType<SinkWriter> sink_type{"_io._SharedWriter", type_for<BufferedStream>, define_sink};
const BuiltinModule builtins_module{"builtins", define_open};
const BuiltinModule io_module{"_io", define_module};

New<Str> configured_errors(Context& cx) {
    const std::string& errors = configuration_of(cx).io_errors;
    if (errors.empty()) return "strict"_name;
    return decode_file_name(cx, errors);
}

New<> open_standard_input(Context& cx) {
    New<> opened = call(cx, type_for<RawFile>, Value::small(STDIN_FILENO), "r"_name, false_value);
    if (opened.failed() && catch_error<OSError>(cx)) return none;
    const Ref<> raw = TRY(opened);
    TRY(set_attribute(cx, raw, "name"_name, "<stdin>"_name));
    const Ref<Str> errors = TRY(configured_errors(cx));
    const TextOptions options{.encoding = &"utf-8"_name, .errors = errors.get()};
    Ref<> buffered;
    Ref<> stream = TRY(wrap(cx, raw, buffered, "r"_name, default_buffering, options));
    TRY(set_encoding_lazily(cx, stream, configuration_of(cx).io_encoding));
    return stream;
}

}  // namespace

Status warn_of_default_encoding(Context& cx, Size stack_level) {
    const auto& options = configuration_of(cx).x_options;
    if (std::ranges::find(options, "warn_default_encoding") == options.end()) return ok;
    return warn_with(cx, type_for<EncodingWarning>, "'encoding' argument not specified"_name, stack_level);
}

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
    Ref<> stream = TRY(call(cx, type_for<TextFile>, writer, "utf-8"_name, errors));
    TRY(set_encoding_lazily(cx, stream, configuration.io_encoding));
    TRY(set_attribute(cx, stream, "mode"_name, "w"_name));
    // What is printed while the interpreter ends must still come out, so these two are never closed for it.
    writer->marks |= Object::finalized;
    stream.object().marks |= Object::finalized;
    return stream;
}

}  // namespace skerry::py
