// `marshal`, in CPython's format. Code has a type code of its own, since neither can run the other's bytecode.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/complex.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/code_parts.hpp"

namespace skerry::py {
namespace {

constexpr int deepest = 2000;
// A long int is written as digits of 15 bits, two bytes each, from the lowest.
constexpr int digit_bits = 15;
constexpr std::uint32_t digit_mask = (1 << digit_bits) - 1;
// Set in the type code of an object that may be referred to later. Such objects are numbered in the order they begin.
constexpr int reference_flag = 0x80;
// It is followed by a tuple of the arguments for `types.CodeType`.
constexpr char skerry_code = 'K';
constexpr Size no_place = -1;
constexpr std::string_view constant_codes = "NFT.S";

Value constant_for(std::size_t index) {
    const Value constants[] = {none, false_value, true_value, ellipsis, type_for<StopIteration>};
    return constants[index];
}

// Zero for what is not written as a count and items.
int collection_code(Value value) {
    if (is_exactly<Tuple>(value)) return '(';
    if (is_exactly<List>(value)) return '[';
    if (is_exactly<Set>(value)) return '<';
    if (is_exactly<FrozenSet>(value)) return '>';
    return 0;
}

class Writer {
public:
    Writer(Context& cx, Dict* seen) : cx_(cx), seen_(seen) {}

    Status write(Value value, int depth) {
        if (depth > deepest || cx_.stack_is_low()) return raise<ValueError>(cx_, "object too deeply nested to marshal");
        TRY(check_interrupts(cx_));
        for (std::size_t index = 0; index < constant_codes.size(); ++index) {
            if (value == constant_for(index)) return output.push(cx_, constant_codes[index]);
        }
        if (value.is_small() && std::in_range<std::int32_t>(value.as_small())) return put('i', value.as_small());
        if (is_exact_int(value)) return write_long(value);
        if (is_exact_float(value)) return put_raw('g', float_value(value));
        if (is_exactly<Complex>(value)) return put_raw('y', value.as<Complex>().value);
        const bool may_recur = seen_ != nullptr && value.is_object() && value.object().count != 1;
        if (!may_recur) return write_contents(value, 0, depth);
        const Value key = Value::small(static_cast<Size>(identity_of(value)));
        const Ref<> index = TRY(seen_->get(cx_, key));
        if (!index.empty()) return put('r', index.as_small());
        TRY(seen_->set(cx_, key, Value::small(seen_->size)));
        return write_contents(value, reference_flag, depth);
    }

    Vector<char> output;

private:
    Status write_contents(Value value, int flag, int depth) {
        if (is_exactly<Str>(value)) {
            const Utf8 encoded = TRY(Utf8::with_surrogates(cx_, value.as<Str>()));
            return put_sized('u' | flag, encoded.view());
        }
        if (has_buffer(value)) {
            const Buffer bytes = TRY(Buffer::of(cx_, value));
            return put_sized('s' | flag, bytes.view());
        }
        if (is_exactly<Dict>(value)) return write_dict(value.as<Dict>(), flag, depth);
        if (is<Code>(value)) return write_code(value.as<Code>(), flag, depth);
        const int code = collection_code(value);
        if (code == 0) return raise<ValueError>(cx_, "unmarshallable object");
        // A copy, since the count is written first and other code may run before the last item is.
        const Ref<Tuple> items = TRY(to_tuple(cx_, value));
        TRY(put(code | flag, items->size));
        for (const Value item : items->values()) TRY(write(item, depth + 1));
        return ok;
    }

    Status write_code(Code& code, int flag, int depth) {
        const Ref<Tuple> parts = TRY(parts_of(cx_, code));
        // `seen_` goes by addresses, so what was made only to be written must not give up its own.
        TRY(temporaries_.push(cx_, parts));
        TRY(output.push(cx_, static_cast<char>(skerry_code | flag)));
        return write_contents(parts, 0, depth);
    }

    Status write_dict(Dict& items, int flag, int depth) {
        TRY(output.push(cx_, static_cast<char>('{' | flag)));
        for (Size position = 0; const Dict::Entry* entry = items.next(position);) {
            const Ref<> key = entry->key;
            const Ref<> item = entry->value;
            TRY(write(key, depth + 1));
            TRY(write(item, depth + 1));
        }
        return output.push(cx_, '0');
    }

