# Every shared library and relocation delays the program's start, so it takes the C++ ones in, at a fixed address.
find_library(BOOST_CONTEXT_ARCHIVE libboost_context.a REQUIRED)
# The usual malloc and new come before mimalloc's: its `new` aborts where it should throw.
target_link_libraries(skerry PRIVATE ${BOOST_CONTEXT_ARCHIVE} -l:libstdc++.a -l:libc.so.6)
target_link_options(skerry PRIVATE -no-pie -fno-pie -static-libstdc++ -static-libgcc LINKER:--as-needed)
set_target_properties(skerry PROPERTIES POSITION_INDEPENDENT_CODE OFF)
