set(SKERRY_TEST_TIMEOUT 1800 CACHE STRING "Seconds after which a test counts as hung")
find_package(Catch2 2.13 REQUIRED)
find_program(REFERENCE_PYTHON python3.11 HINTS /usr/bin REQUIRED)

if(TARGET Catch2::Catch2WithMain)
    add_library(catch_main ALIAS Catch2::Catch2WithMain)
else()
    add_library(catch_main OBJECT support/catch_main.cpp)
    target_link_libraries(catch_main PUBLIC Catch2::Catch2)
endif()

# unit/: Catch2 tests of the layers that know no Python.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE skerry_compiler skerry_channels skerry_interp ${boost} catch_main)
add_test(NAME unit COMMAND unit_tests)

# embedding/: Catch2 tests of the public API, through the shared library.
file(GLOB embedding_sources CONFIGURE_DEPENDS embedding/*.cpp)
add_executable(embedding_tests ${embedding_sources})
target_link_libraries(embedding_tests PRIVATE skerry::skerry catch_main)
if(SKERRY_SANITIZE)
    set(embedding_filter "~[memory]")  # these look at the allocator, which a sanitizer replaces
endif()
add_test(NAME embedding COMMAND embedding_tests ${embedding_filter})
foreach(tests IN ITEMS unit_tests embedding_tests)
    target_precompile_headers(${tests} PRIVATE ${standard_headers} <catch2/catch.hpp>)
    target_compile_options(${tests} PRIVATE -O0 -Wall -Wextra $<$<BOOL:${SKERRY_WERROR}>:-Werror>)
endforeach()
target_precompile_headers(embedding_tests PRIVATE <skerry/skerry.hpp>)

# c/: the C API, as C99. The C++ driver runs its own C compiler, so sanitizers and cross builds need name no other.
file(GLOB c_sources CONFIGURE_DEPENDS c/*.c)
set(c_options -x c -std=c99 -pedantic -Wall -Wextra $<$<BOOL:${SKERRY_WERROR}>:-Werror> -fPIC)
if(SKERRY_SANITIZE)
    list(APPEND c_options -fsanitize=${SKERRY_SANITIZE} -fno-sanitize-recover=all -g1)
endif()
add_executable(c_tests)
foreach(source IN LISTS c_sources)
    cmake_path(GET source STEM name)
    add_custom_command(OUTPUT c_${name}.o
        COMMAND "${CMAKE_CXX_COMPILER}" ${c_options} "-I${PROJECT_SOURCE_DIR}/runtime/include" -c "${source}" -o c_${name}.o
        DEPENDS "${source}" c/checks.h "${PROJECT_SOURCE_DIR}/runtime/include/skerry/skerry.h"
        COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(c_tests PRIVATE c_${name}.o)
endforeach()
target_link_libraries(c_tests PRIVATE skerry::skerry)
set_target_properties(c_tests PROPERTIES LINKER_LANGUAGE CXX)
add_test(NAME c_api COMMAND c_tests)
set_tests_properties(unit embedding c_api PROPERTIES TIMEOUT ${SKERRY_TEST_TIMEOUT})

set(skerry_program $<TARGET_FILE:skerry>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
    # The kernel cannot start a foreign program, so the tests start this script, which is also sys.executable.
    set(skerry_program "${CMAKE_CURRENT_BINARY_DIR}/emulated-skerry")
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT "${skerry_program}"
        CONTENT "#!/bin/sh\nPYTHONEXECUTABLE=\"$0\" exec '${emulator}' '$<TARGET_FILE:skerry>' \"$@\"\n"
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()

set(script_environment
    "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support" PYTHONDONTWRITEBYTECODE=1 "SKERRY=${skerry_program}")
function(script_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${SKERRY_TEST_TIMEOUT} ENVIRONMENT "${script_environment}")
endfunction()
# Each script in the folder, or in a topic folder within it, is a test, and passes if it exits with 0.
function(script_tests folder suffix)
    file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${folder}/*.py ${folder}/*/*.py)
    list(FILTER scripts EXCLUDE REGEX "/_")
    foreach(script IN LISTS scripts)
        script_test(${script}${suffix} ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
    endforeach()
endfunction()

# python/: what any Python 3.11 does. python314/: likewise for 3.14. skerry/: what only Skerry does.
foreach(folder python python314 skerry)
    script_tests(${folder} "" "${skerry_program}")
endforeach()
# process/: the reference Python starts the program named by $SKERRY, and checks its output and exit status.
script_tests(process "" "${REFERENCE_PYTHON}")

if(SKERRY_SANITIZE MATCHES fuzzer)
    # stress/: like process/, with the faults of interp/stress.hpp.
    script_tests(stress "" "${REFERENCE_PYTHON}")
    add_executable(fuzzer fuzz/fuzzer.cpp)
    target_link_libraries(fuzzer PRIVATE skerry::skerry -fsanitize=fuzzer)
    foreach(target compiler regex formats structs crossing decoders cluster_messages)
        script_test(fuzz/${target} "${REFERENCE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run.py" $<TARGET_FILE:fuzzer> ${target})
    endforeach()
endif()
if(SKERRY_SANITIZE)
    include(labels.cmake)
    return()
endif()

# The expectations hold on the reference too.
script_tests(python "@reference" "${REFERENCE_PYTHON}")
find_program(PYTHON_314 python3.14 HINTS "${PROJECT_BINARY_DIR}/peers/cpython3.14/bin")
if(PYTHON_314)
    script_tests(python314 "@reference" "${PYTHON_314}")
endif()

# exhaustion/: like process/, under limits on resources that a sanitizer could not live within.
script_tests(exhaustion "" "${REFERENCE_PYTHON}")
# models/: the protocols, checked by Spin.
script_test(models "${REFERENCE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/models/check.py")

# package/: the installed tree. scripts/test-package runs the slower checks beside this one.
script_test(package "${REFERENCE_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/package/installed.py")

# conformance/: CPython's own tests. A case that is not listed as failing must pass.
add_test(NAME conformance COMMAND "${REFERENCE_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/conformance/run.py"
    --skerry "${skerry_program}" --cache "${PROJECT_BINARY_DIR}/conformance")
set_tests_properties(conformance PROPERTIES TIMEOUT 1800 RUN_SERIAL ON)
