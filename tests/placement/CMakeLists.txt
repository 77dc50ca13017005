# The planner as a function, and `muster plan` as a user would run it. No GPU is involved.

set(planner demand greedy hosts ledger placement roles rooms search shortage)
list(TRANSFORM planner REPLACE ".+" "${PROJECT_SOURCE_DIR}/cli/placement/\\0.c")
add_library(test_planner STATIC ${planner} ../../cli/command.c ../../cli/text.c)
target_include_directories(test_planner PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_planner PUBLIC muster::muster)

add_library(test_audit STATIC audit.c)
target_link_libraries(test_audit PUBLIC test_planner PkgConfig::CMOCKA)

foreach(name exhaustive policies)
  muster_test(placement_${name} SOURCES ${name}.c LIBRARIES test_audit)
endforeach()
foreach(name command inventory)
  muster_test(placement_${name} SOURCES ${name}.c LIBRARIES cli_support)
endforeach()
