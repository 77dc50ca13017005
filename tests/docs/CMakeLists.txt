# The manual: its code, its links and its names.

# The pages use every part, and a plain compiler cannot link a library built with a sanitizer.
if(NOT MUSTER_WITH_PYTHON OR MUSTER_SANITIZE)
  return()
endif()

add_executable(docs_fragments fragments.c)
target_link_libraries(docs_fragments PRIVATE muster::muster)
add_dependencies(docs_fragments muster_cli muster_python)

find_program(MUSTER_TEST_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python with pytest and NumPy")
set(environment ${MUSTER_TEST_ENVIRONMENT} BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER}
                PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
                OMP_NUM_THREADS=1)
foreach(topic code recipes text)
  add_test(NAME docs_${topic} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${MUSTER_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider test_${topic}.py)
  set_tests_properties(docs_${topic} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endforeach()
