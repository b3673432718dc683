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
        if (!std::in_range<int>(number)) return raise_os_error(cx, EINVAL);
        return static_cast<int>(number);
    }
    if (!is<Str>(name)) return raise<TypeError>(cx, "configuration names must be strings or integers");
    for (const auto& [text, number] : known) {
        if (name.as<Str>().equals(text)) return number;
    }
    return raise<ValueError>(cx, "unrecognized configuration name");
}

// -1 with no errno means that there is no limit.
Result<Size> limit_from(Context& cx, Size limit, Value filename = {}) {
    if (limit == -1 && errno != 0) return raise_os_error(cx, errno, filename);
    return limit;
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
        return path.is_descriptor() ? fpathconf(path.descriptor, number) : pathconf(path.c_str(), number);
    };
    const Size limit = call_on_file(cx, ask);
    return limit_from(cx, limit, path.given);
}

New<> text_setting(Context& cx, Value name) {
    const int number = TRY(number_of(cx, name, text_names));
    errno = 0;
    const std::size_t size = confstr(number, nullptr, 0);
    if (size == 0 && errno != 0) return raise_os_error(cx, errno);
    if (size == 0) return none;
    std::string text(size, '\0');
    confstr(number, text.data(), text.size());
    return decode_file_name(cx, text.c_str());
}

Status list_names(Context& cx, Module& module, Str& title, std::span<const Name> known) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    for (const auto& [text, number] : known) {
        const Ref<Str> name = TRY(make_str(cx, text));
        TRY(names->set(cx, name, Value::small(number)));
    }
    return module.dict().set(cx, title, names);
}

Status list_all_names(Context& cx, Module& module) {
    TRY(list_names(cx, module, "sysconf_names"_name, system_names));
    TRY(list_names(cx, module, "pathconf_names"_name, path_names));
    return list_names(cx, module, "confstr_names"_name, text_names);
}

void define(ModuleBuilder& module) {
    module.on_import(list_all_names);
    module.function("sysconf(name, /)", system_setting);
    module.function("confstr(name, /)", text_setting);
    module.function("pathconf(path, name)", path_setting);
    module.function("fpathconf(fd, name, /)", path_setting);
}

const BuiltinModule settings{"posix", define};

}  // namespace
}  // namespace skerry::py
