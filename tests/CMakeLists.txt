pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit-tests ${sources})
target_compile_definitions(unit-tests PRIVATE SNUG_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(unit-tests PRIVATE snug_agent snug_cli snug_client snug_service snug_transport snug_kube snug_system PkgConfig::CRITERION)

add_test(NAME unit COMMAND unit-tests)
# Without this, a Criterion test that leaks still exits 0.
set_tests_properties(unit PROPERTIES ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)

add_executable(cel-answers cel/answers.c)
target_link_libraries(cel-answers PRIVATE snug_engine)

add_subdirectory(allocation)
