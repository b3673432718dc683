// The docstrings of built-in functions, types and attributes. They are the text files of modules/manual, compiled into
// one constant. It is searched only when a docstring is asked for, so a program that asks for none never reads it.
//
// An entry is a line of names, each after a `#`, and then its text, up to the next such line:
//
//     #builtins.len                  a function, after its module
//     #list.copy #dict.copy          methods and attributes, after their type
//     #_io.*.read #*.__add__         the same, for the types of a module, or any, that have no entry of their own
//     #csp.Channel #range            types, with the module unless that is `builtins`
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// These give None if there is no entry.
New<> manual_for_type(Context& cx, const Type& type);
New<> manual_for_member(Context& cx, const Type& owner, const Str& name);
New<> manual_for_function(Context& cx, const Str& module, const Str& name);

}  // namespace skerry::py
