/* Objects that count, and functions that make, use and pass references to them.
 *
 *   make     answers with a new counter
 *   add      on a counter: adds one, and replies with the total
 *   fail     fails with code 7
 *   keep     imports the reference that is in the body, and puts it in `kept`
 *   peek     fetches the reference that is in the body, and replies with the value
 *   forward  passes the message to the next rank's "forward"; the last rank keeps it
 *   give     replies with `kept`, which it frees
 */
#ifndef TESTS_REFERENCE_COUNTER_H
#define TESTS_REFERENCE_COUNTER_H

#include "tests/support/support.h"

extern latch made, destroyed, arrived;
extern muster_reference *_Atomic kept;

muster_object counter_new(void);
void counters_register(muster_agent *agent);

/* job_start(), with those functions. */
void counters_start(muster_options options);

/* A reference, at an odd place among other bytes. The message is valid while the letter is. */
typedef struct letter {
    char greeting[3];
    char bytes[MUSTER_REFERENCE_SIZE];
    char ending[5];
} letter;

letter letter_of(muster_reference *reference);
#define LETTER(place) (&(muster_message){.body = (place), .body_size = sizeof(letter)})
muster_reference *reference_in(muster_agent *agent, const muster_message *message);

/* Any thread may use these. The text is that of the reply or the error, until the next use. */
muster_reference *remote(muster_agent *agent, const char *owner, const char *function,
                         const char *text);
muster_status send_reference(muster_agent *agent, const char *to, const char *function,
                             muster_reference *reference);
const char *fetch_text(muster_reference *reference);
const char *add_one(muster_reference *reference);

#endif
