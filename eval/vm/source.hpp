// Where the compiler's plain C++ meets Python: source text goes in, and errors, warnings and constants come out.
#pragma once

#include <new>
#include <string>

#include "eval/object/errors.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::py {

// The bytes of a source file as UTF-8, according to its byte order mark or coding line. The result points into `bytes`
// or into `storage`.
Result<std::string_view> decode_source(Context& cx, std::string_view bytes, Str& filename, std::string& storage);

// With this task's stack and this interpreter's limit on the digits of an int.
syntax::ParseOptions parse_options(Context& cx, syntax::Mode mode, std::uint32_t flags);

// An error that has no text of its own takes it from the file, if there is one.
Raised raise_compile_error(Context& cx, const syntax::Error& error, Str& filename);

// A warning that the filters make an error is raised as a SyntaxError. `source` gives that its text.
Status issue_warnings(Context& cx, const syntax::Warnings& warnings, Str& filename, std::string_view source = {});

// Runs `stages(warnings)`, which may throw syntax::Error or std::bad_alloc, then issues the warnings and raises the
// error.
template <class Stages>
Status run_compiler(Context& cx, Str& filename, std::string_view source, Stages stages) {
    syntax::Warnings warnings;
    std::optional<syntax::Error> failure;
    try {
        stages(warnings);
    } catch (syntax::Error& error) {
        failure = std::move(error);
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
    TRY(issue_warnings(cx, warnings, filename, source));
    return failure ? raise_compile_error(cx, *failure, filename) : ok;
}

New<> make_constant(Context& cx, const syntax::Constant& constant);
// The opposite. Gives false, with the value or item at fault in `unfit`, if it is not of a type that constants have.
Result<bool> read_constant(Context& cx, syntax::Arena& arena, Value value, syntax::Constant& constant, Ref<>& unfit);

}  // namespace skerry::py
