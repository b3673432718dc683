// The host's modules, functions and classes as Python objects.
#pragma once

#include <mutex>

#include "eval/vm/tasks/configuration.hpp"
#include "skerry/module.hpp"
#include "skerry/options.hpp"

namespace skerry::detail {

// The modules of one Runtime.
class ModuleShelf {
public:
    void add(const Module& module);
    // The newest that `bool accepts(const Module&)` picks, or null.
    template <class Accepts>
    std::shared_ptr<const Module> find(Accepts accepts) {
        const std::lock_guard lock(mutex_);
        const auto found =
            std::find_if(modules_.rbegin(), modules_.rend(), [&](const auto& each) { return accepts(*each); });
        return found != modules_.rend() ? *found : nullptr;
    }

private:
    std::mutex mutex_;
    std::vector<std::shared_ptr<const Module>> modules_;
};

class HostImporter final : public py::Importer {
public:
    HostImporter(std::shared_ptr<ModuleShelf> own_shelf, decltype(Options::module_loader) loader)
        : shelf(std::move(own_shelf)), loader_(std::move(loader)) {}

    py::New<> find(py::Context& cx, py::Str& name) const override;

    const std::shared_ptr<ModuleShelf> shelf;

private:
    decltype(Options::module_loader) loader_;
};

py::New<> wrap_function(py::Context& cx, SharedFunction function);
py::New<> wrap_instance(py::Context& cx, const Instance& instance);
// Null unless the value is an instance of a bound class, and has been initialized.
const Instance* instance_in(py::Value value);

}  // namespace skerry::detail
