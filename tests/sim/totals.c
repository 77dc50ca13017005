#include "tests/sim/totals.h"

#include <inttypes.h>
#include <stdio.h>

#include "rpc/base/list.h"

uint64_t sim_totals[SIM_TOTAL_COUNT];
uint64_t sim_outcomes[MUSTER_SHUT_DOWN + 1];

bool sim_totals_print(void) {
#define SIM_TOTAL_TEXT(name, text) text,
    static const char *const texts[] = {SIM_TOTAL_MAP(SIM_TOTAL_TEXT)};
    static const muster_status outcomes[] = {
        MUSTER_OK,          MUSTER_TIMED_OUT,      MUSTER_CANCELLED,  MUSTER_NO_WORKER,
        MUSTER_NO_FUNCTION, MUSTER_HANDLER_FAILED, MUSTER_DIED,       MUSTER_LEFT,
        MUSTER_UNREACHABLE, MUSTER_DISCONNECTED,   MUSTER_STORE_LOST, MUSTER_EXPELLED,
        MUSTER_TOO_LARGE,   MUSTER_EXHAUSTED,      MUSTER_DEADLOCK,   MUSTER_SHUT_DOWN};
    bool all = true;
    for (size_t i = 0; i < mu_countof(texts); i++) {
        printf("%12" PRIu64 " %s\n", sim_totals[i], texts[i]);
        all &= sim_totals[i] > 0;
    }
    for (size_t i = 0; i < mu_countof(outcomes); i++) {
        printf("%12" PRIu64 " calls ended %s\n", sim_outcomes[outcomes[i]],
               muster_status_name(outcomes[i]));
        all &= sim_outcomes[outcomes[i]] > 0;
    }
    return all;
}
