// What the parts of `posix` that take file names share.
#pragma once

#include <fcntl.h>

#include "eval/object/codecs/codecs.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {

// A `dir_fd` parameter: the folder that a relative path starts from.
struct BaseFolder : Optional<int> {};

template <>
struct Parameter<BaseFolder> : HeldParameter<BaseFolder> {
    Status load(const Argument& argument);
};

inline int base_descriptor(BaseFolder folder) { return folder.value_or(AT_FDCWD); }

// For a `follow_symlinks` parameter.
inline int link_flag(bool follow) { return follow ? 0 : AT_SYMLINK_NOFOLLOW; }

// A name is given back in the type that the caller used.
inline New<> file_name_as(Context& cx, bool as_bytes, std::string_view name) {
    if (as_bytes) return make_bytes(cx, name);
    return decode_file_name(cx, name);
}

// An `os.stat_result`.
New<> file_status(Context& cx, const PathOrDescriptor& path, BaseFolder folder, bool follow);

}  // namespace skerry::py
