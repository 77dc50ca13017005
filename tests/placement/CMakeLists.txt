# The planner as a function, and `muster plan` as a user would run it. No GPU is involved.

set(planner demand greedy hosts ledger placement roles rooms search shortage)
list(TRANSFORM planner REPLACE ".+" "${PROJECT_SOURCE_DIR}/cli/placement/\\0.c")
add_library(test_planner STATIC ${planner} ../../cli/command.c ../../cli/text.c)
target_include_directories(test_planner PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_planner PUBLIC muster::muster)
# Given two commands for one file, clang-tidy 14 loses track of va_start() in the second.
set_target_properties(test_planner PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(test_audit STATIC audit.c)
target_link_libraries(test_audit PUBLIC test_planner PkgConfig::CMOCKA)

foreach(name exhaustive policies)
  muster_test(placement_${name} SOURCES ${name}.c LIBRARIES test_audit)
endforeach()
foreach(name command inventory)
  muster_test(placement_${name} SOURCES ${name}.c LIBRARIES cli_support)
endforeach()
