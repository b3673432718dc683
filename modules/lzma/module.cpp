// `_lzma`, over liblzma.
#include "modules/lzma/filters.hpp"
#include "modules/support/coder.hpp"

namespace skerry::py::xz {

constinit SharedLibrary liblzma{SKERRY_SONAME, "liblzma5"};

Status check(Context& cx, lzma_ret code) {
    switch (code) {
        case LZMA_OK:
        case LZMA_GET_CHECK:
        case LZMA_NO_CHECK:
        case LZMA_STREAM_END: return ok;
        case LZMA_MEM_ERROR: return raise_no_memory(cx);
        case LZMA_UNSUPPORTED_CHECK: return raise<LzmaError>(cx, "Unsupported integrity check");
        case LZMA_MEMLIMIT_ERROR: return raise<LzmaError>(cx, "Memory usage limit exceeded");
        case LZMA_FORMAT_ERROR: return raise<LzmaError>(cx, "Input format not supported by decoder");
        case LZMA_OPTIONS_ERROR: return raise<LzmaError>(cx, "Invalid or unsupported options");
        case LZMA_DATA_ERROR: return raise<LzmaError>(cx, "Corrupt input data");
        case LZMA_BUF_ERROR: return raise<LzmaError>(cx, "Insufficient buffer space");
        case LZMA_PROG_ERROR: return raise<LzmaError>(cx, "Internal error");
        default: return raise<LzmaError>(cx, "Unrecognized error from liblzma: {}", static_cast<int>(code));
    }
}

namespace {

enum Format : std::uint8_t { FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW };
constexpr int CHECK_UNKNOWN = LZMA_CHECK_ID_MAX + 1;

struct Stream : Coder {
    ~Stream() { LIBLZMA(lzma_end)(&state); }

