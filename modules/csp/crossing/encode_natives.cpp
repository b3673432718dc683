// Encoding the native objects of other modules that have tags of their own: dates and decimals, which come in bulk, and
// sockets, which no recipe could carry.
#include <fcntl.h>

#include "modules/csp/crossing/encoder.hpp"
#include "modules/datetime/objects.hpp"
#include "modules/decimal/objects.hpp"
#include "modules/socket/socket.hpp"

namespace skerry::py::wire {
namespace {

// Its offset may be of a subclass of timedelta.
bool is_plain_zone(Value zone) {
    return is_exactly<dates::Timezone>(zone) && is_exactly<dates::Delta>(zone.as<dates::Timezone>().offset);
}

}  // namespace

Result<bool> Encoder::as_native_value(Value item, bool shared) {
    const Type* const type = item.object().type;
    if (type == &type_for<decimals::Decimal>) {
        TRY(decimal_object(item, shared));
    } else if (type == &type_for<dates::DateTime>) {
        const auto& moment = item.as<dates::DateTime>();
        TRY(zoned_clock(date_time, item, moment.time, shared));
        fields(moment.date);
    } else if (type == &type_for<dates::Date>) {
        TRY(start(date, item, shared));
        number(std::bit_cast<std::uint32_t>(item.as<dates::Date>().date));
    } else if (type == &type_for<dates::Time>) {
        TRY(zoned_clock(time_of_day, item, item.as<dates::Time>().time, shared));
    } else if (type == &type_for<dates::Delta>) {
        const auto& length = item.as<dates::Delta>();
        TRY(start(time_delta, item, shared));
        number(length.total_seconds());
        fields(length.microseconds);
    } else if (is_plain_zone(item)) {
        const auto& zone = item.as<dates::Timezone>();
        TRY(start(time_zone, item, shared));
        number(static_cast<Size>(zone.offset->total()));
        TRY(value(zone.name));
    } else {
        return false;
    }
    return true;
}

// A zone of the program's own may hold this very value, and then the receiver has two that are equal. So the value is
// not remembered, which would make it needed to build itself.
Status Encoder::zoned_clock(Tag tag, Value item, const dates::ZonedClock& time, bool shared) {
    const bool has_plain_zone = time.zone.is_none() || is_plain_zone(time.zone);
    TRY(start(tag, item, shared && has_plain_zone));
    fields(time.clock);
    return attribute("tzinfo"_name, time.zone);
}

Status Encoder::decimal_object(Value item, bool shared) {
    const decimals::Number& source = item.as<decimals::Decimal>().number;
    const decimals::Natural& coefficient = source.coefficient;
    const bool fits_word = coefficient.digits() <= decimals::word_digits;
    TRY(start(decimal, item, shared));
    number(source.exponent);
    fields(DecimalForm{static_cast<std::uint8_t>(source.kind), source.negative, fits_word});
    if (fits_word) {
        number(static_cast<std::uint64_t>(coefficient.wide()));
        return ok;
    }
    const Ref<> digits = TRY(coefficient.to_int(cx_));
    return value(digits);
}

// The message has a duplicate of its own, so the sender may close its socket at once.
Status Encoder::socket_object(Value item) {
    const Size own = TRY(start_unbuilt(open_socket, item));
    Type& type = type_of(item);
    TRY(class_and_layout(type));
    if (!must_be_built(item, own)) return ok;

    const auto& source = item.as<Socket>();
    const auto parked = std::make_shared<ParkedSocket>(source.family, source.kind, source.protocol, source.timeout);
    if (source.descriptor >= 0) {
        parked->descriptor = fcntl(source.descriptor, F_DUPFD_CLOEXEC, 0);
        if (parked->descriptor < 0) return raise_os_error(cx_, errno);
    }
    pins_resource_ = true;
    attach(parked);
    return members_and_attributes(item.object(), Parts::needed);
}

}  // namespace skerry::py::wire
