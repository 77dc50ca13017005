/* A visit is one gRPC call that has been let in. This is what the door's files share.
 *
 * The door has a lock of its own, so that the agent does not stall while a large message is
 * unpacked. It covers everything here, and is taken before the agent's. */
#ifndef MU_DOOR_VISIT_H
#define MU_DOOR_VISIT_H

#include <protobuf-c/protobuf-c.h>
#include <uv.h>

#include "rpc/agent/agent.h"
#include "rpc/door/door.h"
#include "rpc/grpc/server.h"
#include "rpc/service/service.h"

enum {
    MU_DOOR_SERVICES = 3
};

typedef struct mu_visit mu_visit;

/* What is served under a path. All run locked, and not once the visit has been finished. */
typedef struct mu_method {
    void (*on_request)(mu_visit *visit); /* in `input` */
    void (*on_written)(mu_visit *visit); /* for those that write */
    void (*on_closing)(mu_visit *visit); /* optional */
    bool reads_many;                     /* so the end of the requests is no error */
} mu_method;

extern const mu_method mu_method_call, mu_method_typed, mu_method_check, mu_method_watch,
    mu_method_reflect;

struct mu_door {
    muster_agent *agent;
    const mu_grpc_server_ops *grpc;
    mu_grpc_server *server;
    int port;
    mu_token token;
    size_t max_held;
    mu_service services[MU_DOOR_SERVICES]; /* its own */
    mu_task closing_task;

    uv_mutex_t lock;
    uv_cond_t flushed;
    bool closing; /* the worker takes no new requests */
    mu_list visits;
    size_t visit_count;
    size_t owed; /* visits whose answer a departing worker should stay for */
    size_t held; /* bytes of requests and replies */
};

struct mu_visit {
    mu_list node;
    mu_door *door;
    mu_grpc_exchange *exchange; /* NULL once finished */
    const mu_method *method;
    mu_grpc_headers headers;
    mu_time deadline;
    size_t held;
    bool owed, writing;

    mu_grpc_bytes input;
    ProtobufCMessage *request; /* unpacked from it */
    muster_future *future;     /* while its function is being called */
};

/* Replaces the input with `request`, and returns that; or fails the visit and returns NULL. */
void *mu_visit_unpack(mu_visit *visit, const ProtobufCMessageDescriptor *type);

/* Has a departing worker stay until this visit has ended. */
void mu_visit_owe(mu_visit *visit);

/* Sends one of several replies, or fails the visit. */
void mu_visit_write(mu_visit *visit, const ProtobufCMessage *reply);

/* Each finishes the visit, and frees its request. */
void mu_visit_finish(mu_visit *visit, mu_grpc_bytes last, const mu_grpc_outcome *outcome);
void mu_visit_reply(mu_visit *visit, mu_grpc_bytes reply); /* which is missing without memory */
void mu_visit_refuse(mu_visit *visit, mu_grpc_code code, const char *format, ...) MU_PRINTF(3);
void mu_visit_fail(mu_visit *visit, const muster_error *error);

/* Turns a call away that has no visit. */
void mu_door_refuse(const mu_door *door, mu_grpc_exchange *exchange, mu_grpc_code code,
                    const char *text);

/* Gives no message without memory. */
mu_grpc_bytes mu_door_pack(const ProtobufCMessage *message);

/* The events of a visit, for the server. */
void mu_visit_on_read(void *owner, mu_grpc_bytes message);
void mu_visit_on_written(void *owner);
void mu_visit_on_cancel(void *owner);
void mu_visit_on_end(void *owner);

/* Answers a health check without reading it. */
void mu_health_answer_probe(const mu_door *door, mu_grpc_exchange *exchange);

muster_status mu_reflection_init(mu_door *door, mu_error *error);
void mu_reflection_destroy(mu_door *door);

/* Whether the door serves a service of this full name. */
bool mu_reflection_has_service(const mu_door *door, const char *name);

#endif
