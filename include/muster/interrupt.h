/* Ending a wait early, as a program or a binding must to answer Ctrl-C. */
#ifndef MUSTER_INTERRUPT_H
#define MUSTER_INTERRUPT_H

#include <stdbool.h>

#include <muster/export.h>

/* Runs on the waiting thread with nothing locked. It may call Muster, but must not free what the
 * wait uses. Returns true to end the wait. */
typedef bool (*muster_interrupt_check)(void *context);

/* From now on, whenever this thread blocks in Muster it runs `check` at least five times a second.
 * NULL, the default, is no check. An interrupted wait fails with MUSTER_CANCELLED, and:
 *
 * - A blocking call or collective is cancelled, but one whose future was waited for goes on.
 * - A barrier fails for all who take part, and a store operation may or may not take effect.
 * - Join, shutdown and leave stop the agent as muster_shutdown_now() does, and so fail with
 *   MUSTER_SHUT_DOWN instead.
 *
 * Starting a watch and freeing anything are not interrupted. */
MUSTER_API void muster_interrupt_when(muster_interrupt_check check, void *context);

#endif
