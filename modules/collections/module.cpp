// `_collections`. Each type adds itself from its own file here, and the library has the rest in Python.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// The VM reads the fields of named tuples itself, so their descriptor is among the built-in types.
void define_module(ModuleBuilder& module) { module.add_type<TupleField>(); }

const BuiltinModule collections_module{"_collections", define_module};

}  // namespace
}  // namespace skerry::py
