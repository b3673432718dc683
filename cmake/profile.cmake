# Profile-guided and link-time optimisation, with GCC. scripts/setup.sh builds with SKERRY_PROFILE=generate, runs
# bench/training, and builds again in the same folder with SKERRY_PROFILE=use. A function that has changed since is
# compiled as if there were no profile. Whatever the training reached at all counts as hot, since other programs will
# spend their time elsewhere.
add_library(skerry_profile INTERFACE)
set(link_time_options "")
if(SKERRY_PROFILE STREQUAL generate)
    target_compile_options(skerry_profile INTERFACE -fprofile-generate)
    target_link_options(skerry_profile INTERFACE -fprofile-generate)
    # This build runs only once. The passes that come after the counters are placed change no count, and leaving them
    # out saves two fifths of the time to compile.
    target_compile_options(skerry_profile INTERFACE -fno-ipa-cp -fno-ipa-icf -fno-tree-pre -fno-code-hoisting
        -fno-tree-dominator-opts -fno-tree-sink -fno-tree-reassoc -fno-tree-slsr -fno-ivopts -fno-tree-loop-vectorize
        -fno-store-merging -fno-gcse -fno-dse -fno-cse-follow-jumps -fno-rerun-cse-after-loop -fno-schedule-insns2
        -fno-peephole2 -fno-crossjumping -fno-forward-propagate -fno-if-conversion -fno-if-conversion2
        -fno-cprop-registers -fno-move-loop-invariants -fno-shrink-wrap -fira-region=one)
    # The program ends with _exit, which would not write the counts.
    target_link_options(skerry_profile INTERFACE LINKER:--wrap=_exit,--defsym=__wrap__exit=exit)
elseif(SKERRY_PROFILE STREQUAL use)
    target_compile_options(skerry_profile INTERFACE -fprofile-use -fprofile-partial-training -fprofile-correction
        -Wno-missing-profile -Wno-coverage-mismatch -flto=auto --param=hot-bb-count-ws-permille=1000)
    set(link_time_options -flto=auto -Wno-stringop-overflow -Wno-stringop-overread -Wno-alloc-size-larger-than
        --param=hot-bb-count-ws-permille=1000)
    target_link_options(skerry_profile INTERFACE ${link_time_options})
endif()
