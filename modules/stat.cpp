// `_stat`: the parts of a file's mode.
#include <sys/stat.h>

#include <string>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Kinds of file, and flags, that only other systems have.
constexpr int S_IFDOOR = 0;
constexpr int S_IFPORT = 0;
constexpr int S_IFWHT = 0;
constexpr int S_ENFMT = S_ISGID;
enum Flag : std::uint32_t {
    UF_NODUMP = 0x1,
    UF_IMMUTABLE = 0x2,
    UF_APPEND = 0x4,
    UF_OPAQUE = 0x8,
    UF_NOUNLINK = 0x10,
    UF_COMPRESSED = 0x20,
    UF_HIDDEN = 0x8000,
    SF_ARCHIVED = 0x10000,
    SF_IMMUTABLE = 0x20000,
    SF_APPEND = 0x40000,
    SF_NOUNLINK = 0x100000,
    SF_SNAPSHOT = 0x200000,
};
enum Field : std::uint8_t { ST_MODE, ST_INO, ST_DEV, ST_NLINK, ST_UID, ST_GID, ST_SIZE, ST_ATIME, ST_MTIME, ST_CTIME };

template <mode_t kind>
bool has_kind(Context& /*cx*/, mode_t mode) {
    return (mode & S_IFMT) == kind;
}

char letter_of_kind(mode_t mode) {
    switch (mode & S_IFMT) {
        case S_IFREG: return '-';
        case S_IFDIR: return 'd';
        case S_IFLNK: return 'l';
        case S_IFBLK: return 'b';
        case S_IFCHR: return 'c';
        case S_IFIFO: return 'p';
        case S_IFSOCK: return 's';
        default: return '?';
    }
}

// The permissions of the owner, the group or the others.
struct Triple {
    mode_t read;
    mode_t write;
    mode_t execute;
    mode_t special;
    const char* special_letters;  // without and with the right to execute
};
constexpr Triple triples[] = {{S_IRUSR, S_IWUSR, S_IXUSR, S_ISUID, "Ss"},
                              {S_IRGRP, S_IWGRP, S_IXGRP, S_ISGID, "Ss"},
                              {S_IROTH, S_IWOTH, S_IXOTH, S_ISVTX, "Tt"}};

std::string describe_mode(Context& /*cx*/, mode_t mode) {
    std::string letters(1, letter_of_kind(mode));
    for (const Triple& triple : triples) {
        letters += (mode & triple.read) != 0 ? 'r' : '-';
        letters += (mode & triple.write) != 0 ? 'w' : '-';
        const char* const choices = (mode & triple.special) != 0 ? triple.special_letters : "-x";
        letters += choices[(mode & triple.execute) != 0 ? 1 : 0];
    }
    return letters;
}

void define_module(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, S_IFDIR, S_IFCHR, S_IFBLK, S_IFREG, S_IFIFO, S_IFLNK, S_IFSOCK, S_IFDOOR, S_IFPORT,
                     S_IFWHT, S_ISUID, S_ISGID, S_ISVTX, S_ENFMT, S_IREAD, S_IWRITE, S_IEXEC, S_IRWXU, S_IRUSR, S_IWUSR,
                     S_IXUSR, S_IRWXG, S_IRGRP, S_IWGRP, S_IXGRP, S_IRWXO, S_IROTH, S_IWOTH, S_IXOTH, UF_NODUMP,
                     UF_IMMUTABLE, UF_APPEND, UF_OPAQUE, UF_NOUNLINK, UF_COMPRESSED, UF_HIDDEN, SF_ARCHIVED,
                     SF_IMMUTABLE, SF_APPEND, SF_NOUNLINK, SF_SNAPSHOT, ST_MODE, ST_INO, ST_DEV, ST_NLINK, ST_UID,
                     ST_GID, ST_SIZE, ST_ATIME, ST_MTIME, ST_CTIME);
    module.function("S_ISDIR(mode, /)", has_kind<S_IFDIR>);
    module.function("S_ISCHR(mode, /)", has_kind<S_IFCHR>);
    module.function("S_ISBLK(mode, /)", has_kind<S_IFBLK>);
    module.function("S_ISREG(mode, /)", has_kind<S_IFREG>);
    module.function("S_ISFIFO(mode, /)", has_kind<S_IFIFO>);
    module.function("S_ISLNK(mode, /)", has_kind<S_IFLNK>);
    module.function("S_ISSOCK(mode, /)", has_kind<S_IFSOCK>);
    for (const char* declaration : {"S_ISDOOR(mode, /)", "S_ISPORT(mode, /)", "S_ISWHT(mode, /)"}) {
        module.function(declaration, [](Context&, mode_t) { return false; });
    }
    module.function("S_IMODE(mode, /)", [](Context&, mode_t mode) { return mode & ALLPERMS; });
    module.function("S_IFMT(mode, /)", [](Context&, mode_t mode) { return mode & S_IFMT; });
    module.function("filemode(mode, /)", describe_mode);
}

const BuiltinModule stat_module{"_stat", define_module};

}  // namespace
}  // namespace skerry::py
