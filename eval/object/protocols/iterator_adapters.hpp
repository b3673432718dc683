// The two adapters that compiled loops step through for themselves.
#pragma once

#include "eval/object/sequences/tuple.hpp"

namespace skerry::py {

struct Enumerate : Object {
    void visit(Visitor& visit) { visit(source, pair); }

    Ref<> source;
    Ref<> index;
    Ref<Tuple> pair;  // the last result, which next_pair may use again
};

struct Zip : Object {
    void visit(Visitor& visit) { visit(sources, pair); }

    Ref<Tuple> sources;
    Ref<Tuple> pair;
    bool strict = false;
};

}  // namespace skerry::py
