// `_posixsubprocess`: starts a program in a child. A process with many threads cannot safely fork, so `fork_exec` is
// built on posix_spawn, and refuses the options that would run code in the child.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "modules/support/c_strings.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr int stream_count = 3;

// The places of the arguments that `subprocess` passes to fork_exec in Python 3.11.
namespace place {
enum : std::uint8_t {
    arguments,
    programs,
    closes_others,
    kept,
    folder,
    environment,
    child_input,
    parent_input,
    parent_output,
    child_output,
    parent_errors,
    child_errors,
    parent_report,
    child_report,
    restores_signals,
    new_session,
    process_group,
    group,
    extra_groups,
    user,
    umask,
    before_exec,
    allows_vfork,
    count
};
}  // namespace place

// What is done in the child before its program starts.
class ChildSetup {
public:
    ChildSetup() {
        posix_spawn_file_actions_init(&actions_);
        posix_spawnattr_init(&attributes_);
    }
    ChildSetup(const ChildSetup&) = delete;
    ChildSetup& operator=(const ChildSetup&) = delete;
    ~ChildSetup() {
        posix_spawnattr_destroy(&attributes_);
        posix_spawn_file_actions_destroy(&actions_);
        for (const int copy : copies_) {
            if (copy >= 0) close(copy);
        }
    }

    Status read(Context& cx, Values given) {
        folder_ = given[place::folder];
        const std::vector<int> kept = TRY(read_kept(cx, given));
        TRY(redirect(cx, given[place::child_input], STDIN_FILENO));
        TRY(redirect(cx, given[place::child_output], STDOUT_FILENO));
        TRY(redirect(cx, given[place::child_errors], STDERR_FILENO));
        // Copying a descriptor to itself clears its FD_CLOEXEC.
        for (const int descriptor : kept)
            TRY(check(cx, posix_spawn_file_actions_adddup2(&actions_, descriptor, descriptor)));
        const bool closes_others = TRY(is_true(cx, given[place::closes_others]));
        if (closes_others) TRY(close_all_but(cx, kept));
        if (!folder_.is_none()) TRY(change_folder(cx));
        return read_attributes(cx, given);
    }

    // Gives an errno, or zero.
    int spawn(pid_t& process, const char* program, const CStrings& arguments, const CStrings& variables) const {
        // A search of PATH mostly misses. Looking first saves a child each time, and gives the error also under an
        // emulator, where a failed exec shows only as status 127. A relative path depends on the child's folder.
        const bool is_missing = program[0] == '/' && access(program, F_OK) != 0 && errno == ENOENT;
        if (is_missing) return ENOENT;
        return posix_spawn(&process, program, &actions_, &attributes_, arguments.data(), variables.data());
    }

private:
    // CPython names the folder in every error that comes before exec. posix_spawn does not say which step failed, so
    // what can fail is tried here first.
    Status check(Context& cx, int error) const {
        if (error != 0) return raise_os_error(cx, error, folder_.unless_none());
        return ok;
    }
    Status check_call(Context& cx, int result) const { return check(cx, result < 0 ? errno : 0); }

    Result<std::vector<int>> read_kept(Context& cx, Values given) const {
        const Size report = TRY(to_int64(cx, given[place::child_report]));
        std::vector<int> kept;
        TRY(for_each(cx, given[place::kept], [&](const Ref<>& item) -> Status {
            const int descriptor = TRY(descriptor_of(cx, item));
            if (descriptor != report) kept.push_back(descriptor);
            return check_call(cx, fcntl(descriptor, F_GETFD));
        }));
        std::ranges::sort(kept);
        return kept;
    }

    Status redirect(Context& cx, Value given, int target) {
        const bool is_inherited = TRY(to_int64(cx, given)) < 0;
        if (is_inherited) return ok;
        int source = TRY(descriptor_of(cx, given));
        TRY(check_call(cx, fcntl(source, F_GETFD)));
        // The streams are set in order, so by now the child may have replaced a lower one.
        if (source < target) {
            source = fcntl(source, F_DUPFD_CLOEXEC, stream_count);
            TRY(check_call(cx, source));
            copies_[target] = source;
        }
        return check(cx, posix_spawn_file_actions_adddup2(&actions_, source, target));
    }

    Status close_all_but(Context& cx, const std::vector<int>& kept) {
        int next = stream_count;
        for (const int descriptor : kept) {
            for (; next < descriptor; ++next) TRY(check(cx, posix_spawn_file_actions_addclose(&actions_, next)));
            next = std::max(next, descriptor + 1);
        }
        const int error = posix_spawn_file_actions_addclosefrom_np(&actions_, next);
        const bool is_past_the_limit = error == EBADF;
        if (is_past_the_limit) return ok;
        return check(cx, error);
    }

