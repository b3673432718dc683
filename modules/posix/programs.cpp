// Running another program: in a child, for `_posixsubprocess`, or in place of this one, for `os.exec*`.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "interp/environment.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr int stream_count = 3;

// A null-terminated array of C strings.
class Strings {
public:
    Status fill(Context& cx, Value items) {
        TRY(for_each(cx, items, [&](const Ref<>& item) -> Status {
            TRY(owners_.push(cx, TRY(path_as_bytes(cx, item))));
            return pointers_.push(cx, owners_.back()->data);
        }));
        return pointers_.push(cx, nullptr);
    }
    Status fill_from_environment(Context& cx) {
        const std::vector<char*> entries = interp::environment_now();
        return pointers_.append(cx, entries.data(), std::ssize(entries));
    }
    [[nodiscard]] char** data() const { return pointers_.data(); }
    [[nodiscard]] Size size() const { return pointers_.size() - 1; }
    std::string_view operator[](Size index) const { return pointers_[index]; }

private:
    Vector<char*> pointers_;
    Vector<Ref<Bytes>> owners_;
};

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
        if (TRY(is_true(cx, given[place::closes_others]))) TRY(close_all_but(cx, kept));
        if (!folder_.is_none()) TRY(change_folder(cx));
        return read_attributes(cx, given);
    }

    // Gives an errno, or zero.
    int spawn(pid_t& process, const char* program, const Strings& arguments, const Strings& variables) const {
        return posix_spawn(&process, program, &actions_, &attributes_, arguments.data(), variables.data());
    }

private:
    // CPython names the folder in every error that comes before exec. posix_spawn does not say which step failed, so
    // what can fail is tried here first.
    Status check(Context& cx, int error) const {
        return error == 0 ? ok : raise_os_error(cx, error, folder_.unless_none());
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
        if (TRY(to_int64(cx, given)) < 0) return ok;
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
        return is_past_the_limit ? ok : check(cx, error);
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
        if (!given[index].is_none())
            return raise<NotImplementedError>(
                cx, "preexec_fn, user, group and extra_groups need fork, which Skerry does not have");
    }
    if (TRY(to_int64(cx, given[place::umask])) >= 0)
        return raise<NotImplementedError>(cx, "umask needs fork, which Skerry does not have");
    return ok;
}

// The program as the caller named it, for an error. `programs` is that name, or else that name in each folder of PATH.
New<> name_of_program(Context& cx, Value given_arguments, const Strings& arguments, const Strings& programs) {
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
    Strings arguments;
    Strings programs;
    Strings variables;
    TRY(arguments.fill(cx, given[place::arguments]));
    TRY(programs.fill(cx, given[place::programs]));
    const Value environment = given[place::environment];
    TRY(environment.is_none() ? variables.fill_from_environment(cx) : variables.fill(cx, environment));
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

// `subject` starts the messages.
Status read_arguments(Context& cx, Strings& arguments, Value given, const char* subject) {
    if (!is<List>(given) && !is<Tuple>(given)) return raise<TypeError>(cx, "{} must be a tuple or list", subject);
    TRY(arguments.fill(cx, given));
    if (arguments.size() == 0) return raise<ValueError>(cx, "{} must not be empty", subject);
    if (arguments[0].empty()) return raise<ValueError>(cx, "{} first element cannot be empty", subject);
    return ok;
}

Status read_variables(Context& cx, Strings& variables, Value mapping) {
    if (TRY(find_special(cx, mapping, "__getitem__"_name)).empty())
        return raise<TypeError>(cx, "execve: environment must be a mapping object");
    const Ref<Tuple> names = TRY(to_tuple(cx, TRY(call_method(cx, mapping, "keys"_name))));
    const Ref<Tuple> values = TRY(to_tuple(cx, TRY(call_method(cx, mapping, "values"_name))));
    if (values->size < names->size) return raise<IndexError>(cx, "the environment has fewer values than keys");
    const Ref<List> entries = TRY(make<List>(cx));
    for (Size index = 0; index < names->size; ++index) {
        const Ref<Bytes> name = TRY(path_as_bytes(cx, (*names)[index]));
        const Ref<Bytes> value = TRY(path_as_bytes(cx, (*values)[index]));
        // CPython lets a name start with "=".
        if (name->size == 0 || name->view().find('=', 1) != std::string_view::npos)
            return raise<ValueError>(cx, "illegal environment variable name");
        const std::string entry = std::string(name->view()).append("=").append(value->view());
        TRY(entries->append(cx, TRY(make_bytes(cx, entry))));
    }
    return variables.fill(cx, entries);
}

Status replace_process(Context& cx, const Path& program, Value given_arguments) {
    Strings arguments;
    Strings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execv() arg 2"));
    TRY(variables.fill_from_environment(cx));
    execve(program.c_str(), arguments.data(), variables.data());
    return raise_os_error(cx, errno);
}

Status replace_process_and_environment(Context& cx, const PathOrDescriptor& program, Value given_arguments,
                                       Value environment) {
    Strings arguments;
    Strings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execve: argv"));
    TRY(read_variables(cx, variables, environment));
    if (program.descriptor >= 0) {
        fexecve(program.descriptor, arguments.data(), variables.data());
    } else {
        execve(program.c_str(), arguments.data(), variables.data());
    }
    return raise_os_error(cx, errno, program.given);
}

void define_exec(ModuleBuilder& module) {
    module.function("execv(path, argv, /)", replace_process);
    module.function("execve(path, argv, env)", replace_process_and_environment);
}

void define_subprocess(ModuleBuilder& module) { module.function("fork_exec(*args)", start_process); }

const BuiltinModule posix_module{"posix", define_exec};
const BuiltinModule subprocess_module{"_posixsubprocess", define_subprocess};

}  // namespace
}  // namespace skerry::py
