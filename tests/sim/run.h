/* What every part of one simulated run shares: the clock, the dice, the trace and the verdict. The
 * whole simulator has one thread. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

typedef enum sim_tracing {
    SIM_UNTRACED,
    SIM_DIGESTED,
    SIM_PRINTED,
} sim_tracing;

typedef struct sim_run {
    mu_agenda agenda; /* of the world outside any process; its time is the time */
    uint64_t dice;
    sim_tracing tracing;
    uint64_t digest;
    char replay[256]; /* printed with any failure */
    void *kept;
} sim_run;

extern sim_run sim;

void sim_run_begin(uint64_t seed);
void sim_run_end(void);

/* Zeroed memory that lasts until the run ends. */
void *sim_keep(size_t size);
void *sim_allocate(size_t size);

/* Allocations that the simulator and the library hold now. */
long sim_heap_blocks(void);

static inline mu_time sim_now(void) {
    return sim.agenda.now;
}

/* SplitMix64's finaliser. */
static inline uint64_t sim_mix(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* Never draw twice in one expression: compilers differ on the order, and seeds would too. */
static inline uint64_t sim_draw(void) {
    return sim_mix(sim.dice += 0x9e3779b97f4a7c15);
}

static inline int64_t sim_between(int64_t lowest, int64_t highest) {
    return lowest + (int64_t)(sim_draw() % (uint64_t)(highest - lowest + 1));
}

static inline bool sim_chance(int percent) {
    return sim_between(0, 99) < percent;
}

/* Mostly up to twice `usual`, and now and then up to eight times. */
static inline mu_time sim_about(mu_time usual) {
    return sim_between(0, (sim_chance(6) ? 8 : 2) * usual);
}

#define sim_pick(...)                                                                              \
    (((const int64_t[]){__VA_ARGS__})[sim_draw() % mu_countof(((const int64_t[]){__VA_ARGS__}))])

void sim_random_bytes(void *bytes, size_t size);

void sim_trace_line(const char *who, const char *format, ...) MU_PRINTF(2);
#define sim_trace(...) (sim.tracing ? sim_trace_line(__VA_ARGS__) : (void)0)

/* Ends the program, naming the broken invariant and the way to see it again. */
_Noreturn void sim_fail(const char *invariant, const char *format, ...) MU_PRINTF(2);
#define sim_require(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))

#endif
