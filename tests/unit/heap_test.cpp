// An interpreter's memory: what is counted, and the limit.
#include "interp/memory/heap.hpp"

#include <catch2/catch.hpp>
#include <cstring>
#include <random>

#include "interp/memory/page_pool.hpp"

namespace skerry::interp {
namespace {

TEST_CASE("blocks of every size keep their contents, and lead back to their heap") {
    PagePool pool;
    Heap heap(pool);
    std::mt19937 random(1);
    std::vector<std::pair<char*, std::size_t>> blocks;
    for (int round = 0; round < 5000; ++round) {
        const std::size_t size = 1 + random() % 1000;
        blocks.emplace_back(static_cast<char*>(std::memset(heap.allocate(size), static_cast<char>(size), size)), size);
    }
    const auto is_intact = [&](const std::pair<char*, std::size_t>& entry) {
        const auto [block, size] = entry;
        return &Heap::owner_of(block, Heap::class_of(size)) == &heap &&
               std::count(block, block + size, static_cast<char>(size)) == static_cast<std::ptrdiff_t>(size);
    };
    CHECK(std::all_of(blocks.begin(), blocks.end(), is_intact));

    const std::size_t full = heap.used();
    for (const auto& [block, size] : blocks) Heap::release(block, size);
    heap.trim();
    CHECK(heap.used() < full / 20);
    CHECK(heap.peak() >= full);
}

TEST_CASE("the limit refuses blocks and charges, and a failed resize leaves the block alone") {
    PagePool pool;
    Heap heap(pool);
    heap.set_limit(1 << 20);
    auto* block = static_cast<char*>(heap.allocate(600'000));
    REQUIRE(block != nullptr);
    block[0] = 'x';
    CHECK(heap.allocate(600'000) == nullptr);
    CHECK_FALSE(heap.charge(600'000));
    CHECK(heap.resize(block, 600'000, 2 << 20) == nullptr);
    CHECK(block[0] == 'x');
    Heap::release(block, 600'000);
    CHECK(heap.charge(600'000));
}

}  // namespace
}  // namespace skerry::interp
