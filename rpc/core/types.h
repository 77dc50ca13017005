/* The core's objects, which point at one another. */
#ifndef MU_CORE_TYPES_H
#define MU_CORE_TYPES_H

typedef struct mu_core mu_core;
typedef struct mu_peer mu_peer;
typedef struct mu_pipe mu_pipe;
typedef struct mu_outgoing mu_outgoing;
typedef struct muster_future mu_call;
typedef struct muster_request mu_request;
typedef struct mu_cargo mu_cargo;
typedef struct mu_object mu_object;
typedef struct mu_references mu_references;
typedef struct mu_reference_ops mu_reference_ops;

#endif
