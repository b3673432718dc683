// A host of the static library, which uses it before `main`, and has a symbol that the library has too.
#include <cstdio>
#include <skerry/runtime.hpp>

namespace skerry::interp {
void return_free_memory() {}
}  // namespace skerry::interp

const skerry::Runtime runtime;
const int answer = runtime.create().eval<int>("__import__('math').isqrt(1764)");

int main() {
    try {
        runtime.create().exec("1 / 0");
    } catch (const skerry::Error& error) {
        std::printf("%d %s\n", answer, error.type().c_str());
    }
}
