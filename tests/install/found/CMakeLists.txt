# A project that finds an installed Muster.
cmake_minimum_required(VERSION 3.21)
project(found LANGUAGES C)

find_package(muster 0.1 REQUIRED COMPONENTS static)
if(NOT EXISTS ${muster_PROTO_DIR}/muster/v1/worker.proto)
  message(FATAL_ERROR "muster_PROTO_DIR is ${muster_PROTO_DIR}")
endif()

add_executable(shared hello.c)
target_link_libraries(shared PRIVATE muster::muster)

add_executable(static hello.c)
target_link_libraries(static PRIVATE muster::static)
set_target_properties(static PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:muster::muster>)
