#include "eval/object/core/context.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {

void free_chunk(FrameChunk* chunk) {
    if (chunk != nullptr) interp::Heap::release(chunk, chunk->size);
}

Context::~Context() {
    attachments.clear();
    raised.reset();
    own_handled.exception.reset();
    free_chunk(frame_chunk);  // see keep_first_chunk
    free_chunk(spare_chunk);
}

}  // namespace skerry::py
