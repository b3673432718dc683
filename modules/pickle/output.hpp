// The bytes of a pickle that is being written, to memory or to a file.
//
// From protocol 4 on they are cut into frames, so that a reader can fetch much at once. A frame starts with room for
// its header, which is filled in or taken out when it ends. Frames end only between opcodes.
#pragma once

#include <string>

#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {

class Output {
public:
    static constexpr Size frame_target = Size{64} * 1024;

    // `write` is the file's method, or empty to keep everything for `take`.
    Output(Context& cx, Value write) : cx_(cx), write_(write) {}

    Status start(int version) {
        TRY(bytes_.reserve(cx_, first_capacity));
        if (version >= 2) TRY(put(protocol, version, 1));
        uses_frames_ = version >= 4;
        return start_frame();
    }
    Status finish() {
        TRY(put(stop));
        end_frame();
        return flush();
    }
    New<Bytes> take() {
        Ref<Bytes> taken = TRY(make_bytes(cx_, {bytes_.begin(), bytes_.end()}));
        bytes_.set_size(0);
        return taken;
    }

    // The opcode, then `width` bytes of the number.
    SKERRY_INLINE Status put(Opcode opcode, Size number = 0, int width = 0) {
        TRY(make_room(longest_head));
        char* const end = bytes_.end();
        bytes_.set_size(bytes_.size() + 1 + width);
        *end = static_cast<char>(opcode);
        if (width != 0) std::memcpy(end + 1, &number, sizeof number);
        return ok;
    }
    Status put(std::string_view contents) {
        const Size size = std::ssize(contents);
        if (size == 0) return ok;
        TRY(make_room(size));
        std::memcpy(bytes_.end(), contents.data(), size);
        bytes_.set_size(bytes_.size() + size);
        return ok;
    }
    Status put_line(Opcode opcode, std::string_view text) {
        TRY(put(opcode));
        TRY(put(text));
        return put("\n");
    }
    [[gnu::noinline]] Status put_number_line(Opcode opcode, Size number) {
        return put_line(opcode, std::to_string(number));
    }
    // An opcode, a length of `width` bytes and the contents. Large ones go outside any frame, and to a file in a call
    // of their own.
    Status put_sized(Opcode opcode, int width, std::string_view contents) {
        const Size size = std::ssize(contents);
        if (size >= frame_target) return put_large(opcode, width, contents);
        TRY(put(opcode, size, width));
        return put(contents);
    }

    // Call this between opcodes. It may run Python code.
    SKERRY_INLINE Status end_frame_if_full() {
        if (bytes_.size() < frame_limit_) [[likely]]
            return ok;
        return next_frame();
    }

private:
    static constexpr Size longest_head = 1 + sizeof(Size);  // an opcode and a number, as in the header of a frame
    static constexpr Size smallest_frame = 4;
    static constexpr Size first_capacity = 512;

    SKERRY_INLINE Status make_room(Size size) {
        if (size <= bytes_.capacity() - bytes_.size()) [[likely]]
            return ok;
        return grow(size);
    }
    [[gnu::noinline]] Status grow(Size size) { return bytes_.make_room(cx_, size); }

    Status start_frame() {
        if (!uses_frames_) return ok;
        frame_start_ = bytes_.size();
        frame_limit_ = frame_start_ + longest_head + frame_target;
        return put(frame, 0, sizeof(Size));
    }
    void end_frame() {
        if (!uses_frames_) return;
        char* const header = bytes_.data() + frame_start_;
        const Size size = bytes_.end() - header - longest_head;
        if (size >= smallest_frame) {
            std::memcpy(header + 1, &size, sizeof size);
        } else {
            std::memmove(header, header + longest_head, size);
            bytes_.set_size(frame_start_ + size);
        }
    }
    [[gnu::noinline]] Status next_frame() {
        end_frame();
        TRY(flush());
        return start_frame();
    }

    [[gnu::noinline]] Status put_large(Opcode opcode, int width, std::string_view contents) {
        end_frame();
        TRY(put(opcode, std::ssize(contents), width));
        if (write_.empty()) {
            TRY(put(contents));
        } else {
            const Ref<Bytes> copy = TRY(make_bytes(cx_, contents));  // before Python code can change them
            TRY(flush());
            TRY(call(cx_, write_, copy));
        }
        return start_frame();
    }
    Status flush() {
        if (write_.empty()) return ok;
        const Ref<Bytes> taken = TRY(take());
        TRY(call(cx_, write_, taken));
        return ok;
    }

    Context& cx_;
    const Ref<> write_;
    Vector<char> bytes_;
    bool uses_frames_ = false;
    Size frame_start_ = 0;
    Size frame_limit_ = INT64_MAX;  // the size of `bytes_` at which the frame is full
};

}  // namespace skerry::py::pickle
