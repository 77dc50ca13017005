/* An implementation of test.Garden, and a closure that records what a call gave.
 *
 *   Echo      answers with its input
 *   Describe  answers with the caller as the label, and the time left as the height
 *   Fail      fails in the way that the label names
 *   Keep      leaves the call in `kept` and raises `parked`; cancellation raises `cancelled`
 */
#ifndef TESTS_SERVICE_GARDEN_H
#define TESTS_SERVICE_GARDEN_H

#include "test/garden.schema.h"
#include "tests/support/support.h"

typedef Test__Shapes__Tree tree;

typedef struct kept_call {
    const tree *input;
    Test__Shapes__Tree_Closure closure;
    muster_request *request;
} kept_call;

typedef struct answer {
    latch given;
    outcome outcome;
    int code;
    char label[64];
    double height;
    size_t packed_size;
} answer;

extern Test__Garden_Service garden;
extern kept_call kept;

/* Starts a job of two in which worker1 serves `garden`, and gives worker0's stub for it. */
muster_stub garden_start(muster_handler_mode mode);

/* Valid until this thread's next use. */
tree *labelled(const char *label);

/* Its closure data is an `answer`. */
void record(const tree *output, void *closure_data);

/* Makes a blocking call through a generated function. */
answer invoke(void (*function)(ProtobufCService *, const tree *, Test__Shapes__Tree_Closure,
                               void *),
              muster_stub *stub, const tree *input);

#endif
