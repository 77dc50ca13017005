find_package(ZLIB REQUIRED)

add_executable(parameter_server dataset.c idx.c main.c model.c server.c trainer.c)
target_link_libraries(parameter_server PRIVATE muster::muster ZLIB::ZLIB m)

# At -O2, GCC vectorises only the loops that need no remainder.
target_compile_options(parameter_server PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
