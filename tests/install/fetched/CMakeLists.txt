# A project that fetches Muster from the git URL in REPOSITORY, and checks that it is left alone.
cmake_minimum_required(VERSION 3.21)
project(fetched LANGUAGES C)
include(FetchContent)
enable_testing()

function(list_settings variable)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX
       "^(BUILD_|CMAKE_(BUILD_TYPE|C_|EXPORT_|POSITION_|INSTALL_|.*_FLAGS|.*_OUTPUT_DIRECTORY$))")
  list(REMOVE_DUPLICATES names)
  foreach(name ${names})
    string(APPEND settings "${name}=${${name}} (cached: $CACHE{${name}})\n")
  endforeach()
  set(${variable} "${settings}" PARENT_SCOPE)
endfunction()

list_settings(before)
FetchContent_Declare(muster GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(muster)
list_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Muster changed these settings:\n${before}\nto these:\n${after}")
endif()

add_executable(shared hello.c)
target_link_libraries(shared PRIVATE muster::muster)
set_target_properties(shared PROPERTIES EXPORT_COMPILE_COMMANDS ON)

add_executable(static hello.c)
target_link_libraries(static PRIVATE muster::static)
set_target_properties(static PROPERTIES EXPORT_COMPILE_COMMANDS ON)

add_subdirectory(typed_service)
