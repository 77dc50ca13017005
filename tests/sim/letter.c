#include "tests/sim/letter.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/wire/frame.h"
#include "tests/sim/plan.h"
#include "tests/sim/run.h"
#include "tests/sim/totals.h"

enum {
    LARGEST_PART = 300 << 10, /* more than a fragment */
    OFFSETS = 64 << 10,
};

static long releases_due;

/* Each part of a letter is a stretch of one fixed noise. */
static const unsigned char *content(const sim_letter *letter, size_t part) {
    static uint64_t noise[(LARGEST_PART + OFFSETS) / sizeof(uint64_t)];
    if (!noise[0])
        for (size_t i = 0; i < mu_countof(noise); i++)
            noise[i] = sim_mix(i + 1);
    return (const unsigned char *)noise + sim_mix(letter->key * 1000 + part) % OFFSETS;
}

/* Some are empty. */
static size_t tensor_size(const sim_letter *letter, size_t index) {
    return index % 5 == 2 ? 0 : letter->tensor_size;
}

sim_letter sim_letter_draw(uint64_t key) {
    sim_letter letter = {.key = key};
    letter.body_size = (size_t)sim_pick(8, 9, 64, 700);
    letter.tensor_count = (size_t)sim_pick(0, 0, 1, 4);
    letter.tensor_size = (size_t)sim_between(0, 300);
    if (!sim_chance(sim_plan.large_percent))
        return letter;
    if (sim_chance(15)) {
        letter.tensor_count = SIM_MAX_TENSORS; /* more than one read or write takes */
    } else if (sim_chance(25)) {
        letter.tensor_count = 0;
        letter.body_size = (size_t)sim_between(MU_MAX_INLINE - 1, MU_MAX_INLINE + 1);
    } else {
        letter.tensor_count = (size_t)sim_pick(1, 1, 3);
        letter.tensor_size = (size_t)sim_between(8000, sim_chance(7) ? LARGEST_PART : 40000);
    }
    return letter;
}

size_t sim_letter_size(const sim_letter *letter) {
    size_t size = letter->body_size;
    for (size_t i = 0; i < letter->tensor_count; i++)
        size += tensor_size(letter, i);
    return size;
}

static sim_loan *lend(size_t size) {
    sim_loan *loan = sim_keep(sizeof *loan);
    *loan = (sim_loan){.bytes = sim_allocate(size), .size = size};
    return loan;
}

void sim_letter_write(const sim_letter *letter, sim_envelope *envelope) {
    envelope->loan = lend(sim_letter_size(letter));
    sim_totals[SIM_STREAMS] += envelope->loan->size > MU_MAX_INLINE;
    unsigned char *at = envelope->loan->bytes;
    envelope->message = (muster_message){.body = at,
                                         .body_size = letter->body_size,
                                         .tensors = envelope->tensors,
                                         .tensor_count = letter->tensor_count};
    at = mempcpy(at, &letter->key, sizeof letter->key);
    at = mempcpy(at, content(letter, 0), letter->body_size - sizeof letter->key);
    for (size_t i = 0; i < letter->tensor_count; i++) {
        size_t size = tensor_size(letter, i);
        envelope->extents[i] = (int64_t)size;
        envelope->tensors[i] = (muster_tensor){.data = at,
                                               .size = size,
                                               .shape = &envelope->extents[i],
                                               .dimensions = 1,
                                               .dtype = MUSTER_UINT8};
        at = mempcpy(at, content(letter, 1 + i), size);
    }
}

bool sim_letter_matches(const sim_letter *letter, const muster_message *message) {
    const unsigned char *body = message->body;
    size_t key_size = sizeof letter->key;
    if (message->body_size != letter->body_size || message->tensor_count != letter->tensor_count ||
        body[message->body_size])
        return false;
    if (letter->body_size &&
        (memcmp(body, &letter->key, key_size) != 0 ||
         memcmp(body + key_size, content(letter, 0), letter->body_size - key_size) != 0))
        return false;
    for (size_t i = 0; i < letter->tensor_count; i++) {
        const muster_tensor *tensor = &message->tensors[i];
        size_t size = tensor_size(letter, i);
        if (tensor->size != size || tensor->dtype != MUSTER_UINT8 || tensor->dimensions != 1 ||
            tensor->shape[0] != (int64_t)size ||
            memcmp(tensor->data, content(letter, 1 + i), size) != 0)
            return false;
    }
    return true;
}

sim_loan *sim_loan_for_tensors(muster_tensor *tensors, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += tensors[i].size;
    sim_loan *loan = lend(size);
    unsigned char *at = loan->bytes;
    for (size_t i = 0; i < count; at += tensors[i++].size)
        tensors[i].data = at;
    return loan;
}

void sim_loan_reclaim(sim_loan *loan) {
    if (!loan || !loan->bytes)
        return;
    explicit_bzero(loan->bytes, loan->size);
    free(loan->bytes);
    loan->bytes = NULL;
}

void sim_loan_refused(sim_loan *loan) {
    releases_due -= loan->release_due;
    loan->release_due = false;
    sim_loan_reclaim(loan);
}

static void release(void *context) {
    sim_loan *loan = context;
    sim_require(loan->release_due, "release once", "a release ran twice, or after a refusal");
    sim_totals[SIM_RELEASES]++;
    sim_loan_refused(loan);
}

muster_release_callback sim_loan_expect_release(sim_loan *loan) {
    loan->release_due = true;
    releases_due++;
    return release;
}

long sim_loan_releases_due(void) {
    return releases_due;
}
