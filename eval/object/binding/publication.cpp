#include "eval/object/binding/publication.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "eval/object/binding/binding.hpp"
#include "eval/object/bytes/bytes.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/module.hpp"
#include "eval/object/core/names.hpp"
#include "eval/object/exceptions/exceptions.hpp"
#include "eval/object/sequences/tuple.hpp"
#include "eval/object/tables/dict.hpp"
#include "interp/memory/page_pool.hpp"

namespace skerry::py {
namespace {

// Written only while the library is being loaded.
constinit const TypeDefinition* type_definitions = nullptr;
constinit const BuiltinModule* module_definitions = nullptr;

// Large modules that most programs never import. One of these is defined at its first import, together with the types
// whose names start with its own, so that start-up does not pay for it. Nothing else may use those types before.
constexpr std::string_view deferred_modules[] = {
    "asyncio",  "blake2",  "bz2",         "cmath",       "csv",     "ctypes", "datetime", "decimal", "elementtree",
    "errno",    "fcntl",   "grp",         "line_editor", "locale",  "lsprof", "lzma",     "mmap",    "multiprocessing",
    "pickle",   "pwd",     "pyexpat",     "select",      "signal",  "socket", "sqlite3",  "ssl",     "stat",
    "symtable", "termios", "unicodedata", "zlib",        "zoneinfo"};

// A deferred module whose types bear the name of a package of the library.
struct Alias {
    std::string_view package;
    std::string_view module;
};
constexpr Alias aliases[] = {{"xml.etree.", "elementtree"}, {"xml.parsers.", "pyexpat"}};

// "decimal" for both `_decimal` and `decimal.Context`. Empty for what is not deferred.
std::string_view deferral_of(std::string_view dotted_name) {
    for (const Alias& alias : aliases) {
        if (dotted_name.starts_with(alias.package)) return alias.module;
    }
    std::string_view module = dotted_name.substr(0, dotted_name.find('.'));
    if (module.starts_with('_')) module.remove_prefix(1);
    const bool is_deferred = std::ranges::find(deferred_modules, module) != std::end(deferred_modules);
    return is_deferred ? module : std::string_view();
}

std::string_view deferral_of_type(std::string_view name) {
    const bool has_module = name.find('.') != std::string_view::npos;
    return has_module ? deferral_of(name) : std::string_view();
}

struct PublishedModule {
    Str* name = nullptr;
    std::vector<const BuiltinModule*> parts;
    std::atomic<bool> is_defined = false;  // after which the rest never changes
    Dict* contents = nullptr;
    std::vector<ModuleBuilder::Initializer> initializers;
};

Values values_of(const std::vector<Value>& values) { return {values.data(), static_cast<Size>(values.size())}; }

// Owns the heap that the built-in objects live in, and so is never destroyed.
class Publication {
public:
    Publication() {
        interpreter_.current = &cx_;
        interpreter_.collector.enabled = false;
        if (publish().failed() && mistake_.empty()) mistake_ = "(out of memory)";
        first_mistake = mistake_;
        close_builtin_names();
    }

    [[nodiscard]] PublishedModule* find_module(const Str& name) {
        const auto has_name = [&](const PublishedModule& module) { return module.name->equals(name); };
        const auto found = std::find_if(modules_.begin(), modules_.end(), has_name);
        return found == modules_.end() ? nullptr : &*found;
    }

    // Defines a deferred module, unless that is done. Gives the definition that could not be published, or nothing.
    // After a failure some type may be half defined, so no more is attempted.
    std::string_view complete(PublishedModule& module) {
        if (module.is_defined.load(std::memory_order_acquire)) return {};
        const std::lock_guard lock(mutex_);
        if (module.is_defined.load(std::memory_order_relaxed)) return {};
        if (!mistake_.empty()) return mistake_;
        const bool has_failed = define_types(deferral_of(module.name->latin1())).failed() || define(module).failed();
        if (has_failed && mistake_.empty()) mistake_ = "(out of memory)";
        return mistake_;
    }

    std::vector<Value> defined_types() {
        const std::lock_guard lock(mutex_);
        return defined_types_;
    }

    // These never change once it is constructed.
    std::string_view first_mistake;
    std::vector<Value> module_names;

private:
    using Parts = std::span<const TypeDefinition* const>;

    Status publish() {
        // Every type gets its layout before any is defined, since defining one makes instances of others.
        for (const TypeDefinition* definition = type_definitions; definition != nullptr;
             definition = definition->next) {
            definitions_.push_back(definition);
            if (!definition->name.empty()) lay_out(*definition);
        }
        std::stable_sort(definitions_.begin(), definitions_.end(), by_type);
        TRY(publish_static_names(cx_));
        TRY(define_types({}));
        TRY(list_modules());
        for (PublishedModule& module : modules_) {
            if (deferral_of(module.name->latin1()).empty()) TRY(define(module));
        }
        return ok;
    }

