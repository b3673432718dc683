#include "eval/vm/loading/source.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "eval/compile/compiler.hpp"
#include "eval/compile/scopes.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/decoding.hpp"
#include "eval/vm/loading/search.hpp"
#include "eval/vm/reports/warnings.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

using Kind = syntax::Error::Kind;

Type& class_of_syntax_error(Kind kind) {
    if (kind == Kind::Indentation) return type_for<IndentationError>;
    return kind == Kind::Tab ? type_for<TabError> : type_for<SyntaxError>;
}

// The line to show with the error, or empty. The lexer supplies it, and for a later stage it is read again.
New<Str> faulty_line(Context& cx, const syntax::Error& error, Str& filename) {
    if (error.text) return decode_utf8(cx, *error.text, "replace");
    Ref<Str> line = TRY(source_line(cx, filename, error.span.line));
    if (line.empty()) return line;
    return format_str(cx, "{}\n", *line);
}

Raised raise_compile_error(Context& cx, const syntax::Error& error, Str& filename) {
    if (error.kind >= Kind::Recursion) {
        Type& type = error.kind == Kind::Value ? type_for<ValueError> : type_for<RecursionError>;
        return raise_parts(cx, type, "{}", {std::string_view(error.message)});
    }
    const Ref<Str> text = TRY(faulty_line(cx, error, filename));
    const Ref<Str> message = TRY(decode_utf8(cx, error.message, "replace"));
    const syntax::Span& span = error.span;
    return raise_syntax_error(cx, class_of_syntax_error(error.kind), *message,
                              {filename, span.line, span.column + 1, text, span.end_line, span.end_column + 1});
}

// A warning that the filters make an error becomes a SyntaxError, which can show the place.
Status issue_warning(Context& cx, const syntax::Warning& warning, Str& filename) {
    const bool is_of_syntax = warning.kind == syntax::Warning::Kind::Syntax;
    Type& category = is_of_syntax ? type_for<SyntaxWarning> : type_for<DeprecationWarning>;
    const Ref<Str> message = TRY(decode_utf8(cx, warning.message, "replace"));
    const Status issued = warn_at(cx, category, *message, filename, warning.span.line);
    if (!issued.failed() || !error_matches(cx, category) || !catch_error<Warning>(cx)) return issued;
    return raise_compile_error(cx, {Kind::Syntax, warning.message, warning.span}, filename);
}

// Runs `stages`, which may throw, then issues its warnings and raises its error.
Status run_stages(Context& cx, Str& filename, const std::function<void(syntax::Warnings&)>& stages) {
    syntax::Warnings warnings;
    std::optional<syntax::Error> failure;
    try {
        stages(warnings);
    } catch (syntax::Error& error) {
        failure = std::move(error);
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
    for (const syntax::Warning& warning : warnings) TRY(issue_warning(cx, warning, filename));
    if (failure) return raise_compile_error(cx, *failure, filename);
    return ok;
}

syntax::StackLimit stack_of(const Context& cx) { return {reinterpret_cast<std::uintptr_t>(cx.stack_limit)}; }

Result<syntax::EncodedSource> encoding_of(Context& cx, std::string_view bytes, Str& filename) {
    syntax::EncodedSource encoded;
    TRY(run_stages(cx, filename, [&](syntax::Warnings&) { encoded = syntax::detect_encoding(bytes); }));
    return encoded;
}

// Gives zero, or else the system's error.
Result<int> read_to_end(Context& cx, int descriptor, Vector<char>& contents) {
    constexpr Size least_room = 32 << 10;
    while (true) {
        TRY(contents.make_room(cx, least_room));
        const Size got = read(descriptor, contents.end(), contents.capacity() - contents.size());
        if (got == 0) return 0;
        if (got < 0 && errno != EINTR) return errno;
        if (got > 0) contents.set_size(contents.size() + got);
    }
}

// The text of a source file, as far as it can be made out. Empty if it cannot be read. Reporting a fault in its
// encoding would ask for a line again.
New<Str> read_for_report(Context& cx, Str& filename) {
    const Ref<Bytes> path = TRY(encode_file_name(cx, filename));
    if (!is_regular_file(path->data)) return Ref<Str>();
    const Ref<Bytes> bytes = TRY(read_file(cx, filename));
    if (bytes.empty()) return Ref<Str>();
    syntax::EncodedSource encoded;
    try {
        encoded = syntax::detect_encoding(bytes->view());
    } catch (const syntax::Error&) {
        return Ref<Str>();
    }
    New<Str> text = decode_bytes(cx, encoded.bytes, encoded.encoding, "replace");
    if (text.failed() && catch_error<LookupError>(cx)) return Ref<Str>();
    return text;
}

Size end_of_line(const Str& text, Size start) {
    Size stop = start;
    while (stop < text.length && text[stop] != '\n' && text[stop] != '\r') ++stop;
    return stop;
}

}  // namespace

