// The host's side of the encoding in modules/csp/wire.hpp: plain data only, with no interpreter at hand.
#include <cmath>

#include "eval/syntax/unicode.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "modules/csp/wire.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

namespace wire = py::wire;

// Empty unless the value travels with no parcel.
py::Value as_immediate(const Value& value) {
    if (const auto* number = value.find<std::int64_t>())
        return py::Value::fits_small(*number) ? py::Value::small(*number) : py::Value();
    if (const auto* number = value.find<double>()) return std::isnan(*number) ? py::Value() : py::Value::real(*number);
    if (const auto* truth = value.find<bool>()) return py::Value::boolean(*truth);
    return value.find<Value::None>() != nullptr ? py::none : py::Value();
}

[[noreturn]] void refuse(const char* why) {
    throw Error("ReceiveError", std::string("the host cannot receive ").append(why));
}

Value from_immediate(py::Value value) {
    if (value.is_small()) return value.as_small();
    if (value.is_real()) return value.as_real();
    if (!value.is_bool() && !value.is_none()) refuse("what is not plain data");
    return value.is_bool() ? Value(value == py::true_value) : Value();
}

class Writer {
public:
    explicit Writer(channels::Parcel& parcel) : parcel_(parcel) {}

    void write(const Value& value) {
        if (const py::Value plain = as_immediate(value); !plain.empty()) return start(wire::immediate, plain.bits());
        if (++depth_ > deepest_value) throw Error("RecursionError", "the message is nested too deeply");
        std::visit([&](const auto& held) { put(held); }, value.data);
        --depth_;
    }

private:
    void start(wire::Tag tag, std::uint64_t number) {
        parcel_.bytes += static_cast<char>(tag);
        parcel_.bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
    void put(double number) { start(wire::nan, __builtin_bit_cast(std::uint64_t, number)); }
    void put(std::int64_t number) {
        put(BigInt{number < 0, {number < 0 ? -static_cast<std::uint64_t>(number) : number}});
    }
    void put(const BigInt& number) {
        // The wire has no zeros in front, and no int without words.
        std::size_t size = number.magnitude.size();
        while (size > 0 && number.magnitude[size - 1] == 0) --size;
        if (size == 0) return start(wire::immediate, py::Value::small(0).bits());
        start(wire::big_int, number.negative ? -size : size);
        parcel_.bytes.append(reinterpret_cast<const char*>(number.magnitude.data()), size * sizeof(std::uint64_t));
    }
    void put(const std::string& text) {
        start(wire::utf8, text.size());
        parcel_.bytes += text;
    }
    void put(const Bytes& bytes) {
        start(wire::bytes, bytes.data.size());
        parcel_.bytes += bytes.data;
    }
    void put(const Value::List& items, wire::Tag tag = wire::list) {
        start(tag, items.size());
        for (const Value& item : items) write(item);
    }
    void put(const Value::Tuple& tuple) { put(tuple.items, wire::tuple); }
    void put(const Value::Dict& entries) {
        start(wire::dict, entries.size());
        for (const auto& [key, item] : entries) {
            write(key);
            write(item);
        }
    }
    void put(const AnyChannel& channel) {
        start(wire::channel, parcel_.attachments.size());
        parcel_.attach_channel(Access::share(channel));
    }
    static void put(const auto& /*live*/) {
        throw Error("NotShareableError", "the host can send only plain data and channels");
    }

    channels::Parcel& parcel_;
    int depth_ = 0;
};

class Reader {
public:
    explicit Reader(const channels::Parcel& parcel) : parcel_(parcel), next_(parcel.bytes.data()) {}