    Status define_types(std::string_view deferral) {
        for (const TypeDefinition* definition : main_definitions_) {
            if (deferral_of_type(definition->name) != deferral) continue;
            TRY(define(definition->type));
            defined_types_.emplace_back(definition->type);
        }
        return ok;
    }

    static bool by_type(const TypeDefinition* left, const TypeDefinition* right) { return &left->type < &right->type; }

    void lay_out(const TypeDefinition& definition) {
        Type& type = definition.type;
        main_definitions_.push_back(&definition);
        type.count = Object::immortal_count;
        type.type = &type_for<Type>;
        type.version = main_definitions_.size() * version_step;
        type.family = definition.layout.family;
        type.instance_size = definition.layout.size;
        type.dispose = definition.layout.dispose;
        type.destruct = definition.layout.destruct;
        type.visit_instance = definition.layout.visit;
        type.prefix_size = prefix_size_of(type);
        type.native = &type;
        type.base = &type == &type_for<Object> ? nullptr : definition.base;
    }

    // The main definition of a type, which has its name, and any that only add methods.
    [[nodiscard]] Parts parts_of(const Type& type) const {
        const auto first = std::partition_point(definitions_.begin(), definitions_.end(),
                                                [&](const TypeDefinition* other) { return &other->type < &type; });
        const auto last = std::find_if(first, definitions_.end(), [&](auto* other) { return &other->type != &type; });
        return {first, last};
    }

    // Defines the bases first, since a type inherits from what they have become.
    Status define(Type& type) {
        if (type.dict != nullptr) return ok;
        const Parts parts = parts_of(type);
        const auto found = std::find_if(parts.begin(), parts.end(), [](auto* part) { return !part->name.empty(); });
        if (found == parts.end()) {
            mistake_ = "(a base type with no definition)";
            return Raised{};
        }
        const TypeDefinition& main = **found;
        Type* const bases[] = {type.base, main.second_base};
        for (Type* base : bases) {
            if (base == nullptr) continue;
            TRY(define(*base));
            type.flags |= base->flags & ~Type::subclassable;
            if (type.family == Family::other) type.family = base->family;
        }
        TRY(name_and_link(type, main));
        TRY(fill_namespace(type, main.name, parts));
        for (const Type* base : bases) {
            if (base != nullptr) inherit_slots(type, *base);
        }
        type.prefix_size = prefix_size_of(type);
        choose_constructors(type);
        freeze(type.dict);
        return ok;
    }

    Status fill_namespace(Type& type, std::string_view dotted_name, Parts parts) {
        TypeBuilder builder(cx_, type, mistake_);
        const std::size_t dot = dotted_name.rfind('.');
        if (dot != std::string_view::npos) {
            Str* const module = TRY(publish_name(cx_, dotted_name.substr(0, dot)));
            builder.add("__module__", module);
        }
        for (const TypeDefinition* part : parts) {
            if (part->define != nullptr) part->define(builder);
        }
        add_slot_wrappers(builder);
        if (type.dict->get_name("__doc__"_name).empty()) builder.constant("__doc__", none);
        return ok;
    }

    // It is frozen only once it has been filled.
    Result<Dict*> lasting_dict() {
        Ref<Dict> dict = TRY(make<Dict>(cx_));
        return &dict.leak().as<Dict>();
    }

    Status name_and_link(Type& type, const TypeDefinition& definition) {
        const std::string_view bare_name = definition.name.substr(definition.name.rfind('.') + 1);
        type.display_name = TRY(publish_name(cx_, definition.name));
        type.name = TRY(publish_name(cx_, bare_name));
        type.dict = TRY(lasting_dict());

        // With at most two bases, the MRO is the first one's up to what they share, and then the second one's.
        std::vector<Value> bases;
        std::vector<Value> mro{type};
        for (const Type* base : {type.base, definition.second_base}) {
            if (base == nullptr) continue;
            bases.emplace_back(base);
            for (const Value ancestor : base->mro->values()) {
                std::erase(mro, ancestor);
                mro.push_back(ancestor);
            }
        }
        type.bases = TRY(frozen_tuple(bases));
        type.mro = TRY(frozen_tuple(mro));
        return ok;
    }

    static void choose_constructors(Type& type) {
        type.new_function = type.dict->get_name("__new__"_name);
        type.init_function = type.dict->get_name("__init__"_name);
        if (type.base == nullptr) return;
        if (type.init_function.empty()) type.init_function = type.base->init_function;
        // An inherited constructor would make too small a struct for a type that adds fields.
        if (type.new_function.empty() && type.base != &type_for<Object> &&
            type.instance_size == type.base->instance_size) {
            type.new_function = type.base->new_function;
        }
    }

