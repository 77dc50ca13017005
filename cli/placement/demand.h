/* What is to be placed, and where it may go: the planner's whole input. Plain data. */
#ifndef MU_CLI_PLACEMENT_DEMAND_H
#define MU_CLI_PLACEMENT_DEMAND_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MU_WHOLE = 10000,       /* one CPU or one GPU */
    MU_MAX_SEATS = 1 << 20, /* in all replicas together */
    MU_MAX_ROLES = 64,      /* so that a set of them is one word */
    MU_MAX_SLOTS = 1 << 20, /* of one host */
    MU_MAX_GPUS = 1024,     /* of one host */
};

/* CPUs or GPUs in steps of 1 / MU_WHOLE, so that sums are exact. */
typedef int64_t mu_amount;

/* Bit i stands for roles[i]. */
typedef uint64_t mu_role_set;

typedef struct mu_role {
    char *name;
    int count;            /* in each replica */
    mu_amount cpus, gpus; /* for each worker; `gpus` is below MU_WHOLE or a multiple of it */
    mu_role_set avoids;   /* those, of any replica, that it shares no host with; mutual */
    bool avoids_gpu_hosts;
    const char *command; /* a line for `sh -c`, or NULL for the job's program */
} mu_role;

typedef struct mu_host {
    char *name;
    int slots; /* CPUs */
    int gpu_count;
    char **gpus; /* each device as CUDA_VISIBLE_DEVICES spells it */
} mu_host;

typedef enum mu_policy {
    MU_PACK,
    MU_SPREAD,
} mu_policy;

typedef struct mu_demand {
    mu_role *roles;
    int role_count;
    int replicas;
    mu_policy policy;
    mu_host *hosts;
    int host_count;
    bool local; /* no hosts were listed: the one host is this machine, with CPUs for any number */
} mu_demand;

void mu_demand_release(mu_demand *demand);

/* The workers of one replica. */
int mu_demand_world_size(const mu_demand *demand);

/* The host of this name, in any case, or NULL. */
mu_host *mu_demand_host(const mu_demand *demand, const char *name);

/* Appends a device. NULL spells it as its index. */
void mu_host_add_gpu(mu_host *host, const char *spelling);
void mu_host_release(mu_host *host);

/* Why something was refused, in a sentence or two for the user. */
typedef struct mu_refusal {
    char text[1024];
} mu_refusal;

/* Fills in `refusal`, and returns false. */
bool mu_refuse(mu_refusal *refusal, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reads a text of digits alone. Returns false for anything else, or outside the bounds. */
bool mu_count_parse(const char *text, int least, int most, int *count);

/* Reads a decimal such as "2" or ".18" exactly. Returns false if it is no multiple of the step. */
bool mu_amount_parse(const char *text, int most, mu_amount *amount);

/* As a user would write it: "2", "0.18". The text lasts to the end of the caller's block. */
#define mu_amount_text(amount) mu_amount_format(amount, (char[32]){0})
const char *mu_amount_format(mu_amount amount, char text[32]);

#endif
