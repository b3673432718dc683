// print and input.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/function.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

// `callee` starts the message.
New<> standard_stream(Context& cx, Str& name, const char* callee) {
    Ref<> stream = TRY(find_sys_attribute(cx, name));
    if (stream.empty()) return raise<RuntimeError>(cx, "{}lost sys.{}", callee, name);
    return stream;
}

// What one call of `print` writes.
struct Line {
    Values items;
    Str& separator;
    Str& end;
};

Result<Str*> text_or_default(Context& cx, Value given, const char* name, Str& fallback) {
    if (given.is_none()) return &fallback;
    if (!is<Str>(given)) return raise<TypeError>(cx, "{} must be None or a string, not {}", name, type_name(given));
    return &given.as<Str>();
}

// A real file gets the line in one piece, so that it comes out whole.
New<Str> join(Context& cx, const Line& line) {
    StrBuilder joined(cx);
    for (Size index = 0; index < line.items.size(); ++index) {
        if (index > 0) TRY(joined.append(line.separator));
        const Ref<Str> text = TRY(to_str(cx, line.items[index]));
        TRY(joined.append(*text));
    }
    TRY(joined.append(line.end));
    return joined.finish();
}

// Any other object sees the same calls of `write` as it would in CPython.
Status write_in_pieces(Context& cx, Value file, const Line& line) {
    for (Size index = 0; index < line.items.size(); ++index) {
        TRY(check_interrupts(cx));
        if (index > 0) TRY(call_method(cx, file, "write"_name, line.separator));
        const Ref<Str> text = TRY(to_str(cx, line.items[index]));
        TRY(call_method(cx, file, "write"_name, text));
    }
    TRY(call_method(cx, file, "write"_name, line.end));
    return ok;
}

Status print_to_sink(Context& cx, const Line& line, bool flush) {
    const Ref<Str> text = TRY(join(cx, line));
    const Utf8 bytes = TRY(Utf8::of(cx, *text));
    OutputSink& sink = *configuration_of(cx).standard_output;
    TRY(sink.write(cx, bytes.view()));
    if (flush) return sink.flush(cx);
    return ok;
}

Status print_to_file(Context& cx, Value file, const Line& line, bool flush) {
    if (is_exactly<TextFile>(file)) {
        const Ref<Str> text = TRY(join(cx, line));
        TRY(call_method(cx, file, "write"_name, text));
    } else {
        TRY(write_in_pieces(cx, file, line));
    }
    if (flush) TRY(call_method(cx, file, "flush"_name));
    return ok;
}

Status print(Context& cx, Values items, Value given_separator, Value given_end, Value file, bool flush) {
    Str* const separator = TRY(text_or_default(cx, given_separator, "sep", " "_name));
    Str* const end = TRY(text_or_default(cx, given_end, "end", "\n"_name));
    const Line line{items, *separator, *end};
    if (!file.is_none()) return print_to_file(cx, file, line, flush);
    // Until `sys` exists, nobody can have redirected the output.
    if (!has_sys_module(cx)) return print_to_sink(cx, line, flush);
    const Ref<> output = TRY(standard_stream(cx, "stdout"_name, ""));
    if (output.is_none()) return ok;
    return print_to_file(cx, output, line, flush);
}

// Once `readline` has been imported, it reads what is typed at a terminal. None if it leaves the line to the streams.
New<> edited_line(Context& cx, Str& prompt) {
    const Ref<> modules = TRY(find_sys_attribute(cx, "modules"_name));
    const Ref<> module = is<Dict>(modules) ? modules.as<Dict>().get_name("readline"_name) : Value();
    if (module.empty()) return none;
    const Ref<> read_line = TRY(find_attribute(cx, module, "_read_from_terminal"_name));
    if (!is<Function>(read_line)) return none;
    return call(cx, read_line, prompt);
}

New<> input(Context& cx, Value prompt) {
    const Ref<> source = TRY(standard_stream(cx, "stdin"_name, "input(): "));
    const Ref<> output = TRY(standard_stream(cx, "stdout"_name, "input(): "));
    const Ref<Str> shown = prompt.empty() ? Ref<Str>(""_name) : TRY(to_str(cx, prompt));
    Ref<> edited = TRY(edited_line(cx, *shown));
    if (!edited.is_none()) return edited;
    if (!prompt.empty()) TRY(call_method(cx, output, "write"_name, shown));
    if (call_method(cx, output, "flush"_name).failed()) TRY(discard_error(cx));
    const Ref<> line = TRY(call_method(cx, source, "readline"_name));
    if (!is<Str>(line)) return raise<TypeError>(cx, "object.readline() returned non-string");
    auto& text = line.as<Str>();
    if (text.length == 0) return raise<EOFError>(cx, "EOF when reading a line");
    const bool has_ending = text[text.length - 1] == '\n';
    return substring(cx, text, 0, has_ending ? text.length - 1 : text.length);
}

void define_console(ModuleBuilder& module) {
    module.function("print(*args, sep=None, end=None, file=None, flush=False)", print);
    module.function("input(prompt=<absent>, /)", input);
}

const BuiltinModule builtins_module{"builtins", define_console};

}  // namespace
}  // namespace skerry::py
