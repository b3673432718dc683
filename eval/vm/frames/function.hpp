// A function written in Python.
#pragma once

#include "eval/object/classes/closure.hpp"
#include "eval/object/tables/dict.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::py {

struct Function : Object {
    void visit(Visitor& visit) {
        // A suspended generator may still run while a cycle is being broken, and needs these four.
        visit.trace(code);
        visit.trace(globals);
        visit.trace(builtins);
        visit.trace(closure);
        visit(defaults);
        visit(keyword_defaults);
        visit(name);
        visit(qualified_name);
        visit(module);
        visit(doc);
        visit(annotations);
    }

    Ref<Code> code;
    Ref<Dict> globals;    // never replaced
    Ref<> builtins;       // any mapping; never replaced
    Ref<Tuple> closure;   // of Cells, one for each free variable of the code; empty if it has none
    Ref<Tuple> defaults;  // this and the next are empty for None
    Ref<Dict> keyword_defaults;
    Ref<Str> name;
    Ref<Str> qualified_name;
    Ref<> module;
    Ref<> doc;          // empty until it is set or asked for: use function_doc
    Ref<> annotations;  // a dict, or empty
};

// Takes `__builtins__` and `__name__` from the globals. The caller sets the closure.
New<Function> make_function(Context& cx, Code& code, Dict& globals);
New<Function> make_function(Context& cx, Code& code, Dict& globals, Value builtins, Value module);
New<> function_doc(Context& cx, Function& function);

// The `call` slot of functions.
New<> call_function(Context& cx, Value callable, const Args& args);
// Fills the parameters of a new frame, whose registers are empty. `first` goes before the arguments unless it is empty.
Status bind_arguments(Context& cx, Function& function, Value* registers, Value first, const Args& args);

}  // namespace skerry::py
