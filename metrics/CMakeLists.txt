holdfast_library(holdfast_metrics)
target_link_libraries(holdfast_metrics PRIVATE holdfast_core prometheus-cpp::core)
