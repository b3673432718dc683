#include "interp/memory/extra_stack.hpp"

#include <sys/mman.h>

#include <boost/context/fiber.hpp>
#include <exception>

#include "interp/memory/lent_stack.hpp"

namespace skerry::interp {
namespace {

// As on a fiber's stack, there is no guard page: native code checks its depth, and may overrun by the margin.
constexpr std::size_t margin = 256 * kibibyte;
constexpr std::size_t room_for_calls = 512 * kibibyte;

}  // namespace

ExtraStack::ExtraStack(Heap& heap, std::size_t depth) : size_(margin + room_for_calls + depth) {
    if (!charge_.add(heap, depth)) throw std::bad_alloc();
    void* const mapping = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    bottom_ = static_cast<char*>(mapping);
}

ExtraStack::~ExtraStack() { munmap(bottom_, size_); }

const void* ExtraStack::floor() const { return bottom_ + margin + room_for_calls; }

const void* ExtraStack::limit() const { return bottom_ + margin; }

void ExtraStack::run(void (*work)(void*), void* argument) {
    std::exception_ptr thrown;
    const auto body = [&](boost::context::fiber&& caller) {
        try {
            work(argument);
        } catch (...) {
            thrown = std::current_exception();
        }
        return std::move(caller);
    };
    boost::context::fiber(std::allocator_arg, LentStack{bottom_, size_}, body).resume();
    if (thrown != nullptr) std::rethrow_exception(thrown);
}

}  // namespace skerry::interp
