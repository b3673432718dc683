// What the library's `importlib` needs from below: `_imp`. The functions with a leading underscore are for
// Skerry's adapter, and let importlib find what the import statement does.
#include <dirent.h>

#include <bit>
#include <cerrno>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/packed_code.hpp"
#include "eval/vm/loading/environment.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

// A lock that its holder may take again.
struct ImportLock {
    Status acquire(Context& cx) {
        if (owner != &cx) TRY(lock.acquire(cx));
        owner = &cx;
        ++depth;
        return ok;
    }
    Status release(Context& cx) {
        if (owner != &cx) return raise<RuntimeError>(cx, "not holding the import lock");
        --depth;
        if (depth > 0) return ok;
        owner = nullptr;
        lock.release();
        return ok;
    }

    TaskLock lock;
    const Context* owner = nullptr;
    Size depth = 0;
};

New<> find_in_host(Context& cx, Str& name) {
    const Ref<> found = TRY(configuration_of(cx).importer->find(cx, name));
    return found.or_none();
}

// In a sandbox this reads only what an import could: Python files on the host's search path.
New<Bytes> read_source(Context& cx, Str& path) {
    if (!lossless_utf8(path).ends_with(".py")) TRY(require_access(cx, "reading a file"));
    Ref<Bytes> source = TRY(read_file(cx, path));
    if (source.empty()) return raise_os_error(cx, errno, path);
    return source;
}

// Only the library's code is shared, so that a script cannot fill the cache.
New<Code> code_of_file(Context& cx, Str& path) {
    const Ref<Bytes> source = TRY(read_source(cx, path));
    if (is_library_file(cx, path)) return compile_file(cx, source->view(), path);
    return compile_source(cx, source->view(), true, path);
}

// Names no file that could not be imported.
New<List> modules_in(Context& cx, Str& folder) {
    Ref<List> names = TRY(make<List>(cx));
    const Ref<Bytes> path = TRY(encode_file_name(cx, folder));
    if (!may_read_source(cx, path->view())) return names;
    const auto close_listing = [](DIR* open) { closedir(open); };
    const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(path->data), close_listing);
    if (listing == nullptr) return names;
    while (const dirent* entry = readdir(listing.get())) {
        constexpr std::string_view suffix = ".py";
        std::string_view stem = entry->d_name;
        if (stem.ends_with(suffix)) stem.remove_suffix(suffix.size());
        if (stem.find('.') != std::string_view::npos || stem == "__init__") continue;
        const Ref<Str> name = TRY(decode_file_name(cx, stem));
        const Ref<> location = TRY(locate_module(cx, folder, *name));
        const bool is_importable = !location.as<Tuple>()[0].is_none();
        if (is_importable) TRY(names->append(cx, name));
    }
    return names;
}

New<> create_builtin(Context& cx, Value spec) {
    const Ref<> given_name = TRY(get_attribute(cx, spec, "name"_name));
    const auto name = TRY(attribute_name(cx, given_name));
    // An interpreter has only one `sys`.
    if (name->equals("sys")) return TRY(sys_module(cx));
    return instantiate_builtin_module(cx, given_name.as<Str>());
}

// For code from a .pyc file that has moved. Code within it that names another file keeps that.
Status change_code_file(Context& cx, Code& code, Str& path) {
    const Ref<Str> old_path = code.filename;
    if (old_path->equals(path)) return ok;
    Vector<Ref<Code>> pending;
    TRY(pending.push(cx, code));
    while (pending.size() > 0) {
        const Ref<Code> next = pending.pop();
        if (!next->filename->equals(*old_path)) continue;
        next->filename = path;
        // Constants that are yet to be made will take their holder's.
        if (next->constants.empty()) continue;
        for (const Value constant : next->constants->values()) {
            if (is<Code>(constant)) TRY(pending.push(cx, constant.as<Code>()));
        }
    }
    return ok;
}

// SipHash-1-3, by which a .pyc file may name its source.
class SipHash {
public:
    // The second half of the key is zero.
    explicit SipHash(std::uint64_t key) {
        constexpr std::string_view start = "somepseudorandomlygeneratedbytes";
        std::memcpy(state_, start.data(), sizeof state_);
        for (std::uint64_t& word : state_) word = __builtin_bswap64(word);
        state_[0] ^= key;
        state_[2] ^= key;
    }

