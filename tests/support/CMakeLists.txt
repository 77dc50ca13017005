# What the tests of the public API share. It uses the public headers alone.

add_library(muster_test_support STATIC check.c child.c job.c latch.c log.c process.c services.c
                                       socket.c suite.c task.c)
target_include_directories(muster_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(muster_test_support PUBLIC muster PkgConfig::CMOCKA Threads::Threads)
