# Profile-guided and link-time optimisation, with GCC. scripts/setup.sh builds with SKERRY_PROFILE=generate, runs
# bench/training, and builds again in the same folder with SKERRY_PROFILE=use. A function that has changed since is
# compiled as if there were no profile. Whatever the training reached at all counts as hot, since other programs will
# spend their time elsewhere.
if(SKERRY_PROFILE STREQUAL generate)
    target_compile_options(skerry_options INTERFACE -fprofile-generate)
    target_link_options(skerry_options INTERFACE -fprofile-generate)
    # The program ends with _exit, which would not write the counts.
    target_link_options(skerry_options INTERFACE LINKER:--wrap=_exit,--defsym=__wrap__exit=exit)
elseif(SKERRY_PROFILE STREQUAL use)
    target_compile_options(skerry_options INTERFACE -fprofile-use -fprofile-partial-training -fprofile-correction
        -Wno-missing-profile -Wno-coverage-mismatch -flto=auto --param=hot-bb-count-ws-permille=1000)
    target_link_options(skerry_options INTERFACE -flto=auto -Wno-stringop-overflow -Wno-alloc-size-larger-than
        --param=hot-bb-count-ws-permille=1000)
endif()