    Status change_folder(Context& cx) {
        const Ref<Bytes> path = TRY(path_as_bytes(cx, folder_));
        if (path->size == 0) return check(cx, ENOENT);
        const std::string inside = std::string(path->view()) + "/.";
        TRY(check_call(cx, faccessat(AT_FDCWD, inside.c_str(), X_OK, AT_EACCESS)));
        return check(cx, posix_spawn_file_actions_addchdir_np(&actions_, path->data));
    }

    Status read_attributes(Context& cx, Values given) {
        int flags = 0;
        if (TRY(is_true(cx, given[place::restores_signals]))) {
            sigset_t restored;
            sigemptyset(&restored);
            for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&restored, number);
            posix_spawnattr_setsigdefault(&attributes_, &restored);
            flags |= POSIX_SPAWN_SETSIGDEF;
        }
        if (TRY(is_true(cx, given[place::new_session]))) flags |= POSIX_SPAWN_SETSID;
        const Size group = TRY(to_int64(cx, given[place::process_group]));
        if (!std::in_range<pid_t>(group)) return raise<OverflowError>(cx, "process_group is out of range");
        if (group >= 0) {
            posix_spawnattr_setpgroup(&attributes_, static_cast<pid_t>(group));
            flags |= POSIX_SPAWN_SETPGROUP;
        }
        return check(cx, posix_spawnattr_setflags(&attributes_, static_cast<short>(flags)));
    }

    posix_spawn_file_actions_t actions_{};
    posix_spawnattr_t attributes_{};
    std::array<int, stream_count> copies_{-1, -1, -1};
    Value folder_;
};

Status refuse_what_needs_fork(Context& cx, Values given) {
    for (const int index : {place::group, place::extra_groups, place::user, place::before_exec}) {
        if (given[index].is_none()) continue;
        return raise<NotImplementedError>(
            cx, "preexec_fn, user, group and extra_groups need fork, which Skerry does not have");
    }
    const Size umask = TRY(to_int64(cx, given[place::umask]));
    if (umask >= 0) return raise<NotImplementedError>(cx, "umask needs fork, which Skerry does not have");
    return ok;
}

// The program as the caller named it, for an error. `programs` is that name, or else that name in each folder of PATH.
New<> name_of_program(Context& cx, Value given_arguments, const CStrings& arguments, const CStrings& programs) {
    if (programs.size() == 0) return none;
    const std::string_view path = programs[0];
    const std::string_view last_part = path.substr(path.rfind('/') + 1);
    const bool is_first_argument = arguments.size() > 0 && (arguments[0] == path || arguments[0] == last_part);
    if (is_first_argument) return get_item(cx, given_arguments, Value::small(0));
    return decode_file_name(cx, programs.size() > 1 ? last_part : path);
}

// A failure is raised here, so the pipe that `subprocess` has made for the child to report it on stays silent.
Result<int> start_process(Context& cx, Values given) {
    if (given.size() != place::count)
        return raise<TypeError>(cx, "fork_exec expected {} arguments, got {}", int{place::count}, given.size());
    TRY(refuse_what_needs_fork(cx, given));
    CStrings arguments;
    CStrings programs;
    CStrings variables;
    TRY(arguments.fill(cx, given[place::arguments]));
    TRY(programs.fill(cx, given[place::programs]));
    const Value environment = given[place::environment];
    if (environment.is_none()) {
        TRY(variables.fill_from_environment(cx));
    } else {
        TRY(variables.fill(cx, environment));
    }
    ChildSetup setup;
    TRY(setup.read(cx, given));

    // The error is the first that says more than "not here", or else the last.
    int error = ENOENT;
    for (Size index = 0; index < programs.size(); ++index) {
        pid_t process = 0;
        const int outcome = setup.spawn(process, programs.data()[index], arguments, variables);
        if (outcome == 0) return process;
        if (error == ENOENT || error == ENOTDIR) error = outcome;
    }
    const Ref<> name = TRY(name_of_program(cx, given[place::arguments], arguments, programs));
    return raise_os_error(cx, error, name);
}

void define_module(ModuleBuilder& module) { module.function("fork_exec(*args)", start_process); }

const BuiltinModule subprocess_module{"_posixsubprocess", define_module};

}  // namespace
}  // namespace skerry::py
