# What find_package(skerry) reads: the targets skerry::skerry and skerry::static, and the function skerry_bundle.
include("${CMAKE_CURRENT_LIST_DIR}/skerry-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/bundle.cmake")

get_target_property(skerry_headers skerry::static INTERFACE_INCLUDE_DIRECTORIES)
get_filename_component(skerry_files "${skerry_headers}/../share/skerry" ABSOLUTE)
set_target_properties(skerry::static PROPERTIES
    SKERRY_OWN_LIBRARY "${skerry_files}/own" SKERRY_STDLIB "${skerry_files}/lib/python3.11")
unset(skerry_headers)
unset(skerry_files)
