// `posix`: running another program, in place of this one or in a child.
#include <spawn.h>
#include <unistd.h>

#include <string>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/posix/scheduling.hpp"
#include "modules/support/child_process.hpp"
#include "modules/support/integers.hpp"
#include "modules/support/paths.hpp"
#include "modules/system/signal_sets.hpp"

namespace skerry::py {
namespace {

// `subject` starts the messages.
Status read_arguments(Context& cx, CStrings& arguments, Value given, const char* subject) {
    if (!is<List>(given) && !is<Tuple>(given)) return raise<TypeError>(cx, "{} must be a tuple or list", subject);
    TRY(arguments.fill(cx, given));
    if (arguments.size() == 0) return raise<ValueError>(cx, "{} must not be empty", subject);
    if (arguments[0].empty()) return raise<ValueError>(cx, "{} first element cannot be empty", subject);
    return ok;
}

New<Tuple> items_from(Context& cx, Value mapping, Str& method) {
    const Ref<> view = TRY(call_method(cx, mapping, method));
    return to_tuple(cx, view);
}

Status read_variables(Context& cx, CStrings& variables, Value mapping) {
    const bool is_mapping = !TRY(find_special(cx, mapping, "__getitem__"_name)).empty();
    if (!is_mapping) return raise<TypeError>(cx, "execve: environment must be a mapping object");
    const Ref<Tuple> names = TRY(items_from(cx, mapping, "keys"_name));
    const Ref<Tuple> values = TRY(items_from(cx, mapping, "values"_name));
    if (values->size < names->size) return raise<IndexError>(cx, "the environment has fewer values than keys");
    const Ref<List> entries = TRY(make<List>(cx));
    for (Size index = 0; index < names->size; ++index) {
        const Ref<Bytes> name = TRY(path_as_bytes(cx, (*names)[index]));
        const Ref<Bytes> value = TRY(path_as_bytes(cx, (*values)[index]));
        // CPython lets a name start with "=".
        if (name->size == 0 || name->view().find('=', 1) != std::string_view::npos)
            return raise<ValueError>(cx, "illegal environment variable name");
        const std::string text = std::string(name->view()).append("=").append(value->view());
        const Ref<Bytes> entry = TRY(make_bytes(cx, text));
        TRY(entries->append(cx, entry));
    }
    return variables.fill(cx, entries);
}

Status replace_process(Context& cx, const Path& program, Value given_arguments) {
    CStrings arguments;
    CStrings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execv() arg 2"));
    TRY(variables.fill_from_environment(cx));
    execve(program.c_str(), arguments.data(), variables.data());
    return raise_os_error(cx, errno);
}

Status replace_process_and_environment(Context& cx, const PathOrDescriptor& program, Value given_arguments,
                                       Value environment) {
    CStrings arguments;
    CStrings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "execve: argv"));
    TRY(read_variables(cx, variables, environment));
    if (program.is_descriptor()) {
        fexecve(program.descriptor, arguments.data(), variables.data());
    } else {
        execve(program.c_str(), arguments.data(), variables.data());
    }
    return raise_os_error(cx, errno, program.given);
}

// posix_spawn.

enum : std::uint8_t { POSIX_SPAWN_OPEN, POSIX_SPAWN_CLOSE, POSIX_SPAWN_DUP2 };

// What the C library does in the child before its program starts.
class SpawnSetup {
public:
    SpawnSetup() {
        posix_spawn_file_actions_init(&actions);
        posix_spawnattr_init(&attributes);
    }
    SpawnSetup(const SpawnSetup&) = delete;
    SpawnSetup& operator=(const SpawnSetup&) = delete;
    ~SpawnSetup() {
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
    }

    Status add_actions(Context& cx, Value given) {
        if (given.is_none()) return ok;
        if (!is_iterable(given)) return raise<TypeError>(cx, "file_actions must be a sequence or None");
        return for_each(cx, given, [&](const Ref<>& item) -> Status {
            const Tuple* action = cast<Tuple>(item);
            if (action == nullptr || action->size == 0)
                return raise<TypeError>(cx, "Each file_actions element must be a non-empty tuple");
            const int error = TRY(add_action(cx, *action));
            if (error != 0) return raise_os_error(cx, error);
            return ok;
        });
    }

