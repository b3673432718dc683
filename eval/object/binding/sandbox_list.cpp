// Every native function, constructor and method that is not listed here raises PermissionError in a sandbox. So a new
// module is closed until someone opens it, and so is a new member of a module that is partly open. Closed modules can
// still be imported, and their constants read, because much of the library imports them without calling them.
//
// Open only what cannot reach files, descriptors, sockets, processes, signals, the environment, or other threads and
// interpreters. Slots and properties are not checked, since they need an instance, and a closed type gives none.
#include "eval/object/binding/sandbox_list.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "eval/object/binding/word_list.hpp"

namespace skerry::py {
namespace {

// Modules that only compute. A type is listed under the module in its dotted name, which is why `re` is here.
constexpr std::string_view open_modules[] = {"Token",
                                             "_abc",
                                             "_ast",
                                             "_asyncio",
                                             "_bisect",
                                             "_blake2",
                                             "_bz2",
                                             "_codecs",
                                             "_collections",
                                             "_contextvars",
                                             "_csv",
                                             "_datetime",
                                             "_decimal",
                                             "_disassembler",
                                             "_elementtree",
                                             "_functools",
                                             "_hashlib",
                                             "_heapq",
                                             "_iconv",
                                             "_json",
                                             "_lsprof",
                                             "_lzma",
                                             "_md5",
                                             "_operator",
                                             "_pickle",
                                             "_queue",
                                             "_random",
                                             "_sha1",
                                             "_sha256",
                                             "_sha3",
                                             "_sha512",
                                             "_sre",
                                             "_stat",
                                             "_string",
                                             "_struct",
                                             "_symtable",
                                             "_warnings",
                                             "_weakref",
                                             "_zoneinfo",
                                             "array",
                                             "ast",
                                             "atexit",
                                             "binascii",
                                             "builtins",
                                             "cmath",
                                             "collections",
                                             "datetime",
                                             "decimal",
                                             "functools",
                                             "gc",
                                             "itertools",
                                             "marshal",
                                             "math",
                                             "operator",
                                             "pickle",
                                             "pyexpat",
                                             "re",
                                             "types",
                                             "unicodedata",
                                             "weakref",
                                             "xml.etree.ElementTree",
                                             "zlib",
                                             "zoneinfo"};
static_assert(std::ranges::is_sorted(open_modules));

struct PartlyOpen {
    std::string_view module;
    std::string_view members;
};

constexpr PartlyOpen partly_open_modules[] = {
    // Those that look at files keep to the host's search path: see may_read_source.
    {"_imp",
     "acquire_lock release_lock lock_held is_builtin create_builtin exec_builtin is_frozen find_frozen init_frozen "
     "get_frozen_object is_frozen_package extension_suffixes _frozen_module_names _override_frozen_modules_for_tests "
     "_fix_co_filename _call_as_importer _adapt _find_in_host _locate _modules_in _read_source _code_of_file "
     "_is_library_file _install_inherited_hooks _is_sandboxed _bytecode_version source_hash"},
    // Streams in memory, and the layers above a raw stream. `open` needs FileIO, which is closed.
    {"_io",
     "_IOBase _RawIOBase _BufferedIOBase _TextIOBase BufferedReader BufferedWriter BufferedRandom BufferedRWPair "
     "BytesIO StringIO TextIOWrapper IncrementalNewlineDecoder _SharedWriter text_encoding open"},
    // Each interpreter has a locale of its own.
    {"_locale", "setlocale localeconv getencoding nl_langinfo strxfrm strcoll"},
    {"_signal", "getsignal default_int_handler strsignal valid_signals"},
    {"_socket",
     "htons htonl ntohs ntohl inet_aton inet_ntoa inet_pton inet_ntop CMSG_LEN CMSG_SPACE getdefaulttimeout "
     "setdefaulttimeout"},
    // Tables that `ssl` reads as it is imported. asyncio and http.client import it whether or not they will need it.
    {"_ssl", "txt2obj nid2obj"},
    // `_start_with_notice` refuses for itself, in words that make sense to a user of `threading`.
    {"_thread",
     "lock RLock _local allocate_lock exit get_ident get_native_id stack_size _count _set_sentinel _main_ident "
     "_is_task _task_name _pass_through _answer_cancel _call_uncancelled _start_with_notice _pinned_native_id "
     "_excepthook _ExceptHookArgs"},
    {"csp",
     "__getattr__ __dir__ Channel Group Handle _Closed select after go stats freeze thaw FrozenMapping FrozenSequence "
     "FrozenSet _Arrivals _FrozenIterator frozen_keys frozen_values frozen_items"},
    {"grp", "struct_group"},
    {"os", "stat_result statvfs_result terminal_size"},
    {"posix",
     "fspath strerror urandom getrandom getpid getppid getuid geteuid getgid getegid uname times cpu_count sysconf "
     "confstr sched_getaffinity sched_yield major minor makedev WCOREDUMP WIFEXITED WIFSIGNALED WIFSTOPPED "
     "WIFCONTINUED WEXITSTATUS WTERMSIG WSTOPSIG waitstatus_to_exitcode uname_result times_result waitid_result"},
    {"pwd", "struct_passwd"},
    {"resource", "getpagesize struct_rusage"},
    // These see only the calling interpreter.
    {"sys",
     "__getattr__ displayhook breakpointhook excepthook unraisablehook exit exception exc_info _getframe "
     "_current_frames _current_exceptions get_coroutine_origin_tracking_depth set_coroutine_origin_tracking_depth "
     "getrecursionlimit setrecursionlimit getswitchinterval setswitchinterval get_int_max_str_digits "
     "set_int_max_str_digits intern getrefcount getsizeof getdefaultencoding getfilesystemencoding "
     "getfilesystemencodeerrors is_finalizing audit addaudithook settrace setprofile gettrace getprofile "
     "call_tracing set_asyncgen_hooks get_asyncgen_hooks flags float_info int_info hash_info thread_info version_info"},
    // `tzset` reads the environment, which a sandbox cannot change.
    {"time",
     "struct_time time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time process_time_ns "
     "thread_time thread_time_ns clock_gettime clock_gettime_ns clock_getres get_clock_info sleep gmtime localtime "
     "mktime strftime strptime asctime ctime tzset"},
};

// Start-up asks about every native function, so the two lists become one sorted table as they are compiled.
struct Opening {
    // Lengths come first, since they tell most names apart at no cost.
    [[nodiscard]] constexpr auto key() const { return std::tuple(module.size(), member.size(), module, member); }
    constexpr bool operator<(const Opening& other) const { return key() < other.key(); }

    std::string_view module;
    std::string_view member;  // empty for all
};

template <class Action>
constexpr void for_each_opening(Action action) {
    for (const std::string_view module : open_modules) action(Opening{module, {}});
    for (auto [module, members] : partly_open_modules) {
        while (!members.empty()) action(Opening{module, take_word(members)});
    }
}

constexpr std::size_t opening_count = [] {
    std::size_t count = 0;
    for_each_opening([&](Opening) { ++count; });
    return count;
}();

constexpr auto openings = [] {
    std::array<Opening, opening_count> table;
    std::size_t filled = 0;
    for_each_opening([&](Opening opening) { table[filled++] = opening; });
    std::sort(table.begin(), table.end());
    return table;
}();

constexpr bool is_listed(Opening wanted) { return std::binary_search(openings.begin(), openings.end(), wanted); }

// A doubled space in a list would open the whole module.
static_assert(std::ranges::none_of(partly_open_modules, [](PartlyOpen each) { return is_listed({each.module, {}}); }));

}  // namespace

bool is_open_in_sandbox(std::string_view module, std::string_view member) {
    return is_listed({module, {}}) || is_listed({module, member});
}

}  // namespace skerry::py
