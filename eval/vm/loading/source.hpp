// Where the compiler's plain C++ meets Python: source text goes in, and code, errors and warnings come out.
#pragma once

#include "eval/object/bytes/bytes.hpp"
#include "eval/syntax/parser.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::compile {
class Scopes;
}

namespace skerry::py {

// The bytes of a source file as a str, according to its byte order mark or coding line.
New<Str> decode_source(Context& cx, std::string_view bytes, Str& filename);

// What a program gives as source: a str, as UTF-8, or a buffer. Anything else is a TypeError with that message.
New<Bytes> source_bytes(Context& cx, Value source, const char* complaint);

struct CompileRequest {
    syntax::Mode mode = syntax::Mode::Module;
    std::uint32_t flags = 0;
    int optimize = -1;  // the interpreter's own level
    int minor_version = syntax::latest_minor_version;
};

// `source` is UTF-8, or with `is_file` the bytes of a file.
Result<syntax::Module*> parse_source(Context& cx, syntax::Arena& arena, std::string_view source, bool is_file,
                                     Str& filename, const CompileRequest& request);
Result<compile::SharedCode> compile_module(Context& cx, syntax::Arena& arena, const syntax::Module& tree, Str& filename,
                                           const CompileRequest& request);
// Stops short of generating code.
Result<std::unique_ptr<compile::Scopes>> find_scopes(Context& cx, syntax::Arena& arena, const syntax::Module& tree,
                                                     Str& filename);
New<Code> compile_source(Context& cx, std::string_view source, bool is_file, Str& filename,
                         const CompileRequest& request = {});

// The contents of a file; empty, with errno set, if it cannot be read.
New<Bytes> read_file(Context& cx, Str& path);
// The same for a file that the host chose, so a sandbox has no say.
New<Bytes> read_any_file(Context& cx, const char* path);
// One line of a source file, without its ending; empty if there is none.
New<Str> source_line(Context& cx, Str& filename, Size line);

}  // namespace skerry::py
