// Decoding dates, decimals and sockets.
#include <fcntl.h>

#include "eval/vm/tasks/sandbox.hpp"
#include "modules/csp/crossing/decoder.hpp"
#include "modules/datetime/objects.hpp"
#include "modules/decimal/objects.hpp"
#include "modules/socket/socket.hpp"

namespace skerry::py::wire {
namespace {

// The library's `socket` counts the files that `makefile` has given, and puts off closing until they are closed. Those
// stay with the sender.
Status forget_files(Context& cx, Socket& made) {
    if (made.type->lookup(cx, "_io_refs"_name).empty()) return ok;
    TRY(generic_set_attribute(cx, made, "_io_refs"_name, Value::small(0)));
    return generic_set_attribute(cx, made, "_closed"_name, Value::boolean(made.descriptor < 0));
}

}  // namespace

New<> Decoder::decimal_object() {
    TRY(decimals::register_as_number(cx_));
    decimals::Number made;
    made.exponent = number();
    const auto form = number<DecimalForm>();
    made.kind = static_cast<decimals::Kind>(form.kind);
    made.negative = form.is_negative;
    if (form.fits_word) {
        made.coefficient = decimals::Natural(number<std::uint64_t>());
    } else {
        const Ref<> digits = TRY(value());
        made.coefficient = TRY(decimals::Natural::of_int(cx_, digits));
    }
    return decimals::make_decimal(cx_, std::move(made));
}

New<> Decoder::date_object() {
    const auto bits = static_cast<std::uint32_t>(number());
    return dates::make_date(cx_, std::bit_cast<dates::Day>(bits));
}

New<> Decoder::zoned_object(Tag tag) {
    const auto clock = number<dates::Clock>();
    const Ref<> zone = TRY(value());
    TRY(dates::check_zone(cx_, zone));
    if (tag == time_of_day) return dates::make_time(cx_, clock, zone);
    return dates::make_datetime(cx_, number<dates::Day>(), clock, zone);
}

New<> Decoder::delta_object() {
    const Size seconds = number();
    const auto microseconds = number<std::int32_t>();
    return dates::make_delta(cx_, 0, seconds, microseconds);
}

New<> Decoder::zone_object() {
    const Ref<dates::Delta> offset = TRY(dates::make_delta(cx_, 0, 0, number()));
    const Ref<Str> name = TRY(expect_or_empty<Str>());
    return dates::make_timezone(cx_, *offset, name.get());
}

// A parcel may be read more than once, so it keeps its descriptor, and the socket gets another.
New<> Decoder::socket_object(Size slot) {
    TRY(require_access(cx_, "a socket"));
    const Ref<Type> type = TRY(class_with_same_layout());
    if (type->native != &type_for<Socket>) return raise_other_layout(*type);
    if (const Value earlier = built_meanwhile(); !earlier.empty()) return earlier;

    const auto& parked = *static_cast<ParkedSocket*>(attachment().get());
    Ref<Socket> made = TRY(make_as<Socket>(cx_, *type));
    made->family = parked.family;
    made->kind = parked.kind;
    made->protocol = parked.protocol;
    made->timeout = parked.timeout;
    if (parked.descriptor >= 0) {
        made->descriptor = fcntl(parked.descriptor, F_DUPFD_CLOEXEC, 0);
        if (made->descriptor < 0) return raise_os_error(cx_, errno);
    }
    remember(slot, made);
    TRY(members_and_attributes(*made));
    TRY(forget_files(cx_, *made));
    return made;
}

}  // namespace skerry::py::wire