    // A part that is referred to again is read again.
    Value read(int depth, bool again = false) {
        if (depth > deepest_value) refuse("data that is nested so deeply, or holds a cycle");
        spent_ += sizeof(Value);
        if (spent_ > largest_value) refuse("so much data in one message");
        if ((*next_ & wire::remembered) != 0 && !again) places_.push_back(next_);
        const auto tag = static_cast<wire::Tag>(*next_++ & ~wire::remembered & 0xff);
        if (tag == wire::short_name) return take(*next_++ & 0xff);
        const std::uint64_t first = number();
        switch (tag) {
            case wire::immediate: return from_immediate(py::Value::from_bits(first));
            case wire::nan: return __builtin_bit_cast(double, first);
            case wire::big_int: return big_int(static_cast<std::int64_t>(first));
            case wire::utf8: return take(first);
            case wire::str: return text(first, take((first >> 8) * (first >> 1 & 7)).data());
            case wire::shared_str: return text(number(), buffer(first));
            case wire::bytes:
            case wire::byte_array: return {std::in_place, Bytes{std::string(take(first))}};
            case wire::shared_bytes: return {std::in_place, Bytes{std::string(buffer(first), number())}};
            case wire::channel: return Access::make_channel(parcel_.attachments[first]);
            case wire::repeat: {
                const char* const after = std::exchange(next_, places_[first]);
                Value value = read(depth + 1, true);
                next_ = after;
                return value;
            }
            case wire::dict: {
                Value::Dict entries(first);
                for (auto& [key, item] : entries) {
                    key = read(depth + 1, again);
                    item = read(depth + 1, again);
                }
                return {std::in_place, std::move(entries)};
            }
            case wire::tuple:
            case wire::list:
            case wire::set:
            case wire::frozen_set: {
                Value::List items(first);
                for (Value& item : items) item = read(depth + 1, again);
                return tag == wire::tuple ? Value(std::in_place, Value::Tuple{std::move(items)})
                                          : Value(std::in_place, std::move(items));
            }
            default: refuse("what is not plain data");
        }
    }

private:
    std::string_view take(std::size_t size) {
        spent_ += size;
        return {std::exchange(next_, next_ + size), size};
    }
    std::uint64_t number() {
        std::uint64_t result = 0;
        std::memcpy(&result, take(sizeof result).data(), sizeof result);
        return result;
    }
    const char* buffer(std::size_t index) {
        auto& shared = *static_cast<interp::SharedBuffer*>(parcel_.attachments[index].get());
        spent_ += shared.size();
        return static_cast<const char*>(shared.data());
    }
    Value big_int(std::int64_t signed_size) {
        BigInt big{signed_size < 0, std::vector<std::uint64_t>(std::abs(signed_size))};
        for (std::uint64_t& word : big.magnitude) word = number();
        if (big.magnitude.size() > 1 || big.magnitude[0] - (big.negative ? 1 : 0) > INT64_MAX) return big;
        return static_cast<std::int64_t>(big.negative ? -big.magnitude[0] : big.magnitude[0]);
    }
    static Value text(std::uint64_t form, const char* characters) {
        const std::size_t length = form >> 8, width = form >> 1 & 7;
        if ((form & 1) != 0) return std::string_view(characters, length);
        std::string utf8;
        for (std::size_t index = 0; index < length; ++index) {
            char32_t character = 0;
            std::memcpy(&character, characters + index * width, width);
            char room[4];
            utf8.append(room, unicode::encode_utf8(character, room));
        }
        return {std::in_place, std::move(utf8)};
    }

    const channels::Parcel& parcel_;
    const char* next_;
    std::vector<const char*> places_;
    std::size_t spent_ = 0;
};

}  // namespace

channels::Message to_message(const Value& value) {
    if (const py::Value plain = as_immediate(value); !plain.empty()) return {plain.bits(), nullptr};
    channels::Message message{0, std::make_unique<channels::Parcel>()};
    Writer(*message.parcel).write(value);
    return message;
}

Value from_message(const channels::Message& message) {
    return message.parcel == nullptr ? from_immediate(py::Value::from_bits(message.scalar))
                                     : Reader(*message.parcel).read(0);
}

}  // namespace skerry::detail
