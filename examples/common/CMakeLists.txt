# What the examples that learn have in common. None of it uses Muster.

find_package(ZLIB REQUIRED)

add_library(example_flags STATIC flags.c)
target_include_directories(example_flags PUBLIC .)

add_library(example_classifier STATIC dataset.c idx.c model.c schedule.c)
target_link_libraries(example_classifier PUBLIC example_flags ZLIB::ZLIB m)

# At -O2, GCC vectorises only the loops that need no remainder.
target_compile_options(example_classifier PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
