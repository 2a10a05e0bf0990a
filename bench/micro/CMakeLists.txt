find_package(benchmark CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(holdfast-microbench ${sources})
target_link_libraries(holdfast-microbench PRIVATE holdfast_bench holdfast_dialects benchmark::benchmark_main)