    std::uint64_t digest(std::string_view bytes) {
        constexpr std::size_t word_size = sizeof(std::uint64_t);
        constexpr int place_of_size = 56;
        const std::uint64_t size_mark = std::uint64_t{bytes.size()} << place_of_size;
        for (; bytes.size() >= word_size; bytes.remove_prefix(word_size)) absorb(word_from(bytes));
        absorb(word_from(bytes) | size_mark);
        state_[2] ^= UINT8_MAX;
        for (int count = 0; count < 3; ++count) round();
        return state_[0] ^ state_[1] ^ state_[2] ^ state_[3];
    }

private:
    static std::uint64_t word_from(std::string_view bytes) {
        std::uint64_t word = 0;
        bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
        return word;
    }

    void absorb(std::uint64_t word) {
        state_[3] ^= word;
        round();
        state_[0] ^= word;
    }

    void round() {
        constexpr int turns[2][2] = {{13, 16}, {17, 21}};
        auto& [a, b, c, d] = state_;
        for (const auto& turn : turns) {
            a += b;
            c += d;
            b = std::rotl(b, turn[0]) ^ a;
            d = std::rotl(d, turn[1]) ^ c;
            a = std::rotl(a, 32);
            std::swap(a, c);
        }
    }

    std::uint64_t state_[4];
};

New<Bytes> hash_source(Context& cx, Size key, const Buffer& source) {
    const std::uint64_t hash = SipHash(key).digest(source.view());
    return make_bytes(cx, {reinterpret_cast<const char*>(&hash), sizeof hash});
}

// The first half of a .pyc file's magic number, from a range that no CPython has used.
Size bytecode_version(Context& /*cx*/) {
    constexpr Size lowest = 0x8000;
    constexpr std::uint64_t range = 0x4000;
    return lowest + static_cast<Size>(compile::format_fingerprint() % range);
}

Status raise_not_frozen(Context& cx, Str& name) {
    return raise<ImportError>(cx, "No such frozen object named {}", Repr{name});
}

void define_adapter_support(ModuleBuilder& module) {
    module.function("_call_as_importer(name, action, /)", call_as_importer);
    module.function("_adapt(name, module, /)", adapt_module);
    module.function("_find_in_host(name, /)\nA new module, the source of one, or None.", find_in_host);
    module.function("_locate(folder, leaf, /)", locate_module);
    module.function("_modules_in(folder, /)", modules_in);
    module.function("_read_source(path, /)", read_source);
    module.function("_code_of_file(path, /)", code_of_file);
    module.function("_is_library_file(path, /)", [](Context& cx, Str& path) { return is_library_file(cx, path); });
    module.function("_install_inherited_hooks()", install_inherited_hooks);
    module.function("_bytecode_version()", bytecode_version);
    module.function("_is_sandboxed()", [](Context& cx) { return is_sandboxed(cx); });
}

// There are no frozen modules and no extensions.
void define_frozen(ModuleBuilder& module) {
    module.function("is_frozen(name, /)", [](Context&, Str&) { return false; });
    module.function("find_frozen(name, /, *, withdata=False)", [](Context&, Str&, bool) {});
    module.function("get_frozen_object(name, data=None, /)",
                    [](Context& cx, Str& name, Value) { return raise_not_frozen(cx, name); });
    module.function("is_frozen_package(name, /)", raise_not_frozen);
    module.function("init_frozen(name, /)", [](Context&, Str&) {});
    module.function("_override_frozen_modules_for_tests(override, /)", [](Context&, int) {});
    module.function("extension_suffixes()", make<List>);
    module.function("_frozen_module_names()", make<List>);
}

void define_module(ModuleBuilder& module) {
    module.function("acquire_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().acquire(cx); });
    module.function("release_lock()", [](Context& cx) { return cx.interpreter.state<ImportLock>().release(cx); });
    module.function("lock_held()", [](Context& cx) { return cx.interpreter.state<ImportLock>().depth > 0; });
    module.function("is_builtin(name, /)", [](Context&, Str& name) { return is_builtin_module(name) ? 1 : 0; });
    module.function("create_builtin(spec, /)", create_builtin);
    module.function("exec_builtin(mod, /)", [](Context&, Value) { return 0; });  // creating one completes it
    module.function("_fix_co_filename(code, path, /)", change_code_file);
    module.function("source_hash(key, source)", hash_source);
    module.constant("check_hash_based_pycs", "default");
    define_frozen(module);
    define_adapter_support(module);
}

const BuiltinModule imp_module{"_imp", define_module};

}  // namespace
}  // namespace skerry::py
