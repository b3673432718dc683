#include "modules/support/coder.hpp"

#include "modules/support/library_memory.hpp"

namespace skerry::py {
namespace {

constexpr Size largest_input = Size{1} << 17;  // the slowest settings take microseconds for each byte

New<Bytes> pump(Context& cx, Coder& self, std::string_view& input, bool finishes, Size most) {
    if (self.is_broken) {
        return raise_parts(cx, *self.error_once_broken, "the stream is unusable after a previous error", {});
    }
    const auto run = [&](PumpStep& step) -> Result<bool> {
        self.is_broken = true;  // until the output is safe
        self.needs_input = false;
        self.at_end = TRY(self.advance(cx, self, step, finishes));
        return self.at_end;
    };
    Ref<Bytes> output = TRY(pump_in_steps(cx, input, largest_input, most, run));
    self.is_broken = false;
    return output;
}

New<Bytes> compress(Context& cx, Coder& self, const Buffer& data) {
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    if (self.at_end) return raise<ValueError>(cx, "Compressor has been flushed");
    std::string_view input = data.view();
    return pump(cx, self, input, false, INT64_MAX);
}

New<Bytes> flush(Context& cx, Coder& self) {
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    if (self.at_end) return raise<ValueError>(cx, "Repeated call to flush()");
    std::string_view input;
    return pump(cx, self, input, true, INT64_MAX);
}

// Gives all the input that is waiting.
Result<std::string_view> extend_backlog(Context& cx, Coder& self, std::string_view data) {
    Vector<char>& backlog = self.backlog;
    // Moving the rest only once it is the smaller part keeps the time linear.
    const Size rest = backlog.size() - self.backlog_start;
    if (rest < self.backlog_start) {
        std::memmove(backlog.data(), backlog.data() + self.backlog_start, rest);
        backlog.set_size(rest);
        self.backlog_start = 0;
    }
    TRY(backlog.append(cx, data.data(), std::ssize(data)));
    return std::string_view(backlog.begin() + self.backlog_start, backlog.end());
}

// `rest` is the end of the backlog, if there is one.
Status keep_rest(Context& cx, Coder& self, std::string_view rest) {
    if (self.at_end) self.unused = TRY(make_bytes(cx, rest));
    if (self.at_end || rest.empty()) {
        self.backlog.clear();
    } else if (self.backlog.empty()) {
        TRY(self.backlog.append(cx, rest.data(), std::ssize(rest)));
    }
    self.backlog_start = larger(self.backlog.size() - std::ssize(rest), 0);
    return ok;
}

New<Bytes> decompress(Context& cx, Coder& self, const Buffer& data, Size max_length) {
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    if (self.at_end) return raise<EOFError>(cx, "End of stream already reached");
    std::string_view input = data.view();
    if (!self.backlog.empty()) input = TRY(extend_backlog(cx, self, input));
    const Size most = max_length < 0 ? INT64_MAX : max_length;
    Ref<Bytes> output = TRY(pump(cx, self, input, false, most));
    self.is_broken = keep_rest(cx, self, input).failed();
    if (self.is_broken) return Raised{};
    // If the output is full, the library may hold more of it.
    self.needs_input = !self.at_end && input.empty() && output->size < most;
    return output;
}

New<Bytes> unused_data(Context& cx, Coder& self) {
    if (self.unused.empty()) return make_bytes(cx, {});
    return self.unused;
}

}  // namespace

void* Coder::allocate(void* coder, std::size_t count, std::size_t size) {
    Coder& self = *static_cast<Coder*>(coder);
    std::size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) return nullptr;
    if (self.unlocked != nullptr) self.unlocked->take_gil();
    void* const block = allocate_for_library(interpreter_of(self).heap, total);
    if (self.unlocked != nullptr) self.unlocked->drop_gil();
    return block;
}

void Coder::release(void* coder, void* block) {
    if (block == nullptr) return;
    Unlocked* const scope = static_cast<Coder*>(coder)->unlocked;
    if (scope != nullptr) scope->take_gil();
    free_for_library(block);
    if (scope != nullptr) scope->drop_gil();
}

void define_compressor_methods(TypeBuilder& type) {
    type.method("compress(data, /)", compress);
    type.method("flush()", flush);
}

void define_decompressor_methods(TypeBuilder& type) {
    type.method("decompress(data, max_length=-1)", decompress);
    type.field("eof", &Coder::at_end);
    type.field("needs_input", &Coder::needs_input);
    type.property("unused_data", unused_data);
}

}  // namespace skerry::py
