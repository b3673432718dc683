// An interpreter's locale. The process's is the host's, and changing it would race with other interpreters, so each
// chooses its own, and passes it to the C library's functions that end in `_l`.
#pragma once

#include <clocale>

#include "eval/object/core/context.hpp"

namespace skerry::py {

// The C library keeps the plain locale in static storage, so this costs nothing and cannot fail.
inline locale_t plain_locale() { return newlocale(LC_ALL_MASK, "C", nullptr); }

struct Locale {
    Locale() {
        if (handle == nullptr) handle = plain_locale();
    }
    Locale(const Locale&) = delete;
    Locale& operator=(const Locale&) = delete;
    ~Locale() { freelocale(handle); }

    static locale_t of(Context& cx) { return cx.interpreter.state<Locale>().handle; }
    // For numbers and times, which are plain until the program chooses. It loads no file.
    static locale_t for_formatting(Context& cx) {
        const Locale* const chosen = cx.interpreter.attachments.find<Locale>();
        return chosen != nullptr ? chosen->handle : plain_locale();
    }

    locale_t handle = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
};

}  // namespace skerry::py
