// Tells the sanitizers of each switch between fibers, which they would otherwise take for a wild stack pointer. The
// linker routes Boost.Context's three primitives here (--wrap). Boost treats a context as opaque, so it is handed a
// pointer to our record of the stack in place of the real one.
#include "interp/memory/system_memory.hpp"

#if SKERRY_SANITIZED
#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>

#include <boost/context/detail/fcontext.hpp>
#include <new>
#include <utility>

// These frames begin on one stack and end on another, which instrumentation could not follow.
#if defined(__clang__)
#define UNCHECKED __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "coverage")))
#else
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))
#endif

using boost::context::detail::fcontext_t;
using boost::context::detail::transfer_t;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {
fcontext_t __real_make_fcontext(void* top, std::size_t size, void (*entry)(transfer_t));
transfer_t __real_jump_fcontext(fcontext_t to, void* data);
transfer_t __real_ontop_fcontext(fcontext_t to, void* data, transfer_t (*function)(transfer_t));
}

namespace {

// A fiber's lies at the top of its stack, just under Boost's own record.
struct alignas(16) Stack {
    fcontext_t context = nullptr;
    const void* bottom = nullptr;
    std::size_t size = 0;
    void* sanitizer_state = nullptr;
    void (*entry)(transfer_t) = nullptr;
};

constinit thread_local Stack own_stack;
constinit thread_local Stack* running = nullptr;
constinit thread_local Stack* departed = nullptr;  // null once the arrival has been noted
constinit thread_local transfer_t (*on_top)(transfer_t) = nullptr;

UNCHECKED void depart(Stack& to) {
    departed = running != nullptr ? running : &own_stack;
    running = &to;
#if SKERRY_THREAD_SANITIZER
    departed->sanitizer_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to.sanitizer_state, 0);
#else
    __sanitizer_start_switch_fiber(&departed->sanitizer_state, to.bottom, to.size);
#endif
}

UNCHECKED transfer_t arrive(transfer_t transfer) {
    Stack* from = departed;
    if (from == nullptr) return transfer;
    departed = nullptr;
    from->context = transfer.fctx;
#if !SKERRY_THREAD_SANITIZER
    __sanitizer_finish_switch_fiber(running->sanitizer_state, &from->bottom, &from->size);
#endif
    return {from, transfer.data};
}

UNCHECKED void enter(transfer_t transfer) { running->entry(arrive(transfer)); }

UNCHECKED transfer_t enter_on_top(transfer_t transfer) {
    transfer = arrive(transfer);
    // Only the call that frees a finished fiber passes Boost's record; the others pass a local variable.
    auto* from = static_cast<Stack*>(transfer.fctx);
    const bool has_finished = from != &own_stack && transfer.data > from;
    if (has_finished) {
#if SKERRY_THREAD_SANITIZER
        __tsan_destroy_fiber(from->sanitizer_state);
#else
        __asan_unpoison_memory_region(from->context, reinterpret_cast<char*>(from) - static_cast<char*>(from->context));
#endif
    }
    return on_top(transfer);
}

}  // namespace

extern "C" {

UNCHECKED fcontext_t __wrap_make_fcontext(void* top, std::size_t size, void (*entry)(transfer_t)) {
    Stack* const place = static_cast<Stack*>(top) - 1;
    const char* const bottom = static_cast<char*>(top) - size;
    auto* stack = new (place) Stack{nullptr, bottom, size, nullptr, entry};
    stack->context = __real_make_fcontext(stack, size - sizeof(Stack), enter);
#if SKERRY_THREAD_SANITIZER
    stack->sanitizer_state = __tsan_create_fiber(0);
#endif
    return stack;
}

UNCHECKED transfer_t __wrap_jump_fcontext(fcontext_t to, void* data) {
    depart(*static_cast<Stack*>(to));
    return arrive(__real_jump_fcontext(running->context, data));
}

UNCHECKED transfer_t __wrap_ontop_fcontext(fcontext_t to, void* data, transfer_t (*function)(transfer_t)) {
    on_top = function;
    depart(*static_cast<Stack*>(to));
    return arrive(__real_ontop_fcontext(running->context, data, enter_on_top));
}
}
// NOLINTEND(bugprone-reserved-identifier)
#endif
