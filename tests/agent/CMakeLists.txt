# The agent, through the public API: one program for each topic.

foreach(topic barriers buffers calls commitment deadlines deaths elastic flow futures guest handlers
              interplay interrupts joining messages options pipes shutdown strays workers)
  muster_test(agent_${topic} SOURCES ${topic}.c LIBRARIES muster_test_support)
endforeach()

muster_test(agent_huge SOURCES huge.c LIBRARIES muster_test_support LABELS slow)

muster_tests_compute(agent_buffers agent_flow agent_messages agent_pipes)
muster_tests_wait(agent_deaths agent_joining agent_strays)
