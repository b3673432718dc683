// `_bz2`, over libbz2.
#include <bzlib.h>

#include "modules/support/coder.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py {
namespace {

constinit SharedLibrary libbz2{SKERRY_SONAME, "libbz2-1.0"};
#define BZIP(name) SKERRY_FUNCTION_OF(libbz2, name)

struct Stream : Coder {
    ~Stream() {
        if (state.state == nullptr) return;
        const auto end = compresses ? BZIP(BZ2_bzCompressEnd) : BZIP(BZ2_bzDecompressEnd);
        end(&state);
    }

    bz_stream state{};
    bool compresses = false;
};
struct Compressor;
struct Decompressor;

Status check(Context& cx, int code) {
    if (code >= BZ_OK) return ok;
    switch (code) {
        case BZ_MEM_ERROR: return raise_no_memory(cx);
        case BZ_DATA_ERROR:
        case BZ_DATA_ERROR_MAGIC: return raise<OSError>(cx, "Invalid data stream");
        default: return raise<OSError>(cx, "Unrecognized error from libbzip2: {}", code);
    }
}

int run_library(Context& cx, Stream& self, bool finishes) {
    const Coder::Unlocked unlocked(cx, self);
    if (!self.compresses) return BZIP(BZ2_bzDecompress)(&self.state);
    return BZIP(BZ2_bzCompress)(&self.state, finishes ? BZ_FINISH : BZ_RUN);
}

Result<bool> advance(Context& cx, Coder& coder, PumpStep& step, bool finishes) {
    auto& self = static_cast<Stream&>(coder);
    // The compressor takes it for an error to be called with nothing to do.
    if (self.compresses && !finishes && step.input_size == 0) return false;
    bz_stream& state = self.state;
    state.next_in = step.input;
    state.avail_in = step.input_size;
    state.next_out = step.output;
    state.avail_out = step.room;
    const int code = run_library(cx, self, finishes);
    step.input_size = state.avail_in;
    step.room = state.avail_out;
    TRY(check(cx, code));
    return code == BZ_STREAM_END;
}

New<Stream> make_stream(Context& cx, Type& type) {
    TRY(libbz2.open<ImportError>(cx));
    Ref<Stream> made = TRY(make_as<Stream>(cx, type));
    made->advance = advance;
    made->state.opaque = static_cast<Coder*>(made.get());
    made->state.bzalloc = [](void* coder, int count, int size) { return Coder::allocate(coder, count, size); };
    made->state.bzfree = Coder::release;
    return made;
}

New<Stream> make_compressor(Context& cx, Type& type, int level) {
    constexpr int highest_level = 9;
    if (level < 1 || level > highest_level) return raise<ValueError>(cx, "compresslevel must be between 1 and 9");
    Ref<Stream> made = TRY(make_stream(cx, type));
    made->compresses = true;
    TRY(check(cx, BZIP(BZ2_bzCompressInit)(&made->state, level, /*verbosity=*/0, /*workFactor=*/0)));
    return made;
}

New<Stream> make_decompressor(Context& cx, Type& type) {
    Ref<Stream> made = TRY(make_stream(cx, type));
    TRY(check(cx, BZIP(BZ2_bzDecompressInit)(&made->state, /*verbosity=*/0, /*small=*/0)));
    return made;
}

void define_compressor(TypeBuilder& type) {
    type.constructor("(compresslevel=9, /)", make_compressor);
    define_compressor_methods(type);
}

void define_decompressor(TypeBuilder& type) {
    type.constructor("()", make_decompressor);
    define_decompressor_methods(type);
}

void define_module(ModuleBuilder& module) {
    module.on_import([](Context& cx, Module&) { return libbz2.open<ImportError>(cx); });
    module.add_types<Compressor, Decompressor>();
}

const BuiltinType<Compressor, Stream> compressor_type{"_bz2.BZ2Compressor", define_compressor};
const BuiltinType<Decompressor, Stream> decompressor_type{"_bz2.BZ2Decompressor", define_decompressor};
const BuiltinModule bz2_module{"_bz2", define_module};

}  // namespace
}  // namespace skerry::py
