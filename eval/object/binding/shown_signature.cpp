// A signature is the parameter list that the function was registered with. A class shows that of its `__init__` or
// its constructor.
#include "eval/object/binding/shown_signature.hpp"

#include <string>

#include "eval/object/binding/word_list.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Restated {
    std::string_view names;  // "module.function", "Type.method" or "Type"
    std::string_view parameters;
};

// Where CPython shows another list than the registered one. Mostly that has `<absent>` or None for a default which the
// function supplies itself, or one declaration serves several types.
constexpr Restated restated[] = {
    {"object SimpleQueue _IOBase.fileno _BufferedIOBase.detach array.__copy__", "()"},
    {"NoneType", ""},
    {"float", "(x=0, /)"},
    {"complex", "(real=0, imag=0)"},
    {"list tuple", "(iterable=(), /)"},
    {"enumerate", "(iterable, start=0)"},
    {"takewhile dropwhile", "(predicate, iterable, /)"},
    {"builtins.input", "(prompt='', /)"},
    {"builtins.print", "(*args, sep=' ', end='\\n', file=None, flush=False)"},
    {"memoryview.tobytes", "(order='C')"},
    {"str.center str.ljust str.rjust", "(width, fillchar=' ', /)"},
    {"bytes.center bytes.ljust bytes.rjust bytearray.center bytearray.ljust bytearray.rjust",
     "(width, fillchar=b' ', /)"},
    {"bytes.strip bytes.lstrip bytes.rstrip bytearray.strip bytearray.lstrip bytearray.rstrip", "(bytes=None, /)"},
    {"array.__deepcopy__", "(unused, /)"},
    {"array.__reduce_ex__", "(value, /)"},
    {"code",
     "(argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags, codestring, constants, names, varnames, "
     "filename, name, qualname, firstlineno, linetable, exceptiontable, freevars=(), cellvars=(), /)"},
    {"code.replace",
     "(*, co_argcount=-1, co_posonlyargcount=-1, co_kwonlyargcount=-1, co_nlocals=-1, co_stacksize=-1, co_flags=-1, "
     "co_firstlineno=-1, co_code=None, co_consts=None, co_names=None, co_varnames=None, co_freevars=None, "
     "co_cellvars=None, co_filename=None, co_name=None, co_qualname=None, co_linetable=None, co_exceptiontable=None)"},
    {"_codecs.encode _codecs.decode", "(obj, encoding='utf-8', errors='strict')"},
    {"_codecs.escape_decode", "(data, errors=None, /)"},
    {"BytesIO", "(initial_bytes=b'')"},
    {"StringIO.truncate", "(pos=None, /)"},
    {"TextIOWrapper.reconfigure",
     "(*, encoding=None, errors=None, newline=None, line_buffering=None, write_through=None)"},
    {"_pickle.load Unpickler", "(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())"},
    {"_pickle.loads", "(data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=())"},
    {"_hashlib.openssl_md5 _hashlib.openssl_sha1 _hashlib.openssl_sha224 _hashlib.openssl_sha256 "
     "_hashlib.openssl_sha384 _hashlib.openssl_sha512 _hashlib.openssl_sha3_224 _hashlib.openssl_sha3_256 "
     "_hashlib.openssl_sha3_384 _hashlib.openssl_sha3_512 _hashlib.openssl_shake_128 _hashlib.openssl_shake_256 "
     "_md5.md5 _sha1.sha1 _sha256.sha224 _sha256.sha256 _sha512.sha384 _sha512.sha512",
     "(string=b'', *, usedforsecurity=True)"},
    {"_hashlib.new", "(name, string=b'', *, usedforsecurity=True)"},
    {"_hashlib.hmac_new", "(key, msg=b'', digestmod=None)"},
    {"_hashlib.scrypt", "(password, *, salt=None, n=None, r=None, p=None, maxmem=0, dklen=64)"},
    {"HASH HASHXOF", "(name, string=b'')"},
    {"HASH.update", "(obj, /)"},
    {"blake2b",
     "(data=b'', /, *, digest_size=64, key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, node_offset=0, "
     "node_depth=0, inner_size=0, last_node=False, usedforsecurity=True)"},
    {"blake2s",
     "(data=b'', /, *, digest_size=32, key=b'', salt=b'', person=b'', fanout=1, depth=1, leaf_size=0, node_offset=0, "
     "node_depth=0, inner_size=0, last_node=False, usedforsecurity=True)"},
    {"zlib.compressobj", "(level=-1, method=8, wbits=15, memLevel=8, strategy=0, zdict=None)"},
    {"zlib.decompressobj", "(wbits=15, zdict=b'')"},
    {"posix.eventfd", "(initval, flags=EFD_CLOEXEC)"},
    {"epoll.__exit__", "(exc_type=None, exc_value=None, exc_tb=None, /)"},
};

constexpr std::string_view any_arguments = "(*args, **kwargs)";

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Empty if there is none to show.
std::string_view parameters_of(std::string_view name, std::string_view registered) {
    for (const Restated& entry : restated) {
        if (lists_word(entry.names, name)) return entry.parameters;
    }
    return contains(registered, "<absent>") ? std::string_view() : registered;
}

std::string dotted_name(const NativeSpec& spec) {
    const Str& holder = spec.owner != nullptr ? *spec.owner->name : *spec.module;
    return std::string(holder.latin1()).append(".").append(spec.name->latin1());
}

// The list that calls of the type itself are checked against, or nothing if it inherits that or has none.
std::string_view own_constructor_parameters(const Type& type) {
    // A struct sequence shows the signature of tuple, as in CPython.
    if (type.base == &type_for<Tuple>) return {};
    const Value initializer = type.dict->get_name("__init__"_name);
    const Value constructor = type.dict->get_name("__new__"_name);
    const NativeSpec* spec = constructor.empty() ? nullptr : constructor_spec(constructor);
    const bool leaves_it_to_initializer = spec == nullptr || spec->text == any_arguments;
    if (leaves_it_to_initializer && !initializer.empty()) spec = initializer.as<NativeMethod>().spec;
    if (spec == nullptr || contains(spec->text, "*args")) return {};
    return spec->text;
}

}  // namespace

New<> text_signature_of(Context& cx, const NativeSpec& spec, bool with_self) {
    // These two are alike for all types. It is the class that shows what they take.
    if (spec.name == &"__new__"_name) return make_str(cx, "($type, *args, **kwargs)");
    if (spec.name == &"__init__"_name) return make_str(cx, "($self, /, *args, **kwargs)");
    const std::string_view parameters = parameters_of(dotted_name(spec), spec.text);
    if (parameters.empty()) return none;
    if (!with_self) return make_str(cx, parameters);
    if (parameters == "()") return make_str(cx, "($self, /)");
    const char* const divider = contains(parameters, "/") ? ", " : ", /, ";
    return format_str(cx, "($self{}{}", divider, parameters.substr(1));
}

New<> text_signature_of(Context& cx, const Type& type) {
    if (type.has(Type::is_class)) return none;
    const std::string_view parameters = parameters_of(type.name->latin1(), own_constructor_parameters(type));
    if (parameters.empty()) return none;
    return make_str(cx, parameters);
}

}  // namespace skerry::py