    // `set` is the function that stores the signals, and `flag` has them used.
    Status set_signals(Context& cx, Value numbers, int (*set)(posix_spawnattr_t*, const sigset_t*), int flag) {
        if (numbers.empty()) return ok;
        const sigset_t signals = TRY(to_signal_set(cx, numbers));
        set(&attributes, &signals);
        add_flag(flag);
        return ok;
    }

    Status set_group(Context& cx, Value group) {
        if (group.empty()) return ok;
        const auto number = TRY(to_integer<pid_t>(cx, group));
        posix_spawnattr_setpgroup(&attributes, number);
        add_flag(POSIX_SPAWN_SETPGROUP);
        return ok;
    }

    Status set_scheduler(Context& cx, Value given) {
        if (given.empty()) return ok;
        const Tuple* pair = cast<Tuple>(given);
        if (pair == nullptr || pair->size != 2) return raise<TypeError>(cx, "A scheduler tuple must have two elements");
        const sched_param settings = TRY(to_policy_settings(cx, (*pair)[1]));
        posix_spawnattr_setschedparam(&attributes, &settings);
        add_flag(POSIX_SPAWN_SETSCHEDPARAM);
        if ((*pair)[0].is_none()) return ok;
        const int policy = TRY(to_integer<int>(cx, (*pair)[0]));
        const int error = posix_spawnattr_setschedpolicy(&attributes, policy);
        if (error != 0) return raise_os_error(cx, error);
        add_flag(POSIX_SPAWN_SETSCHEDULER);
        return ok;
    }

    void add_flag(int flag) {
        flags_ |= flag;
        posix_spawnattr_setflags(&attributes, static_cast<short>(flags_));
    }

    posix_spawn_file_actions_t actions{};
    posix_spawnattr_t attributes{};

private:
    // Gives an errno, or zero.
    Result<int> add_action(Context& cx, const Tuple& action) {
        constexpr Size sizes[] = {5, 2, 3};  // of the tuple for each kind
        const int kind = TRY(to_integer<int>(cx, action[0]));
        if (kind < 0 || kind >= std::ssize(sizes)) return raise<TypeError>(cx, "Unknown file_actions identifier");
        if (action.size != sizes[kind])
            return raise<TypeError>(cx, "This file_action tuple must have {} elements", sizes[kind]);
        const int descriptor = TRY(to_integer<int>(cx, action[1]));
        if (kind == POSIX_SPAWN_CLOSE) return posix_spawn_file_actions_addclose(&actions, descriptor);
        if (kind == POSIX_SPAWN_DUP2) {
            const int copy = TRY(to_integer<int>(cx, action[2]));
            return posix_spawn_file_actions_adddup2(&actions, descriptor, copy);
        }
        const Ref<Bytes> path = TRY(path_as_bytes(cx, action[2]));
        const int flags = TRY(to_integer<int>(cx, action[3]));
        const int mode = TRY(to_integer<int>(cx, action[4]));
        return posix_spawn_file_actions_addopen(&actions, descriptor, path->data, flags, mode);
    }

    int flags_ = 0;
};

// `spawn` is posix_spawn or posix_spawnp. An action may open a named pipe, and wait there, so it runs aside.
template <auto spawn>
Result<int> spawn_with_setup(Context& cx, const Path& program, Value given_arguments, Value environment, Value actions,
                             Value group, int resets_ids, int starts_session, Value blocked, Value restored,
                             Value scheduler) {
    CStrings arguments;
    CStrings variables;
    TRY(read_arguments(cx, arguments, given_arguments, "posix_spawn: argv"));
    TRY(read_variables(cx, variables, environment));
    SpawnSetup setup;
    TRY(setup.add_actions(cx, actions));
    TRY(setup.set_group(cx, group));
    TRY(setup.set_signals(cx, blocked, posix_spawnattr_setsigmask, POSIX_SPAWN_SETSIGMASK));
    TRY(setup.set_signals(cx, restored, posix_spawnattr_setsigdefault, POSIX_SPAWN_SETSIGDEF));
    TRY(setup.set_scheduler(cx, scheduler));
    if (resets_ids != 0) setup.add_flag(POSIX_SPAWN_RESETIDS);
    if (starts_session != 0) setup.add_flag(POSIX_SPAWN_SETSID);
    pid_t child = 0;
    int error = 0;
    run_aside(cx, [&] {
        error = spawn(&child, program.c_str(), &setup.actions, &setup.attributes, arguments.data(), variables.data());
    });
    if (error != 0) return raise_os_error(cx, error, program.given);
    return child;
}

