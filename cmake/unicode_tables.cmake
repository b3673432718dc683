# What libunistring lacks of the Unicode Character Database, as rows of C++ tables for eval/syntax/unicode_tables.cpp.
find_path(UNICODE_DATA NamedSequences.txt PATHS /usr/share/unicode /usr/share/unicode/ucd NO_CMAKE_FIND_ROOT_PATH
    DOC "The Unicode Character Database, 14.0 or 15.0")
if(NOT UNICODE_DATA)
    message(FATAL_ERROR "The Unicode Character Database is missing. Install unicode-data, or set UNICODE_DATA.")
endif()
set(unicode_tables "${PROJECT_BINARY_DIR}/generated/unicode")

# Sets `rows` to the lines of a file, without comments, and with "|" between the fields.
function(read_unicode_rows file)
    file(READ "${UNICODE_DATA}/${file}" text)
    string(REGEX REPLACE " *#[^\n]*" "" text "${text}")
    string(REGEX REPLACE " *; *" "|" text "${text}")
    string(REGEX MATCHALL "[^\n]+" lines "${text}")
    set(rows "${lines}" PARENT_SCOPE)
endfunction()

# Likewise for a file of ranges, whose rows then start with "first|last|" and are in order.
function(read_unicode_ranges file)
    read_unicode_rows(${file})
    list(TRANSFORM rows REPLACE "^([0-9A-F]+)\\|(.*)$" "\\1..\\1|\\2")
    list(TRANSFORM rows REPLACE "^(....)\\.\\.(.*)$" "0\\1..\\2")
    list(TRANSFORM rows REPLACE "^([0-9A-F]....)\\.\\.(.*)$" "0\\1..\\2")
    list(TRANSFORM rows REPLACE "\\.\\." "|")
    list(SORT rows)
    set(rows "${rows}" PARENT_SCOPE)
endfunction()

# Writes those of `rows` that match the pattern.
function(write_unicode_table name pattern replacement)
    list(FILTER rows INCLUDE REGEX "${pattern}")
    list(TRANSFORM rows REPLACE "${pattern}" "${replacement}")
    list(JOIN rows ",\n" table)
    file(CONFIGURE OUTPUT "${unicode_tables}/${name}.inc" CONTENT "@table@\n" @ONLY)
endfunction()

function(write_unicode_tables)
    set(range "^([0-9A-F]+)\\|([0-9A-F]+)\\|")
    read_unicode_ranges(EastAsianWidth.txt)
    write_unicode_table(widths "${range}(A|F|H|Na|W)$" [[{0x\1, 0x\2, "\3"}]])
    read_unicode_ranges(extracted/DerivedNumericValues.txt)
    list(TRANSFORM rows REPLACE "\\|(-?[0-9]+)$" "|\\1/1")
    write_unicode_table(numbers "${range}.*\\|(-?[0-9]+)/([0-9]+)$" [[{0x\1, 0x\2, \3.0 / \4}]])
    read_unicode_ranges(DerivedAge.txt)
    write_unicode_table(version_3_2 "${range}[123]\\.[0-9]$" [[{0x\1, 0x\2}]])

    read_unicode_rows(NameAliases.txt)
    # These aliases are new in 15.0, although their characters are not.
    list(FILTER rows EXCLUDE REGEX "^(0019\\|EM|0616|1BBD)\\|")
    write_unicode_table(aliases "^([0-9A-F]+)\\|([^|]+)\\|.*$" [[{"\2", {0x\1}}]])
    read_unicode_rows(NamedSequences.txt)
    list(TRANSFORM rows REPLACE "^(.+)\\|(.+)$" "\\1|0x\\2")
    foreach(later_character RANGE 1 3)
        list(TRANSFORM rows REPLACE "(0x[0-9A-F]+) " "\\1,0x")
    endforeach()
    write_unicode_table(sequences "^(.+)\\|(.+)$" [[{"\1", {\2}}]])
endfunction()

write_unicode_tables()
set_property(SOURCE eval/syntax/unicode_tables.cpp PROPERTY INCLUDE_DIRECTORIES "${unicode_tables}")
