/* The references in a message's body.
 *
 * The receiver holds them from the message's arrival until it is freed. The sender holds them until
 * the receiver has answered a CONFIRM, which follows the message and so finds it arrived or lost
 * for good. The answer waits until the owners have counted the receiver. */
#ifndef MU_REFERENCE_CARGO_H
#define MU_REFERENCE_CARGO_H

#include "rpc/reference/references.h"

/* As in mu_reference_ops. Without a receiver, the cargo is that of a message which stays here. */
muster_status mu_cargo_pack(mu_core *core, const muster_message *message, mu_margins margins,
                            const char *receiver, mu_cargo **cargo, mu_error *error);
mu_cargo *mu_cargo_unpack(mu_core *core, const muster_message *message);

void mu_cargo_stop_all(mu_core *core);

#endif
