cmake_minimum_required(VERSION 3.21)
project(muster VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Remote calls between the named workers of a job")

option(MUSTER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MUSTER_BUILD_EXAMPLES "Build the examples and muster-bench" ${PROJECT_IS_TOP_LEVEL})
option(MUSTER_WERROR "Treat warnings as errors" OFF)
set(MUSTER_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(proto)
add_subdirectory(rpc)
add_subdirectory(cli)
if(MUSTER_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(MUSTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
