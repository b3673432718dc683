# The standard headers take longer to parse than most source files, so every layer has them precompiled, and the upper
# ones the object model too. The lint build precompiles nothing, and so finds a missing include.
set(standard_headers <algorithm> <array> <atomic> <charconv> <cmath> <condition_variable> <deque> <functional> <map>
    <memory> <mutex> <optional> <span> <string> <thread> <unordered_map> <vector>)
set(object_headers ${standard_headers} <eval/object/prelude.hpp>)

target_precompile_headers(skerry_channels PRIVATE ${standard_headers})
target_precompile_headers(skerry_interp REUSE_FROM skerry_channels)
target_precompile_headers(skerry_compiler REUSE_FROM skerry_channels)
target_precompile_headers(skerry_runtime PRIVATE ${object_headers})
target_precompile_headers(skerry_modules REUSE_FROM skerry_runtime)
if(SKERRY_SANITIZE)
    # The tests spend less time in these than the optimiser would. A header must match its user's level.
    target_compile_options(skerry_runtime PRIVATE -O0)
    target_compile_options(skerry_modules PRIVATE -O0)
    target_compile_options(skerry_thin_modules PRIVATE -O0)
    target_precompile_headers(skerry_thin_modules REUSE_FROM skerry_runtime)
    target_precompile_headers(skerry_objects PRIVATE ${object_headers})
    target_precompile_headers(skerry_vm REUSE_FROM skerry_objects)
else()
    target_precompile_headers(skerry_thin_modules PRIVATE ${object_headers})
    target_precompile_headers(skerry_objects REUSE_FROM skerry_runtime)
    target_precompile_headers(skerry_vm REUSE_FROM skerry_runtime)
endif()
