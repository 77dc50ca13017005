# Installing with pip. This compiles the library once more, as a user would.

muster_python_test(python_install FILES test_install.py)
if(TEST python_install)
  muster_tests_compute(python_install)
  set_tests_properties(python_install PROPERTIES TIMEOUT 1800 COST 30)
endif()
