// `posix`: the limits and options that the system, or a file's file system, reports by name.
#include <unistd.h>

#include <span>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {
namespace {

using Name = std::pair<const char*, int>;
#define NAME(name) Name(#name, _##name)

constexpr Name system_names[] = {
    NAME(SC_ARG_MAX),          NAME(SC_AVPHYS_PAGES),     NAME(SC_CHILD_MAX),        NAME(SC_CLK_TCK),
    NAME(SC_GETGR_R_SIZE_MAX), NAME(SC_GETPW_R_SIZE_MAX), NAME(SC_IOV_MAX),          NAME(SC_LINE_MAX),
    NAME(SC_LOGIN_NAME_MAX),   NAME(SC_NGROUPS_MAX),      NAME(SC_NPROCESSORS_CONF), NAME(SC_NPROCESSORS_ONLN),
    NAME(SC_OPEN_MAX),         NAME(SC_PAGESIZE),         NAME(SC_PAGE_SIZE),        NAME(SC_PHYS_PAGES),
    NAME(SC_SEM_NSEMS_MAX),    NAME(SC_SEM_VALUE_MAX),    NAME(SC_STREAM_MAX),       NAME(SC_THREAD_STACK_MIN),
    NAME(SC_TTY_NAME_MAX),     NAME(SC_VERSION)};
constexpr Name path_names[] = {NAME(PC_CHOWN_RESTRICTED), NAME(PC_FILESIZEBITS), NAME(PC_LINK_MAX), NAME(PC_MAX_CANON),
                               NAME(PC_MAX_INPUT),        NAME(PC_NAME_MAX),     NAME(PC_NO_TRUNC), NAME(PC_PATH_MAX),
                               NAME(PC_PIPE_BUF),         NAME(PC_SYMLINK_MAX),  NAME(PC_VDISABLE)};
constexpr Name text_names[] = {NAME(CS_PATH), NAME(CS_GNU_LIBC_VERSION), NAME(CS_GNU_LIBPTHREAD_VERSION)};

Result<int> number_of(Context& cx, Value name, std::span<const Name> known) {
    if (is_int(name)) {
        const Size number = TRY(to_clamped_size(cx, name));
        return std::in_range<int>(number) ? Result<int>(static_cast<int>(number)) : raise_os_error(cx, EINVAL);
    }
    if (!is<Str>(name)) return raise<TypeError>(cx, "configuration names must be strings or integers");
    for (const auto& [text, number] : known) {
        if (name.as<Str>().equals(text)) return number;
    }
    return raise<ValueError>(cx, "unrecognized configuration name");
}

// -1 with no errno means that there is no limit.
Result<Size> limit_from(Context& cx, Size limit, Value filename = {}) {
    return limit == -1 && errno != 0 ? Result<Size>(raise_os_error(cx, errno, filename)) : limit;
}

Result<Size> system_setting(Context& cx, Value name) {
    const int number = TRY(number_of(cx, name, system_names));
    errno = 0;
    return limit_from(cx, sysconf(number));
}

Result<Size> path_setting(Context& cx, const PathOrDescriptor& path, Value name) {
    const int number = TRY(number_of(cx, name, path_names));
    const auto ask = [&] {
        errno = 0;
        return path.descriptor >= 0 ? fpathconf(path.descriptor, number) : pathconf(path.c_str(), number);
    };
    return limit_from(cx, call_on_file(cx, ask), path.given);
}

New<> text_setting(Context& cx, Value name) {
    const int number = TRY(number_of(cx, name, text_names));
    errno = 0;
    std::string text(confstr(number, nullptr, 0), '\0');
    if (text.empty()) return errno != 0 ? raise_os_error(cx, errno) : New<>(none);
    confstr(number, text.data(), text.size());
    return decode_file_name(cx, text.c_str());
}

Status list_names(Context& cx, Module& module, Str& title, std::span<const Name> known) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    for (const auto& [text, number] : known) TRY(names->set(cx, TRY(make_str(cx, text)), Value::small(number)));
    return module.dict().set(cx, title, names);
}

void define(ModuleBuilder& module) {
    module.on_import([](Context& cx, Module& own) -> Status {
        TRY(list_names(cx, own, "sysconf_names"_name, system_names));
        TRY(list_names(cx, own, "pathconf_names"_name, path_names));
        return list_names(cx, own, "confstr_names"_name, text_names);
    });
    module.function("sysconf(name, /)", system_setting);
    module.function("confstr(name, /)", text_setting);
    module.function("pathconf(path, name)", path_setting);
    module.function("fpathconf(fd, name, /)", path_setting);
}

const BuiltinModule settings{"posix", define};

}  // namespace
}  // namespace skerry::py
