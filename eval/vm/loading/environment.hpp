// Where an interpreter finds installed packages: its virtual environment, if any, and its site folders.
//
// CPython runs `site` at every start. Here the runtime finds the folders natively, and Python runs only for what needs
// it: the import lines of .pth files, and `sitecustomize`. That happens once, in a program's first interpreter. The
// others inherit its sys.path, and repeat a .pth file only if it installed an import hook and an import has failed.
#pragma once

#include <mutex>

#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {

struct SiteLayout {
    std::string base_executable;
    std::string virtual_prefix;         // empty outside a virtual environment
    std::string home;                   // as pyvenv.cfg gives it
    std::vector<std::string> prefixes;  // as site.PREFIXES; empty under -S
    std::vector<std::string> folders;   // the site folders that exist, in order
    std::vector<std::string> entries;   // what they and their .pth files have added to sys.path
    bool has_program_folder = false;    // sys.path starts with one, which start-up code must not import from
    bool has_code = false;              // there are import lines, or a module that customises
};

// It stands before the host's importer in a Configuration, and so is shared by all interpreters that descend from one.
class Environment final : public Importer {
public:
    Environment(SiteLayout found, std::shared_ptr<const Importer> host)
        : layout(std::move(found)), host_(std::move(host)) {}

    New<> find(Context& cx, Str& name) const override { return host_->find(cx, name); }

    // The .pth files that installed import hooks. Any thread may call these.
    void add_hook_file(std::string_view path) const;
    [[nodiscard]] std::vector<std::string> hook_files() const;

    const SiteLayout layout;

private:
    const std::shared_ptr<const Importer> host_;
    mutable std::mutex hooks_lock_;
    mutable std::vector<std::string> hook_files_;
};

// Null if the host has not asked for site packages.
const Environment* environment_of(Context& cx);

// Runs the import lines of .pth files, `sitecustomize` and `usercustomize`, if there are any.
Status run_site_code(Context& cx);
// For an import that has found nothing. True if this interpreter has just been given the hooks that it lacked.
Result<bool> install_inherited_hooks(Context& cx);
// Lets `_skerry.packaging` act before certain modules of pip, setuptools and wheel are imported.
Status prepare_for_import(Context& cx, Str& name);

// Whether this task is running the top level of one of the library's modules. Defined in import.cpp.
Result<bool> is_importing_library(Context& cx);

}  // namespace skerry::py
