// From a syntax tree to bytecode.
#pragma once

#include "eval/compile/bytecode.hpp"
#include "eval/syntax/error.hpp"

namespace skerry::compile {

struct Options {
    static constexpr int without_docstrings = 2;

    std::uint32_t flags = 0;  // compile()'s. The module's own futures are added to them.
    int optimize = 0;         // 1 drops asserts, and 2 docstrings too
    syntax::StackLimit stack;
};

// Throws syntax::Error and std::bad_alloc.
SharedCode compile_tree(syntax::Arena& arena, const syntax::Module& module, const Options& options,
                        syntax::Warnings& warnings);

}  // namespace skerry::compile
