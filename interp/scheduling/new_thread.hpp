// Starts a thread that will run Python code.
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

// A thread that got its stack but no room for its allocator would die before it could say so.
inline bool has_room_for_thread(std::size_t stack_size) {
    constexpr std::size_t room_for_allocator = 64 * mebibyte;
    const std::size_t needed = stack_size + room_for_allocator;
    void* room = mmap(nullptr, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) return false;
    return munmap(room, needed) == 0;
}

// False if the system refuses.
inline bool start_new_thread(pthread_t& thread, std::size_t stack_size, void* (*body)(void*), void* argument) {
    if (!has_room_for_thread(stack_size)) return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    const bool has_started = pthread_create(&thread, &attributes, body, argument) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

}  // namespace skerry::interp
