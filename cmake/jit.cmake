# The JIT compiler needs x86-64 and asmjit. Without them, one file stands in for it and the interpreter runs.
option(SKERRY_JIT "Build the JIT compiler, where that is possible" ON)
if(SKERRY_JIT AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    find_path(ASMJIT_INCLUDE asmjit/x86.h)
    find_library(ASMJIT_LIBRARY libasmjit.a)
endif()
if(NOT (SKERRY_JIT AND ASMJIT_INCLUDE AND ASMJIT_LIBRARY))
    message(STATUS "Building without the JIT compiler")
    target_sources(skerry_vm PRIVATE eval/jit/absent.cpp)
    return()
endif()

# Compiled code calls what is in runtime/ all the time, so that is built with the VM. The compiler itself runs for
# moments, and is built once with no profile.
file(GLOB jit_runtime CONFIGURE_DEPENDS eval/jit/runtime/*.cpp)
target_sources(skerry_vm PRIVATE ${jit_runtime})
target_link_libraries(skerry_vm PRIVATE Boost::headers)
skerry_layer(jit UNPROFILED FOLDERS eval/jit EXCEPT "^eval/jit/(runtime/|absent)" LINKS Boost::headers ${ASMJIT_LIBRARY})
target_include_directories(skerry_jit SYSTEM PRIVATE ${ASMJIT_INCLUDE})
# Machine code needs the offsets of fields in structs that have a base.
target_compile_options(skerry_jit PRIVATE -Wno-invalid-offsetof)
if(SKERRY_SANITIZE)
    target_compile_options(skerry_jit PRIVATE -O0)
    target_precompile_headers(skerry_jit REUSE_FROM skerry_runtime)
else()
    target_precompile_headers(skerry_jit REUSE_FROM skerry_thin_modules)
endif()
list(APPEND layers skerry_jit)
