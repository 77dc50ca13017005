/* Messages whose every byte follows from a few numbers, so that a receiver can check them, and the
 * memory that is lent to carry them. */
#ifndef SIM_LETTER_H
#define SIM_LETTER_H

#include <muster/message.h>

enum {
    SIM_MAX_TENSORS = 200
};

/* The body starts with the key. Zero is the empty message. */
typedef struct sim_letter {
    uint64_t key;
    size_t body_size, tensor_count, tensor_size;
} sim_letter;

/* Memory that is wiped and freed as soon as the library has no more right to it. */
typedef struct sim_loan {
    unsigned char *bytes;
    size_t size;
    bool release_due;
} sim_loan;

/* A message to send, with the arrays that it points to. */
typedef struct sim_envelope {
    muster_message message;
    muster_tensor tensors[SIM_MAX_TENSORS];
    int64_t extents[SIM_MAX_TENSORS];
    sim_loan *loan;
} sim_envelope;

sim_letter sim_letter_draw(uint64_t key);
size_t sim_letter_size(const sim_letter *letter);
void sim_letter_write(const sim_letter *letter, sim_envelope *envelope);
bool sim_letter_matches(const sim_letter *letter, const muster_message *message);

/* Gives each of the tensors its `data`. */
sim_loan *sim_loan_for_tensors(muster_tensor *tensors, size_t count);

/* May be repeated, and given NULL. */
void sim_loan_reclaim(sim_loan *loan);

/* The first gives the callback, which takes the loan for its context and must then run once, unless
 * the second is called. */
muster_release_callback sim_loan_expect_release(sim_loan *loan);
void sim_loan_refused(sim_loan *loan);

long sim_loan_releases_due(void);

#endif