    Result<Tuple*> frozen_tuple(const std::vector<Value>& items) {
        const Ref<Tuple> tuple = TRY(tuple_from(cx_, values_of(items)));
        freeze(tuple);
        return tuple.get();
    }

    // Sorting brings the parts of each module together.
    Status list_modules() {
        std::vector<const BuiltinModule*> parts;
        for (const BuiltinModule* part = module_definitions; part != nullptr; part = part->next) parts.push_back(part);
        std::stable_sort(parts.begin(), parts.end(), [](auto* left, auto* right) { return left->name < right->name; });
        for (const BuiltinModule* part : parts) {
            Str* name = TRY(publish_name(cx_, part->name));
            if (modules_.empty() || modules_.back().name != name) {
                module_names.emplace_back(name);
                modules_.emplace_back().name = name;
            }
            modules_.back().parts.push_back(part);
        }
        return ok;
    }

    Status define(PublishedModule& module) {
        Dict* const contents = TRY(lasting_dict());
        TRY(contents->set(cx_, "__name__"_name, module.name));
        TRY(contents->set(cx_, "__doc__"_name, none));
        TRY(contents->set(cx_, "__package__"_name, ""_name));
        TRY(contents->set(cx_, "__loader__"_name, none));
        TRY(contents->set(cx_, "__spec__"_name, none));
        for (const BuiltinModule* part : module.parts) {
            ModuleBuilder::Initializer initializer = nullptr;
            ModuleBuilder builder(cx_, *contents, *module.name, initializer, mistake_);
            part->define(builder);
            if (initializer != nullptr) module.initializers.push_back(initializer);
        }
        freeze(contents);
        module.contents = contents;
        module.is_defined.store(mistake_.empty(), std::memory_order_release);
        return ok;
    }

    std::vector<const TypeDefinition*> definitions_;  // grouped by type
    std::vector<const TypeDefinition*> main_definitions_;
    std::deque<PublishedModule> modules_;  // sorted by name

    std::mutex mutex_;  // guards the rest, and the defining of a deferred module
    std::string_view mistake_;
    std::vector<Value> defined_types_;
    interp::PagePool pool_{0};
    interp::Heap heap_{pool_};
    ObjectSpace interpreter_{heap_};
    interp::EvalBreaker breaker_;
    Context cx_{interpreter_, breaker_, nullptr};
};

Publication& publication() {
    static auto* const published = new Publication;
    return *published;
}

}  // namespace

TypeDefinition::TypeDefinition(Type& defined, std::string_view dotted_name, Layout struct_layout, Type* first_base,
                               Type* other_base, Define definer)
    : type(defined),
      name(dotted_name),
      layout(struct_layout),
      base(first_base),
      second_base(other_base),
      define(definer),
      next(std::exchange(type_definitions, this)) {}

BuiltinModule::BuiltinModule(std::string_view module_name, Define definer)
    : name(module_name), define(definer), next(std::exchange(module_definitions, this)) {}

void freeze(Value value) {
    if (!value.is_object() || value.object().immortal()) return;
    Object& object = value.object();
    object.count = Object::immortal_count;
    Collector::untrack(object);
    if (const Str* text = cast<Str>(value)) static_cast<void>(text->hash());
    if (const Bytes* bytes = cast<Bytes>(value)) bytes->cached_hash = hash_bytes(bytes->data, bytes->size);
    Visitor visit([](Object& referent, void* /*argument*/) { freeze(referent); }, nullptr);
    visit_object(object, visit);
}

std::string_view publish_builtins() { return publication().first_mistake; }

New<Module> instantiate_builtin_module(Context& cx, const Str& name) {
    PublishedModule* published = publication().find_module(name);
    if (published == nullptr) return Ref<Module>();
    const std::string_view mistake = publication().complete(*published);
    if (!mistake.empty()) return raise<ImportError>(cx, "cannot define the built-in {}", mistake);
    const Ref<Dict> contents = TRY(copy_dict(cx, *published->contents));
    Ref<Module> module = TRY(make<Module>(cx));
    replace_instance_dict(*module, *contents);
    for (const ModuleBuilder::Initializer initialize : published->initializers) TRY(initialize(cx, *module));
    return module;
}

bool is_builtin_module(const Str& name) { return publication().find_module(name) != nullptr; }

bool has_initializer(const Str& name) {
    PublishedModule* published = publication().find_module(name);
    return published != nullptr && publication().complete(*published).empty() && !published->initializers.empty();
}

Values builtin_module_names() { return values_of(publication().module_names); }

std::vector<Value> builtin_types() { return publication().defined_types(); }

}  // namespace skerry::py
