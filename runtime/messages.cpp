// The host's side of the encoding in modules/csp/crossing/wire.hpp: plain data only, with no interpreter at hand.
#include <bit>
#include <cmath>

#include "eval/syntax/unicode.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "modules/csp/crossing/wire.hpp"
#include "runtime/values.hpp"

namespace skerry::detail {
namespace {

namespace wire = py::wire;

[[noreturn]] void refuse(const char* why) {
    throw Error("ReceiveError", std::string("the host cannot receive ").append(why));
}

Value from_immediate(py::Value value) {
    if (value.is_small()) return value.as_small();
    if (value.is_real()) return value.as_real();
    if (value.is_bool()) return value == py::true_value;
    if (value.is_none()) return {};
    refuse("what is not plain data");
}

class Writer {
public:
    explicit Writer(channels::Parcel& parcel) : parcel_(parcel) {}

    void write(const Value& value) {
        if (const py::Value plain = as_immediate(value); !plain.empty()) {
            start(wire::immediate, plain.bits());
            return;
        }
        ++depth_;
        if (depth_ > deepest_value) throw Error("RecursionError", "the message is nested too deeply");
        std::visit([&](const auto& held) { put(held); }, value.data);
        --depth_;
    }

private:
    void start(wire::Tag tag, std::uint64_t number) {
        parcel_.bytes += static_cast<char>(tag);
        parcel_.bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
    // The only numbers that get this far are a NaN, and an int that is too large to be immediate.
    void put(double number) { start(wire::nan, std::bit_cast<std::uint64_t>(number)); }
    void put(std::int64_t number) {
        const bool is_negative = number < 0;
        const auto bits = static_cast<std::uint64_t>(number);
        put(BigInt{is_negative, {is_negative ? -bits : bits}});
    }
    void put(const BigInt& number) {
        // The wire has no zeros in front, and no int without words.
        std::size_t size = number.magnitude.size();
        while (size > 0 && number.magnitude[size - 1] == 0) --size;
        if (size == 0) {
            start(wire::immediate, py::Value::small(0).bits());
            return;
        }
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
    void put(const Set& set) { put(set.items, wire::set); }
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

// A Value is a tree, so a part that is referred to again is read again, from the place where it first stood. A cycle
// therefore runs into the limit on depth, and a part that is shared many times over into the limit on size.
class Reader {
public:
    explicit Reader(const channels::Parcel& parcel) : parcel_(parcel), next_(parcel.bytes.data()) {}

    // `again` is true inside a part that is being read again, whose own parts have their numbers already.
    Value read(int depth, bool again = false) {
        if (depth > deepest_value) refuse("data that is nested so deeply, or holds a cycle");
        spent_ += sizeof(Value);
        if (spent_ > largest_value) refuse("so much data in one message");
        if ((*next_ & wire::remembered) != 0 && !again) places_.push_back(next_);
        const auto tag = static_cast<wire::Tag>(byte() & ~wire::remembered);
        if (tag == wire::short_name) return take(byte());
        const std::uint64_t first = number();
        switch (tag) {
            case wire::immediate: return from_immediate(py::Value::from_bits(first));
            case wire::nan: return std::bit_cast<double>(first);
            case wire::big_int: return big_int(static_cast<std::int64_t>(first));
            case wire::utf8: return take(first);
            case wire::str: return own_text(wire::TextForm::unpack(first));
            case wire::shared_str: return text(wire::TextForm::unpack(number()), buffer(first));
            case wire::bytes:
            case wire::byte_array: return {std::in_place, Bytes{std::string(take(first))}};
            case wire::shared_bytes: return {std::in_place, Bytes{std::string(buffer(first), number())}};
            case wire::channel: return Access::make_channel(parcel_.attachments[first]);
            case wire::repeat: return read_again(places_[first], depth + 1);
            case wire::dict: return {std::in_place, entries(first, depth + 1, again)};
            case wire::tuple: return {std::in_place, Value::Tuple{items(first, depth + 1, again)}};
            case wire::list:
            case wire::set:
            case wire::frozen_set: return {std::in_place, items(first, depth + 1, again)};
            default: refuse("what is not plain data");
        }
    }

private:
    Value read_again(const char* place, int depth) {
        const char* const after = std::exchange(next_, place);
        Value value = read(depth, true);
        next_ = after;
        return value;
    }
    Value::List items(std::size_t count, int depth, bool again) {
        Value::List all(count);
        for (Value& item : all) item = read(depth, again);
        return all;
    }
    Value::Dict entries(std::size_t count, int depth, bool again) {
        Value::Dict all(count);
        for (auto& [key, item] : all) {
            key = read(depth, again);
            item = read(depth, again);
        }
        return all;
    }
    std::uint8_t byte() {
        const auto result = static_cast<std::uint8_t>(*next_);
        ++next_;
        return result;
    }
    std::string_view take(std::size_t size) {
        const std::string_view taken(next_, size);
        next_ += size;
        spent_ += size;
        return taken;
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
        const std::uint64_t lowest = big.magnitude[0];
        const std::uint64_t largest_that_fits = std::uint64_t{INT64_MAX} + (big.negative ? 1 : 0);
        if (big.magnitude.size() > 1 || lowest > largest_that_fits) return big;
        return static_cast<std::int64_t>(big.negative ? -lowest : lowest);
    }
    Value own_text(const wire::TextForm& form) { return text(form, take(form.byte_count()).data()); }
    static Value text(const wire::TextForm& form, const char* characters) {
        if (form.is_ascii) return std::string_view(characters, form.length);
        constexpr std::size_t longest_sequence = 4;
        std::string utf8;
        for (py::Size index = 0; index < form.length; ++index) {
            char32_t character = 0;
            std::memcpy(&character, characters + index * form.width, form.width);
            char room[longest_sequence];
            utf8.append(room, unicode::encode_utf8(character, room));
        }
        return {std::in_place, std::move(utf8)};
    }

    const channels::Parcel& parcel_;
    const char* next_;
    std::vector<const char*> places_;  // of the remembered parts, by number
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
    if (message.parcel == nullptr) return from_immediate(py::Value::from_bits(message.scalar));
    return Reader(*message.parcel).read(0);
}

}  // namespace skerry::detail
