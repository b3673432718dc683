// `termios`: the settings of terminals.
#include <sys/ioctl.h>
#include <termios.h>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct TerminalError;

// The places in the list that tcgetattr gives and tcsetattr takes.
namespace place {
enum : std::uint8_t {
    input_flags,
    output_flags,
    control_flags,
    local_flags,
    input_speed,
    output_speed,
    characters,
    count
};
}

Raised raise_terminal_error(Context& cx, int number) {
    const Ref<Tuple> arguments = TRY(pack(cx, number, strerrordesc_np(number)));
    const Ref<> error = TRY(call_unpacked(cx, type_for<TerminalError>, arguments->values(), nullptr));
    return raise_object(cx, error);
}

template <class Action>
Status control(Context& cx, Value file, Action action) {
    const int descriptor = TRY(descriptor_of(cx, file));
    int error = 0;
    {
        const WithoutGil released(cx);
        if (action(descriptor) >= 0) return ok;
        error = errno;
    }
    return raise_terminal_error(cx, error);
}

// Outside canonical mode, two of the control characters are a count and a time.
New<> control_character(Context& cx, const termios& mode, int index) {
    const bool is_number = (mode.c_lflag & ICANON) == 0 && (index == VMIN || index == VTIME);
    if (is_number) return make_int(cx, mode.c_cc[index]);
    return make_bytes(cx, {reinterpret_cast<const char*>(&mode.c_cc[index]), 1});
}

New<> get_settings(Context& cx, Value file) {
    termios mode{};
    TRY(control(cx, file, [&](int descriptor) { return tcgetattr(descriptor, &mode); }));
    const Ref<List> characters = TRY(make<List>(cx));
    for (int index = 0; index < NCCS; ++index) {
        const Ref<> character = TRY(control_character(cx, mode, index));
        TRY(characters->append(cx, character));
    }
    const Ref<Tuple> settings = TRY(pack(cx, mode.c_iflag, mode.c_oflag, mode.c_cflag, mode.c_lflag, cfgetispeed(&mode),
                                         cfgetospeed(&mode), characters));
    return to_list(cx, settings);
}

Status set_settings(Context& cx, Value file, int when, List& given) {
    const Ref<Tuple> settings = TRY(to_tuple(cx, given));
    if (settings->size != place::count) return raise<TypeError>(cx, "tcsetattr, arg 3: must be 7 element list");
    const Ref<Tuple> characters = TRY(to_tuple(cx, (*settings)[place::characters]));
    if (characters->size != NCCS) return raise<TypeError>(cx, "tcsetattr: attributes[6] must be {} element list", NCCS);
    termios mode{};
    TRY(control(cx, file, [&](int descriptor) { return tcgetattr(descriptor, &mode); }));
    const auto number_at = [&](Size index) { return to_int64(cx, (*settings)[index]); };
    mode.c_iflag = TRY(number_at(place::input_flags));
    mode.c_oflag = TRY(number_at(place::output_flags));
    mode.c_cflag = TRY(number_at(place::control_flags));
    mode.c_lflag = TRY(number_at(place::local_flags));
    const speed_t input_speed = TRY(number_at(place::input_speed));
    const speed_t output_speed = TRY(number_at(place::output_speed));
    for (Size index = 0; index < NCCS; ++index) {
        const Value item = (*characters)[index];
        mode.c_cc[index] = is<Bytes>(item) ? item.as<Bytes>().data[0] : TRY(to_int64(cx, item));
    }
    return control(cx, file, [&](int descriptor) {
        if (cfsetispeed(&mode, input_speed) < 0) return -1;
        if (cfsetospeed(&mode, output_speed) < 0) return -1;
        return tcsetattr(descriptor, when, &mode);
    });
}

template <int (*function)(int, int)>
Status control_with(Context& cx, Value file, int argument) {
    return control(cx, file, [&](int descriptor) { return function(descriptor, argument); });
}

void define_module(ModuleBuilder& module) {
    module.add_type<TerminalError>();
    SKERRY_CONSTANTS(module, B0, B300, B1200, B2400, B4800, B9600, B19200, B38400, B57600, B115200, B230400, BRKINT,
                     CLOCAL, CREAD, CS5, CS6, CS7, CS8, CSIZE, CSTOPB, ECHO, ECHOCTL, ECHOE, ECHOK, ECHOKE, ECHONL,
                     FIONREAD, HUPCL, ICANON, ICRNL, IEXTEN, IGNBRK, IGNCR, IGNPAR, INLCR, INPCK, ISIG, ISTRIP, IXANY,
                     IXOFF, IXON, NCCS, NOFLSH, OCRNL, ONLCR, OPOST, PARENB, PARMRK, PARODD, TCIFLUSH, TCIOFF,
                     TCIOFLUSH, TCION, TCOFLUSH, TCOOFF, TCOON, TCSADRAIN, TCSAFLUSH, TCSANOW, TIOCGWINSZ, TIOCSCTTY,
                     TIOCSWINSZ, TOSTOP, VEOF, VEOL, VERASE, VINTR, VKILL, VMIN, VQUIT, VSTART, VSTOP, VSUSP, VTIME);
    module.function("tcgetattr(fd, /)", get_settings);
    module.function("tcsetattr(fd, when, attributes, /)", set_settings);
    module.function("tcdrain(fd, /)", [](Context& cx, Value file) { return control(cx, file, tcdrain); });
    module.function("tcflush(fd, queue, /)", control_with<tcflush>);
    module.function("tcflow(fd, action, /)", control_with<tcflow>);
    module.function("tcsendbreak(fd, duration, /)", control_with<tcsendbreak>);
}

const BuiltinError<TerminalError> error_type{"termios.error"};
const BuiltinModule termios_module{"termios", define_module};

}  // namespace
}  // namespace skerry::py
