// Finds out how the bytes of a source file are encoded, from a byte order mark or a coding line (PEP 263).
#pragma once

#include <string>
#include <string_view>

namespace skerry::syntax {

struct EncodedSource {
    std::string_view bytes;  // without the byte order mark
    std::string encoding;    // empty for UTF-8, which the parser takes as it is and validates
};

// Throws Error if the mark and the coding line disagree.
EncodedSource detect_encoding(std::string_view bytes);

}  // namespace skerry::syntax
