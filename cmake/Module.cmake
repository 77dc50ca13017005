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
