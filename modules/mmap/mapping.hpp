// `mmap.mmap`. Any Python code may close or resize one, so it is looked at only after the arguments are converted.
#pragma once

#include <memory>

#include "eval/object/prelude.hpp"
#include "modules/mmap/faults.hpp"

namespace skerry::py::mapped {

enum Access : std::uint8_t { ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY };

struct Mapping : Object {
    ~Mapping() { close(); }
    void close();
    Status check_open(Context& cx) const {
        if (data == nullptr) return raise<ValueError>(cx, "mmap closed or invalid");
        return ok;
    }
    // OSError once any access has met a part that the file no longer has.
    Status check_intact(Context& cx) const {
        if (watch == nullptr || !watch->is_damaged()) return ok;
        return raise_damaged(cx);
    }
    Raised raise_damaged(Context& cx) const;
    [[nodiscard]] bool holds(Size start, Size count) const { return start >= 0 && count >= 0 && size - start >= count; }

    char* data = nullptr;  // null once it is closed
    Size size = 0;
    Size position = 0;  // past the end after a resize, perhaps
    Size offset = 0;    // in the file
    Size exports = 0;   // while there are any, the memory must stay where it is
    int descriptor = -1;
    int flags = 0;
    int protection = 0;
    Access access = ACCESS_DEFAULT;
    std::unique_ptr<FaultWatch> watch;  // null for anonymous memory
    mutable bool has_reported_damage = false;
    interp::Charge charge;  // for memory that no file stands behind
};

// Keeps the memory in place while the GIL is released or Python code runs.
class Pin {
public:
    explicit Pin(Mapping& mapping) : mapping_(mapping) { ++mapping_.exports; }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() { --mapping_.exports; }

private:
    Mapping& mapping_;
};

// Reading, writing and searching.
void define_contents(TypeBuilder& type);

}  // namespace skerry::py::mapped