// The `spawnv` family, which `os` would build on fork. It builds the `spawnl` family on these.

enum : std::uint8_t { P_WAIT, P_NOWAIT, P_NOWAITO = P_NOWAIT };

// The program, in each folder of the PATH that the child will have.
New<List> places_to_try(Context& cx, const Path& program, Value environment, bool searches) {
    Ref<List> places = TRY(make<List>(cx));
    if (!searches || program.bytes->view().find('/') != std::string_view::npos) {
        TRY(places->append(cx, program.bytes));
        return places;
    }
    const Ref<> list_folders = TRY(import_attribute(cx, "os", "get_exec_path"));
    const Ref<> folders = TRY(call(cx, list_folders, environment.or_none()));
    TRY(for_each(cx, folders, [&](const Ref<>& item) -> Status {
        std::string path(TRY(path_as_bytes(cx, item))->view());
        if (!path.empty()) path += '/';
        const Ref<Bytes> place = TRY(make_bytes(cx, path.append(program.c_str())));
        return places->append(cx, place);
    }));
    return places;
}

// `environment` is empty for this process's own.
template <bool searches>
New<> spawn_with_environment(Context& cx, int mode, const Path& program, Value arguments, Value environment) {
    ChildPlan plan;
    TRY(read_arguments(cx, plan.arguments, arguments, "argv"));
    const Ref<List> places = TRY(places_to_try(cx, program, environment, searches));
    TRY(plan.programs.fill(cx, places));
    TRY(environment.empty() ? plan.variables.fill_from_environment(cx)
                            : read_variables(cx, plan.variables, environment));
    const Value child = Value::small(TRY(start_child_process(cx, plan)));
    if (mode == P_NOWAIT) return child;
    const Ref<> module = TRY(import_module(cx, "posix"));
    const Ref<> ended = TRY(call_method(cx, module, "waitpid"_name, child, Value::small(0)));
    const Ref<> status = TRY(get_item(cx, ended, Value::small(1)));
    return call_method(cx, module, "waitstatus_to_exitcode"_name, status);
}

template <bool searches>
New<> spawn_plainly(Context& cx, int mode, const Path& program, Value arguments) {
    return spawn_with_environment<searches>(cx, mode, program, arguments, {});
}

#define SPAWN_PARAMETERS                                                                                       \
    "(path, argv, env, /, *, file_actions=(), setpgroup=<absent>, resetids=0, setsid=0, setsigmask=<absent>, " \
    "setsigdef=<absent>, scheduler=<absent>)"

void define_exec(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, POSIX_SPAWN_OPEN, POSIX_SPAWN_CLOSE, POSIX_SPAWN_DUP2, P_WAIT, P_NOWAIT, P_NOWAITO);
    module.function("posix_spawn" SPAWN_PARAMETERS, spawn_with_setup<posix_spawn>);
    module.function("posix_spawnp" SPAWN_PARAMETERS, spawn_with_setup<posix_spawnp>);
    module.function("spawnv(mode, file, args)", spawn_plainly<false>);
    module.function("spawnvp(mode, file, args)", spawn_plainly<true>);
    module.function("spawnve(mode, file, args, env)", spawn_with_environment<false>);
    module.function("spawnvpe(mode, file, args, env)", spawn_with_environment<true>);
    module.function("execv(path, argv, /)", replace_process);
    module.function("execve(path, argv, env)", replace_process_and_environment);
}

const BuiltinModule posix_module{"posix", define_exec};

}  // namespace
}  // namespace skerry::py