    lzma_stream state{};
    lzma_allocator allocator{};
    Size integrity_check = CHECK_UNKNOWN;
};
struct Compressor;
struct Decompressor;

lzma_ret run_library(Context& cx, Stream& self, bool finishes) {
    const Coder::Unlocked unlocked(cx, self);
    return LIBLZMA(lzma_code)(&self.state, finishes ? LZMA_FINISH : LZMA_RUN);
}

Result<bool> advance(Context& cx, Coder& coder, PumpStep& step, bool finishes) {
    auto& self = static_cast<Stream&>(coder);
    lzma_stream& state = self.state;
    state.next_in = reinterpret_cast<std::uint8_t*>(step.input);
    state.avail_in = step.input_size;
    state.next_out = reinterpret_cast<std::uint8_t*>(step.output);
    state.avail_out = step.room;
    lzma_ret code = run_library(cx, self, finishes);
    if (code == LZMA_GET_CHECK || code == LZMA_NO_CHECK) {
        self.integrity_check = LIBLZMA(lzma_get_check)(&state);
        code = run_library(cx, self, finishes);
    }
    step.input_size = static_cast<Size>(state.avail_in);
    step.room = static_cast<Size>(state.avail_out);
    const bool had_nothing_to_do = code == LZMA_BUF_ERROR && !finishes && (step.input_size == 0 || step.room == 0);
    if (!had_nothing_to_do) TRY(check(cx, code));
    return code == LZMA_STREAM_END;
}

New<Stream> make_stream(Context& cx, Type& type) {
    TRY(liblzma.open<ImportError>(cx));
    Ref<Stream> made = TRY(make_as<Stream>(cx, type));
    made->advance = advance;
    made->error_once_broken = &type_for<LzmaError>;
    made->allocator = {Coder::allocate, Coder::release, static_cast<Coder*>(made.get())};
    made->state.allocator = &made->allocator;
    return made;
}

bool is_check_id(int id) { return id >= 0 && id <= LZMA_CHECK_ID_MAX; }

Status start_encoder(Context& cx, lzma_stream& state, int format, int check_id, const lzma_filter* filters) {
    if (format == FORMAT_RAW) return check(cx, LIBLZMA(lzma_raw_encoder)(&state, filters));
    if (format == FORMAT_XZ) {
        if (check_id == -1) check_id = LZMA_CHECK_CRC64;
        if (!is_check_id(check_id)) return check(cx, LZMA_PROG_ERROR);
        return check(cx, LIBLZMA(lzma_stream_encoder)(&state, filters, static_cast<lzma_check>(check_id)));
    }
    if (filters[0].id != LZMA_FILTER_LZMA1 || filters[1].id != LZMA_VLI_UNKNOWN) {
        return raise<ValueError>(cx, "Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter");
    }
    return check(cx, LIBLZMA(lzma_alone_encoder)(&state, static_cast<lzma_options_lzma*>(filters[0].options)));
}

New<Stream> make_compressor(Context& cx, Type& type, int format, int check_id, Value preset, Value filters) {
    if (format != FORMAT_XZ && check_id != -1 && check_id != LZMA_CHECK_NONE) {
        return raise<LzmaError>(cx, "Integrity checks are only supported by FORMAT_XZ");
    }
    if (!preset.is_none() && !filters.is_none()) {
        return raise<ValueError>(cx, "Cannot specify both preset and filter chain");
    }
    std::uint32_t level = LZMA_PRESET_DEFAULT;
    if (!preset.is_none()) level = TRY(to_uint32(cx, preset));
    if (format < FORMAT_XZ || format > FORMAT_RAW) return raise<ValueError>(cx, "Invalid container format: {}", format);
    if (format == FORMAT_RAW && filters.is_none()) return raise<ValueError>(cx, "Must specify filters for FORMAT_RAW");
    Ref<Stream> made = TRY(make_stream(cx, type));
    FilterChain chain;
    if (filters.is_none()) {
        TRY(chain.use_preset(cx, format == FORMAT_XZ ? LZMA_FILTER_LZMA2 : LZMA_FILTER_LZMA1, level));
    } else {
        TRY(chain.read(cx, filters));
    }
    TRY(start_encoder(cx, made->state, format, check_id, chain.filters()));
    return made;
}

Status start_decoder(Context& cx, Stream& self, int format, std::uint64_t memory_limit, Value filters) {
    constexpr std::uint32_t flags = LZMA_TELL_ANY_CHECK | LZMA_TELL_NO_CHECK;
    if (format == FORMAT_AUTO) return check(cx, LIBLZMA(lzma_auto_decoder)(&self.state, memory_limit, flags));
    if (format == FORMAT_XZ) return check(cx, LIBLZMA(lzma_stream_decoder)(&self.state, memory_limit, flags));
    self.integrity_check = LZMA_CHECK_NONE;
    if (format == FORMAT_ALONE) return check(cx, LIBLZMA(lzma_alone_decoder)(&self.state, memory_limit));
    if (format != FORMAT_RAW) return raise<ValueError>(cx, "Invalid container format: {}", format);
    FilterChain chain;
    TRY(chain.read(cx, filters));
    return check(cx, LIBLZMA(lzma_raw_decoder)(&self.state, chain.filters()));
}

New<Stream> make_decompressor(Context& cx, Type& type, int format, Optional<std::uint64_t> memory_limit,
                              Value filters) {
    const bool is_raw = format == FORMAT_RAW;
    if (is_raw && memory_limit.given) return raise<ValueError>(cx, "Cannot specify memory limit with FORMAT_RAW");
    if (is_raw && filters.is_none()) return raise<ValueError>(cx, "Must specify filters for FORMAT_RAW");
    if (!is_raw && !filters.is_none()) return raise<ValueError>(cx, "Cannot specify filters except with FORMAT_RAW");
    Ref<Stream> made = TRY(make_stream(cx, type));
    TRY(start_decoder(cx, *made, format, memory_limit.value_or(UINT64_MAX), filters));
    return made;
}

bool is_check_supported(Context& /*cx*/, int id) {
    return is_check_id(id) && LIBLZMA(lzma_check_is_supported)(static_cast<lzma_check>(id)) != 0;
}

void define_compressor(TypeBuilder& type) {
    type.constructor("(format=1, check=-1, preset=None, filters=None)", make_compressor);
    define_compressor_methods(type);
}

void define_decompressor(TypeBuilder& type) {
    type.constructor("(format=0, memlimit=None, filters=None)", make_decompressor);
    define_decompressor_methods(type);
    type.field("check", &Stream::integrity_check);
}

void define_constants(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW, CHECK_UNKNOWN);
#define CONSTANT(name) module.constant(#name, static_cast<Size>(LZMA_##name))
    CONSTANT(CHECK_NONE);
    CONSTANT(CHECK_CRC32);
    CONSTANT(CHECK_CRC64);
    CONSTANT(CHECK_SHA256);
    CONSTANT(CHECK_ID_MAX);
    CONSTANT(FILTER_LZMA1);
    CONSTANT(FILTER_LZMA2);
    CONSTANT(FILTER_DELTA);
    CONSTANT(FILTER_X86);
    CONSTANT(FILTER_POWERPC);
    CONSTANT(FILTER_IA64);
    CONSTANT(FILTER_ARM);
    CONSTANT(FILTER_ARMTHUMB);
    CONSTANT(FILTER_SPARC);
    CONSTANT(MF_HC3);
    CONSTANT(MF_HC4);
    CONSTANT(MF_BT2);
    CONSTANT(MF_BT3);
    CONSTANT(MF_BT4);
    CONSTANT(MODE_FAST);
    CONSTANT(MODE_NORMAL);
    CONSTANT(PRESET_DEFAULT);
    CONSTANT(PRESET_EXTREME);
#undef CONSTANT
}

void define_module(ModuleBuilder& module) {
    module.on_import([](Context& cx, Module&) { return liblzma.open<ImportError>(cx); });
    module.add_types<LzmaError, Compressor, Decompressor>();
    define_constants(module);
    module.function("is_check_supported(check_id, /)", is_check_supported);
    module.function("_encode_filter_properties(filter, /)", encode_filter_properties);
    module.function("_decode_filter_properties(filter_id, encoded_props, /)", decode_filter_properties);
}

const BuiltinError<LzmaError> error_type{"_lzma.LZMAError"};
const BuiltinType<Compressor, Stream> compressor_type{"_lzma.LZMACompressor", define_compressor};
const BuiltinType<Decompressor, Stream> decompressor_type{"_lzma.LZMADecompressor", define_decompressor};
const BuiltinModule lzma_module{"_lzma", define_module};

}  // namespace
}  // namespace skerry::py::xz
