#include "eval/vm/loading/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "eval/compile/compiler.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/decoding.hpp"
#include "eval/vm/reports/warnings.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

using Kind = syntax::Error::Kind;

Raised raise_compile_error(Context& cx, const syntax::Error& error, Str& filename) {
    if (error.kind >= Kind::Recursion)
        return raise_parts(cx, error.kind == Kind::Value ? type_for<ValueError> : type_for<RecursionError>, "{}",
                           {std::string_view(error.message)});
    Type& type = error.kind == Kind::Indentation ? type_for<IndentationError>
                 : error.kind == Kind::Tab       ? type_for<TabError>
                                                 : type_for<SyntaxError>;
    Ref<Str> text =
        TRY(error.text ? decode_utf8(cx, *error.text, "replace") : source_line(cx, filename, error.span.line));
    if (!error.text && !text.empty()) text = TRY(format_str(cx, "{}\n", *text));
    return raise_syntax_error(
        cx, type, *TRY(decode_utf8(cx, error.message, "replace")),
        {filename, error.span.line, error.span.column + 1, text, error.span.end_line, error.span.end_column + 1});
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
    for (const syntax::Warning& warning : warnings) {
        Type& category =
            warning.kind == syntax::Warning::Kind::Syntax ? type_for<SyntaxWarning> : type_for<DeprecationWarning>;
        if (!warn_at(cx, category, *TRY(decode_utf8(cx, warning.message, "replace")), filename, warning.span.line)
                 .failed())
            continue;
        return error_matches(cx, category) && catch_error<Warning>(cx)
                   ? raise_compile_error(cx, {Kind::Syntax, warning.message, warning.span}, filename)
                   : Raised{};
    }
    return failure ? raise_compile_error(cx, *failure, filename) : ok;
}

syntax::StackLimit stack_of(const Context& cx) { return {reinterpret_cast<std::uintptr_t>(cx.stack_limit)}; }

Result<syntax::EncodedSource> encoding_of(Context& cx, std::string_view bytes, Str& filename) {
    syntax::EncodedSource encoded;
    TRY(run_stages(cx, filename, [&](syntax::Warnings&) { encoded = syntax::detect_encoding(bytes); }));
    return encoded;
}

}  // namespace

New<Str> decode_source(Context& cx, std::string_view bytes, Str& filename) {
    const syntax::EncodedSource encoded = TRY(encoding_of(cx, bytes, filename));
    New<Str> text = decode_bytes(cx, encoded.bytes, encoded.encoding, encoded.encoding.empty() ? "replace" : "");
    if (!error_matches(cx, type_for<LookupError>) && !error_matches(cx, type_for<ValueError>)) return text;
    return raise_syntax_error(cx, type_for<SyntaxError>, *TRY(to_str(cx, take_error(cx))),
                              {filename, 0, -1, {}, -1, -1});
}

Result<syntax::Module*> parse_source(Context& cx, syntax::Arena& arena, std::string_view source, bool is_file,
                                     Str& filename, const CompileRequest& request) {
    arena.meter.payer = &cx.heap;
    Utf8 recoded;
    if (is_file) {
        const syntax::EncodedSource encoded = TRY(encoding_of(cx, source, filename));
        if (!encoded.encoding.empty()) recoded = TRY(Utf8::of(cx, *TRY(decode_source(cx, source, filename))));
        source = encoded.encoding.empty() ? encoded.bytes : recoded.view();
    }
    const syntax::ParseOptions options{request.mode, request.flags, cx.interpreter.state<IntDigitLimit>().digits,
                                       stack_of(cx)};
    syntax::Module* tree = nullptr;
    TRY(run_stages(cx, filename,
                   [&](syntax::Warnings& warnings) { tree = syntax::parse(arena, source, options, warnings); }));
    return tree;
}

Result<compile::SharedCode> compile_module(Context& cx, syntax::Arena& arena, const syntax::Module& tree, Str& filename,
                                           const CompileRequest& request) {
    const compile::Options options{
        request.flags, request.optimize >= 0 ? request.optimize : configuration_of(cx).flags.optimize, stack_of(cx)};
    compile::SharedCode block;
    TRY(run_stages(cx, filename,
                   [&](syntax::Warnings& warnings) { block = compile::compile_tree(arena, tree, options, warnings); }));
    return block;
}

New<Code> compile_source(Context& cx, std::string_view source, bool is_file, Str& filename,
                         const CompileRequest& request) {
    syntax::Arena arena;
    return make_code(cx,
                     TRY(compile_module(cx, arena, *TRY(parse_source(cx, arena, source, is_file, filename, request)),
                                        filename, request)),
                     filename);
}

New<Bytes> read_file(Context& cx, Str& path) {
    const Ref<Bytes> name = TRY(encode_file_name(cx, path));
    errno = EACCES;
    return may_read_source(cx, name->view()) ? read_any_file(cx, name->data) : Ref<Bytes>();
}

New<Bytes> read_any_file(Context& cx, const char* path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return Ref<Bytes>();
    Vector<char> contents;
    Size got = 0;
    Status status = ok;
    while (!(status = contents.make_room(cx, 32768)).failed() &&
           (got = read(descriptor, contents.end(), contents.capacity() - contents.size())) != 0) {
        if (got < 0 && errno != EINTR) break;
        contents.set_size(contents.size() + larger(got, 0));
    }
    const int error = errno;
    close(descriptor);
    TRY(status);
    errno = error;
    return got < 0 ? New<Bytes>(Ref<Bytes>()) : make_bytes(cx, {contents.begin(), contents.end()});
}

New<Str> source_line(Context& cx, Str& filename, Size line) {
    struct stat status {};
    if (line < 1 || stat(TRY(encode_file_name(cx, filename))->data, &status) != 0 || !S_ISREG(status.st_mode))
        return Ref<Str>();
    const Ref<Bytes> bytes = TRY(read_file(cx, filename));
    if (bytes.empty()) return Ref<Str>();
    // Reporting a fault in the encoding would ask for a line again.
    syntax::EncodedSource encoded{bytes->view(), {}};
    try {
        encoded = syntax::detect_encoding(bytes->view());
    } catch (const syntax::Error&) {
        return Ref<Str>();
    }
    New<Str> decoded = decode_bytes(cx, encoded.bytes, encoded.encoding, "replace");
    if (decoded.failed() && catch_error<LookupError>(cx)) return Ref<Str>();
    const Ref<Str> text = TRY(decoded);
    for (Size start = 0, stop = 0; start < text->length;
         start = stop + ((*text)[stop] == '\r' && (*text)[stop + 1] == '\n' ? 2 : 1)) {
        for (stop = start; stop < text->length && (*text)[stop] != '\n' && (*text)[stop] != '\r';) ++stop;
        if (--line == 0) return substring(cx, *text, start, stop);
    }
    return Ref<Str>();
}

}  // namespace skerry::py
