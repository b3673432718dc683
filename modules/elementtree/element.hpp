// `xml.etree.ElementTree.Element`, and what the files of `_elementtree` share. Its XMLParser is in pyexpat/, and is
// left out of a build that has no Expat.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::xml {

struct ParseError;

// It is laid out as a list of its children, so that it can use a list's functions, but is no list to Python. Every
// child is an Element. A tree may be of any depth, and may share subtrees or have cycles.
struct Element : List {
    void visit(Visitor& visit) {
        items.visit(visit);
        visit(tag, text, tail, attributes);
    }
    [[nodiscard]] Element& child(Size index) const { return items[index].as<Element>(); }

    Ref<> tag = none;
    Ref<> text = none;
    Ref<> tail = none;
    Ref<Dict> attributes;  // empty until there are some, or a program asks for the dict
};

// element.cpp

// It keeps the dict itself, which may be empty.
New<Element> make_element(Context& cx, Value tag, Ref<Dict> attributes);
// TypeError unless it is an Element.
Status check_element(Context& cx, Value child);

}  // namespace skerry::py::xml
