# muster.rpc. The script `optional` beside this runs the same suite on PyTorch, and beside it.

muster_python_test(python_rpc FILES ${CMAKE_CURRENT_SOURCE_DIR})
