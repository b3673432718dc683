# The shared and the static library that hosts link.
#
# Both are made from one relocatable object, which holds all the layers. So the slow step of link-time optimisation
# runs once for the two, the archive has no bytecode that only this compiler could read, and a linker that takes any of
# it takes the definitions that register themselves too.

# What the layers link. Archives go into the object, and shared libraries are left for the final link.
set(archives "")
set(shared_libraries "")
set(dependencies ${boost})
foreach(layer IN LISTS library_layers)
    get_target_property(links ${layer} LINK_LIBRARIES)
    list(APPEND dependencies ${links})
endforeach()
list(REMOVE_DUPLICATES dependencies)
foreach(dependency IN LISTS dependencies)
    if(TARGET ${dependency})
        get_target_property(type ${dependency} TYPE)
        if(type STREQUAL INTERFACE_LIBRARY)
            continue()
        endif()
        get_target_property(dependency ${dependency} LOCATION)
    endif()
    if(dependency MATCHES "\\.a$")
        list(APPEND archives "${dependency}")
    else()
        list(APPEND shared_libraries "${dependency}")
    endif()
endforeach()

separate_arguments(combining_options UNIX_COMMAND "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS}")
list(APPEND combining_options -r -nostdlib -fPIC ${link_time_options})
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    list(APPEND combining_options ${CMAKE_CXX_COMPILE_OPTIONS_IPO} ${CMAKE_CXX_LINK_OPTIONS_IPO})
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Optimise as for a shared library. With nolto-rel, GCC would keep every hidden function for some later caller.
    list(APPEND combining_options -flinker-output=dyn)
elseif(CMAKE_CXX_COMPILER_TARGET)
    list(APPEND combining_options --target=${CMAKE_CXX_COMPILER_TARGET})
endif()

set(combined "${PROJECT_BINARY_DIR}/CMakeFiles/combined$<CONFIG>.o")
list(TRANSFORM library_layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
# Under a long path, their names would not fit one command. CMake counts precompiled headers among them.
file(GENERATE OUTPUT "${combined}.inputs" CONTENT "\"$<JOIN:$<FILTER:${objects},EXCLUDE,[.][gp]ch$>,\"\n\">\"\n")
add_custom_command(OUTPUT "${combined}"
    COMMAND "${CMAKE_CXX_COMPILER}" ${combining_options} -o "${combined}" "@${combined}.inputs" ${archives}
    DEPENDS ${library_layers} ${objects} "${combined}.inputs" ${archives}
    COMMENT "Combining the layers" VERBATIM)
add_custom_target(skerry_combined DEPENDS "${combined}")

# Debian's mimalloc replaces malloc and new for whatever finds it first, so the usual ones come before it.
set(system_libraries -Wl,--push-state,--no-as-needed -lstdc++ -lm -lc -Wl,--pop-state -pthread)

add_library(skerry_library SHARED "${combined}")
target_link_libraries(skerry_library PRIVATE ${system_libraries} ${shared_libraries} skerry_profile)
# Idle threads outlast the last Runtime for a moment, so `dlclose` must leave their code in place.
target_link_options(skerry_library PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
    LINKER:-z,nodelete)
set_target_properties(skerry_library PROPERTIES EXPORT_NAME skerry VERSION ${PROJECT_VERSION} SOVERSION 0
    LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/exports.map")

set(sealed "${PROJECT_BINARY_DIR}/CMakeFiles/skerry$<CONFIG>.o")
add_custom_command(OUTPUT "${sealed}"
    COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJCOPY=${CMAKE_OBJCOPY}" "-DINPUT=${combined}" "-DOUTPUT=${sealed}"
        -P "${PROJECT_SOURCE_DIR}/cmake/seal.cmake"
    DEPENDS "${combined}" cmake/seal.cmake cmake/exports.map
    COMMENT "Sealing the static library's object" VERBATIM)
add_library(skerry_static STATIC "${sealed}")
set_target_properties(skerry_static PROPERTIES EXPORT_NAME static
    SKERRY_OWN_LIBRARY "${PROJECT_SOURCE_DIR}/modules/lib" SKERRY_STDLIB "${SKERRY_STDLIB}")
add_library(skerry::static ALIAS skerry_static)

# An installed archive asks for each library by its soname. That is the version it was compiled for, wherever it lies,
# and a host needs none of their development packages.
set(installed_dependencies "")
target_link_libraries(skerry_static INTERFACE ${system_libraries})
foreach(library IN LISTS shared_libraries)
    skerry_soname("${library}" soname)
    list(APPEND installed_dependencies -l:${soname})
    target_link_libraries(skerry_static INTERFACE "$<BUILD_INTERFACE:${library}>" $<INSTALL_INTERFACE:-l:${soname}>)
endforeach()
# This is how a host that carries no Python files finds the installed ones. See runtime/library_path.cpp.
target_link_options(skerry_static INTERFACE "$<INSTALL_INTERFACE:LINKER:-rpath=$<INSTALL_PREFIX>/share/skerry>")

foreach(library skerry_library skerry_static)
    add_dependencies(${library} skerry_combined)
    target_include_directories(${library} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>" $<INSTALL_INTERFACE:include>)
    target_compile_features(${library} INTERFACE cxx_std_20)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME skerry LINKER_LANGUAGE CXX)
endforeach()
