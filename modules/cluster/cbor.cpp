// `_cluster.encode` and `decode`: Python's plain data as CBOR, one item at a time through libcbor, with no tree
// between. What needs a tag is left to the two functions that _skerry/cluster/values.py passes in. Each array, map and
// tag is one level of depth, in both directions, so whatever can be encoded can be decoded.
#include <cbor.h>

#include <bit>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py::cluster {
namespace {

constinit SharedLibrary libcbor{SKERRY_SONAME, "libcbor0.8"};
#define CBOR(name) SKERRY_FUNCTION_OF(libcbor, name)

// A message that is too large or too deep.
struct LimitError;

constexpr int deepest = 256;
constexpr std::uint64_t set_tag = 258;
// Keys can be chosen to have one hash, and a table of those takes quadratic time to fill.
constexpr std::int64_t most_keys_with_one_hash = 256;

Status check_depth(Context& cx, int depth) {
    if (depth > deepest) return raise<LimitError>(cx, "it is too deep: the limit is {} levels of nesting", deepest);
    if (cx.stack_is_low()) return raise<RecursionError>(cx, "maximum recursion depth exceeded in a message");
    return check_interrupts(cx);
}

class Encoder {
public:
    Encoder(Context& cx, Value describe, Size limit) : cx_(cx), describe_(describe), limit_(limit) {}

    Status write(Value value, int depth);
    New<Bytes> finish() { return make_bytes(cx_, {output_.begin(), static_cast<std::size_t>(output_.size())}); }

private:
    Status append(std::string_view bytes);
    // `encode` is a function of libcbor's that takes these arguments and then a buffer.
    Status write_head(auto encode, auto... arguments) {
        constexpr std::size_t longest_head = 9;
        unsigned char head[longest_head];
        const std::size_t size = encode(arguments..., head, sizeof head);
        return append({reinterpret_cast<const char*>(head), size});
    }
    Status write_int(std::int64_t number);
    Status write_text(Str& text, int depth);
    Status write_list(List& list, int depth);
    Status write_dict(Dict& dict, int depth);
    Status write_tagged(Value value, int depth);

