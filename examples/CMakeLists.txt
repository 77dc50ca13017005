# Programs that use Muster as any user would, through its public headers.

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE muster::muster)

add_executable(echo_server echo_server.c)
target_link_libraries(echo_server PRIVATE muster::muster Threads::Threads)

add_subdirectory(common)

add_executable(allreduce_training allreduce_training.c)
target_link_libraries(allreduce_training PRIVATE example_classifier muster::muster)

add_subdirectory(actors)
add_subdirectory(parameter_server)
add_subdirectory(typed_service)

# What examples/run builds: these, and all that the tutorial uses or `cmake --install` copies.
get_property(modules GLOBAL PROPERTY MUSTER_MODULES)
add_custom_target(muster_examples)
add_dependencies(muster_examples hello echo_server allreduce_training actors parameter_server
                 greeter muster_cli muster_static ${modules})
if(MUSTER_WITH_PYTHON)
  add_dependencies(muster_examples muster_python)
endif()
