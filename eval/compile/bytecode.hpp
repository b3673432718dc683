// Compiled code: an immutable block of plain C++ data, which any number of interpreters share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "eval/compile/instruction.hpp"

namespace skerry::compile {

struct CodeBlock;
using SharedCode = std::shared_ptr<const CodeBlock>;

// co_flags, with CPython's values. The bits of `from __future__` imports lie above these.
enum CodeFlag : std::uint32_t {
    optimized = 0x1,  // a function: its variables are registers. Other code has its namespace in register 0.
    new_locals = 0x2,
    takes_rest = 0x4,
    takes_keywords = 0x8,
    nested = 0x10,
    generator = 0x20,
    coroutine = 0x80,
    iterable_coroutine = 0x100,
    async_generator = 0x200,
};

struct Literal {
    enum class Kind : std::uint8_t {
        none,
        ellipsis,
        boolean,      // `integer`
        integer,      // `integer`
        big_integer,  // `text`, as int(text, 0) reads it
        real,         // `real`
        complex,      // `real` and `imaginary`
        str,          // `text`, UTF-8 that may hold surrogates
        bytes,        // `text`
        tuple,        // `items`
        frozen_set,   // `items`
        code,         // `code`
    };

    Kind kind = Kind::none;
    std::int64_t integer = 0;
    double real = 0;
    double imaginary = 0;
    std::string text = {};
    std::vector<Literal> items = {};
    SharedCode code = {};
};

// Where an instruction came from, and what surrounds it.
struct Site {
    std::int32_t line;  // -1 if it belongs to no line
    std::int32_t end_line;
    std::int32_t column;  // in bytes of UTF-8; -1 if unknown
    std::int32_t end_column;
    std::int32_t handler;  // the instruction that takes over after an exception, or -1
    Register kept;         // the handler finds the exception in this register, and those above it cleared
    bool shielded;         // in `finally`, or calling `__enter__` or `__exit__`: a cancel is put off
    bool silent;           // it only joins statements up, so a tracer is not told of its line
};

struct Variable {
    // co_varnames are those that are `local` or `cell_parameter`; co_cellvars, `cell` or `cell_parameter`.
    enum class Kind : std::uint8_t { hidden, local, cell_parameter, cell, free };

    std::string name;
    Kind kind;
};

struct Name {
    std::string text;
    bool is_global = false;  // the code may read it from its globals; otherwise it is only an attribute or is stored
};

struct CodeBlock {
    std::string name;
    std::string qualified_name;
    std::int32_t first_line = 1;
    std::uint32_t flags = 0;
    std::uint16_t positional = 0;  // with the positional-only
    std::uint16_t positional_only = 0;
    std::uint16_t keyword_only = 0;
    std::uint16_t free_count = 0;
    std::uint16_t register_count = 0;
    std::int32_t body_start = 0;  // the first instruction after those that set up cells and make the generator

    // Variable i is register i: positional, keyword-only, `*args`, `**kwargs`, other locals, cells, and the free
    // variables last. Temporaries follow.
    std::vector<Variable> variables;
    std::vector<Name> names;
    std::vector<Literal> constants;  // a function's first is its docstring, or None
    std::vector<Instruction> instructions;
    std::vector<Site> sites;  // one for each instruction
};

}  // namespace skerry::compile