    template <class Contents>
    Status put_raw(int code, Contents contents) {
        TRY(output.push(cx_, static_cast<char>(code)));
        return output.append(cx_, reinterpret_cast<const char*>(&contents), sizeof contents);
    }
    Status put(int code, Size number) {
        if (!std::in_range<std::int32_t>(number)) return raise<ValueError>(cx_, "unmarshallable object");
        return put_raw(code, static_cast<std::int32_t>(number));
    }
    Status put_sized(int code, std::string_view bytes) {
        TRY(put(code, static_cast<Size>(bytes.size())));
        return output.append(cx_, bytes.data(), static_cast<Size>(bytes.size()));
    }
    Status write_long(Value value) {
        const Size digits = (int_bit_length(value) + digit_bits - 1) / digit_bits;
        // Each digit is cut from a window of four bytes, so there is room for one past the end.
        const Ref<Bytes> bytes = TRY(allocate_bytes(cx_, digits * 2 + 4));
        const Ref<> magnitude = TRY(unary_op(cx_, UnaryOp::absolute, value));
        TRY(int_to_bytes(cx_, magnitude, bytes->data, bytes->size, true, false));
        TRY(put('l', digits * int_sign(value)));
        for (Size bit = 0; bit < digits * digit_bits; bit += digit_bits) {
            std::uint32_t window = 0;
            std::memcpy(&window, bytes->data + bit / 8, sizeof window);
            window = (window >> (bit % 8)) & digit_mask;
            TRY(output.append(cx_, reinterpret_cast<const char*>(&window), 2));
        }
        return ok;
    }

    Context& cx_;
    Dict* seen_;  // null for the versions that have no references
    Vector<Ref<>> temporaries_;
};

class Reader {
public:
    Reader(Context& cx, Value file, std::string_view contents) : cx_(cx), file_(file), rest_(contents) {}