New<Str> decode_source(Context& cx, std::string_view bytes, Str& filename) {
    const syntax::EncodedSource encoded = TRY(encoding_of(cx, bytes, filename));
    New<Str> text = decode_bytes(cx, encoded.bytes, encoded.encoding, encoded.encoding.empty() ? "replace" : "");
    if (!error_matches(cx, type_for<LookupError>) && !error_matches(cx, type_for<ValueError>)) return text;
    const Ref<> cause = take_error(cx);
    const Ref<Str> message = TRY(to_str(cx, cause));
    // Here CPython gives an offset of -1, and not None.
    const Ref<Tuple> place = TRY(pack(cx, filename, 0, -1, none));
    const Ref<> error = TRY(call(cx, type_for<SyntaxError>, message, place));
    return raise_object(cx, error);
}

New<Bytes> source_bytes(Context& cx, Value source, const char* complaint) {
    if (is<Str>(source)) {
        const Utf8 text = TRY(Utf8::of(cx, source.as<Str>()));
        return make_bytes(cx, text.view());
    }
    if (!has_buffer(source)) return raise<TypeError>(cx, complaint);
    const Buffer bytes = TRY(Buffer::of(cx, source));
    return make_bytes(cx, bytes.view());
}

Result<syntax::Module*> parse_source(Context& cx, syntax::Arena& arena, std::string_view source, bool is_file,
                                     Str& filename, const CompileRequest& request) {
    arena.meter.payer = &cx.heap;
    Utf8 recoded;
    if (is_file) {
        const syntax::EncodedSource encoded = TRY(encoding_of(cx, source, filename));
        if (encoded.encoding.empty()) {
            source = encoded.bytes;
        } else {
            const Ref<Str> text = TRY(decode_source(cx, source, filename));
            recoded = TRY(Utf8::of(cx, *text));
            source = recoded.view();
        }
    }
    const syntax::ParseOptions options{request.mode, request.flags, cx.interpreter.state<IntDigitLimit>().digits,
                                       stack_of(cx), request.minor_version};
    syntax::Module* tree = nullptr;
    TRY(run_stages(cx, filename,
                   [&](syntax::Warnings& warnings) { tree = syntax::parse(arena, source, options, warnings); }));
    return tree;
}

Result<compile::SharedCode> compile_module(Context& cx, syntax::Arena& arena, const syntax::Module& tree, Str& filename,
                                           const CompileRequest& request) {
    const int optimize = request.optimize >= 0 ? request.optimize : configuration_of(cx).flags.optimize;
    const compile::Options options{request.flags, optimize, stack_of(cx)};
    compile::SharedCode block;
    TRY(run_stages(cx, filename,
                   [&](syntax::Warnings& warnings) { block = compile::compile_tree(arena, tree, options, warnings); }));
    return block;
}

Result<std::unique_ptr<compile::Scopes>> find_scopes(Context& cx, syntax::Arena& arena, const syntax::Module& tree,
                                                     Str& filename) {
    std::unique_ptr<compile::Scopes> scopes;
    TRY(run_stages(cx, filename, [&](syntax::Warnings&) {
        scopes = std::make_unique<compile::Scopes>(arena, tree, syntax::find_futures(tree).flags, stack_of(cx));
    }));
    return scopes;
}

New<Code> compile_source(Context& cx, std::string_view source, bool is_file, Str& filename,
                         const CompileRequest& request) {
    syntax::Arena arena;
    const syntax::Module& tree = *TRY(parse_source(cx, arena, source, is_file, filename, request));
    compile::SharedCode block = TRY(compile_module(cx, arena, tree, filename, request));
    return make_code(cx, std::move(block), filename);
}

New<Bytes> read_file(Context& cx, Str& path) {
    const Ref<Bytes> name = TRY(encode_file_name(cx, path));
    if (may_read_source(cx, name->view())) return read_any_file(cx, name->data);
    errno = EACCES;
    return Ref<Bytes>();
}

New<Bytes> read_any_file(Context& cx, const char* path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return Ref<Bytes>();
    Vector<char> contents;
    Result<int> outcome = read_to_end(cx, descriptor, contents);
    close(descriptor);
    const int error = TRY(outcome);
    if (error == 0) return make_bytes(cx, {contents.begin(), contents.end()});
    errno = error;
    return Ref<Bytes>();
}

New<Str> source_line(Context& cx, Str& filename, Size line) {
    if (line < 1) return Ref<Str>();
    const Ref<Str> text = TRY(read_for_report(cx, filename));
    if (text.empty()) return Ref<Str>();
    Size start = 0;
    for (Size number = 1; start < text->length; ++number) {
        const Size stop = end_of_line(*text, start);
        if (number == line) return substring(cx, *text, start, stop);
        const bool ends_in_pair = (*text)[stop] == '\r' && (*text)[stop + 1] == '\n';
        start = stop + (ends_in_pair ? 2 : 1);
    }
    return Ref<Str>();
}

}  // namespace skerry::py
