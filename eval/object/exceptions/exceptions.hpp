// The exceptions that have fields of their own, and what the VM and modules do with them. Python code may assign any
// value to a `Ref<>` field, and an empty one reads as None. A subclass with no new fields is laid out as its base:
// cast a FileNotFoundError to OSError.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

struct StopIteration : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        visit(value);
    }

    Ref<> value;
};

struct SystemExit : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        visit(code);
    }

    Ref<> code;
};

struct OSError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        for (Ref<>* field : {&error_number, &description, &filename, &second_filename}) visit(*field);
    }

    Ref<> error_number;
    Ref<> description;  // `strerror`
    Ref<> filename;
    Ref<> second_filename;
    Ref<> characters_written;
};

struct SyntaxError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        for (Ref<>* field :
             {&message, &filename, &line, &offset, &text, &end_line, &end_offset, &print_file_and_line}) {
            visit(*field);
        }
    }

    Ref<> message;
    Ref<> filename;
    Ref<> line;
    Ref<> offset;
    Ref<> text;
    Ref<> end_line;
    Ref<> end_offset;
    Ref<> print_file_and_line;
};

struct ImportError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        for (Ref<>* field : {&message, &name, &path}) visit(*field);
    }

    Ref<> message;
    Ref<> name;
    Ref<> path;
};

struct AttributeError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        visit(name);
        visit(object);
    }

    Ref<> name;
    Ref<> object;
};

struct NameError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        visit(name);
    }

    Ref<> name;
};

// What the three errors of codecs share. Plain UnicodeError has no fields.
struct CodecError : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        for (Ref<>* field : {&encoding, &object, &reason}) visit(*field);
    }

    Ref<> encoding;
    Ref<> object;
    Ref<> reason;
    Size start = 0;  // neither need lie within the object
    Size end = 0;
};
struct UnicodeEncodeError : CodecError {};
struct UnicodeDecodeError : CodecError {};
struct UnicodeTranslateError : CodecError {};

struct BaseExceptionGroup : BaseException {
    void visit(Visitor& visit) {
        BaseException::visit(visit);
        visit(message);
        visit(exceptions);
    }

    Ref<Str> message;
    Ref<Tuple> exceptions;  // of BaseException; never empty
};

// An instance of any exception type, with its other fields empty. Runs no `__init__`.
New<BaseException> allocate_exception(Context& cx, Type& type, Tuple& arguments);
inline bool is_exception_class(Value value) { return is<Type>(value) && value.as<Type>().family == Family::exception; }
// `__traceback__` takes only instances of this, which vm/frames/frame.hpp defines.
struct Traceback;

// StopIteration(value), even for a tuple or an exception; with no arguments for None.
Raised raise_stop_iteration(Context& cx, Value value);
// If the pending exception is a StopIteration, drops it and gives its value. Otherwise fails.
New<> take_stop_value(Context& cx);

// These set `name`, `obj` and `path`. Any Value may be empty.
Raised raise_attribute_error(Context& cx, Value object, Str& name);  // "'T' object has no attribute 'name'"
Raised raise_name_error(Context& cx, Type& type, Str& message, Value name);
Raised raise_import_error(Context& cx, Type& type, Str& message, Value name, Value path);

// Lines and offsets count from 1; a negative one gives None, and so does an empty Value.
struct SyntaxErrorPlace {
    Value filename;
    Size line;
    Size offset;
    Value text;
    Size end_line;
    Size end_offset;
};
// `type` is SyntaxError or a subclass.
Raised raise_syntax_error(Context& cx, Type& type, Str& message, const SyntaxErrorPlace& place);

// `type` is one of the three CodecErrors. UnicodeTranslateError ignores the encoding.
New<CodecError> make_codec_error(Context& cx, Type& type, std::string_view encoding, Value object, Size start, Size end,
                                 std::string_view reason);

// What `raise value` raises: the value itself, or a new instance if it is a class. TypeError for anything else.
New<BaseException> to_exception(Context& cx, Value value);
// Whether `except classes:` catches the exception. TypeError unless they are exception classes, or a tuple of such.
Result<bool> exception_matches(Context& cx, Value exception, Value classes);

// One `except* classes:` clause, applied to what the earlier clauses left, which may be None. Gives None for a part
// with nothing in it. A naked exception that matches is wrapped in a group. Checks the classes.
Status split_for_except_star(Context& cx, Value exception, Value classes, Ref<>& match, Ref<>& rest);
// What a `try` statement with `except*` clauses raises in the end, or None. `raised` has what each clause raised, and
// last what no clause matched; any of them may be None.
New<> combine_for_except_star(Context& cx, Value original, const List& raised);

}  // namespace skerry::py
