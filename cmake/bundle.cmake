# skerry_bundle(TARGET) copies the Python files that Skerry needs to share/skerry beside the target, whenever that is
# linked. This file is installed with the package, and is also the script that does the copying.

# What is left out is CPython's own machinery, or a link to a file of this system's.
set(skerry_stdlib_filter FILES_MATCHING PATTERN *.py PATTERN LICENSE.txt
    REGEX "/(__pycache__|test|lib-dynload|site-packages|config-[^/]*|sitecustomize\\.py|_sysconfigdata[^/]*)$" EXCLUDE)

function(skerry_bundle target)
    get_target_property(own skerry::static SKERRY_OWN_LIBRARY)
    get_target_property(standard skerry::static SKERRY_STDLIB)
    add_custom_command(TARGET ${target} POST_BUILD
        COMMAND "${CMAKE_COMMAND}" "-DOWN=${own}" "-DSTANDARD=${standard}"
            "-DLOCK=${CMAKE_BINARY_DIR}/CMakeFiles/skerry_bundle.lock"
            "-DFOLDER=$<TARGET_FILE_DIR:${target}>/share/skerry" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        VERBATIM)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
    # Several targets of one folder may be linked at once.
    file(LOCK "${LOCK}")
    file(COPY "${OWN}/" DESTINATION "${FOLDER}/own" PATTERN __pycache__ EXCLUDE)
    file(COPY "${STANDARD}/" DESTINATION "${FOLDER}/lib/python3.11" ${skerry_stdlib_filter})
endif()
