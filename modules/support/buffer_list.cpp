#include "modules/support/buffer_list.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {

Status BufferList::fill(Context& cx, Value items, bool writable) {
    return for_each(cx, items, [&](const Ref<>& item) -> Status {
        Buffer buffer = TRY(writable ? Buffer::writable(cx, item) : Buffer::of(cx, item));
        TRY(pinned_.push(cx, std::move(buffer)));
        return add(cx, pinned_.back().data(), pinned_.back().size());
    });
}

Status BufferList::add(Context& cx, char* data, Size size) {
    size_ += size;
    return pieces_.push(cx, {data, static_cast<std::size_t>(size)});
}

void BufferList::advance(Size count) {
    size_ -= count;
    while (count > 0) {
        iovec& piece = pieces_[first_];
        const Size taken = smaller(count, static_cast<Size>(piece.iov_len));
        piece = {static_cast<char*>(piece.iov_base) + taken, piece.iov_len - taken};
        count -= taken;
        if (piece.iov_len == 0) ++first_;
    }
}

}  // namespace skerry::py
