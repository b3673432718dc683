// `posix`: terminals, and the sessions and process groups that share them.
#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utmp.h>

#include <climits>
#include <cstdio>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

struct TerminalSize;

bool is_terminal(Context& /*cx*/, int descriptor) { return isatty(descriptor) != 0; }

Str* device_encoding(Context& cx, int descriptor) { return is_terminal(cx, descriptor) ? &"utf-8"_name : nullptr; }

New<> terminal_size(Context& cx, int descriptor) {
    winsize size{};
    TRY(effect_of<ioctl>(cx, descriptor, TIOCGWINSZ, &size));
    return pack_struct_sequence<TerminalSize>(cx, size.ws_col, size.ws_row);
}

New<> open_pseudo_terminal(Context& cx) {
    int master = -1;
    int slave = -1;
    TRY(effect_of<openpty>(cx, &master, &slave, nullptr, nullptr, nullptr));
    for (const int end : {master, slave}) fcntl(end, F_SETFD, FD_CLOEXEC);
    return pack(cx, master, slave);
}

Status take_terminal(Context& cx, Value file) {
    const int descriptor = TRY(descriptor_of(cx, file));
    return effect_of<login_tty>(cx, descriptor);
}

New<> terminal_name(Context& cx, int descriptor) {
    char name[PATH_MAX];
    const int error = ttyname_r(descriptor, name, sizeof name);
    if (error != 0) return raise_os_error(cx, error);
    return decode_file_name(cx, name);
}

New<> controlling_terminal_name(Context& cx) {
    char name[L_ctermid];
    return decode_file_name(cx, ctermid(name));
}

New<> login_name(Context& cx) {
    char name[LOGIN_NAME_MAX];
    const int error = getlogin_r(name, sizeof name);
    if (error != 0) return raise_os_error(cx, error);
    return decode_file_name(cx, name);
}

void define_size(TypeBuilder& type) { define_struct_sequence(type, "columns lines"); }

void define_terminals(ModuleBuilder& module) {
    module.add_type<TerminalSize>();
    module.function("isatty(fd, /)", is_terminal);
    module.function("device_encoding(fd)", device_encoding);
    module.function("get_terminal_size(fd=1, /)", terminal_size);
    module.function("openpty()", open_pseudo_terminal);
    module.function("login_tty(fd, /)", take_terminal);
    module.function("ttyname(fd, /)", terminal_name);
    module.function("ctermid()", controlling_terminal_name);
    module.function("getlogin()", login_name);
    module.function("setpgrp()", effect_of<setpgrp>);
    module.function("getpgrp()", number_from<getpgrp>);
    module.function("getpgid(pid)", number_from<getpgid, int>);
    module.function("setpgid(pid, pgrp, /)", effect_of<setpgid, int, int>);
    module.function("getsid(pid, /)", number_from<getsid, int>);
    module.function("setsid()", effect_of<setsid>);
    module.function("tcgetpgrp(fd, /)", number_from<tcgetpgrp, int>);
    module.function("tcsetpgrp(fd, pgid, /)", effect_of<tcsetpgrp, int, int>);
}

const BuiltinType<TerminalSize, StructSequence> size_type{"os.terminal_size", type_for<Tuple>, define_size};
const BuiltinModule terminals{"posix", define_terminals};

}  // namespace
}  // namespace skerry::py
