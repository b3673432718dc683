// The variables of `sys`: the facts that all interpreters share, and what each takes from its configuration.
#include <unistd.h>

#include <algorithm>
#include <cfloat>
#include <climits>

#include "eval/object/binding/publication.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/vm/loading/environment.hpp"
#include "eval/vm/loading/search.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

// A named tuple that only `sys` makes. Using `of` is what defines its type.
template <NameLiteral name, NameLiteral fields>
struct Record {
    static inline const BuiltinType<Record, StructSequence> definition{
        name.text, type_for<Tuple>,
        [](TypeBuilder& type) { define_struct_sequence(type, fields.text, {}, Constructible::no); }};
    static New<> of(Context& cx, auto&&... values) {
        static_cast<void>(&definition);
        return pack_struct_sequence<Record>(cx, values...);
    }
};
using Version = Record<"sys.version_info", "major minor micro releaselevel serial">;
using FlagsRecord =
    Record<"sys.flags",
           "debug inspect interactive optimize dont_write_bytecode no_user_site no_site ignore_environment "
           "verbose bytes_warning quiet "
           "hash_randomization isolated dev_mode utf8_mode warn_default_encoding safe_path int_max_str_digits">;
using FloatFacts =
    Record<"sys.float_info", "max max_exp max_10_exp min min_exp min_10_exp dig mant_dig epsilon radix rounds">;
using IntFacts =
    Record<"sys.int_info", "bits_per_digit sizeof_digit default_max_str_digits str_digits_check_threshold">;
using HashFacts = Record<"sys.hash_info", "width modulus inf nan imag algorithm hash_bits seed_bits cutoff">;
using ThreadFacts = Record<"sys.thread_info", "name lock version">;

struct Release {
    [[nodiscard]] New<> as_record(Context& cx) const { return Version::of(cx, major, minor, micro, "final", 0); }
    // A byte for each number, and then one for the level and the serial.
    [[nodiscard]] int as_hex() const {
        constexpr int final_level = 0xf0;
        int packed = 0;
        for (const int byte : {major, minor, micro, final_level}) packed = packed << CHAR_BIT | byte;
        return packed;
    }

    int major;
    int minor;
    int micro;
};
constexpr Release language_release{3, 11, 2};
constexpr Release own_release{0, 1, 0};
constexpr int api_version = 1013;

Status set_variable(Context& cx, Module& module, Str& name, New<> made) {
    const Ref<> value = TRY(made);
    return module.dict().set(cx, name, value);
}

New<List> list_of_names(Context& cx, const std::vector<std::string>& texts) {
    Ref<List> list = TRY(make<List>(cx));
    for (const std::string& text : texts) {
        const Ref<Str> name = TRY(decode_file_name(cx, text));
        TRY(list->append(cx, name));
    }
    return list;
}

// Most of the flags are ints to Python, and a few are bools.
New<> describe_flags(Context& cx, const Flags& flags) {
    const int warns_of_encoding =
        std::ranges::count(configuration_of(cx).x_options, "warn_default_encoding") > 0 ? 1 : 0;
    return FlagsRecord::of(cx, /*debug*/ 0, int{flags.inspect}, /*interactive*/ int{flags.inspect}, flags.optimize,
                           /*dont_write_bytecode*/ 1, int{flags.no_user_site}, int{flags.no_site},
                           int{flags.ignore_environment}, /*verbose*/ 0, flags.bytes_warning, int{flags.quiet},
                           /*hash_randomization*/ 1, int{flags.isolated}, flags.dev_mode, /*utf8_mode*/ 1,
                           warns_of_encoding, flags.safe_path, flags.max_str_digits);
}

// From `-X name` or `-X name=value`.
New<Dict> describe_options(Context& cx, const Configuration& configuration) {
    Ref<Dict> options = TRY(make<Dict>(cx));
    for (const std::string_view option : configuration.x_options) {
        const std::size_t sign = option.find('=');
        const Ref<Str> name = TRY(decode_file_name(cx, option.substr(0, sign)));
        Ref<> value = true_value;
        if (sign != std::string_view::npos) value = TRY(decode_file_name(cx, option.substr(sign + 1)));
        TRY(options->set(cx, name, value));
    }
    return options;
}

New<> describe_implementation(Context& cx) {
    Ref<> implementation = TRY(make_namespace(cx));
    const Ref<> version = TRY(own_release.as_record(cx));
    TRY(set_attribute(cx, implementation, "name"_name, "skerry"_name));
    const Ref<Str> tag = TRY(make_str(cx, cache_tag));
    TRY(set_attribute(cx, implementation, "cache_tag"_name, tag));
    TRY(set_attribute(cx, implementation, "version"_name, version));
    TRY(set_attribute(cx, implementation, "hexversion"_name, Value::small(own_release.as_hex())));
    return implementation;
}

Status set_locations(Context& cx, Module& module, const Configuration& configuration) {
    const std::string_view library = configuration.standard_library;
    const std::string_view prefix = library.substr(0, library.rfind("/lib/"));
    TRY(set_variable(cx, module, "_stdlib_dir"_name, decode_file_name(cx, library)));
    for (Str* name : {&"executable"_name, &"_base_executable"_name})
        TRY(set_variable(cx, module, *name, decode_file_name(cx, configuration.executable)));
    for (Str* name : {&"prefix"_name, &"exec_prefix"_name, &"base_prefix"_name, &"base_exec_prefix"_name})
        TRY(set_variable(cx, module, *name, decode_file_name(cx, prefix)));
    return ok;
}

