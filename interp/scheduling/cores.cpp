// The formats are those of the manual pages cgroups(7) and proc(5). This uses no iostreams, whose set-up would delay
// the start of every process.
#include "interp/scheduling/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory>
#include <new>
#include <string_view>
#include <thread>
#include <vector>

namespace skerry::interp {
namespace {

constexpr int unlimited = std::numeric_limits<int>::max();

enum class Version { one, two };

// The process's place in a hierarchy that may hold a quota.
struct Membership {
    Version version;
    std::string_view path;
};

struct Mount {
    Version version;
    std::string top;  // the cgroup that the folder shows, which in a container is not the root
    std::string folder;
};

struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
};

// Empty if the file cannot be read.
std::string read_file(const std::string& path) {
    constexpr std::size_t piece_size = 512;  // this may run near the end of a fiber's stack
    std::string text;
    const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "re"));
    if (file == nullptr) return text;
    std::array<char, piece_size> piece{};
    while (true) {
        const std::size_t size = std::fread(piece.data(), 1, piece.size(), file.get());
        text.append(piece.data(), size);
        if (size < piece.size()) return text;
    }
}

// Removes the text up to the first separator, and returns it.
std::string_view take_field(std::string_view& text, char separator) {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
}

bool lists_cpu(std::string_view names) {
    while (!names.empty()) {
        if (take_field(names, ',') == "cpu") return true;
    }
    return false;
}

// In the table of mounts, a space or a backslash in a path is a backslash and three octal digits.
std::string unescape(std::string_view text) {
    constexpr std::size_t digit_count = 3;
    constexpr int octal = 8;
    std::string path(take_field(text, '\\'));
    while (text.size() >= digit_count) {
        unsigned code = 0;
        std::from_chars(text.data(), text.data() + digit_count, code, octal);
        text.remove_prefix(digit_count);
        path += static_cast<char>(code);
        path += take_field(text, '\\');
    }
    return path;
}

// Each line is "number:controllers:path". Version 2 names no controllers.
std::vector<Membership> parse_memberships(std::string_view table) {
    std::vector<Membership> memberships;
    while (!table.empty()) {
        std::string_view line = take_field(table, '\n');
        take_field(line, ':');
        const std::string_view controllers = take_field(line, ':');
        if (controllers.empty()) memberships.push_back({Version::two, line});
        if (lists_cpu(controllers)) memberships.push_back({Version::one, line});
    }
    return memberships;
}

// The line is "id parent device top folder options [tags] - type source options".
std::optional<Mount> parse_mount(std::string_view line) {
    constexpr std::string_view divider = " - ";
    constexpr int fields_before_top = 3;
    const std::size_t divider_at = line.find(divider);
    if (divider_at == std::string_view::npos) return std::nullopt;

    std::string_view file_system = line.substr(divider_at + divider.size());
    const std::string_view type = take_field(file_system, ' ');
    take_field(file_system, ' ');
    const bool is_version_one = type == "cgroup" && lists_cpu(file_system);
    if (!is_version_one && type != "cgroup2") return std::nullopt;

    for (int field = 0; field < fields_before_top; ++field) take_field(line, ' ');
    const std::string_view top = take_field(line, ' ');
    const std::string_view folder = take_field(line, ' ');
    return Mount{is_version_one ? Version::one : Version::two, unescape(top), unescape(folder)};
}

// Zero if the text starts with no number.
std::int64_t leading_number(std::string_view text) {
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

// Where there is no limit, the quota is "max" or "-1".
int cores_of(std::string_view quota_text, std::string_view period_text) {
    const std::int64_t quota = leading_number(quota_text);
    const std::int64_t period = leading_number(period_text);
    if (quota <= 0 || period <= 0) return unlimited;
    const std::int64_t rounded_up = (quota - 1) / period + 1;
    return static_cast<int>(std::min<std::int64_t>(rounded_up, unlimited));
}

int quota_in(const std::string& folder, Version version) {
    if (version == Version::one) {
        const std::string quota = read_file(folder + "/cpu.cfs_quota_us");
        const std::string period = read_file(folder + "/cpu.cfs_period_us");
        return cores_of(quota, period);
    }
    const std::string text = read_file(folder + "/cpu.max");
    std::string_view fields = text;
    const std::string_view quota = take_field(fields, ' ');
    return cores_of(quota, fields);
}

// The least quota on the way from the mount's folder down to the cgroup, if the mount shows that cgroup.
int least_quota(const std::string& root, const Mount& mount, std::string_view cgroup) {
    std::string_view top = mount.top;
    if (top == "/") top = "";
    if (!cgroup.starts_with(top)) return unlimited;
    cgroup.remove_prefix(top.size());
    const bool is_sibling = !take_field(cgroup, '/').empty();
    if (is_sibling) return unlimited;

    std::string folder = root + mount.folder;
    int least = quota_in(folder, mount.version);
    while (!cgroup.empty()) {
        const std::string_view name = take_field(cgroup, '/');
        if (name == "..") return unlimited;  // the process is outside its cgroup namespace
        folder += '/';
        folder += name;
        least = std::min(least, quota_in(folder, mount.version));
    }
    return least;
}

int cores_in_mask() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

std::optional<int> cgroup_quota(const std::string& root) {
    const std::string membership_table = read_file(root + "/proc/self/cgroup");
    const std::vector<Membership> memberships = parse_memberships(membership_table);
    const std::string mount_table = read_file(root + "/proc/self/mountinfo");
    int least = unlimited;
    for (std::string_view lines = mount_table; !lines.empty();) {
        const std::optional<Mount> mount = parse_mount(take_field(lines, '\n'));
        if (!mount) continue;
        for (const Membership& membership : memberships) {
            if (membership.version != mount->version) continue;
            least = std::min(least, least_quota(root, *mount, membership.path));
        }
    }
    if (least == unlimited) return std::nullopt;
    return least;
}

Cores::Cores() : in_mask_(cores_in_mask()) {}

int Cores::read_count() const {
    try {
        const int count = std::min(in_mask_, cgroup_quota().value_or(unlimited));
        count_.store(count, std::memory_order_relaxed);
        return count;
    } catch (const std::bad_alloc&) {
        return in_mask_;  // a task that is parking cannot fail, and the next call tries again
    }
}

}  // namespace skerry::interp
