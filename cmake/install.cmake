# The installed tree names no absolute path, so it can be moved. runtime/library_path.cpp finds share/skerry in it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(cmake/bundle.cmake)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/skerry")
install(TARGETS skerry DESTINATION bin)
install(TARGETS skerry_library skerry_static EXPORT skerry DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY runtime/include/ DESTINATION include)
install(EXPORT skerry NAMESPACE skerry:: FILE skerry-targets.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(skerry-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/skerry-config.cmake cmake/bundle.cmake "${PROJECT_BINARY_DIR}/skerry-config-version.cmake"
    DESTINATION "${package_folder}")
file(RELATIVE_PATH prefix_from_pkgconfig "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
string(JOIN " " static_flags ${system_libraries} ${installed_dependencies})
foreach(description skerry.pc skerry-static.pc)
    configure_file(cmake/${description}.in ${description} @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${description}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

install(DIRECTORY modules/lib/ DESTINATION share/skerry/own PATTERN __pycache__ EXCLUDE)
install(FILES modules/stubs/csp.pyi DESTINATION share/skerry/stubs)
install(DIRECTORY docs/ DESTINATION share/doc/skerry)
install(DIRECTORY "${SKERRY_STDLIB}/" DESTINATION share/skerry/lib/python3.11 ${skerry_stdlib_filter})
install(DIRECTORY "${SKERRY_STDLIB}/venv/scripts" DESTINATION share/skerry/lib/python3.11/venv OPTIONAL)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB)
    set(CPACK_PACKAGE_CONTACT "The Skerry project")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION interpreters)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libbz2-1.0, libedit2, libexpat1, libffi8, liblzma5, libsqlite3-0, libssl3")  # opened at run time
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcbor0.8, libnats3.4")  # for csp.connect
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-pip-whl, python3-setuptools-whl")  # for `-m venv`
    include(CPack)
endif()
