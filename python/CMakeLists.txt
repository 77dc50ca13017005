# The Python package, assembled in build/python. One build serves Python 3.11 and every later one.

find_package(Python3 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later and its headers (Debian: "
                      "python3-dev). To go without it, pass -DMUSTER_WITH_PYTHON=OFF.")
endif()

set(package ${PROJECT_BINARY_DIR}/python/muster)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(muster_python MODULE ${sources})
target_compile_definitions(muster_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(muster_python PRIVATE muster::muster Python3::Module Threads::Threads)
set_target_properties(muster_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                               LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/muster
     muster/*.py muster/*.pyi muster/py.typed)
foreach(file ${files})
  add_custom_command(OUTPUT ${package}/${file} DEPENDS muster/${file}
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/muster/${file}
                             ${package}/${file})
endforeach()
list(TRANSFORM files PREPEND ${package}/)
add_custom_target(muster_python_files DEPENDS ${files})
add_dependencies(muster_python muster_python_files)