Status set_virtual_locations(Context& cx, Module& module, const SiteLayout& layout) {
    TRY(set_variable(cx, module, "_base_executable"_name, decode_file_name(cx, layout.base_executable)));
    if (layout.virtual_prefix.empty()) return ok;
    for (Str* name : {&"prefix"_name, &"exec_prefix"_name})
        TRY(set_variable(cx, module, *name, decode_file_name(cx, layout.virtual_prefix)));
    return set_variable(cx, module, "_home"_name, decode_file_name(cx, layout.home));
}

Status set_stream(Context& cx, Module& module, int descriptor, Str& name, Str& name_of_original) {
    const Ref<> stream = TRY(open_standard_stream(cx, descriptor));
    TRY(module.dict().set(cx, name, stream));
    return module.dict().set(cx, name_of_original, stream);
}

Status initialize(Context& cx, Module& module) {
    const Configuration& configuration = configuration_of(cx);
    const auto set = [&](Str& name, New<> made) { return set_variable(cx, module, name, std::move(made)); };
    TRY(set("modules"_name, cx.interpreter.modules));
    TRY(set("argv"_name, list_of_names(cx, configuration.argv)));
    TRY(set("orig_argv"_name, list_of_names(cx, configuration.original_argv)));
    TRY(set("path"_name, list_of_names(cx, configuration.path)));
    TRY(set("warnoptions"_name, list_of_names(cx, configuration.warn_options)));
    TRY(set("flags"_name, describe_flags(cx, configuration.flags)));
    TRY(set("builtin_module_names"_name, tuple_from(cx, builtin_module_names())));
    TRY(set_locations(cx, module, configuration));
    if (const Environment* environment = environment_of(cx))
        TRY(set_virtual_locations(cx, module, environment->layout));
    TRY(set("_xoptions"_name, describe_options(cx, configuration)));
    TRY(set("implementation"_name, describe_implementation(cx)));
    TRY(set_stream(cx, module, STDIN_FILENO, "stdin"_name, "__stdin__"_name));
    TRY(set_stream(cx, module, STDOUT_FILENO, "stdout"_name, "__stdout__"_name));
    return set_stream(cx, module, STDERR_FILENO, "stderr"_name, "__stderr__"_name);
}

// Those below which site packages were looked for. None if they were not, or if `site` could not look again.
std::vector<std::string> site_prefixes(Context& cx) {
    const Environment* environment = environment_of(cx);
    if (environment == nullptr || is_sandboxed(cx)) return {};
    return environment->layout.prefixes;
}

// The import system's lists appear when they are first asked for, which attaches importlib.
New<> find_lazily(Context& cx, Str& name) {
    if (name.equals("meta_path") || name.equals("path_hooks") || name.equals("path_importer_cache"))
        TRY(import_module(cx, "importlib"));
    if (name.equals("stdlib_module_names")) return import_attribute(cx, "_skerry.module_names", "NAMES");
    if (name.equals("_site_prefixes")) return list_of_names(cx, site_prefixes(cx));
    if (name.equals("__interactivehook__") && !site_prefixes(cx).empty()) TRY(import_module(cx, "site"));
    Ref<> value = TRY(find_sys_attribute(cx, name));
    if (value.empty()) return raise<AttributeError>(cx, "module 'sys' has no attribute '{}'", name);
    return value;
}

New<> describe_floats(Context& cx) {
    constexpr int rounds_to_nearest = 1;
    return FloatFacts::of(cx, DBL_MAX, DBL_MAX_EXP, DBL_MAX_10_EXP, DBL_MIN, DBL_MIN_EXP, DBL_MIN_10_EXP, DBL_DIG,
                          DBL_MANT_DIG, DBL_EPSILON, FLT_RADIX, rounds_to_nearest);
}

New<> describe_hashes(Context& cx) {
    constexpr int hash_bits = 64;
    constexpr int seed_bits = 128;
    constexpr int of_infinity = 314159;
    constexpr int imaginary_factor = 1000003;
    return HashFacts::of(cx, /*width*/ hash_bits, hash_modulus, of_infinity, /*nan*/ 0, imaginary_factor, "fold",
                         hash_bits, seed_bits, /*cutoff*/ 0);
}

void define_variables(ModuleBuilder& module) {
    Context& cx = module.cx;
    module.on_import(initialize);
    module.function("__getattr__(name, /)", find_lazily);
    module.constant("version", "3.11.2 (main, Jan 01 2026, 00:00:00) [Skerry 0.1.0]");
    module.add("version_info", language_release.as_record(cx));
    module.constant("hexversion", language_release.as_hex());
    module.constant("api_version", api_version);
    module.constant("platform", "linux");
    module.constant("platlibdir", "lib");
    module.constant("abiflags", "");
    module.constant("_framework", "");
    module.constant("_home", none);
    module.add("_git", pack(cx, "Skerry", "", ""));
    module.constant("copyright", "The authors of Skerry. Its standard library is the Python Software Foundation's.");
    module.constant("byteorder", "little");
    module.constant("maxsize", INT64_MAX);
    module.constant("maxunicode", static_cast<int>(unicode::largest));
    module.constant("float_repr_style", "short");
    module.constant("dont_write_bytecode", true);
    module.constant("pycache_prefix", none);
    module.add("float_info", describe_floats(cx));
    module.add("int_info", IntFacts::of(cx, limb_bits, sizeof(Limb), IntDigitLimit::standard, IntDigitLimit::lowest));
    module.add("hash_info", describe_hashes(cx));
    char thread_library[32] = {};
    confstr(_CS_GNU_LIBPTHREAD_VERSION, thread_library, sizeof thread_library);
    module.add("thread_info", ThreadFacts::of(cx, "pthread", none, +thread_library));
}

const BuiltinModule variables{"sys", define_variables};

}  // namespace
}  // namespace skerry::py
