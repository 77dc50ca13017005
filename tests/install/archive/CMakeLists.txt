# A static library made as Muster's is.
cmake_minimum_required(VERSION 3.21)
project(archive LANGUAGES C)
include(Archive.cmake)

set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_library(objects OBJECT outer.c inner.c)
muster_archive(archive objects)
