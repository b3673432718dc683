# A module that is left out of a build which lacks its library's headers. Importing it then names the PACKAGE.
# SOURCES is a pattern for its files, and OPENER is the one among them that opens the library. A module with
# several libraries lists a HEADER and an OPENER for each.
function(skerry_optional_module module)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "PACKAGE;SOURCES" "HEADER;LIBRARY;OPENER")
    set(is_complete ON)
    foreach(header library IN ZIP_LISTS arg_HEADER arg_LIBRARY)
        find_path(${library}_INCLUDE ${header})
        find_library(${library}_LIBRARY ${library})
        if(NOT ${library}_INCLUDE OR NOT ${library}_LIBRARY)
            set(is_complete OFF)
        endif()
    endforeach()
    file(GLOB sources ${arg_SOURCES})
    if(is_complete)
        foreach(opener library IN ZIP_LISTS arg_OPENER arg_LIBRARY)
            skerry_opens(${opener} "${${library}_LIBRARY}")
            target_include_directories(skerry_thin_modules SYSTEM PRIVATE "${${library}_INCLUDE}")
        endforeach()
        return()
    endif()
    message(STATUS "Leaving out ${module}, which needs ${arg_PACKAGE}")
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
    set(package ${arg_PACKAGE})
    configure_file(cmake/missing_module.cpp.in generated/missing_${module}.cpp @ONLY)
    target_sources(skerry_thin_modules PRIVATE "${PROJECT_BINARY_DIR}/generated/missing_${module}.cpp")
endfunction()

skerry_optional_module(_bz2 HEADER bzlib.h LIBRARY bz2 PACKAGE libbz2-dev
    SOURCES modules/bz2.cpp OPENER modules/bz2.cpp)
skerry_optional_module(_lzma HEADER lzma.h LIBRARY lzma PACKAGE liblzma-dev
    SOURCES modules/lzma/*.cpp OPENER modules/lzma/module.cpp)
skerry_optional_module(pyexpat HEADER expat.h LIBRARY expat PACKAGE libexpat1-dev
    SOURCES modules/pyexpat/*.cpp OPENER modules/pyexpat/module.cpp)
skerry_optional_module(_sqlite3 HEADER sqlite3.h LIBRARY sqlite3 PACKAGE libsqlite3-dev
    SOURCES modules/sqlite3/*.cpp OPENER modules/sqlite3/library.cpp)
skerry_optional_module(_ctypes HEADER ffi.h LIBRARY ffi PACKAGE libffi-dev
    SOURCES modules/ctypes/*.cpp OPENER modules/ctypes/passing.cpp)
skerry_optional_module(_cluster HEADER nats/nats.h cbor.h LIBRARY nats cbor PACKAGE "libnats-dev or libcbor-dev"
    SOURCES modules/cluster/*.cpp OPENER modules/cluster/link.cpp modules/cluster/cbor.cpp)
