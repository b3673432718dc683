// What the host has said of its modules, with no Python object in it. Once a Module is on a shelf nothing changes it,
// so all interpreters read it freely, and it stays for as long as any of them does.
#pragma once

#include <list>
#include <mutex>

#include "skerry/module.hpp"

namespace skerry::detail {

// The most parameters of a function whose calls may take the quick path.
inline constexpr std::size_t most_quick_parameters = 8;

struct Overload {
    const Shape* shape;
    std::shared_ptr<void> target;
    std::span<const Parameter* const> parameters;  // those that Python passes, with self
    const Parameter* local = nullptr;
    std::vector<arg> names = {};  // none, or one for each parameter but self
    bool releases_gil = false;
    bool is_missing = false;
};

struct Function {
    enum class Kind : std::uint8_t { plain, method, constructor };

    // How many of an overload's parameters the Python caller does not write.
    [[nodiscard]] std::size_t hidden() const { return kind == Kind::method ? 1 : 0; }

    std::string name;
    Kind kind = Kind::plain;
    std::string module = {};  // empty for a callback
    std::string owner = {};   // the name of its class
    std::string doc = {};
    std::vector<Overload> overloads = {};
    const std::type_info* constructs = nullptr;
    bool gives_part = false;  // its result is a field of self, and so as const as that
    bool is_quick = false;    // it has one overload, which keeps the GIL, and no parameter that needs storage
};
using SharedFunction = std::shared_ptr<const Function>;

// A function whose count of parameters is known only at run time. Each is copied to this many levels.
Value make_untyped_function(std::string name, std::size_t count, int levels, bool releases_gil,
                            std::function<Value(std::span<const Value>)> body);

struct Property {
    SharedFunction getter;
    SharedFunction setter;  // null if it is read-only
};

// What a C++ class, enumeration and exception have in common.
struct NamedType {
    std::string name;
    std::string module;
    const std::type_info* type;
    std::string doc = {};
};

struct Class : NamedType {
    ClassFacts facts;
    std::vector<const std::type_info*> bases = {};
    SharedFunction constructor = {};
    SharedFunction rebuilder = {};
    std::vector<SharedFunction> methods = {};  // with the static ones
    std::vector<Property> properties = {};
};

struct Enumeration : NamedType {
    bool is_integer;
    bool is_signed;
    std::vector<std::pair<std::string, std::int64_t>> members = {};
};

struct Exception : NamedType {
    std::string base;
    std::optional<std::string> (*message_if_handling)();
};

struct ModuleContents {
    // The last part of the name.
    [[nodiscard]] std::string_view leaf() const { return std::string_view(name).substr(name.rfind('.') + 1); }

    std::string name;
    std::string doc = {};
    std::vector<std::pair<std::string, Value>> members = {};
    std::vector<Class> classes = {};
    std::vector<Enumeration> enumerations = {};
    std::vector<Exception> exceptions = {};
    std::list<Module> submodules = {};
};

// The module and all those within it.
void list_modules(const ModuleContents& root, std::vector<const ModuleContents*>& modules);

// Looks things up in some modules. A later definition hides an earlier one. Each gives null if there is none.
struct Catalogue {
    [[nodiscard]] const ModuleContents* find_module(std::string_view name) const;
    [[nodiscard]] const Class* find_class(const std::type_info& type) const;
    [[nodiscard]] const Enumeration* find_enumeration(const std::type_info& type) const;
    // The nearest bound exception that a thrown `type` is, or else the nearest that is a proper base of it.
    [[nodiscard]] const Exception* find_exception(const std::type_info& type) const;
    [[nodiscard]] const Exception* find_base_exception(const std::type_info& type) const;

    std::vector<const ModuleContents*> modules;
};

// The modules of one Runtime.
class ModuleShelf {
public:
    void add(const Module& module);
    // What it points to lasts as long as the shelf.
    std::shared_ptr<const Catalogue> catalogue() const;

private:
    mutable std::mutex mutex_;
    std::list<ModuleContents> modules_;
    std::shared_ptr<const Catalogue> catalogue_ = std::make_shared<Catalogue>();
};

// Whether `base` is the type itself, or a public and unambiguous base of it. If so, this turns the address of an object
// of that type into the address of its base. The address may be null.
bool upcast(const std::type_info& type, const std::type_info& base, void*& address);

}  // namespace skerry::detail
