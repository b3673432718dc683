// `posix`: this process, and starting others. Also `errno` and `_posixsubprocess`.
#include <fcntl.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <vector>

#include "eval/object/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/set.hpp"
#include "eval/object/struct_sequence.hpp"
#include "eval/vm/blocking.hpp"
#include "modules/paths.hpp"

namespace skerry::py {
namespace {

struct UnameResult;
struct TimesResult;

// A null-terminated array of C strings.
class Strings {
public:
    Status fill(Context& cx, Value items) {
        TRY(for_each(cx, items, [&](const Ref<>& item) -> Status {
            TRY(owners_.push(cx, TRY(path_as_bytes(cx, item))));
            return pointers.push(cx, owners_.back()->data);
        }));
        return pointers.push(cx, nullptr);
    }
    Vector<char*> pointers;

private:
    Vector<Ref<Bytes>> owners_;
};

// The arguments are those that `subprocess` passes in Python 3.11. A failure is raised here, so its pipe stays silent.
Result<int> start_process(Context& cx, Values given) {
    if (given.size() != 23) return raise<TypeError>(cx, "fork_exec expected 23 arguments, got {}", given.size());
    for (const int index : {17, 18, 19, 21}) {
        if (!given[index].is_none())
            return raise<NotImplementedError>(
                cx, "preexec_fn, user, group and extra_groups need fork, which Skerry does not have");
    }
    if (TRY(to_int64(cx, given[20])) >= 0)
        return raise<NotImplementedError>(cx, "umask needs fork, which Skerry does not have");
    Strings arguments, programs, variables;
    TRY(arguments.fill(cx, given[0]));
    TRY(programs.fill(cx, given[1]));
    if (!given[5].is_none()) TRY(variables.fill(cx, given[5]));
    const Ref<Bytes> folder = given[4].is_none() ? Ref<Bytes>() : TRY(path_as_bytes(cx, given[4]));
    if (!folder.empty() && access(folder->data, X_OK) != 0) return raise_os_error(cx, errno, given[4]);
    const Size streams[] = {TRY(to_int64(cx, given[6])), TRY(to_int64(cx, given[9])), TRY(to_int64(cx, given[11]))},
               report = TRY(to_int64(cx, given[13])), group = TRY(to_int64(cx, given[16]));
    const bool closes = TRY(is_true(cx, given[2])), restores_signals = TRY(is_true(cx, given[14])),
               new_session = TRY(is_true(cx, given[15]));
    std::vector<int> kept;
    TRY(for_each(cx, given[3],
                 [&](const Ref<>& item) -> Status { return kept.push_back(TRY(descriptor_of(cx, item))), ok; }));
    std::erase(kept, report);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target < 3; ++target) {
        if (streams[target] >= 0) posix_spawn_file_actions_adddup2(&actions, static_cast<int>(streams[target]), target);
    }
    for (const int descriptor : kept) posix_spawn_file_actions_adddup2(&actions, descriptor, descriptor);
    const int highest = kept.empty() ? 2 : std::max(kept.back(), 2);
    for (int descriptor = 3; closes && descriptor < highest; ++descriptor) {
        if (std::find(kept.begin(), kept.end(), descriptor) == kept.end())
            posix_spawn_file_actions_addclose(&actions, descriptor);
    }
    if (closes) posix_spawn_file_actions_addclosefrom_np(&actions, highest + 1);
    if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder->data);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t restored;
    sigemptyset(&restored);
    for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&restored, number);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setpgroup(&attributes, static_cast<pid_t>(group));
    posix_spawnattr_setflags(&attributes, static_cast<short>((restores_signals ? POSIX_SPAWN_SETSIGDEF : 0) |
                                                             (new_session ? POSIX_SPAWN_SETSID : 0) |
                                                             (group >= 0 ? POSIX_SPAWN_SETPGROUP : 0)));
    pid_t process = 0;
    int error = ENOENT;
    for (char** program = programs.pointers.data(); *program != nullptr && error != 0; ++program) {
        const int outcome = posix_spawn(&process, *program, &actions, &attributes, arguments.pointers.data(),
                                        given[5].is_none() ? environ : variables.pointers.data());
        if (outcome != ENOENT && outcome != ENOTDIR) error = outcome;
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? Result<int>(process) : raise_os_error(cx, error, TRY(get_item(cx, given[0], Value::small(0))));
}

Status replace_process(Context& cx, const PathOrDescriptor& program, Value given, Value environment) {
    Strings arguments, variables;
    TRY(arguments.fill(cx, given));
    if (arguments.pointers.size() == 1) return raise<ValueError>(cx, "argv must not be empty");
    const Ref<List> settings = TRY(make<List>(cx));
    TRY(for_each(cx, environment.empty() ? empty_tuple() : environment, [&](const Ref<>& name) -> Status {
        return settings->append(cx, TRY(format_str(cx, "{}={}", *TRY(path_as_str(cx, name)),
                                                   *TRY(path_as_str(cx, TRY(get_item(cx, environment, name)))))));
    }));
    TRY(variables.fill(cx, settings));
    char** const inherited = environment.empty() ? environ : variables.pointers.data();
    if (program.descriptor >= 0) {
        fexecve(program.descriptor, arguments.pointers.data(), inherited);
    } else {
        execve(program.c_str(), arguments.pointers.data(), inherited);
    }
    return raise_os_error(cx, errno, program.given);
}

