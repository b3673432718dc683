cmake_minimum_required(VERSION 3.25)
project(skerry VERSION 0.1.0 DESCRIPTION "Python with parallel interpreters and channels" LANGUAGES CXX)

set(SKERRY_STDLIB "/usr/lib/python3.11" CACHE PATH "CPython 3.11's pure-Python library")
set(SKERRY_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
set(SKERRY_PROFILE "" CACHE STRING "The step of a profile-guided build: generate or use")
option(SKERRY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SKERRY_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

if(SKERRY_SANITIZE)
    include(cmake/sanitizers.cmake)
else()
    find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
    set(allocator ${MIMALLOC_LIBRARY})
endif()
find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS context)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(ZLIB REQUIRED)
find_path(EDIT_INCLUDE histedit.h REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)
find_library(GMP_LIBRARY gmp REQUIRED)
find_library(UNISTRING_LIBRARY unistring REQUIRED)

set(boost Boost::context)

add_library(skerry_options INTERFACE)
target_include_directories(skerry_options INTERFACE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime/include"
    "${PROJECT_SOURCE_DIR}/interp/overrides")
# Values and objects are viewed through several types, so aliasing is not strict. A host that names no build type
# still gets an optimised Skerry.
target_compile_options(skerry_options INTERFACE -Wall -Wextra $<$<BOOL:${SKERRY_WERROR}>:-Werror> -fno-strict-aliasing
    -fno-semantic-interposition $<$<CONFIG:>:-O2>)

# Most copies are short, and most loads follow a narrow store. GCC's `rep movs` and its merging of loads suit neither.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(skerry_options INTERFACE -fno-tree-slp-vectorize
        $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mstringop-strategy=libcall>)
endif()

# Other processors must compute what x86-64 does. On arm64, `char` is otherwise unsigned, and `a * b + c` is rounded
# once and not twice.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(skerry_options INTERFACE -fsigned-char -ffp-contract=off)
endif()

include(cmake/profile.cmake)

# A layer is an object library because built-in types and modules register themselves: nothing names them, and a
# linker would drop them from an archive.
function(skerry_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer UNPROFILED "ONLY;EXCEPT" "FOLDERS;LINKS")
    list(TRANSFORM layer_FOLDERS APPEND /*.cpp)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${layer_FOLDERS})
    if(layer_ONLY)
        list(FILTER sources INCLUDE REGEX "${layer_ONLY}")
    elseif(layer_EXCEPT)
        list(FILTER sources EXCLUDE REGEX "${layer_EXCEPT}")
    endif()
    add_library(skerry_${name} OBJECT ${sources})
    target_link_libraries(skerry_${name} PUBLIC skerry_options ${layer_LINKS})
    if(NOT layer_UNPROFILED)
        target_link_libraries(skerry_${name} PUBLIC skerry_profile)
    endif()
endfunction()

# These modules spend their time in a library or in the kernel, or are seldom called. A profile gains them nothing, so
# they are compiled once, and are no part of the slow link.
set(thin_modules ast bz2 cluster cmath ctypes disassembler hashlib iconv imp line_editor lsprof lzma mmap multiprocessing
    posix pyexpat readline sqlite3 ssl stat symtable system unicodedata zlib)
list(JOIN thin_modules | thin_names)
set(thin_sources "^modules/(${thin_names})[/.]")

skerry_layer(interp FOLDERS interp LINKS Threads::Threads Boost::headers ${allocator})
skerry_layer(channels FOLDERS channels)
skerry_layer(compiler FOLDERS eval/syntax eval/compile LINKS ${UNISTRING_LIBRARY})
skerry_layer(objects FOLDERS eval/object LINKS ${GMP_LIBRARY} ${UNISTRING_LIBRARY})
skerry_layer(vm FOLDERS eval/vm)
skerry_layer(modules FOLDERS modules EXCEPT ${thin_sources} LINKS ZLIB::ZLIB)
skerry_layer(thin_modules UNPROFILED FOLDERS modules ONLY ${thin_sources} LINKS ZLIB::ZLIB)
target_include_directories(skerry_thin_modules SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR} ${EDIT_INCLUDE})
skerry_layer(runtime FOLDERS runtime EXCEPT "^runtime/(c|cli)/")
set(layers skerry_runtime skerry_modules skerry_vm skerry_objects skerry_compiler skerry_channels skerry_interp)
# The linker keeps the first copy of an inline function, and that must be one with a profile.
list(APPEND layers skerry_thin_modules)

include(cmake/precompiled.cmake)
include(cmake/jit.cmake)
include(cmake/unicode_tables.cmake)
include(cmake/manual.cmake)
include(cmake/sonames.cmake)
skerry_opens(modules/hashlib/openssl.cpp "${OPENSSL_CRYPTO_LIBRARY}")
skerry_opens(modules/ssl/openssl.cpp "${OPENSSL_SSL_LIBRARY}")
skerry_opens(modules/line_editor.cpp "${EDIT_LIBRARY}")
include(cmake/optional_modules.cmake)

set_property(SOURCE runtime/library_path.cpp PROPERTY COMPILE_DEFINITIONS
    SKERRY_STDLIB="${SKERRY_STDLIB}" SKERRY_OWN_LIBRARY="${PROJECT_SOURCE_DIR}/modules/lib")
include(cmake/trace_page.cmake)
target_include_directories(skerry_runtime PRIVATE "${PROJECT_BINARY_DIR}/generated")

# The program holds its own copy of the library, which starts sooner.
add_executable(skerry runtime/cli/main.cpp runtime/cli/command_line.cpp runtime/cli/explore.cpp)
target_link_libraries(skerry PRIVATE ${layers})

# Only hosts need the C API.
skerry_layer(c_api UNPROFILED FOLDERS runtime/c)
set_property(SOURCE runtime/c/runtimes.cpp PROPERTY COMPILE_DEFINITIONS SKERRY_VERSION="${PROJECT_VERSION}")
set(library_layers ${layers} skerry_c_api)

if(SKERRY_SANITIZE)
    # Boost's archives cannot go into a shared library, so hosts take the objects themselves.
    add_library(skerry_library INTERFACE)
    list(TRANSFORM library_layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
    target_link_libraries(skerry_library INTERFACE ${objects} ${layers} ${boost})
    target_link_libraries(skerry PRIVATE ${boost})
    target_compile_options(skerry_c_api PRIVATE -O0)
else()
    include(cmake/library.cmake)
    include(cmake/program.cmake)
    include(cmake/install.cmake)
endif()
add_library(skerry::skerry ALIAS skerry_library)
if(SKERRY_TESTS)
    enable_testing()
    add_subdirectory(examples/hosts)
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
