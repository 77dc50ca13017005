# The Python package, under pytest.

if(NOT MUSTER_WITH_PYTHON)
  return()
endif()

find_program(MUSTER_TEST_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python with pytest and NumPy")

# muster_python_test(NAME FILES file... [SANITIZED] [LABELS label...] [ENVIRONMENT VARIABLE=value...])
#
# One run of pytest. Python is not built for the sanitizers, so their builds leave it out, but for a
# SANITIZED test under GCC's AddressSanitizer, whose runtime can be loaded first.
function(muster_python_test name)
  cmake_parse_arguments(arg "SANITIZED" "" "FILES;LABELS;ENVIRONMENT" ${ARGN})
  set(environment ${MUSTER_TEST_ENVIRONMENT} PYTHONPATH=${PROJECT_BINARY_DIR}/python
                  PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/tests/pycache PYTHONDONTWRITEBYTECODE=
                  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 ${arg_ENVIRONMENT})
  if(arg_SANITIZED AND MUSTER_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE runtime
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
  elseif(MUSTER_SANITIZE)
    return()
  endif()
  add_test(NAME ${name} COMMAND ${MUSTER_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${arg_FILES}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS "python;${arg_LABELS}"
                                          ENVIRONMENT "${environment}")
  if("scale" IN_LIST arg_LABELS OR "slow" IN_LIST arg_LABELS)
    set_tests_properties(${name} PROPERTIES RUN_SERIAL TRUE)
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