    New<> read_object(int depth) {
        Ref<> value = TRY(read(depth));
        if (value.empty()) return raise<TypeError>(cx_, "NULL object in marshal data");
        return value;
    }

private:
    Result<std::string_view> take(Size size) {
        if (size < 0) return malformed("size out of range");
        if (!file_.empty()) {
            const Ref<> read = TRY(call_method(cx_, file_, "read"_name, Value::small(size)));
            held_ = TRY(Buffer::of(cx_, read));
            rest_ = held_.view();
        }
        if (size > static_cast<Size>(rest_.size())) return raise<EOFError>(cx_, "marshal data too short");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    template <class Number>
    Result<Number> take() {
        Number number{};
        const std::string_view bytes = TRY(take(sizeof number));
        std::memcpy(&number, bytes.data(), sizeof number);
        return number;
    }
    // A length, and so many bytes.
    template <class Length>
    Result<std::string_view> take_sized() {
        const Size size = TRY(take<Length>());
        return take(size);
    }
    Raised malformed(const char* what) { return raise<ValueError>(cx_, "bad marshal data ({})", what); }

    // Empty for the end of a dict.
    New<> read(int depth) {
        if (depth > deepest || cx_.stack_is_low()) return raise<ValueError>(cx_, "recursion limit exceeded");
        TRY(check_interrupts(cx_));
        const int tagged = TRY(take<std::uint8_t>());
        const Size place = (tagged & reference_flag) != 0 ? seen_.size() : no_place;
        if (place >= 0) TRY(seen_.push(cx_, {}));
        Ref<> value = TRY(read_contents(static_cast<char>(tagged & ~reference_flag), place, depth + 1));
        if (place >= 0) seen_[place] = value;
        return value;
    }

    // A list or a dict goes to its `place` in `seen_` before its items are read, since they may refer to it.
    New<> read_contents(char code, Size place, int depth) {
        const std::size_t constant = constant_codes.find(code);
        if (constant != std::string_view::npos) return constant_for(constant);
        switch (code) {
            case '0': return Value();
            case 'i': return Value::small(TRY(take<std::int32_t>()));
            case 'I': return make_int(cx_, TRY(take<std::int64_t>()));
            case 'l': return read_long(TRY(take<std::int32_t>()));
            case 'g': return make_float(cx_, TRY(take<double>()));
            case 'f': return read_text_float();
            case 'y': return make_complex(cx_, TRY(take<ComplexNumber>()));
            case 's': return make_bytes(cx_, TRY(take_sized<std::int32_t>()));
            case 'u':
            case 't':
            case 'a':
            case 'A': return make_str(cx_, TRY(take_sized<std::int32_t>()));
            case 'z':
            case 'Z': return make_str(cx_, TRY(take_sized<std::uint8_t>()));
            case ')': return to_tuple(cx_, TRY(read_items<std::uint8_t>(no_place, depth)));
            case '(': return to_tuple(cx_, TRY(read_items<std::int32_t>(no_place, depth)));
            case '[': return read_items<std::int32_t>(place, depth);
            case '<': return to_set(cx_, TRY(read_items<std::int32_t>(no_place, depth)));
            case '>': return to_frozen_set(cx_, TRY(read_items<std::int32_t>(no_place, depth)));
            case '{': return read_dict(place, depth);
            case 'r': return read_reference();
            case skerry_code: return read_code(depth);
            case 'c': return malformed("Skerry cannot load CPython's code objects");
            default: return malformed("unknown type code");
        }
    }

    New<> read_code(int depth) {
        const Ref<> parts = TRY(read_object(depth));
        if (!is<Tuple>(parts)) return malformed("a code object has no parts");
        return code_from_tuple(cx_, parts.as<Tuple>());
    }
    New<> read_text_float() {
        const std::string_view digits = TRY(take_sized<std::uint8_t>());
        const Ref<Bytes> text = TRY(make_bytes(cx_, digits));
        return float_from_text(cx_, text);
    }
    New<> read_reference() {
        const Size index = TRY(take<std::uint32_t>());
        if (index >= seen_.size() || seen_[index].empty()) return malformed("invalid reference");
        return seen_[index];
    }
    template <class Count>
    New<> read_items(Size place, int depth) {
        const Size count = TRY(take<Count>());
        if (count < 0) return malformed("size out of range");
        Ref<List> items = TRY(make<List>(cx_));
        if (place >= 0) seen_[place] = items;
        for (Size index = 0; index < count; ++index) {
            Ref<> item = TRY(read_object(depth));
            TRY(items->append(cx_, std::move(item)));
        }
        return items;
    }
    New<> read_dict(Size place, int depth) {
        Ref<Dict> items = TRY(make<Dict>(cx_));
        if (place >= 0) seen_[place] = items;
        while (true) {
            const Ref<> key = TRY(read(depth));
            if (key.empty()) return items;
            const Ref<> item = TRY(read_object(depth));
            TRY(items->set(cx_, key, item));
        }
    }
    New<> read_long(Size signed_count) {
        const std::string_view digits = TRY(take(2 * larger(signed_count, -signed_count)));
        Vector<char> bytes;
        TRY(bytes.resize(cx_, static_cast<Size>(digits.size()) + 4));
        for (std::size_t index = 0; index < digits.size(); index += 2) {
            const unsigned digit = (digits[index] & 0xff) | (digits[index + 1] & 0xff) << 8;
            if (digit >> digit_bits != 0) return malformed("digit out of range in long");
            if (digit == 0 && index + 2 == digits.size()) return malformed("unnormalized long data");
            const auto bit = static_cast<Size>(index / 2 * digit_bits);
            const unsigned window = digit << (bit % 8);
            for (int byte = 0; byte < 3; ++byte) bytes[bit / 8 + byte] |= static_cast<char>(window >> (8 * byte));
        }
        const Ref<> magnitude = TRY(int_from_bytes(cx_, {bytes.begin(), bytes.end()}, true, false));
        return unary_op(cx_, signed_count < 0 ? UnaryOp::negative : UnaryOp::positive, magnitude);
    }

    Context& cx_;
    Value file_;
    Buffer held_;
    std::string_view rest_;
    Vector<Ref<>> seen_;
};

New<> to_marshalled(Context& cx, Value value, int version) {
    const Ref<Dict> seen = TRY(make<Dict>(cx));
    Writer writer(cx, version >= 3 ? seen.get() : nullptr);
    TRY(writer.write(value, 1));
    return make_bytes(cx, {writer.output.begin(), writer.output.end()});
}

New<> dump(Context& cx, Value value, Value file, int version) {
    const Ref<> bytes = TRY(to_marshalled(cx, value, version));
    return call_method(cx, file, "write"_name, bytes);
}

void define_module(ModuleBuilder& module) {
    module.constant("version", 4);
    module.function("dumps(value, version=4, /)", to_marshalled);
    module.function("dump(value, file, version=4, /)", dump);
    module.function("loads(bytes, /)",
                    [](Context& cx, const Buffer& bytes) { return Reader(cx, {}, bytes.view()).read_object(1); });
    module.function("load(file, /)", [](Context& cx, Value file) { return Reader(cx, file, {}).read_object(1); });
}

const BuiltinModule marshal_module{"marshal", define_module};

}  // namespace
}  // namespace skerry::py
