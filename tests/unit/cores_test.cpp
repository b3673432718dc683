// Reading the quota of CPU time, from trees of files that are laid out like /proc and /sys.
#include "interp/scheduling/cores.hpp"

#include <sched.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace skerry::interp {
namespace {

namespace fs = std::filesystem;

constexpr const char* unified_mount =
    "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 21 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

class System {
public:
    System(const std::string& memberships, const std::string& mounts) {
        REQUIRE(mkdtemp(root_.data()) != nullptr);
        write("/proc/self/cgroup", memberships);
        write("/proc/self/mountinfo", mounts);
    }
    System(const System&) = delete;
    System& operator=(const System&) = delete;
    ~System() {
        std::error_code ignored;
        fs::remove_all(root_, ignored);
    }

    void write(const std::string& name, const std::string& text) const {
        const fs::path path = root_ + name;
        fs::create_directories(path.parent_path());
        std::ofstream(path) << text;
    }
    // Zero if there is none.
    [[nodiscard]] int quota() const { return cgroup_quota(root_).value_or(0); }

private:
    std::string root_ = fs::temp_directory_path() / "skerry-cores-XXXXXX";
};

TEST_CASE("a quota is rounded up to whole cores", "[cores]") {
    const System system("0::/\n", unified_mount);
    const auto quota_of = [&](const std::string& text) {
        system.write("/sys/fs/cgroup/cpu.max", text);
        return system.quota();
    };
    CHECK(quota_of("1000 100000\n") == 1);
    CHECK(quota_of("200000 100000\n") == 2);
    CHECK(quota_of("200001 100000\n") == 3);
    CHECK(quota_of("200000 50000\n") == 4);
    for (const char* none : {"max 100000\n", "", "100000\n", "100000 0\n", "9223372036854775807 1\n"})
        CHECK(quota_of(none) == 0);
}

TEST_CASE("the tightest quota among a cgroup and its ancestors holds", "[cores]") {
    const System system("0::/pods/a:b/job\n", unified_mount);
    system.write("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
    CHECK(system.quota() == 0);
    system.write("/sys/fs/cgroup/pods/a:b/job/cpu.max", "800000 100000\n");
    CHECK(system.quota() == 8);
    system.write("/sys/fs/cgroup/pods/a:b/cpu.max", "max 100000\n");
    system.write("/sys/fs/cgroup/pods/cpu.max", "300000 100000\n");
    CHECK(system.quota() == 3);
    system.write("/sys/fs/cgroup/cpu.max", "500000 100000\n");
    CHECK(system.quota() == 3);
}

TEST_CASE("version 1 keeps the quota in the hierarchy of the cpu controller", "[cores]") {
    const System system("3:cpuset:/other\n2:cpu,cpuacct:/jobs/one\n0::/\n",
                        "31 30 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "32 30 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                        "33 30 0:29 / /cg/unified rw - cgroup2 cgroup2 rw\n");
    const auto limit = [&](const std::string& folder, const std::string& quota) {
        system.write(folder + "/cpu.cfs_quota_us", quota);
        system.write(folder + "/cpu.cfs_period_us", "100000\n");
    };
    limit("/cg/cpuset/jobs", "100000\n");
    limit("/cg/cpu,cpuacct/other", "100000\n");
    limit("/cg/cpu,cpuacct/jobs/one", "-1\n");
    CHECK(system.quota() == 0);
    limit("/cg/cpu,cpuacct/jobs", "250000\n");
    CHECK(system.quota() == 3);
}

TEST_CASE("a container's mount shows only its own part of the hierarchy", "[cores]") {
    const System system("0::/my box/inner\n", "30 21 0:26 /my\\040box /c\\040g\\134 ro - cgroup2 cgroup2 rw\n");
    system.write("/c g\\/cpu.max", "400000 100000\n");
    CHECK(system.quota() == 4);
    system.write("/c g\\/inner/cpu.max", "200000 100000\n");
    CHECK(system.quota() == 2);
    for (const char* elsewhere : {"0::/my boxes\n", "0::/other\n", "0::/my box/../other\n"}) {
        system.write("/proc/self/cgroup", elsewhere);
        CHECK(system.quota() == 0);
    }
}

TEST_CASE("there is no quota without cgroups", "[cores]") {
    CHECK(System("", "").quota() == 0);
    CHECK(System("nonsense", " - cgroup2\n - \n").quota() == 0);
    CHECK_FALSE(cgroup_quota("/no/such/folder").has_value());
}

TEST_CASE("the count of cores is the least of the mask and the quota", "[cores]") {
    cpu_set_t allowed;
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    const int in_mask = CPU_COUNT(&allowed);
    const Cores cores;
    CHECK(cores.estimate() == in_mask);
    CHECK(cores.count() == std::min(in_mask, cgroup_quota().value_or(in_mask)));
    CHECK(cores.estimate() == cores.count());
}

}  // namespace
}  // namespace skerry::interp
