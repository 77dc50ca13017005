# muster_module(NAME source...): the target muster_NAME, which makes muster-NAME.so beside libmuster.
# See rpc/base/module.h.

function(muster_module name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.map)
  add_library(muster_${name} MODULE ${ARGN})
  set_target_properties(muster_${name} PROPERTIES PREFIX "" OUTPUT_NAME muster-${name}
                                                  LINK_DEPENDS ${exports})
  target_include_directories(muster_${name} PRIVATE ${PROJECT_SOURCE_DIR}
                                                    ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(muster_${name} PRIVATE MU_VERSION="${PROJECT_VERSION}")
  target_link_options(muster_${name} PRIVATE LINKER:--version-script=${exports})
  if(NOT MUSTER_SANITIZE) # Clang leaves a sanitizer's symbols for the program to define
    target_link_options(muster_${name} PRIVATE LINKER:-z,defs)
  endif()
  set_property(GLOBAL APPEND PROPERTY MUSTER_MODULES muster_${name}) # for Install.cmake
endfunction()

# muster_module_unavailable(OPTION text...): what a module needs is missing, which only AUTO allows.
function(muster_module_unavailable option)
  if(NOT ${option} STREQUAL "AUTO")
    message(FATAL_ERROR ${ARGN})
  endif()
  message(STATUS "${option} is off: " ${ARGN})
endfunction()

# Turns off the option of each module that was left out, for the folders that come after.
function(muster_settle_modules)
  foreach(name ${ARGN})
    string(TOUPPER MUSTER_WITH_${name} option)
    if(NOT TARGET muster_${name})
      set(${option} OFF PARENT_SCOPE)
    endif()
  endforeach()
endfunction()
