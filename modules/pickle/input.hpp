// The bytes of a pickle, from memory or from a file.
//
// A file is never read past the end of its pickle, since another may follow. To spare a call for each opcode, a file
// that can peek is looked ahead in, and what was used of that is really read before the next fetch and at the end.
#pragma once

#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {

// What it gives is valid until the next call.
class Input {
public:
    Input(Context& cx, Value file, std::string_view contents) : cx_(cx), file_(file), rest_(contents) {}

    SKERRY_INLINE Result<std::string_view> take(Size size) {
        if (size > available()) [[unlikely]]
            TRY(fetch(size));
        const std::string_view taken(rest_.data(), size);
        rest_.remove_prefix(size);
        return taken;
    }

    // Little-endian.
    SKERRY_INLINE Result<Size> take_number(int width) {
        const std::string_view bytes = TRY(take(width));
        Size number = 0;
        std::memcpy(&number, bytes.data(), width);
        return number;
    }

    // Without its newline.
    Result<std::string_view> take_line() {
        if (rest_.find('\n') == std::string_view::npos && !file_.empty()) {
            TRY(settle());
            const Ref<> read = TRY(call_method(cx_, file_, "readline"_name));
            TRY(hold(read));
        }
        const std::size_t length = rest_.find('\n');
        if (length == std::string_view::npos) return truncated();
        const std::string_view line = rest_.substr(0, length);
        rest_.remove_prefix(length + 1);
        return line;
    }

    // Makes sure that so many bytes are at hand.
    [[gnu::noinline]] Status fetch(Size size) {
        if (size <= available()) return ok;
        if (file_.empty()) return truncated();
        TRY(settle());
        if (size < peek_below && TRY(peek(size))) return ok;
        const Ref<> count = TRY(make_int(cx_, size));
        const Ref<> read = TRY(call_method(cx_, file_, "read"_name, count));
        TRY(hold(read));
        if (size > available()) return truncated();
        return ok;
    }

    // Really reads what was peeked at and used.
    Status settle() {
        const Size used = peeked_ - available();
        peeked_ = 0;
        rest_ = {};
        if (used > 0) TRY(call_method(cx_, file_, "read"_name, Value::small(used)));
        return ok;
    }

private:
    static constexpr Size peek_below = 1024;
    static constexpr Size peek_size = 8192;

    [[nodiscard]] Size available() const { return static_cast<Size>(rest_.size()); }
    Raised truncated() { return raise<UnpicklingError>(cx_, "pickle data was truncated"); }

    // Whether looking ahead gave at least `size` bytes.
    Result<bool> peek(Size size) {
        const Ref<> method = TRY(find_attribute(cx_, file_, "peek"_name));
        if (method.empty()) return false;
        New<> attempt = call(cx_, method, Value::small(peek_size));
        if (attempt.failed() && catch_error<NotImplementedError>(cx_)) return false;
        const Ref<> ahead = TRY(attempt);
        TRY(hold(ahead));
        if (available() < size) return false;
        peeked_ = available();
        return true;
    }

    Status hold(Value bytes) {
        held_ = TRY(Buffer::of(cx_, bytes));
        rest_ = held_.view();
        return ok;
    }

    Context& cx_;
    Ref<> file_;
    Buffer held_;
    std::string_view rest_;
    Size peeked_ = 0;  // how much of `held_` the file has not yet given up
};

}  // namespace skerry::py::pickle
