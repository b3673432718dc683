# The shared library that hosts link.
# Debian's mimalloc replaces malloc and new for whatever finds it first, so the usual ones come before it.
add_library(skerry_library SHARED)
target_link_libraries(skerry_library PRIVATE -Wl,--push-state,--no-as-needed stdc++ c -Wl,--pop-state ${layers} ${boost})
target_link_options(skerry_library PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_include_directories(skerry_library INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>" $<INSTALL_INTERFACE:include>)
target_compile_features(skerry_library INTERFACE cxx_std_20)
set_target_properties(skerry_library PROPERTIES
    OUTPUT_NAME skerry EXPORT_NAME skerry VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE CXX)
