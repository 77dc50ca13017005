muster_python_test(python_scale FILES test_scale.py LABELS scale)
