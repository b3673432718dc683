// A null-terminated array of C strings, as a program is given its arguments and its environment.
#pragma once

#include <string_view>

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/core/vector.hpp"

namespace skerry::py {

class CStrings {
public:
    // From an iterable of str, bytes or path-like objects.
    Status fill(Context& cx, Value items);
    Status fill_from_environment(Context& cx);

    [[nodiscard]] char** data() const { return pointers_.data(); }
    [[nodiscard]] Size size() const { return pointers_.size() - 1; }
    std::string_view operator[](Size index) const { return pointers_[index]; }

private:
    Vector<char*> pointers_;
    Vector<Ref<Bytes>> owners_;
};

}  // namespace skerry::py
