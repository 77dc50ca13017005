# A typed service. This folder also builds by itself, against an installed Muster.
cmake_minimum_required(VERSION 3.21)
project(greeter LANGUAGES C)

if(NOT TARGET muster::muster)
  find_package(muster 0.1 REQUIRED)
endif()

add_executable(greeter greeter.c)
muster_protobuf(greeter FILES greeter.proto)
target_link_libraries(greeter PRIVATE muster::muster)
