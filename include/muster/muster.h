/* Muster: remote calls between the named workers of a job.
 *
 * These rules hold in every header:
 *
 * - A function that can fail returns a muster_status, and muster_last_error() then says why. Those
 *   that make an agent, a session, a server or an inspector from muster_options return it, or NULL.
 * - Any function may be called from any thread unless it says otherwise. One that "blocks" may be
 *   called from ordinary and serial handlers, and is refused in inline ones.
 * - Strings and option structs are copied; a NULL options pointer means all defaults.
 * - Start every struct from zero, as a designated initialiser does. Its `reserved` words become
 *   new fields in later releases.
 * - Enums may gain values in later releases, so give a switch on one a default.
 * - Durations are seconds. A timeout of 0 is always the default, which each function names, and
 *   MUSTER_FOREVER is no limit.
 */
#ifndef MUSTER_H
#define MUSTER_H

#include <muster/agent.h>
#include <muster/call.h>
#include <muster/collective.h>
#include <muster/counters.h>
#include <muster/door.h>
#include <muster/error.h>
#include <muster/handler.h>
#include <muster/interrupt.h>
#include <muster/job.h>
#include <muster/message.h>
#include <muster/options.h>
#include <muster/reference.h>
#include <muster/store.h>

#endif