Status copy_environment(Context& cx, Module& module) {
    const Ref<Dict> variables = TRY(make<Dict>(cx));
    for (char** entry = environ; *entry != nullptr && !cx.interpreter.sandboxed; ++entry) {
        const std::string_view text = *entry;
        if (const std::size_t sign = text.find('='); sign != std::string_view::npos)
            TRY(variables->set(cx, TRY(make_bytes(cx, text.substr(0, sign))),
                               TRY(make_bytes(cx, text.substr(sign + 1)))));
    }
    return module.dict().set(cx, "environ"_name, variables);
}

Status check(Context& cx, long result) { return result >= 0 ? ok : raise_os_error(cx, errno); }

const BuiltinType<UnameResult, StructSequence> uname_type{
    "posix.uname_result", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "sysname nodename release version machine"); }};
const BuiltinType<TimesResult, StructSequence> times_type{
    "posix.times_result", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "user system children_user children_system elapsed"); }};

const BuiltinModule posix_module{
    "posix", [](ModuleBuilder& module) {
        module.on_import(copy_environment);
        module.add_types<UnameResult, TimesResult>();
        module.guarded(true);
        module.function("putenv(name, value, /)", [](Context& cx, const Path& name, const Path& value) {
            return std::strchr(name.c_str(), '=') != nullptr
                       ? raise<ValueError>(cx, "illegal environment variable name")
                       : check(cx, setenv(name.c_str(), value.c_str(), 1));
        });
        module.function("unsetenv(name, /)",
                        [](Context& cx, const Path& name) { return check(cx, unsetenv(name.c_str())); });
        module.guarded(false);
        module.function("getpid()", [](Context&) { return getpid(); });
        module.function("getppid()", [](Context&) { return getppid(); });
        module.function("cpu_count()", [](Context&) { return sysconf(_SC_NPROCESSORS_ONLN); });
        module.function("strerror(code, /)", [](Context& cx, int number) {
            char room[128];
            return make_str(cx, strerror_r(number, room, sizeof room));
        });
        module.function("urandom(size, /)", [](Context& cx, Size size) -> New<> {
            if (size < 0) return raise<ValueError>(cx, "negative argument not allowed");
            Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
            for (Size filled = 0; filled < size;)
                filled += TRY(system_call(cx, [&] { return getrandom(bytes->data + filled, size - filled, 0); }));
            return bytes;
        });
        module.function("uname()", [](Context& cx) {
            utsname names{};
            uname(&names);
            return pack_struct_sequence<UnameResult>(cx, +names.sysname, +names.nodename, +names.release,
                                                     +names.version, +names.machine);
        });
        module.function("times()", [](Context& cx) {
            tms used{};
            const auto seconds = [](clock_t ticks) {
                return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
            };
            const double elapsed = seconds(times(&used));
            return pack_struct_sequence<TimesResult>(cx, seconds(used.tms_utime), seconds(used.tms_stime),
                                                     seconds(used.tms_cutime), seconds(used.tms_cstime), elapsed);
        });
        module.guarded(true);
        module.function("kill(pid, signal, /)",
                        [](Context& cx, int process, int number) { return check(cx, kill(process, number)); });
        module.function("killpg(pgid, signal, /)",
                        [](Context& cx, int group, int number) { return check(cx, killpg(group, number)); });
        module.function("_exit(status)", [](Context&, int status) { _exit(status); });
        module.function("system(command)", [](Context& cx, const Path& command) {
            int status = 0;
            run_aside(cx, [&] { status = std::system(command.c_str()); });
            return status;
        });
        module.function("execv(path, argv, /)", [](Context& cx, const Path& path, Value arguments) {
            return replace_process(cx, {path}, arguments, {});
        });
        module.function("execve(path, argv, env)", replace_process);
    }};

const BuiltinModule subprocess_module{"_posixsubprocess", [](ModuleBuilder& module) {
                                          module.guarded(true);
                                          module.function("fork_exec(*args)", start_process);
                                      }};

const BuiltinModule errno_module{
    "errno", [](ModuleBuilder& module) {
        for (int number = 1; number <= EHWPOISON; ++number) {
            if (strerrorname_np(number) != nullptr) module.constant(strerrorname_np(number), number);
        }
        SKERRY_CONSTANTS(module, EWOULDBLOCK, EDEADLOCK, ENOTSUP);
        module.on_import([](Context& cx, Module& own) -> Status {
            const Ref<Dict> names = TRY(make<Dict>(cx));
            for (int number = 1; number <= EHWPOISON; ++number) {
                if (strerrorname_np(number) != nullptr)
                    TRY(names->set(cx, Value::small(number), TRY(intern(cx, strerrorname_np(number)))));
            }
            return own.dict().set(cx, "errorcode"_name, names);
        });
    }};

}  // namespace
}  // namespace skerry::py
