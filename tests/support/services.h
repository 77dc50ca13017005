/* The functions that every worker in a test serves, and short ways to call them.
 *
 *   echo    replies with the request's message
 *   name    replies with the worker's name
 *   block   raises `blocked`, and holds its thread until `gate` is raised
 *   park    defers the request and raises `parked`; cancellation raises `cancelled`
 *   relay   takes a route such as "worker1/relay worker2/name", calls the first stop with the rest,
 *           and passes on the reply, or the error with its status as the code
 */
#ifndef TESTS_SUPPORT_SERVICES_H
#define TESTS_SUPPORT_SERVICES_H

#include <string.h>

#include "tests/support/latch.h"

#define TEXT(text) (&(muster_message){.body = (text), .body_size = strlen(text)})
#define TENSOR(bytes, length)                                                                      \
    (&(muster_message){.tensors = &(muster_tensor){.data = (bytes), .size = (length)},             \
                       .tensor_count = 1})
#define WITHIN(seconds) (&(muster_call_options){.timeout = (seconds)})

extern latch blocked, gate, parked, cancelled;

void services_register(muster_agent *agent);
void serve(muster_agent *agent, const char *function, muster_handler handler,
           muster_handler_mode mode);

void echo_handler(muster_request *request, void *context);
void block_handler(muster_request *request, void *context);
void park_handler(muster_request *request, void *context);
void relay_handler(muster_request *request, void *context);

const char *request_text(const muster_request *request);

/* Waits for the request that is parked in this place, counting from 0. */
muster_request *parked_request(int index);

/* Calls with text. Any thread may use these. */
muster_status call(muster_agent *agent, const char *worker, const char *function, const char *text);
muster_future *start_call(muster_agent *agent, const char *worker, const char *function,
                          const char *text);

/* The text of a reply, or else of the error; valid until this thread's next use of either. The
 * second frees the future. */
const char *ask(muster_agent *agent, const char *worker, const char *function, const char *text);
const char *await_text(muster_future *future);

/* Waits for the future and frees it. */
muster_status await_status(muster_future *future);

/* Bytes that differ with their position and the seed, so that any misplaced piece shows. */
void *pattern_new(size_t size, unsigned seed);
void pattern_fill(uint64_t *words, size_t size, unsigned seed); /* may write 8 bytes more */
bool pattern_matches(const void *bytes, size_t size, unsigned seed);

#endif
