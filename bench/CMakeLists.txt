holdfast_library(holdfast_bench EXCLUDE "^(micro/|main\\.cpp)")
target_link_libraries(holdfast_bench PUBLIC holdfast_http)

add_executable(holdfast-bench main.cpp)
target_link_libraries(holdfast-bench PRIVATE holdfast_bench CLI11::CLI11)
install(TARGETS holdfast-bench)

if(HOLDFAST_TESTS)
  add_subdirectory(micro)
endif()
