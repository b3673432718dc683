// Calls on files. They release the GIL, and a slow one moves to another thread so that this thread's other tasks go on.
//
// Moving costs more than most calls, so it is kept for long transfers, and for the calls that follow one that proved
// slow. The number of those is such that moving them costs about as much as that call did.
#pragma once

#include <sys/types.h>

#include "modules/support/paths.hpp"

namespace skerry::py {

class BufferList;

// Gives the call's result, and its errno. `bytes` is how much it may transfer.
Size call_on_file(Context& cx, Size (*call)(void*), void* argument, Size bytes);
template <class Call>
Size call_on_file(Context& cx, Call call, Size bytes = 0) {
    const auto invoke = [](void* erased) -> Size { return (*static_cast<Call*>(erased))(); };
    return call_on_file(cx, +invoke, &call, bytes);
}

// The same within `system_call`.
template <class Call>
Result<Size> file_call(Context& cx, Call call, Value filename = {}, Value second_filename = {}) {
    const auto attempt = [&] { return call_on_file(cx, call); };
    return system_call(cx, attempt, filename, second_filename);
}

// The same, for a call whose result says only whether it failed.
template <class Call>
Status file_action(Context& cx, Call call, Value filename = {}, Value second_filename = {}) {
    TRY(file_call(cx, call, filename, second_filename));
    return ok;
}

// As openat(2), but waiting for the other end of a named pipe parks only the task.
Result<Size> open_path(Context& cx, int folder, const char* path, int flags, int mode, Value filename);
// As fsync(2) or fdatasync(2), which are always taken to be slow.
Status synchronize(Context& cx, int (*call)(int), int descriptor);

// As read(2), readv(2) and write(2), but a pipe, terminal or socket parks only the task. They give -1 for EAGAIN.
Result<Size> read_descriptor(Context& cx, int descriptor, char* target, Size size, bool is_regular = false);
Result<Size> read_descriptor(Context& cx, int descriptor, const BufferList& targets);
// If it raises after writing some, as when it is cancelled, `progress` tells how much.
Result<Size> write_descriptor(Context& cx, int descriptor, std::string_view bytes, bool is_regular = false,
                              Size* progress = nullptr);
// As sendfile(2), likewise.
Result<Size> send_from_file(Context& cx, int target, int source, off_t* offset, Size size);

}  // namespace skerry::py
