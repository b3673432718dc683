#include "modules/support/shared_library.hpp"

#include <dlfcn.h>

namespace skerry::py {

const char* SharedLibrary::load() {
    if (handle_.load(std::memory_order_acquire) != nullptr) return nullptr;
    // Threads that race here get the same handle. With RTLD_NOW, a symbol that the library itself lacks is an error
    // here, and does not end the process later.
    void* const opened = dlopen(soname_, RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) {
        const char* const complaint = dlerror();
        return complaint != nullptr ? complaint : "no reason was given";
    }
    handle_.store(opened, std::memory_order_release);
    return nullptr;
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_.load(std::memory_order_acquire), symbol); }

}  // namespace skerry::py
