// Gives libFuzzer's inputs to the function $SKERRY_FUZZ_TARGET of the script $SKERRY_FUZZ_SCRIPT.
#include <cstdint>
#include <cstdlib>
#include <skerry/skerry.hpp>

namespace {

skerry::Interpreter start() {
    static const skerry::Runtime runtime;
    skerry::Options options;
    options.memory_limit = std::size_t{64} << 20;
    options.time_limit = std::chrono::seconds(2);
    skerry::Interpreter python = runtime.create(options);
    python.exec_file(std::getenv("SKERRY_FUZZ_SCRIPT"));
    return python;
}

}  // namespace

// Any Error but running out of time is a finding, and ends the process.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const skerry::Interpreter python = start();
    try {
        python.call<void>("run", std::getenv("SKERRY_FUZZ_TARGET"), skerry::Bytes{std::string(data, data + size)});
    } catch (const skerry::Stopped&) {
    }
    return 0;
}
