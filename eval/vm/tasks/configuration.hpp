// What an interpreter is started with, what it shares with the others of its Runtime, and the steps of its life that
// belong to Python: set-up, which is in configuration.cpp, and `atexit` and the last flush, which are in shutdown.cpp.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "eval/object/classes/module.hpp"
#include "eval/vm/reports/output_sink.hpp"
#include "interp/clock.hpp"

namespace skerry::py {

// The modules that have been compiled, keyed by path, content and optimization level. Any thread may use it.
class CodeCache;
std::shared_ptr<CodeCache> make_code_cache();

class Accelerator;

// Mostly sys.flags.
struct Flags {
    int optimize = 0;                 // -O
    int max_str_digits = -1;          // -X int_max_str_digits
    int bytes_warning = 0;            // -b
    bool dev_mode = false;            // -X dev
    bool inspect = false;             // -i
    bool quiet = false;               // -q
    bool isolated = false;            // -I
    bool ignore_environment = false;  // -E
    bool no_site = false;             // -S
    bool no_user_site = false;        // -s
    bool safe_path = false;           // -P
};

// Finds the modules that are in no file and are not built in.
class Importer {
public:
    virtual ~Importer() = default;
    // Gives a new module, or the source of one as bytes. Empty if it has none of that name.
    virtual New<> find(Context& cx, Str& name) const = 0;
};

// Never changed once an interpreter has it, so any number may share one. Strings are bytes, as the system gives them.
struct Configuration {
    // From the form of PYTHONIOENCODING.
    void set_io_encoding(std::string_view setting);

    std::vector<std::string> argv;
    std::vector<std::string> original_argv;
    std::vector<std::string> path;          // all of sys.path, so it ends with own_library and standard_library
    std::vector<std::string> warn_options;  // -W and PYTHONWARNINGS
    std::vector<std::string> x_options;     // -X, as "name" or "name=value"
    std::string executable;
    std::string standard_library;  // CPython's pure-Python library
    std::string own_library;       // Skerry's .py files
    std::string io_encoding;       // of the standard streams; empty for UTF-8
    std::string io_errors;         // of stdin and stdout; empty for "strict"

    Flags flags;
    interp::Duration switch_interval = 5 * interp::millisecond;

    std::shared_ptr<Accelerator> accelerator;  // the Runtime's JIT compiler; null if it is off

    // Make each once for a Runtime. None may be null.
    std::shared_ptr<CodeCache> code_cache;
    std::shared_ptr<const Importer> importer;
    std::shared_ptr<OutputSink> standard_output;
    std::shared_ptr<OutputSink> standard_error;
};

// Makes `builtins`, sys.modules and an empty `__main__`. Imports nothing: `sys` is made on first use.
Status set_up_interpreter(Context& cx);
// LookupError if there is no such codec, which the streams would find out only when it is too late to say so.
Status check_io_encoding(Context& cx);

const Configuration& configuration_of(Context& cx);
// For an interpreter that this one starts: the same, with sys.path and sys.argv as they are now.
Result<std::shared_ptr<const Configuration>> inherit_configuration(Context& cx);

// The `__main__` that set_up_interpreter made, whatever sys.modules holds now.
Module& main_module(Context& cx);
bool has_sys_module(Context& cx);
// Makes `sys` if this is its first use.
Result<Module*> sys_module(Context& cx);

// What `atexit` holds: a tuple of a function, its arguments and its keywords for each.
struct ExitFunctions {
    Vector<Ref<Tuple>> entries;
    bool finalizing = false;  // sys.is_finalizing()
};

// The end of an interpreter, in this order. None leaves an exception pending, but for a kill.
// Calls threading._shutdown(), if `threading` was imported.
void wait_for_threads(Context& cx);
// Runs what `atexit` holds, last first.
void run_exit_functions(Context& cx);
// Flushes sys.stdout and sys.stderr. False if stdout failed, which has been reported; CPython then exits with 120.
bool flush_standard_streams(Context& cx);
// Runs the finalizer of every object that is still alive, so files are closed and `__del__` is called.
// Sets sys.is_finalizing(). What finalizers print is in the sinks: the Runtime calls OutputSink::flush last of all.
void finalize_modules(Context& cx);

}  // namespace skerry::py
