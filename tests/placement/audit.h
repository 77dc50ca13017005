/* Checks a placement against its demand, by sums that share no code with the planner. */
#ifndef TESTS_PLACEMENT_AUDIT_H
#define TESTS_PLACEMENT_AUDIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/placement/placement.h"

/* Nothing is overdrawn and nothing avoided is met. Reads the role, host and first device alone. */
void audit_resources(const mu_demand *demand, const mu_seat *seats, int count);

/* That, and every worker is there once, with the right numbers. */
void audit_placement(const mu_demand *demand, const mu_placement *placement);

#endif
