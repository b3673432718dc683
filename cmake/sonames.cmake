# A library that is opened on first use must be the one whose headers the code was compiled with. This gives `source`
# the macro SKERRY_SONAME, the name that the linker would have recorded for `library`. See modules/support/shared_library.hpp.
function(skerry_opens source library)
    execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${library}" OUTPUT_VARIABLE headers ERROR_VARIABLE complaint)
    if(NOT headers MATCHES "SONAME +([^ \n]+)")
        message(FATAL_ERROR "${source} needs a shared library, but objdump finds no soname in ${library}. ${complaint}")
    endif()
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS SKERRY_SONAME="${CMAKE_MATCH_1}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library}")
endfunction()
