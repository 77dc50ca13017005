/* grpc.health.v1.Health. A worker is serving from its join until it leaves or stops, and never
 * again, so a watch has at most two things to say. */
#include "grpc/health/v1/health.pb-c.h"
#include "rpc/door/visit.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef Grpc__Health__V1__HealthCheckResponse response;

static response describe(const mu_door *door, bool known) {
    response reply = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    reply.status = !known          ? STATUS(SERVICE_UNKNOWN)
                   : door->closing ? STATUS(NOT_SERVING)
                                   : STATUS(SERVING);
    return reply;
}

/* False if the visit has failed. */
static bool read_request(mu_visit *visit, response *reply) {
    const Grpc__Health__V1__HealthCheckRequest *request =
        mu_visit_unpack(visit, &grpc__health__v1__health_check_request__descriptor);
    if (request)
        *reply = describe(visit->door, !*request->service || mu_reflection_has_service(
                                                                 visit->door, request->service));
    return request;
}

static void on_check(mu_visit *visit) {
    response reply;
    if (!read_request(visit, &reply))
        return;
    if (reply.status == STATUS(SERVICE_UNKNOWN))
        mu_visit_refuse(visit, MU_GRPC_NOT_FOUND, "this worker has no such service");
    else
        mu_visit_reply(visit, mu_door_pack(&reply.base));
}

void mu_health_answer_probe(const mu_door *door, mu_grpc_exchange *exchange) {
    response reply = describe(door, true);
    mu_grpc_bytes packed = mu_door_pack(&reply.base);
    door->grpc->finish(
        exchange, packed,
        &(mu_grpc_outcome){.code = packed.data ? MU_GRPC_OK : MU_GRPC_RESOURCE_EXHAUSTED});
}

static void end_watch_if_closing(mu_visit *visit) {
    if (!visit->door->closing || !visit->owed || visit->writing)
        return;
    response reply = describe(visit->door, true);
    mu_visit_finish(
        visit, mu_door_pack(&reply.base),
        &(mu_grpc_outcome){.code = MU_GRPC_UNAVAILABLE, .text = "the worker takes no more calls"});
}

static void on_watch(mu_visit *visit) {
    response reply;
    if (!read_request(visit, &reply))
        return;
    mu_visit_owe(visit);
    if (visit->door->closing)
        end_watch_if_closing(visit);
    else
        mu_visit_write(visit, &reply.base);
}

const mu_method mu_method_check = {.on_request = on_check};
const mu_method mu_method_watch = {
    .on_request = on_watch, .on_written = end_watch_if_closing, .on_closing = end_watch_if_closing};
