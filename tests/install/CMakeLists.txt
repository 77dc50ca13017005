# Muster as other projects get it: installed, packaged or fetched.

# A program built without a sanitizer cannot use a library built with one.
if(NOT MUSTER_INSTALL OR MUSTER_SANITIZE)
  return()
endif()

set(modules)
foreach(name grpc redis)
  if(TARGET muster_${name})
    list(APPEND modules ${name})
  endif()
endforeach()
list(JOIN modules " " modules)

add_executable(bare_kernel bare_kernel.c)

set(environment ${MUSTER_TEST_ENVIRONMENT} CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND}
                CC=${CMAKE_C_COMPILER} BUILD=${PROJECT_BINARY_DIR} VERSION=${PROJECT_VERSION}
                MODULES=${modules} BARE_KERNEL=$<TARGET_FILE:bare_kernel>)
foreach(case prefix after_examples headers pkg_config static users_lto find_package typed_service
             bare_kernel deb fetch_content)
  add_test(NAME install_${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case})
  set_tests_properties(install_${case} PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77
                                                  ENVIRONMENT "${environment}")
endforeach()
muster_tests_compute(install_fetch_content)
