file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_target.c)

if(NOT SNUG_FUZZ)
    # Never built: it tells clang-tidy and editors how the targets are compiled.
    add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL fuzz.c ${targets})
    target_link_libraries(fuzz-sources PRIVATE snug_engine)
    return()
endif()

# Only what the targets reach, so that the tier builds quickly.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB sources CONFIGURE_DEPENDS
     ${root}/scheduler/base/*.c ${root}/scheduler/codec/*.c ${root}/scheduler/cel/*.c
     ${root}/scheduler/gpu/*.c)
add_library(snug_fuzzed STATIC fuzz.c ${sources} ${root}/server/system/log.c
    ${root}/server/kube/batch.c ${root}/server/kube/envelope.c
    ${root}/server/kube/stream.c ${root}/server/system/clock.c
    ${root}/server/transport/call_memory.c ${root}/server/transport/complaint.c
    ${root}/server/transport/http_request.c)
target_compile_options(snug_fuzzed PUBLIC -O1 -fsanitize=fuzzer-no-link)
target_include_directories(snug_fuzzed SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
pkg_check_modules(PARSERS REQUIRED IMPORTED_TARGET yajl yaml-0.1)
target_link_libraries(snug_fuzzed PUBLIC snug_options snug_proto PkgConfig::PARSERS PkgConfig::CRYPTO http_parser m)

add_custom_target(fuzzers)
foreach(source ${targets})
    string(REGEX REPLACE "(.*)_target\\.c" "fuzz-\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE snug_fuzzed -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
endforeach()
