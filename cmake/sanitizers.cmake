# The checked builds that scripts/sanitize makes. They hold the stress hooks of interp/stress.hpp too. Inlining would
# triple the time to compile them.
add_compile_options(-fsanitize=${SKERRY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -fno-inline -g1)
add_link_options(-fsanitize=${SKERRY_SANITIZE})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    add_compile_options("SHELL:-mllvm -fast-isel")  # a quarter less time to compile
    add_link_options(-fuse-ld=lld)  # many times quicker than the usual linker on these large objects
    if(SKERRY_SANITIZE MATCHES address)
        # That check is off when the tests run, and its code takes time to compile.
        add_compile_options(-fsanitize-address-use-after-return=never)
    endif()
endif()
if(SKERRY_SANITIZE MATCHES fuzzer)
    add_compile_options(-fno-sanitize-coverage=trace-cmp,indirect-calls)  # they would slow every test of this build
endif()
string(COMPARE EQUAL "${SKERRY_SANITIZE}" thread checks_threads)
add_compile_definitions(SKERRY_SANITIZED=1 SKERRY_THREAD_SANITIZER=${checks_threads})

# Every switch of stacks must pass through interp/scheduling/sanitized_fibers.cpp, which takes a static link.
set(Boost_USE_STATIC_LIBS ON)
add_link_options("LINKER:--wrap=make_fcontext,--wrap=jump_fcontext,--wrap=ontop_fcontext")
