// `zlib`. The library runs without the GIL, so each stream has a lock, and its output grows between calls.
#include <zlib.h>

#include "eval/object/prelude.hpp"
#include "modules/support/pump.hpp"

namespace skerry::py {
namespace {

struct ZlibError;
constexpr Size largest_step = Size{1} << 20;          // a kill or Ctrl-C is noticed between steps
constexpr Size largest_deflate_step = Size{1} << 18;  // at level 9, some input takes microseconds for each byte
constexpr int DEFLATED = Z_DEFLATED;
constexpr int DEF_MEM_LEVEL = 8;
constexpr int DEF_BUF_SIZE = 16384;

struct Stream : Object {
    ~Stream() { end(); }
    void end() {
        if (!active) return;
        active = false;
        if (inflates) {
            inflateEnd(&state);
        } else {
            deflateEnd(&state);
        }
        interpreter_of(*this).heap.refund(std::exchange(charged, 0));
    }

    z_stream state{};
    std::size_t charged = 0;  // for the library's own memory
    TaskLock lock;
    bool inflates = false;
    bool active = false;
    bool at_end = false;
    Ref<Bytes> dictionary;
    Ref<Bytes> unused;      // what followed the end of the stream
    Ref<Bytes> unconsumed;  // what was left when the output reached its limit
};
struct Compressor;
struct Decompressor;

const char* reason_for(const Stream& self, int code) {
    if (self.state.msg != nullptr) return self.state.msg;
    switch (code) {
        case Z_BUF_ERROR: return "incomplete or truncated stream";
        case Z_STREAM_ERROR: return "inconsistent stream state";
        case Z_DATA_ERROR: return "invalid input data";
        default: return zError(code);
    }
}

Raised fail(Context& cx, const Stream& self, int code, const char* doing) {
    if (code == Z_MEM_ERROR) return raise_no_memory(cx);
    return raise<ZlibError>(cx, "Error {} while {}: {}", code, doing, reason_for(self, code));
}

int run_step(Context& cx, Stream& self, int flush) {
    const WithoutGil released(cx);
    return self.inflates ? inflate(&self.state, flush) : deflate(&self.state, flush);
}

Status set_dictionary(Context& cx, Stream& self) {
    const auto set = self.inflates ? inflateSetDictionary : deflateSetDictionary;
    const int code =
        set(&self.state, reinterpret_cast<Bytef*>(self.dictionary->data), static_cast<uInt>(self.dictionary->size));
    if (code != Z_OK) return fail(cx, self, code, "setting zdict");
    return ok;
}

Result<bool> advance(Context& cx, Stream& self, PumpStep& step, int flush) {
    z_stream& state = self.state;
    state.next_in = reinterpret_cast<Bytef*>(step.input);
    state.avail_in = step.input_size;
    state.next_out = reinterpret_cast<Bytef*>(step.output);
    state.avail_out = step.room;
    const int code = run_step(cx, self, step.has_last_input ? flush : Z_NO_FLUSH);
    step.input_size = state.avail_in;
    step.room = state.avail_out;
    self.at_end = code == Z_STREAM_END;
    if (code == Z_NEED_DICT && !self.dictionary.empty()) {
        TRY(set_dictionary(cx, self));
    } else if (code != Z_OK && code != Z_BUF_ERROR && !self.at_end) {
        return fail(cx, self, code, self.inflates ? "decompressing data" : "compressing data");
    }
    return self.at_end;
}

// Feeds `input`, and leaves in it what was not taken. The output stops at `most` bytes.
New<Bytes> pump(Context& cx, Stream& self, std::string_view& input, int flush, Size most = INT64_MAX) {
    const Size largest_input = self.inflates ? largest_step : largest_deflate_step;
    return pump_in_steps(cx, input, largest_input, most,
                         [&](PumpStep& step) { return advance(cx, self, step, flush); });
}

New<Stream> make_stream(Context& cx, bool inflates, Value dictionary) {
    if (!dictionary.empty() && !has_buffer(dictionary))
        return raise<TypeError>(cx, "zdict argument must support the buffer protocol");
    Ref<Stream> made = TRY(make_as<Stream>(cx, inflates ? type_for<Decompressor> : type_for<Compressor>));
    made->inflates = inflates;
    made->unused = TRY(make_bytes(cx, {}));
    made->unconsumed = made->unused;
    if (!dictionary.empty()) made->dictionary = TRY(to_bytes(cx, dictionary));
    return made;
}

// The figures are those of zconf.h. The library allocates without the GIL, so all is charged as a stream starts.
constexpr std::size_t size_of_small_objects = 8192;
constexpr std::size_t size_of_inflation = (std::size_t{1} << MAX_WBITS) + size_of_small_objects;

std::size_t size_of_deflation(int window, int memory) {
    // A sign, or 16 more, only chooses the header. Values out of range have been refused.
    const int window_bits = std::abs(window % 16);
    return (std::size_t{4} << window_bits) + (std::size_t{512} << memory) + size_of_small_objects;
}

Status check_started(Context& cx, Stream& self, int code) {
    self.active = code == Z_OK;
    if (code == Z_STREAM_ERROR) return raise<ValueError>(cx, "Invalid initialization option");
    if (!self.active) return fail(cx, self, code, "creating a stream");
    return ok;
}

Status charge(Context& cx, Stream& self, std::size_t size) {
    if (!cx.heap.charge(size)) return raise_no_memory(cx);
    self.charged = size;
    return ok;
}

New<Stream> make_compressor(Context& cx, int level, int method, int window, int memory, int strategy,
                            Value dictionary) {
    Ref<Stream> made = TRY(make_stream(cx, false, dictionary));
    TRY(check_started(cx, *made, deflateInit2(&made->state, level, method, window, memory, strategy)));
    TRY(charge(cx, *made, size_of_deflation(window, memory)));
    if (!dictionary.empty()) TRY(set_dictionary(cx, *made));
    return made;
}

New<Stream> make_decompressor(Context& cx, int window, Value dictionary) {
    Ref<Stream> made = TRY(make_stream(cx, true, dictionary));
    TRY(check_started(cx, *made, inflateInit2(&made->state, window)));
    TRY(charge(cx, *made, size_of_inflation));
    if (!dictionary.empty() && window < 0) TRY(set_dictionary(cx, *made));
    return made;
}

New<> compress_whole(Context& cx, const Buffer& data, int level, int window) {
    New<Stream> made = make_compressor(cx, level, DEFLATED, window, DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, {});
    if (made.failed() && catch_error<ValueError>(cx)) return raise<ZlibError>(cx, "Bad compression level");
    const Ref<Stream> stream = TRY(made);
    std::string_view input = data.view();
    return pump(cx, *stream, input, Z_FINISH);
}

New<> decompress_whole(Context& cx, const Buffer& data, int window, Size size_hint) {
    if (size_hint < 0) return raise<ValueError>(cx, "bufsize must be non-negative");
    const Ref<Stream> stream = TRY(make_decompressor(cx, window, {}));
    std::string_view input = data.view();
    Ref<> output = TRY(pump(cx, *stream, input, Z_SYNC_FLUSH));
    if (!stream->at_end) return fail(cx, *stream, Z_BUF_ERROR, "decompressing data");
    return output;
}

New<> compress_part(Context& cx, Stream& self, std::string_view input, int flush) {
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    Ref<> output = TRY(pump(cx, self, input, flush));
    if (self.at_end) self.end();
    return output;
}

New<> decompress_part(Context& cx, Stream& self, std::string_view input, Size most) {
    if (most < 0) return raise<ValueError>(cx, "max_length must be non-negative");
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    const Size limit = most == 0 ? INT64_MAX : most;
    Ref<> output = TRY(self.at_end ? make_bytes(cx, {}) : pump(cx, self, input, Z_SYNC_FLUSH, limit));
    const Ref<Bytes> rest = TRY(make_bytes(cx, input));
    if (self.at_end) {
        Ref<> unused = TRY(binary_op(cx, BinaryOp::add, self.unused, rest));
        self.unused = Ref<Bytes>::from(std::move(unused));
        self.unconsumed = TRY(make_bytes(cx, {}));
    } else {
        self.unconsumed = rest;
    }
    return output;
}

New<> finish_decompressing(Context& cx, Stream& self, Size size_hint) {
    if (size_hint <= 0) return raise<ValueError>(cx, "length must be greater than zero");
    const Ref<Bytes> input = self.unconsumed;
    Ref<> output = TRY(decompress_part(cx, self, input->view(), 0));
    if (self.at_end && !self.lock.held()) self.end();
    return output;
}

New<> copy_stream(Context& cx, Stream& self) {
    TRY(self.lock.acquire(cx));
    const HeldStream held(self.lock);
    if (!self.active) return raise<ValueError>(cx, "Inconsistent stream state");
    Ref<Stream> made = TRY(make_stream(cx, self.inflates, self.dictionary));
    const auto copy = self.inflates ? inflateCopy : deflateCopy;
    TRY(check_started(cx, *made, copy(&made->state, &self.state)));
    TRY(charge(cx, *made, self.charged));
    made->at_end = self.at_end;
    made->unused = self.unused;
    made->unconsumed = self.unconsumed;
    return made;
}

void define_copies(TypeBuilder& type) {
    for (const char* name : {"copy()", "__copy__()"}) type.method(name, copy_stream);
    type.method("__deepcopy__(memo, /)", [](Context& cx, Stream& self, Value) { return copy_stream(cx, self); });
}

void define_compressor(TypeBuilder& type) {
    define_copies(type);
    type.method("compress(data, /)", [](Context& cx, Stream& self, const Buffer& data) {
        return compress_part(cx, self, data.view(), Z_NO_FLUSH);
    });
    type.method("flush(mode=4, /)",
                [](Context& cx, Stream& self, int mode) { return compress_part(cx, self, {}, mode); });
}

void define_decompressor(TypeBuilder& type) {
    define_copies(type);
    type.field("eof", &Stream::at_end);
    type.field("unused_data", &Stream::unused);
    type.field("unconsumed_tail", &Stream::unconsumed);
    type.method("decompress(data, /, max_length=0)", [](Context& cx, Stream& self, const Buffer& data, Size most) {
        return decompress_part(cx, self, data.view(), most);
    });
    type.method("flush(length=16384, /)", finish_decompressing);
}

template <auto update>
Result<std::uint32_t> checksum(Context& cx, const Buffer& data, Value start) {
    constexpr std::size_t step = 64 << 20;
    const Ref<> whole_start = TRY(to_index(cx, start));
    const Ref<> low_bits = TRY(binary_op(cx, BinaryOp::bit_and, whole_start, Value::small(UINT32_MAX)));
    auto sum = static_cast<std::uint32_t>(low_bits.as_small());
    const auto add = [&](std::string_view part) {
        sum = static_cast<std::uint32_t>(update(sum, reinterpret_cast<const Bytef*>(part.data()), part.size()));
    };
    if (data.size() <= DEF_BUF_SIZE) {
        add(data.view());
        return sum;
    }
    for (std::size_t done = 0; done < data.view().size(); done += step) {
        TRY(check_interrupts(cx));
        const std::string_view part = data.view().substr(done, step);
        const WithoutGil released(cx);
        add(part);
    }
    return sum;
}

void define_module(ModuleBuilder& module) {
    module.add_type<ZlibError>();
    SKERRY_CONSTANTS(module, MAX_WBITS, DEFLATED, DEF_MEM_LEVEL, DEF_BUF_SIZE, Z_NO_COMPRESSION, Z_BEST_SPEED,
                     Z_BEST_COMPRESSION, Z_DEFAULT_COMPRESSION, Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED,
                     Z_DEFAULT_STRATEGY, Z_NO_FLUSH, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_FINISH, Z_BLOCK,
                     Z_TREES);
    module.constant("ZLIB_VERSION", ZLIB_VERSION);
    module.constant("ZLIB_RUNTIME_VERSION", zlibVersion());
    module.function("adler32(data, value=1, /)", checksum<adler32_z>);
    module.function("crc32(data, value=0, /)", checksum<crc32_z>);
    module.function("compress(data, /, level=-1, wbits=15)", compress_whole);
    module.function("decompress(data, /, wbits=15, bufsize=16384)", decompress_whole);
    module.function("compressobj(level=-1, method=8, wbits=15, memLevel=8, strategy=0, zdict=<absent>)",
                    make_compressor);
    module.function("decompressobj(wbits=15, zdict=<absent>)", make_decompressor);
}

const BuiltinError<ZlibError> error_type{"zlib.error"};
const BuiltinType<Compressor, Stream> compressor_type{"zlib.Compress", define_compressor};
const BuiltinType<Decompressor, Stream> decompressor_type{"zlib.Decompress", define_decompressor};
const BuiltinModule zlib_module{"zlib", define_module};

}  // namespace
}  // namespace skerry::py
