// A shared library that is opened on first use, so that programs that do not use it do not pay for loading it.
//
//     constinit SharedLibrary libedit{SKERRY_SONAME, "libedit2"};  // CMakeLists.txt calls skerry_opens for this file
//     TRY(libedit.open(cx));
//     SKERRY_FUNCTION_OF(libedit, el_end)(line);
//
// What is loaded belongs to the process, so all interpreters share the handle, and it is never closed.
#pragma once

#include <atomic>

#include "eval/object/prelude.hpp"

namespace skerry::py {

class SharedLibrary {
public:
    // `package` is the Debian package that holds it.
    constexpr SharedLibrary(const char* soname, const char* package) : soname_(soname), package_(package) {}

    // A failure is not remembered, since its cause may pass: a lack of descriptors or memory, or the package itself.
    template <class Error = OSError>
    Status open(Context& cx) {
        const char* const complaint = load();
        if (complaint == nullptr) return ok;
        return raise<Error>(cx, "cannot load {}, from the Debian package {}: {}", soname_, package_, complaint);
    }
    // Only once `open` has succeeded. Null if there is no such symbol.
    [[nodiscard]] void* find(const char* symbol) const;

private:
    // Null, or the reason for the failure.
    const char* load();

    const char* soname_;
    const char* package_;
    std::atomic<void*> handle_ = nullptr;
};

template <SharedLibrary& library, class Function, NameLiteral name>
Function* function_of_library() {
    static auto* const found = reinterpret_cast<Function*>(library.find(name.text));
    return found;
}

// A function of an open library, with the type that its header declares. It is looked up once.
#define SKERRY_FUNCTION_OF(library, name) (function_of_library<library, decltype(name), #name>())

}  // namespace skerry::py
