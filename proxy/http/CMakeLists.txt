holdfast_library(holdfast_http)
target_link_libraries(holdfast_http PUBLIC holdfast_core Threads::Threads
                                    PRIVATE Boost::url OpenSSL::SSL ZLIB::ZLIB)
