// The host's modules, classes, enumerations and exceptions as Python objects. Each interpreter makes its own, on
// first use.
#pragma once

#include "eval/vm/tasks/configuration.hpp"
#include "runtime/binding/description.hpp"
#include "skerry/options.hpp"

namespace skerry::detail {

class HostImporter final : public py::Importer {
public:
    HostImporter(std::shared_ptr<ModuleShelf> own_shelf, decltype(Options::module_loader) loader)
        : shelf(std::move(own_shelf)), loader_(std::move(loader)) {}

    py::New<> find(py::Context& cx, py::Str& name) const override;

    const std::shared_ptr<ModuleShelf> shelf;

private:
    decltype(Options::module_loader) loader_;
};

// The modules that this interpreter can import now.
std::shared_ptr<const Catalogue> catalogue_of(py::Context& cx);

// It lasts as long as the interpreter has objects.
struct PythonClass {
    py::Ref<py::Type> type;
    const Class* described;
};
// Null if no module binds the type.
py::Result<const PythonClass*> find_class(py::Context& cx, const std::type_info& type);
py::Raised raise_unbound(py::Context& cx, const std::type_info& type);

py::New<> wrap_enumerator(py::Context& cx, const Enumerator& member);
// Null unless the value is a member of a bound enumeration.
const Enumerator* enumerator_in(py::Context& cx, py::Value value);

py::New<py::Type> exception_class(py::Context& cx, const Exception& described);
// A built-in, or one of `csp`'s. Empty if there is none of that name.
py::New<> find_error_class(py::Context& cx, py::Str& name);

}  // namespace skerry::detail
