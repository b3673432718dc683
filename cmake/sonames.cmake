# Sets the variable `result` to the name that the linker would record for the shared library.
function(skerry_soname library result)
    execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${library}" OUTPUT_VARIABLE headers ERROR_VARIABLE complaint)
    if(NOT headers MATCHES "SONAME +([^ \n]+)")
        message(FATAL_ERROR "Skerry needs a shared library, but objdump finds no soname in ${library}. ${complaint}")
    endif()
    set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library}")
endfunction()

# A library that is opened on first use must be the one whose headers the code was compiled with. This gives `source`
# the macro SKERRY_SONAME. See modules/support/shared_library.hpp.
function(skerry_opens source library)
    skerry_soname("${library}" soname)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS SKERRY_SONAME="${soname}")
endfunction()