    Context& cx_;
    Value describe_;
    Size limit_;
    Vector<char> output_;
};

Status Encoder::append(std::string_view bytes) {
    const auto size = static_cast<Size>(bytes.size());
    if (size > limit_ - output_.size()) return raise<LimitError>(cx_, "it is too large: the limit is {} bytes", limit_);
    return output_.append(cx_, bytes.data(), size);
}

Status Encoder::write(Value value, int depth) {
    if (value.is_none()) return write_head(CBOR(cbor_encode_null));
    if (value.is_bool()) return write_head(CBOR(cbor_encode_bool), value.bits() == Value::boolean(true).bits());
    if (value.is_small()) return write_int(value.as_small());
    if (is_exact_float(value)) return write_head(CBOR(cbor_encode_double), float_value(value));
    if (is_exactly<Str>(value)) return write_text(value.as<Str>(), depth);
    if (is_exactly<List>(value)) return write_list(value.as<List>(), depth + 1);
    if (is_exactly<Dict>(value)) return write_dict(value.as<Dict>(), depth + 1);
    if (is_exactly<Bytes>(value)) {
        const std::string_view bytes = value.as<Bytes>().view();
        TRY(write_head(CBOR(cbor_encode_bytestring_start), bytes.size()));
        return append(bytes);
    }
    constexpr Size widest_plain_int = 64;
    const bool is_plain_int = is_exact_int(value) && int_bit_length(value) <= widest_plain_int;
    if (!is_plain_int) return write_tagged(value, depth + 1);
    __int128 number = 0;
    TRY(int_to_bytes(cx_, value, &number, sizeof number, std::endian::native == std::endian::little, true));
    if (number < 0) return write_head(CBOR(cbor_encode_negint), static_cast<std::uint64_t>(-1 - number));
    return write_head(CBOR(cbor_encode_uint), static_cast<std::uint64_t>(number));
}

Status Encoder::write_int(std::int64_t number) {
    if (number < 0) return write_head(CBOR(cbor_encode_negint), static_cast<std::uint64_t>(-1 - number));
    return write_head(CBOR(cbor_encode_uint), static_cast<std::uint64_t>(number));
}

Status Encoder::write_text(Str& text, int depth) {
    Result<Utf8> encoded = Utf8::of(cx_, text);
    const bool has_surrogate = encoded.failed() && catch_error<UnicodeEncodeError>(cx_);
    if (has_surrogate) return write_tagged(text, depth + 1);
    const Utf8 utf8 = TRY(std::move(encoded));
    TRY(write_head(CBOR(cbor_encode_string_start), utf8.view().size()));
    return append(utf8.view());
}

// Python code may run between two items, and change the container.
Status Encoder::write_list(List& list, int depth) {
    TRY(check_depth(cx_, depth));
    const Size count = list.size();
    TRY(write_head(CBOR(cbor_encode_array_start), static_cast<std::size_t>(count)));
    for (Size index = 0; index < count; ++index) {
        if (list.size() != count) return raise<RuntimeError>(cx_, "a list changed size while it was being sent");
        const Ref<> item = list.items[index];
        TRY(write(item, depth));
    }
    return ok;
}

Status Encoder::write_dict(Dict& dict, int depth) {
    TRY(check_depth(cx_, depth));
    const Size count = dict.size;
    TRY(write_head(CBOR(cbor_encode_map_start), static_cast<std::size_t>(count)));
    Size position = 0;
    for (Size index = 0; index < count; ++index) {
        const Dict::Entry* const entry = dict.size == count ? dict.next(position) : nullptr;
        if (entry == nullptr) return raise<RuntimeError>(cx_, "a dict changed size while it was being sent");
        const Ref<> key = entry->key;
        const Ref<> item = entry->value;
        TRY(write(key, depth));
        TRY(write(item, depth));
    }
    return ok;
}

Status Encoder::write_tagged(Value value, int depth) {
    TRY(check_depth(cx_, depth));
    const Ref<> described = TRY(call(cx_, describe_, value));
    const Tuple* const pair = cast<Tuple>(described);
    if (pair == nullptr || pair->size != 2) return raise<TypeError>(cx_, "`describe` must give a tag and its content");
    const std::uint64_t tag = TRY(to_uint64(cx_, (*pair)[0]));
    TRY(write_head(CBOR(cbor_encode_tag), tag));
    return write((*pair)[1], depth);
}

// One step of libcbor's: a whole scalar or string, or the start or end of something larger.
struct Token {
    enum class Kind : std::uint8_t {
        natural,
        negative,
        real,
        boolean,
        null,
        undefined,
        bytes,
        text,
        array,
        map,
        tag,
        end
    };

    Kind kind = Kind::undefined;
    bool is_open_ended = false;  // its parts follow, up to an `end`
    std::uint64_t number = 0;    // a value, a count or a tag
    double real = 0;
    std::string_view chunk = {};
};
using Kind = Token::Kind;

template <Kind kind, class Number>
void note_number(void* token, Number number) {
    *static_cast<Token*>(token) = {.kind = kind, .number = number};
}

template <class Real>
void note_real(void* token, Real real) {
    *static_cast<Token*>(token) = {.kind = Kind::real, .real = real};
}

template <Kind kind, class Length>
void note_chunk(void* token, cbor_data data, Length size) {
    *static_cast<Token*>(token) = {.kind = kind, .chunk = {reinterpret_cast<const char*>(data), size}};
}

template <Kind kind, bool is_open_ended = false>
void note_mark(void* token) {
    *static_cast<Token*>(token) = {.kind = kind, .is_open_ended = is_open_ended};
}

constexpr cbor_callbacks token_callbacks{
    .uint8 = note_number<Kind::natural>,
    .uint16 = note_number<Kind::natural>,
    .uint32 = note_number<Kind::natural>,
    .uint64 = note_number<Kind::natural>,
    .negint64 = note_number<Kind::negative>,
    .negint32 = note_number<Kind::negative>,
    .negint16 = note_number<Kind::negative>,
    .negint8 = note_number<Kind::negative>,
    .byte_string_start = note_mark<Kind::bytes, true>,
    .byte_string = note_chunk<Kind::bytes>,
    .string = note_chunk<Kind::text>,
    .string_start = note_mark<Kind::text, true>,
    .indef_array_start = note_mark<Kind::array, true>,
    .array_start = note_number<Kind::array>,
    .indef_map_start = note_mark<Kind::map, true>,
    .map_start = note_number<Kind::map>,
    .tag = note_number<Kind::tag>,
    .float2 = note_real,
    .float4 = note_real,
    .float8 = note_real,
    .undefined = note_mark<Kind::undefined>,
    .null = note_mark<Kind::null>,
    .boolean = note_number<Kind::boolean>,
    .indef_break = note_mark<Kind::end>,
};

// Counts the keys of one map or set by their hashes.
class CollisionGuard {
public:
    Status admit(Context& cx, Value key) {
        // The hash of a string is seeded, and a small int is its own.
        if (key.is_small() || is<Str>(key)) return ok;
        if (counts_.empty()) counts_ = TRY(make<Dict>(cx));
        const std::int64_t hash = TRY(hash_of(cx, key));
        const Ref<> entry = TRY(make_int(cx, hash));
        const Ref<> earlier = TRY(counts_->get(cx, entry));
        const std::int64_t count = earlier.empty() ? 1 : earlier.as_small() + 1;
        if (count > most_keys_with_one_hash) return raise<ValueError>(cx, "too many of its keys have the same hash");
        return counts_->set(cx, entry, Value::small(count));
    }

private:
    Ref<Dict> counts_;
};

// It reserves no room for a count that the input claims, so memory grows only with what has been read.
class Decoder {
public:
    Decoder(Context& cx, std::string_view input, Value rebuild) : cx_(cx), rest_(input), rebuild_(rebuild) {}

