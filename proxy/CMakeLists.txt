add_subdirectory(http)

holdfast_library(holdfast_proxy EXCLUDE "^(http/|main\\.cpp$)")
target_link_libraries(holdfast_proxy
  PUBLIC holdfast_dialects holdfast_http holdfast_metrics
  PRIVATE CLI11::CLI11 PkgConfig::re2 spdlog::spdlog yaml-cpp)
