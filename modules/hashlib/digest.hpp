// What all hash objects share: long input is digested without the GIL, under the object's own lock.
#pragma once

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"

namespace skerry::py {

// `State` has absorb(bytes), finish(target, size), digest_size(), block_size(), and copy_from(other), of which the
// first two run without the GIL. Those that can fail give false.
template <class State>
struct Digest : Object {
    static constexpr Size long_input = 2048;
    static constexpr Size longest_digest = (Size{1} << 29) - 1;

    bool absorb(Context& cx, std::string_view bytes) {
        if (static_cast<Size>(bytes.size()) < long_input) return state.absorb(bytes);
        const WithoutGil released(cx);
        return state.absorb(bytes);
    }

    static Status update(Context& cx, Digest& self, Value data) {
        if (is<Str>(data)) return raise<TypeError>(cx, "Strings must be encoded before hashing");
        if (!has_buffer(data)) return raise<TypeError>(cx, "object supporting the buffer API required");
        const Buffer bytes = TRY(Buffer::of(cx, data));
        TRY(self.lock.acquire(cx));
        const bool done = self.absorb(cx, bytes.view());
        self.lock.release();
        if (!done) return raise<ValueError>(cx, "the hash function refused its input");
        return ok;
    }
    Status copy_state(Context& cx, State& target) {
        TRY(lock.acquire(cx));
        const bool done = target.copy_from(state);
        lock.release();
        if (!done) return raise_no_memory(cx);
        return ok;
    }
    static New<> copy(Context& cx, Digest& self) {
        Ref<Digest> made = TRY(make_as<Digest>(cx, *self.type->native));
        TRY(self.copy_state(cx, made->state));
        return made;
    }
    static New<Bytes> sized_digest(Context& cx, Digest& self, Size size) {
        if (size < 0 || size > longest_digest) return raise<ValueError>(cx, "length is negative or too large");
        // Finishing spoils a state, and more input may follow.
        State last;
        TRY(self.copy_state(cx, last));
        Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
        if (size > 0 && !last.finish(bytes->data, size)) return raise<ValueError>(cx, "the hash function failed");
        return bytes;
    }
    static New<Str> sized_hex_digest(Context& cx, Digest& self, Size size) {
        const Ref<Bytes> bytes = TRY(sized_digest(cx, self, size));
        return bytes_to_hex(cx, bytes->view());
    }

    static void define(TypeBuilder& type) {
        type.method("update(data, /)", update);
        type.method("copy()", copy);
        type.method("digest()",
                    [](Context& cx, Digest& self) { return sized_digest(cx, self, self.state.digest_size()); });
        type.method("hexdigest()",
                    [](Context& cx, Digest& self) { return sized_hex_digest(cx, self, self.state.digest_size()); });
        type.property("digest_size", [](Context&, Digest& self) { return self.state.digest_size(); });
        type.property("block_size", [](Context&, Digest& self) { return self.state.block_size(); });
        type.property("name", [](Context&, Digest& self) { return self.state.name(); });
    }

    State state;
    TaskLock lock;
};

}  // namespace skerry::py
