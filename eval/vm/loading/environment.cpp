#include "eval/vm/loading/environment.hpp"

#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

// As in STEPS of _skerry/packaging.py.
constexpr std::string_view prepared_modules[] = {"distutils",
                                                 "pip._internal.cli.main_parser",
                                                 "pip._internal.index.package_finder",
                                                 "pip._internal.operations.install.wheel",
                                                 "pkg_resources",
                                                 "wheel.macosx_libfile"};

struct SiteProgress {
    bool has_hooks = false;  // it has run the .pth files that install them
    TaskLock installing;
    const Context* installer = nullptr;
};

New<List> list_of_paths(Context& cx, const std::vector<std::string>& paths) {
    Ref<List> list = TRY(make<List>(cx));
    for (const std::string& path : paths) {
        const Ref<Str> name = TRY(decode_file_name(cx, path));
        TRY(list->append(cx, name));
    }
    return list;
}

Status repeat_files(Context& cx, const std::vector<std::string>& paths) {
    const Ref<List> files = TRY(list_of_paths(cx, paths));
    const Ref<> repeat = TRY(import_attribute(cx, "_skerry.startup", "repeat"));
    TRY(call(cx, repeat, files));
    return ok;
}

}  // namespace

void Environment::add_hook_file(std::string_view path) const {
    const std::lock_guard held(hooks_lock_);
    hook_files_.emplace_back(path);
}

std::vector<std::string> Environment::hook_files() const {
    const std::lock_guard held(hooks_lock_);
    return hook_files_;
}

const Environment* environment_of(Context& cx) {
    return dynamic_cast<const Environment*>(configuration_of(cx).importer.get());
}

Status run_site_code(Context& cx) {
    const Environment* environment = environment_of(cx);
    if (environment == nullptr || !environment->layout.has_code || is_sandboxed(cx)) return ok;
    cx.interpreter.state<SiteProgress>().has_hooks = true;
    const SiteLayout& layout = environment->layout;
    const Ref<List> folders = TRY(list_of_paths(cx, layout.folders));
    const Ref<List> entries = TRY(list_of_paths(cx, layout.entries));
    const Ref<> run = TRY(import_attribute(cx, "_skerry.startup", "run"));
    const Ref<> hook_files = TRY(call(cx, run, folders, entries, Value::boolean(layout.has_program_folder)));
    return for_each(cx, hook_files, [&](const Ref<>& file) -> Status {
        if (!is<Str>(file)) return ok;
        const Ref<Bytes> path = TRY(encode_file_name(cx, file.as<Str>()));
        environment->add_hook_file(path->view());
        return ok;
    });
}

Result<bool> install_inherited_hooks(Context& cx) {
    const Environment* environment = environment_of(cx);
    if (environment == nullptr || is_sandboxed(cx)) return false;
    const std::vector<std::string> files = environment->hook_files();
    auto& progress = cx.interpreter.state<SiteProgress>();
    if (files.empty() || progress.has_hooks || progress.installer == &cx) return false;
    // The library tries for modules that are not there, and a hook may need the very module that is half imported.
    if (TRY(is_importing_library(cx))) return false;

    TRY(progress.installing.acquire(cx));
    progress.installer = &cx;
    const Status status = progress.has_hooks ? ok : repeat_files(cx, files);
    progress.has_hooks = true;
    progress.installer = nullptr;
    progress.installing.release();
    TRY(status);
    return true;
}

Status prepare_for_import(Context& cx, Str& name) {
    const bool is_prepared = std::ranges::any_of(prepared_modules, [&](auto each) { return name.equals(each); });
    if (!is_prepared || is_sandboxed(cx)) return ok;
    const Ref<> prepare = TRY(import_attribute(cx, "_skerry.packaging", "prepare"));
    TRY(call(cx, prepare, name));
    return ok;
}

}  // namespace skerry::py