    New<> read_whole();

private:
    // Within a key or a member of a set, an array becomes a tuple and a set a frozenset.
    struct Place {
        [[nodiscard]] Place inside(bool as_key) const { return {depth + 1, as_key}; }

        int depth = 0;
        bool is_key = false;
    };

    Result<Token> next_token();
    // Gives the token that starts the next part of `whole`, or an `end`. It counts the part off.
    Result<Token> next_part(Token& whole);
    New<> read(Place place);
    New<> build(const Token& token, Place place);
    New<> read_string(Token whole);
    New<> read_array(Token whole, Place place);
    New<> read_map(Token whole, Place place);
    New<> read_tagged(std::uint64_t tag, Place place);
    template <class SetType>
    New<> make_set(Value members);

    Context& cx_;
    std::string_view rest_;
    Value rebuild_;
};

New<> Decoder::read_whole() {
    Ref<> value = TRY(read({}));
    if (!rest_.empty()) return raise<ValueError>(cx_, "bytes follow the end of its value");
    return value;
}

Result<Token> Decoder::next_token() {
    if (rest_.empty()) return raise<ValueError>(cx_, "it ends too soon");
    Token token;
    const auto* const data = reinterpret_cast<cbor_data>(rest_.data());
    const cbor_decoder_result result = CBOR(cbor_stream_decode)(data, rest_.size(), &token_callbacks, &token);
    if (result.status == CBOR_DECODER_ERROR) return raise<ValueError>(cx_, "it is not valid CBOR");
    // A length near 2**64 must not wrap round, whatever the library's version.
    const bool fits = result.read <= rest_.size() && token.chunk.size() <= result.read;
    if (result.status != CBOR_DECODER_FINISHED || !fits) return raise<ValueError>(cx_, "it ends too soon");
    rest_.remove_prefix(result.read);
    return token;
}

Result<Token> Decoder::next_part(Token& whole) {
    if (whole.is_open_ended) return next_token();
    if (whole.number == 0) return Token{.kind = Kind::end};
    --whole.number;
    const Token part = TRY(next_token());
    if (part.kind == Kind::end) return raise<ValueError>(cx_, "it has a break where a value should be");
    return part;
}

New<> Decoder::read(Place place) {
    const Token token = TRY(next_token());
    return build(token, place);
}

New<> Decoder::build(const Token& token, Place place) {
    switch (token.kind) {
        case Kind::natural: return make_int(cx_, token.number);
        case Kind::negative: return make_wide_int(cx_, -1 - static_cast<__int128>(token.number));
        case Kind::real: return make_float(cx_, token.real);
        case Kind::boolean: return Value::boolean(token.number != 0);
        case Kind::null: return none;
        case Kind::bytes:
        case Kind::text: return read_string(token);
        case Kind::array: return read_array(token, place.inside(place.is_key));
        case Kind::map: return read_map(token, place.inside(false));
        case Kind::tag: return read_tagged(token.number, place.inside(place.is_key));
        case Kind::undefined: return raise<ValueError>(cx_, "it holds CBOR's `undefined`, which Python lacks");
        case Kind::end: break;
    }
    return raise<ValueError>(cx_, "it has a break where a value should be");
}

New<> Decoder::read_string(Token whole) {
    Vector<char> joined;
    while (whole.is_open_ended) {
        const Token part = TRY(next_token());
        if (part.kind == Kind::end) break;
        if (part.kind != whole.kind || part.is_open_ended)
            return raise<ValueError>(cx_, "a part of one of its strings is of another kind");
        if (part.chunk.empty()) continue;
        TRY(joined.append(cx_, part.chunk.data(), static_cast<Size>(part.chunk.size())));
        whole.chunk = {joined.begin(), static_cast<std::size_t>(joined.size())};
    }
    if (whole.chunk.empty()) whole.chunk = "";  // and not a null pointer
    if (whole.kind == Kind::bytes) return make_bytes(cx_, whole.chunk);
    return decode_utf8(cx_, whole.chunk);
}

New<> Decoder::read_array(Token whole, Place place) {
    TRY(check_depth(cx_, place.depth));
    Ref<List> items = TRY(make<List>(cx_));
    while (true) {
        const Token part = TRY(next_part(whole));
        if (part.kind == Kind::end) break;
        Ref<> item = TRY(build(part, place));
        TRY(items->append(cx_, std::move(item)));
    }
    if (place.is_key) return tuple_from(cx_, items->items.values());
    return items;
}

New<> Decoder::read_map(Token whole, Place place) {
    TRY(check_depth(cx_, place.depth));
    Ref<Dict> dict = TRY(make<Dict>(cx_));
    CollisionGuard guard;
    while (true) {
        const Token part = TRY(next_part(whole));
        if (part.kind == Kind::end) return dict;
        const Ref<> key = TRY(build(part, {place.depth, true}));
        const Ref<> item = TRY(read(place));
        TRY(guard.admit(cx_, key));
        TRY(dict->set(cx_, key, item));
    }
}

template <class SetType>
New<> Decoder::make_set(Value members) {
    if (!is<Tuple>(members)) return raise<ValueError>(cx_, "the content of a set is not an array");
    Ref<SetType> set = TRY(make<SetType>(cx_));
    CollisionGuard guard;
    for (const Value member : members.as<Tuple>()) {
        TRY(guard.admit(cx_, member));
        TRY(set->add(cx_, member));
    }
    return set;
}

New<> Decoder::read_tagged(std::uint64_t tag, Place place) {
    TRY(check_depth(cx_, place.depth));
    if (tag == set_tag) {
        const Ref<> members = TRY(read({place.depth, true}));
        return place.is_key ? make_set<FrozenSet>(members) : make_set<Set>(members);
    }
    const Ref<> content = TRY(read(place));
    const Ref<> number = TRY(make_int(cx_, tag));
    return call(cx_, rebuild_, number, content);
}

New<Bytes> encode(Context& cx, Value value, Value describe, Size limit) {
    TRY(libcbor.open<ImportError>(cx));
    Encoder encoder(cx, describe, limit);
    TRY(encoder.write(value, 0));
    return encoder.finish();
}

New<> decode(Context& cx, Bytes& data, Value rebuild) {
    TRY(libcbor.open<ImportError>(cx));
    return Decoder(cx, data.view(), rebuild).read_whole();
}

void define_module(ModuleBuilder& module) {
    module.function("encode(value, describe, limit, /)\n`describe(part)` gives a tag and its content.", encode);
    module.function("decode(data, rebuild, /)\n`rebuild(tag, content)` gives a part.", decode);
    module.add_type<LimitError>();
}

const BuiltinError<LimitError> limit_error_type{"_cluster.LimitError", type_for<ValueError>};
const BuiltinModule cluster_module{"_cluster", define_module};

}  // namespace
}  // namespace skerry::py::cluster
