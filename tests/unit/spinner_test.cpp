// When a thread spins for an answer, and when it does not.
#include "interp/scheduling/spinner.hpp"

#include <catch2/catch.hpp>

namespace skerry::interp {
namespace {

// How many of these waits were spun for, if no answer ever comes.
int count_vain_spins(Spinner& spinner, int waits) {
    int spins = 0;
    for (int wait = 0; wait < waits; ++wait) {
        bool has_looked = false;
        spinner.spin_until([&] {
            has_looked = true;
            return false;
        });
        spins += has_looked ? 1 : 0;
    }
    return spins;
}

TEST_CASE("spins that keep missing become rare, and come back once one hits") {
    Spinner spinner;
    CHECK(count_vain_spins(spinner, 3) == 3);
    CHECK(spinner.pays());
    const int spins = count_vain_spins(spinner, 10'000);
    CHECK(spins > 10);
    CHECK(spins < 100);
    CHECK_FALSE(spinner.pays());

    for (int wait = 0; wait < 100'000 && !spinner.pays(); ++wait) {
        int looks = 0;
        spinner.spin_until([&] { return ++looks > 1; });
    }
    CHECK(count_vain_spins(spinner, 3) == 3);
}

TEST_CASE("an answer that was there before the spin is no hit") {
    Spinner spinner;
    count_vain_spins(spinner, 10);
    for (int wait = 0; wait < 1000; ++wait) spinner.spin_until([] { return true; });
    CHECK_FALSE(spinner.pays());
}

}  // namespace
}  // namespace skerry::interp
