# A script, which copies the object INPUT to OUTPUT with NM and OBJCOPY. The copy keeps to itself as the shared library
# does: it shows only what exports.map names, so a host may have its own asmjit, and its own compiler's copies of
# inline functions.
cmake_minimum_required(VERSION 3.25)

# Static variables of inline functions are "unique" symbols, which objcopy makes local only once they are weak.
execute_process(COMMAND "${NM}" --portability --extern-only --defined-only "${INPUT}"
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[^ \n]+ u " unique "\n${symbols}")
list(TRANSFORM unique REPLACE " u $" "")
file(WRITE "${OUTPUT}.unique" "# objcopy refuses an empty list" ${unique} "\n")

# Without their groups, no section is dropped in favour of the host's. With a priority, the built-ins register
# themselves before the host's own globals are made, one of which may be a Runtime.
execute_process(COMMAND "${OBJCOPY}" --remove-section=.group "--weaken-symbols=${OUTPUT}.unique"
    --rename-section .init_array=.init_array.00101 "${INPUT}" "${OUTPUT}.weak" COMMAND_ERROR_IS_FATAL ANY)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/exports.map" exports REGEX "global:")
string(REGEX MATCHALL "[^ :;\\]+\\*" exports "${exports}")
list(TRANSFORM exports PREPEND --keep-global-symbol=)
execute_process(COMMAND "${OBJCOPY}" --localize-hidden --wildcard ${exports} "${OUTPUT}.weak" "${OUTPUT}"
    COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OUTPUT}.unique" "${OUTPUT}.weak")
