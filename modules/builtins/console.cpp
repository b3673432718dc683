// print and input.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

New<> standard_stream(Context& cx, Str& name, const char* callee) {
    Ref<> stream = TRY(find_sys_attribute(cx, name));
    return stream.empty() ? raise<RuntimeError>(cx, "{}lost sys.{}", callee, name) : New<>(stream);
}

Status print(Context& cx, Values items, Value separator, Value end, Value given_file, bool flush) {
    for (const auto& [text, name] : {std::pair(separator, "sep"), std::pair(end, "end")}) {
        if (!text.is_none() && !is<Str>(text))
            return raise<TypeError>(cx, "{} must be None or a string, not {}", name, type_name(text));
    }
    // Until `sys` exists, nobody can have redirected the output.
    const Ref<> file = !given_file.is_none() ? Ref<>(given_file)
                       : has_sys_module(cx)  ? TRY(standard_stream(cx, "stdout"_name, ""))
                                             : Ref<>();
    if (file.is_none()) return ok;
    // A real file gets the line in one piece, so that it comes out whole.
    const bool gathers = file.empty() || is_exactly<TextFile>(file);
    StrBuilder line(cx);
    const auto put = [&](Str& text) -> Status {
        if (gathers) return line.append(text);
        TRY(call_method(cx, file, "write"_name, text));
        return ok;
    };
    for (Size index = 0; index < items.size(); ++index) {
        if (!gathers) TRY(check_interrupts(cx));
        if (index > 0) TRY(put(separator.is_none() ? " "_name : separator.as<Str>()));
        TRY(put(*TRY(to_str(cx, items[index]))));
    }
    TRY(put(end.is_none() ? "\n"_name : end.as<Str>()));
    if (file.empty()) {
        OutputSink& sink = *configuration_of(cx).standard_output;
        TRY(sink.write(cx, TRY(Utf8::of(cx, *TRY(line.finish()))).view()));
        return flush ? sink.flush(cx) : ok;
    }
    if (gathers) TRY(call_method(cx, file, "write"_name, TRY(line.finish())));
    if (flush) TRY(call_method(cx, file, "flush"_name));
    return ok;
}

New<> input(Context& cx, Value prompt) {
    const Ref<> source = TRY(standard_stream(cx, "stdin"_name, "input(): ")),
                output = TRY(standard_stream(cx, "stdout"_name, "input(): "));
    if (!prompt.empty()) TRY(call_method(cx, output, "write"_name, TRY(to_str(cx, prompt))));
    if (call_method(cx, output, "flush"_name).failed()) TRY(discard_error(cx));
    const Ref<> line = TRY(call_method(cx, source, "readline"_name));
    if (!is<Str>(line)) return raise<TypeError>(cx, "object.readline() returned non-string");
    auto& text = line.as<Str>();
    if (text.length == 0) return raise<EOFError>(cx, "EOF when reading a line");
    return substring(cx, text, 0, text.length - (text[text.length - 1] == '\n' ? 1 : 0));
}

const BuiltinModule builtins_module{"builtins", [](ModuleBuilder& module) {
                                        module.function("print(*args, sep=None, end=None, file=None, flush=False)",
                                                        print);
                                        module.function("input(prompt=<absent>, /)", input);
                                    }};

}  // namespace
}  // namespace skerry::py
