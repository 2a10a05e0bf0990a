holdfast_library(holdfast_test_support)
target_link_libraries(holdfast_test_support PUBLIC holdfast_dialects GTest::gmock PRIVATE ZLIB::ZLIB)
target_compile_definitions(holdfast_test_support PRIVATE HOLDFAST_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
