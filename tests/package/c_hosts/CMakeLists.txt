# One C host, linked in each way. The project knows no C++.
cmake_minimum_required(VERSION 3.25)
project(c_hosts C)
if(NOT TARGET skerry::skerry)
    find_package(skerry REQUIRED)
endif()

add_executable(shared_host host.c)
target_link_libraries(shared_host PRIVATE skerry::skerry)

add_executable(static_host host.c)
target_link_libraries(static_host PRIVATE skerry::static)

add_executable(bundled_host host.c)
target_link_libraries(bundled_host PRIVATE skerry::static)
set_target_properties(bundled_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY bundle)
skerry_bundle(bundled_host)
