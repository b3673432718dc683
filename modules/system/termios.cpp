// `termios`: the settings of terminals.
#include <linux/serial.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/integers.hpp"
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

New<> get_window_size(Context& cx, Value file) {
    winsize size{};
    TRY(control(cx, file, [&](int descriptor) { return ioctl(descriptor, TIOCGWINSZ, &size); }));
    return pack(cx, size.ws_row, size.ws_col);
}

// The size in pixels stays as it is.
Status set_window_size(Context& cx, Value file, Value given) {
    const Ref<Tuple> pair = TRY(to_tuple(cx, given));
    if (pair->size != 2) return raise<TypeError>(cx, "tcsetwinsize, arg 2: must be a two-item sequence");
    const auto rows = TRY(to_integer<unsigned short>(cx, (*pair)[0]));
    const auto columns = TRY(to_integer<unsigned short>(cx, (*pair)[1]));
    return control(cx, file, [&](int descriptor) {
        winsize size{};
        if (ioctl(descriptor, TIOCGWINSZ, &size) < 0) return -1;
        size.ws_row = rows;
        size.ws_col = columns;
        return ioctl(descriptor, TIOCSWINSZ, &size);
    });
}

// Draining waits for the device, for as long as that takes.
Status drain(Context& cx, Value file) {
    const int descriptor = TRY(descriptor_of(cx, file));
    int error = 0;
    run_aside(cx, [&] { error = tcdrain(descriptor) == 0 ? 0 : errno; });
    if (error != 0) return raise_terminal_error(cx, error);
    return ok;
}

void define_constants(ModuleBuilder& module) {
    module.constant("VSWTCH", VSWTC);
    SKERRY_CONSTANTS(
        module, B1000000, B110, B1152000, B134, B150, B1500000, B1800, B200, B2000000, B2500000, B3000000, B3500000,
        B4000000, B460800, B50, B500000, B576000, B600, B75, B921600, BS0, BS1, BSDLY, CBAUD, CBAUDEX, CDSUSP, CEOF,
        CEOL, CEOT, CERASE, CFLUSH, CIBAUD, CINTR, CKILL, CLNEXT, CQUIT, CR0, CR1, CR2, CR3, CRDLY, CRPRNT, CRTSCTS,
        CSTART, CSTOP, CSUSP, CWERASE, ECHOPRT, EXTA, EXTB, FF0, FF1, FFDLY, FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX,
        FLUSHO, IMAXBEL, IOCSIZE_MASK, IOCSIZE_SHIFT, IUCLC, NCC, NL0, NL1, NLDLY, N_MOUSE, N_PPP, N_SLIP, N_STRIP,
        N_TTY, OFDEL, OFILL, OLCUC, ONLRET, ONOCR, PENDIN, TAB0, TAB1, TAB2, TAB3, TABDLY, TCFLSH, TCGETA, TCGETS,
        TCSBRK, TCSBRKP, TCSETA, TCSETAF, TCSETAW, TCSETS, TCSETSF, TCSETSW, TCXONC, TIOCCONS, TIOCEXCL, TIOCGETD,
        TIOCGICOUNT, TIOCGLCKTRMIOS, TIOCGPGRP, TIOCGSERIAL, TIOCGSOFTCAR, TIOCINQ, TIOCLINUX, TIOCMBIC, TIOCMBIS,
        TIOCMGET, TIOCMIWAIT, TIOCMSET, TIOCM_CAR, TIOCM_CD, TIOCM_CTS, TIOCM_DSR, TIOCM_DTR, TIOCM_LE, TIOCM_RI,
        TIOCM_RNG, TIOCM_RTS, TIOCM_SR, TIOCM_ST, TIOCNOTTY, TIOCNXCL, TIOCOUTQ, TIOCPKT, TIOCPKT_DATA, TIOCPKT_DOSTOP,
        TIOCPKT_FLUSHREAD, TIOCPKT_FLUSHWRITE, TIOCPKT_NOSTOP, TIOCPKT_START, TIOCPKT_STOP, TIOCSERCONFIG,
        TIOCSERGETLSR, TIOCSERGETMULTI, TIOCSERGSTRUCT, TIOCSERGWILD, TIOCSERSETMULTI, TIOCSERSWILD, TIOCSER_TEMT,
        TIOCSETD, TIOCSLCKTRMIOS, TIOCSPGRP, TIOCSSERIAL, TIOCSSOFTCAR, TIOCSTI, VDISCARD, VEOL2, VLNEXT, VREPRINT,
        VSWTC, VT0, VT1, VTDLY, VWERASE, XCASE, XTABS);
    SKERRY_CONSTANTS(module, B0, B300, B1200, B2400, B4800, B9600, B19200, B38400, B57600, B115200, B230400, BRKINT,
                     CLOCAL, CREAD, CS5, CS6, CS7, CS8, CSIZE, CSTOPB, ECHO, ECHOCTL, ECHOE, ECHOK, ECHOKE, ECHONL,
                     FIONREAD, HUPCL, ICANON, ICRNL, IEXTEN, IGNBRK, IGNCR, IGNPAR, INLCR, INPCK, ISIG, ISTRIP, IXANY,
                     IXOFF, IXON, NCCS, NOFLSH, OCRNL, ONLCR, OPOST, PARENB, PARMRK, PARODD, TCIFLUSH, TCIOFF,
                     TCIOFLUSH, TCION, TCOFLUSH, TCOOFF, TCOON, TCSADRAIN, TCSAFLUSH, TCSANOW, TIOCGWINSZ, TIOCSCTTY,
                     TIOCSWINSZ, TOSTOP, VEOF, VEOL, VERASE, VINTR, VKILL, VMIN, VQUIT, VSTART, VSTOP, VSUSP, VTIME);
}

void define_module(ModuleBuilder& module) {
    define_constants(module);
    module.add_type<TerminalError>();
    module.function("tcgetwinsize(fd, /)", get_window_size);
    module.function("tcsetwinsize(fd, winsize, /)", set_window_size);
    module.function("tcgetattr(fd, /)", get_settings);
    module.function("tcsetattr(fd, when, attributes, /)", set_settings);
    module.function("tcdrain(fd, /)", drain);
    module.function("tcflush(fd, queue, /)", control_with<tcflush>);
    module.function("tcflow(fd, action, /)", control_with<tcflow>);
    module.function("tcsendbreak(fd, duration, /)", control_with<tcsendbreak>);
}

const BuiltinError<TerminalError> error_type{"termios.error"};
const BuiltinModule termios_module{"termios", define_module};

}  // namespace
}  // namespace skerry::py
