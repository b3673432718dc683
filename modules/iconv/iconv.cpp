// `_iconv`: the East Asian encodings. See scheme.hpp, and lib/_multibytecodec.py.
#include "eval/object/codecs/error_handler.hpp"
#include "modules/iconv/scheme.hpp"

namespace skerry::py::multibyte {
namespace {

constexpr std::string_view illegal = "illegal multibyte sequence";
constexpr std::string_view incomplete = "incomplete multibyte sequence";
constexpr Size interrupt_mask = 0xfff;  // interrupts are looked for once in this many steps

// An encoding that is no more than its table.
class PlainScheme final : public Scheme {
public:
    explicit PlainScheme(const Table& table) : table_(table) {}

    [[nodiscard]] bool starts_pair(char32_t character) const override { return table_.starts_pair(character); }

    Writing encode(const Str& text, Size& position, State& /*state*/) const override {
        Writing writing;
        writing.append(encode_next(text, position).view());
        return writing;
    }

    Reading decode(std::string_view bytes, State& /*state*/) const override {
        const char32_t first = static_cast<unsigned char>(bytes[0]);
        if (table_.stands_for_itself(first)) return Reading::of(first);
        const std::size_t size = character_size(table_.charset.layout, bytes);
        if (size > bytes.size()) return Reading::incomplete();
        const std::string_view code = bytes.substr(0, size);
        const Decoded found = table_.decode(code);
        if (found.size == 0) return Reading::illegal(size_of_fault(code));
        return {Reading::Outcome::read, size, found};
    }

private:
    Encoded encode_next(const Str& text, Size& position) const {
        const char32_t c = text[position];
        ++position;
        if (table_.stands_for_itself(c)) return bytes_of(c);
        if (position == text.length || !table_.starts_pair(c)) return table_.encode(c);
        const Encoded pair = table_.encode_pair(c, text[position]);
        if (pair.size == 0) return table_.encode(c);
        ++position;
        return pair;
    }

    // How many bytes of a code that has no character are at fault. The others may start a character of their own.
    [[nodiscard]] std::size_t size_of_fault(std::string_view code) const {
        const Rule* const rule = rule_for_code(table_.charset, code_of(code));
        return rule != nullptr && rule->kind == Rule::later_code ? 2 : 1;
    }

    const Table& table_;
};

struct OpenSchemes {
    std::map<std::string, std::unique_ptr<Scheme>, std::less<>> by_name;
};

Result<const Scheme*> open_scheme(Context& cx, std::string_view name) {
    auto& schemes = cx.interpreter.state<OpenSchemes>().by_name;
    const auto known = schemes.find(name);
    if (known != schemes.end()) return known->second.get();
    std::unique_ptr<Scheme> scheme = TRY(make_shifting_scheme(cx, name));
    if (scheme == nullptr) {
        const Table* const table = TRY(open_table(cx, name));
        scheme = std::make_unique<PlainScheme>(*table);
    }
    return schemes.emplace(name, std::move(scheme)).first->second.get();
}

// Python code holds a state as bytes.
Result<State> state_from(Context& cx, const Bytes& bytes) {
    State state;
    if (bytes.size != std::ssize(state)) return raise<ValueError>(cx, "a state has {} bytes", state.size());
    std::memcpy(state.data(), bytes.data, state.size());
    return state;
}

New<Bytes> state_as_bytes(Context& cx, const State& state) {
    return make_bytes(cx, {reinterpret_cast<const char*>(state.data()), state.size()});
}

struct Encoding {
    // Gives how many characters it took. Unless `final`, it leaves a last one that may start a pair.
    Result<Size> write(Str& text, std::string_view errors, bool final) {
        CodecErrors handler(cx, name, errors);
        handler.clamps_positions = true;
        Size position = 0;
        for (Size step = 1; position < text.length; ++step) {
            if ((step & interrupt_mask) == 0) TRY(check_interrupts(cx));
            const Size start = position;
            if (!final && start == text.length - 1 && scheme.starts_pair(text[start])) break;
            const Writing bytes = scheme.encode(text, position, state);
            if (bytes.size > 0) {
                TRY(append(bytes.view()));
                continue;
            }
            const Ref<> replacement = TRY(handler.on_encode(text, start, position, illegal));
            if (const Bytes* const ready = cast<Bytes>(replacement)) {
                TRY(append(ready->view()));
            } else {
                TRY(write(replacement.as<Str>(), "strict", true));
            }
        }
        return position;
    }

    Status append(std::string_view bytes) { return output.append(cx, bytes.data(), std::ssize(bytes)); }

    Context& cx;
    std::string_view name;
    const Scheme& scheme;
    State state;
    Vector<char> output = {};
};

New<> encode(Context& cx, std::string_view name, Str& text, std::string_view errors, bool final, Bytes& state) {
    const Scheme* const scheme = TRY(open_scheme(cx, name));
    Encoding encoding{cx, name, *scheme, TRY(state_from(cx, state))};
    const Size taken = TRY(encoding.write(text, errors, final));
    if (final) TRY(encoding.append(scheme->reset(encoding.state).view()));
    const Ref<Bytes> bytes = TRY(make_bytes(cx, {encoding.output.begin(), encoding.output.end()}));
    return pack(cx, bytes, taken, state_as_bytes(cx, encoding.state));
}

// Starts at `position`, and gives the position at which it stopped too.
New<> decode(Context& cx, std::string_view name, const Buffer& input, std::string_view errors, bool final,
             Bytes& first_state, Size position) {
    if (position < 0 || position > input.size()) return raise<IndexError>(cx, "start is out of bounds");
    const Scheme* const scheme = TRY(open_scheme(cx, name));
    State state = TRY(state_from(cx, first_state));
    CodecErrors handler(cx, name, errors);
    handler.clamps_positions = true;
    StrBuilder text(cx);
    for (Size step = 1; position < input.size(); ++step) {
        if ((step & interrupt_mask) == 0) TRY(check_interrupts(cx));
        const Reading reading = scheme->decode(input.view().substr(position), state);
        const Size end = position + static_cast<Size>(reading.size);
        if (reading.outcome == Reading::Outcome::read) {
            for (const char32_t c : reading.characters.view()) TRY(text.append(c));
            position = end;
        } else if (reading.outcome == Reading::Outcome::illegal) {
            position = TRY(handler.on_decode(input.view(), position, end, illegal, text));
        } else if (final) {
            position = TRY(handler.on_decode(input.view(), position, input.size(), incomplete, text));
        } else {
            break;
        }
    }
    return pack(cx, text.finish(), position, state_as_bytes(cx, state));
}

New<Bytes> first_state(Context& cx, std::string_view name, bool decoding) {
    const Scheme* const scheme = TRY(open_scheme(cx, name));
    return state_as_bytes(cx, scheme->first_state(decoding));
}

New<Bytes> reset(Context& cx, std::string_view name, Bytes& given) {
    const Scheme* const scheme = TRY(open_scheme(cx, name));
    State state = TRY(state_from(cx, given));
    scheme->reset(state);
    return state_as_bytes(cx, state);
}

void define_module(ModuleBuilder& module) {
    module.function("first_state(name, decoding, /)", first_state);
    module.function("reset(name, state, /)", reset);
    module.function("encode(name, text, errors, final, state, /)", encode);
    module.function("decode(name, data, errors, final, state, start=0, /)", decode);
}

const BuiltinModule iconv_module{"_iconv", define_module};

}  // namespace
}  // namespace skerry::py::multibyte
