# Labels that say where a test runs. scripts/sanitize and scripts/soak choose by them.

# Gives the label to each test whose name matches one of the patterns.
function(label_tests label)
    list(JOIN ARGN | pattern)
    get_property(tests DIRECTORY PROPERTY TESTS)
    list(FILTER tests INCLUDE REGEX "${pattern}")
    set_property(TEST ${tests} APPEND PROPERTY LABELS ${label})
endfunction()

# It measures time, which a sanitizer distorts.
label_tests(unsanitized gil_lab)

# These compute on one thread, or start programs that do, so ThreadSanitizer has nothing to find in them.
label_tests(sequential examples hostile language random_ third_party _in_full pip_installs site_packages pickle process/jit
    stubs bytes_io bz2_and codec_errors code_objects common_cases copied_iterators ctypes_data debugger_jumps disassembly
    docstrings element_trees hot_code json_chunks ordered_dicts signatures syntax_trees text_fast)

# These take long under that sanitizer, so only scripts/soak runs them there.
label_tests(long_with_address pip_installs site_packages _in_full process/jit hostile/arguments hostile/depth
    skerry/blocking_calls parallel_map containment process/prompt process/examples wsgi_server csv_job python/processes
    crossing_scripts cluster/faults cluster/services cluster/connections cluster_format simulated_programs trace_page)
label_tests(long_with_thread native_loops csv_job process/prompt command_line whole_program processes starting_programs
    https_service skerry/blocking_calls wsgi_server containment parallel_map crossing_scripts long_library_calls
    cluster/faults cluster/services cluster/connections cluster_format simulated_programs trace_page)
