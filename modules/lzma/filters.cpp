#include "modules/lzma/filters.hpp"

#include <cstdlib>
#include <memory>

namespace skerry::py::xz {
namespace {

enum class Kind : std::uint8_t { lzma, delta, branches };

Result<Kind> kind_of(Context& cx, lzma_vli id) {
    switch (id) {
        case LZMA_FILTER_LZMA1:
        case LZMA_FILTER_LZMA2: return Kind::lzma;
        case LZMA_FILTER_DELTA: return Kind::delta;
        case LZMA_FILTER_X86:
        case LZMA_FILTER_POWERPC:
        case LZMA_FILTER_IA64:
        case LZMA_FILTER_ARM:
        case LZMA_FILTER_ARMTHUMB:
        case LZMA_FILTER_SPARC: return Kind::branches;
        default: return raise<ValueError>(cx, "Invalid filter ID: {}", id);
    }
}

// Empty if there is no such entry.
New<> find_entry(Context& cx, Value specifier, std::string_view name) {
    const Ref<> key = TRY(make_str(cx, name));
    New<> entry = get_item(cx, specifier, key);
    if (entry.failed() && catch_error<KeyError>(cx)) return Value();
    return entry;
}

struct Option {
    const char* name;
    std::uint32_t* value;
};

// Sets the options that are given, and refuses any other entry but the id.
Status read_options(Context& cx, Value specifier, const char* filter, std::initializer_list<Option> options) {
    const auto refuse = [&] { return raise<ValueError>(cx, "Invalid filter specifier for {} filter", filter); };
    Size known_entries = 1;
    for (const Option& option : options) {
        const Ref<> entry = TRY(find_entry(cx, specifier, option.name));
        if (entry.empty()) continue;
        Result<std::uint32_t> number = to_uint32(cx, entry);
        if (number.failed() && (catch_error<TypeError>(cx) || catch_error<OverflowError>(cx))) return refuse();
        *option.value = TRY(number);
        ++known_entries;
    }
    if (TRY(length_of(cx, specifier)) != known_entries) return refuse();
    return ok;
}

Status apply_preset(Context& cx, lzma_options_lzma& options, std::uint32_t preset) {
    const bool has_failed = LIBLZMA(lzma_lzma_preset)(&options, preset) != 0;
    if (has_failed) return raise<LzmaError>(cx, "Invalid compression preset: {}", preset);
    return ok;
}

Status read_lzma_options(Context& cx, Value specifier, lzma_options_lzma& options) {
    std::uint32_t preset = LZMA_PRESET_DEFAULT;
    const Ref<> given_preset = TRY(find_entry(cx, specifier, "preset"));
    if (!given_preset.empty()) preset = TRY(to_uint32(cx, given_preset));
    TRY(apply_preset(cx, options, preset));
    std::uint32_t mode = options.mode;
    std::uint32_t finder = options.mf;
    TRY(read_options(cx, specifier, "LZMA",
                     {{"preset", &preset},
                      {"dict_size", &options.dict_size},
                      {"lc", &options.lc},
                      {"lp", &options.lp},
                      {"pb", &options.pb},
                      {"mode", &mode},
                      {"nice_len", &options.nice_len},
                      {"mf", &finder},
                      {"depth", &options.depth}}));
    // The library refuses zero, as it would any other number that these enumerations cannot hold.
    options.mode = static_cast<lzma_mode>(mode <= LZMA_MODE_NORMAL ? mode : 0);
    options.mf = static_cast<lzma_match_finder>(finder <= LZMA_MF_BT4 ? finder : 0);
    return ok;
}

Status add_entry(Context& cx, Dict& specifier, std::string_view name, std::uint64_t number) {
    const Ref<> key = TRY(make_str(cx, name));
    const Ref<> value = TRY(make_int(cx, number));
    return specifier.set(cx, key, value);
}

// Only the options that the encoded form holds.
Status describe_options(Context& cx, Dict& specifier, const lzma_filter& filter) {
    const Kind kind = TRY(kind_of(cx, filter.id));
    if (filter.options == nullptr) return ok;
    if (kind == Kind::delta) {
        return add_entry(cx, specifier, "dist", static_cast<lzma_options_delta*>(filter.options)->dist);
    }
    if (kind == Kind::branches) {
        return add_entry(cx, specifier, "start_offset", static_cast<lzma_options_bcj*>(filter.options)->start_offset);
    }
    const auto& options = *static_cast<lzma_options_lzma*>(filter.options);
    if (filter.id == LZMA_FILTER_LZMA1) {
        TRY(add_entry(cx, specifier, "lc", options.lc));
        TRY(add_entry(cx, specifier, "lp", options.lp));
        TRY(add_entry(cx, specifier, "pb", options.pb));
    }
    return add_entry(cx, specifier, "dict_size", options.dict_size);
}

}  // namespace

Result<std::uint32_t> to_uint32(Context& cx, Value number) {
    const std::uint64_t wide = TRY(to_uint64(cx, number));
    if (wide > UINT32_MAX) return raise<OverflowError>(cx, "Value too large for uint32_t type");
    return static_cast<std::uint32_t>(wide);
}

Status FilterChain::read_filter(Context& cx, Value specifier, Size index) {
    if (type_of(specifier).slots.get_item == nullptr) {
        return raise<TypeError>(cx, "Filter specifier must be a dict or dict-like object");
    }
    const Ref<> given_id = TRY(find_entry(cx, specifier, "id"));
    if (given_id.empty()) return raise<ValueError>(cx, "Filter specifier must have an \"id\" entry");
    const lzma_vli id = TRY(to_uint64(cx, given_id));
    const Kind kind = TRY(kind_of(cx, id));
    Options& options = options_[index];
    filters_[index] = {id, &options};
    if (kind == Kind::lzma) return read_lzma_options(cx, specifier, options.lzma);
    if (kind == Kind::branches) {
        options.branches = {};
        return read_options(cx, specifier, "BCJ", {{"start_offset", &options.branches.start_offset}});
    }
    options.delta = {};
    options.delta.type = LZMA_DELTA_TYPE_BYTE;
    options.delta.dist = LZMA_DELTA_DIST_MIN;
    return read_options(cx, specifier, "delta", {{"dist", &options.delta.dist}});
}

Status FilterChain::read(Context& cx, Value specifiers) {
    const Size count = TRY(length_of(cx, specifiers));
    if (!is_sequence(specifiers)) return raise<TypeError>(cx, "{} is not a sequence", type_name(specifiers));
    if (count > LZMA_FILTERS_MAX) {
        return raise<ValueError>(cx, "Too many filters - liblzma supports a maximum of {}", LZMA_FILTERS_MAX);
    }
    for (Size index = 0; index < count; ++index) {
        const Ref<> specifier = TRY(get_item(cx, specifiers, Value::small(index)));
        TRY(read_filter(cx, specifier, index));
    }
    return ok;
}

Status FilterChain::use_preset(Context& cx, lzma_vli id, std::uint32_t preset) {
    filters_[0] = {id, &options_[0]};
    const bool has_failed = LIBLZMA(lzma_lzma_preset)(&options_[0].lzma, preset) != 0;
    return check(cx, has_failed ? LZMA_OPTIONS_ERROR : LZMA_OK);
}

New<Bytes> encode_filter_properties(Context& cx, Value specifier) {
    FilterChain chain;
    TRY(chain.read_one(cx, specifier));
    std::uint32_t size = 0;
    TRY(check(cx, LIBLZMA(lzma_properties_size)(&size, chain.filters())));
    Ref<Bytes> encoded = TRY(allocate_bytes(cx, size));
    TRY(check(cx, LIBLZMA(lzma_properties_encode)(chain.filters(), reinterpret_cast<std::uint8_t*>(encoded->data))));
    return encoded;
}

New<Dict> decode_filter_properties(Context& cx, lzma_vli id, const Buffer& encoded) {
    // The options are small and soon freed, so they are not charged.
    const lzma_allocator allocator{[](void*, std::size_t count, std::size_t size) { return std::calloc(count, size); },
                                   [](void*, void* block) { std::free(block); }, nullptr};
    lzma_filter filter{id, nullptr};
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(encoded.data());
    TRY(check(cx, LIBLZMA(lzma_properties_decode)(&filter, &allocator, bytes, encoded.size())));
    const std::unique_ptr<void, void (*)(void*)> options(filter.options, std::free);
    Ref<Dict> specifier = TRY(make<Dict>(cx));
    TRY(add_entry(cx, *specifier, "id", id));
    TRY(describe_options(cx, *specifier, filter));
    return specifier;
}

}  // namespace skerry::py::xz
