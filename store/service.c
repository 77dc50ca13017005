/* The life of a guest, from its link to its end, and the dispatch of its requests. */
#include <stdio.h>
#include <stdlib.h>

#include "store/state.h"

/* Generous, since thousands of workers that start at once may each wait seconds for a core. One
 * that is dropped all the same dials again. */
#define HANDSHAKE_TIMEOUT (10 * MU_SECOND)
#define STRANGER_GRACE (2 * MU_SECOND)
#define EXPULSION_PATIENCE (3600 * MU_SECOND)

enum {
    MAX_STRANGERS = 4096
};

static mu_guest *guest_of(mu_channel *channel) {
    return mu_container(channel, mu_guest, channel);
}

static void hang_up(mu_guest *guest) {
    mu_channel_close(&guest->channel);
    guest->service->census.links--;
    mu_action_post(guest->service->options.agenda, &guest->dispose);
}

static void end_session(mu_guest *guest, const char *cause) {
    mu_service *service = guest->service;
    service->census.strangers -= guest->state == MU_GUEST_STRANGER;
    service->census.workers -= guest->name != NULL;
    guest->state = MU_GUEST_ENDED;
    if (guest->job) {
        mu_keys_drop_ephemeral(guest);
        mu_guest_depart(guest, cause);
        mu_job_exit(guest->job);
    }
    mu_list_remove(&guest->node);
    mu_list_append(&service->ended, &guest->node);
}

static void end_guest(mu_guest *guest, const char *cause) {
    hang_up(guest);
    end_session(guest, cause);
}

static void free_guest(mu_guest *guest) {
    mu_channel_close(&guest->channel);
    mu_action_cancel(&guest->dispose);
    mu_list_remove(&guest->node);
    mu_table_destroy(&guest->waits);
    mu_table_destroy(&guest->follows);
    free(guest->name);
    free(guest);
}

static void tell_of_expulsion(mu_guest *guest, const char *cause) {
    const mu_logger *logger = guest->service->options.logger;
    if (guest->seat)
        mu_log(logger, MUSTER_LOG_WARNING, "expelled worker \"%s\" (rank %d) of job \"%s\": %s",
               guest->name, guest->rank, guest->job->name, cause);
    else
        mu_log(logger, MUSTER_LOG_INFO, "closed a connection: %s", cause);
    mu_guest_tell(guest, 0, MUSTER_EXPELLED, cause);
}

static void expel(mu_guest *guest, const char *cause) {
    tell_of_expulsion(guest, cause);
    end_guest(guest, cause);
}

/* A worker that was cut off hears of this only if the link is still there when the cut heals. */
static void expel_for_silence(mu_guest *guest, const char *cause) {
    tell_of_expulsion(guest, cause);
    mu_action_cancel(&guest->dispose);
    mu_channel_set_patience(&guest->channel, EXPULSION_PATIENCE);
    end_session(guest, cause);
}

static void dispose(mu_action *action) {
    mu_guest *guest = mu_container(action, mu_guest, dispose);
    if (guest->state == MU_GUEST_ENDED) {
        free_guest(guest);
        return;
    }
    if (guest->doom == MUSTER_NO_MEMORY)
        guest->state = MU_GUEST_OPEN; /* there may be enough by now to say why */
    expel(guest, guest->doom == MUSTER_EXHAUSTED ? "it did not read what the store sent it"
                                                 : "the store ran out of memory");
}

static void on_failure(mu_channel *channel, const mu_error *error) {
    mu_guest *guest = guest_of(channel);
    if (guest->state == MU_GUEST_ENDED)
        hang_up(guest);
    else if (error->status == MUSTER_DISCONNECTED)
        end_guest(guest, error->text);
    else if (error->status == MUSTER_TIMED_OUT && guest->seat)
        expel_for_silence(guest, error->text);
    else
        expel(guest, error->text);
}

static muster_status admit(mu_guest *guest, const Mu__Store__Hello *hello, mu_error *error) {
    if (hello->layout != MU_STORE_LAYOUT)
        return mu_error_set(error, MUSTER_PROTOCOL,
                            "the store speaks version %d of its protocol and this process version "
                            "%u; use one release of Muster for both",
                            MU_STORE_LAYOUT, hello->layout);
    if (mu_name_check("job", hello->job, error))
        return error->status;
    guest->job = mu_job_enter(guest->service, hello->job);
    if (!guest->job)
        return mu_error_set(error, MUSTER_NO_MEMORY, "the store ran out of memory");
    if (mu_job_is_closing(guest->job))
        return mu_error_set(error, MUSTER_SHUT_DOWN,
                            "the store there belongs to a run of job \"%s\" that is ending",
                            hello->job);
    guest->is_host = hello->is_host;
    if (guest->is_host)
        guest->job->hosting = MU_HOSTED_WITHIN;
    return MUSTER_OK;
}

static void on_introduced(mu_channel *channel, const ProtobufCMessage *introduction) {
    mu_guest *guest = guest_of(channel);
    mu_service *service = guest->service;
    const Mu__Store__Hello *hello = (const Mu__Store__Hello *)introduction;
    mu_error refusal = {0};
    Mu__Store__Welcome welcome = MU__STORE__WELCOME__INIT;
    welcome.layout = MU_STORE_LAYOUT;
    welcome.status = admit(guest, hello, &refusal);
    welcome.text = refusal.text;
    welcome.is_public = service->options.is_public;
    welcome.identity = service->options.identity;
    if (!mu_channel_introduce(channel, &welcome.base) || welcome.status) {
        end_guest(guest, refusal.text);
        return;
    }
    guest->state = MU_GUEST_OPEN;
    service->census.strangers--;
    mu_list_remove(&guest->node);
    mu_list_append(&service->visitors, &guest->node);
    uint64_t timeout = hello->liveness_timeout;
    mu_channel_set_patience(channel, timeout && timeout < MU_NEVER ? (mu_time)timeout : MU_NEVER);
}

static muster_status serve_progress(mu_guest *guest, const mu_wire_request *request,
                                    mu_error *error) {
    const mu_wait *wait = mu_wait_find(guest, request->target);
    const char *text = "";
    if (wait && wait->kind == MU__STORE__REQUEST__KIND__ARRIVE)
        text = mu_meeting_progress(wait->meeting);
    else if (wait && wait->kind == MU__STORE__REQUEST__KIND__VOTE)
        text = mu_votes_progress(mu_guest_epoch(guest));
    mu_guest_tell(guest, request->id, MUSTER_OK, text);
    return MUSTER_OK;
}

static mu_request_handler *const handlers[] = {
    [MU__STORE__REQUEST__KIND__SET] = mu_serve_set,
    [MU__STORE__REQUEST__KIND__GET] = mu_serve_get,
    [MU__STORE__REQUEST__KIND__ADD] = mu_serve_add,
    [MU__STORE__REQUEST__KIND__COMPARE_SET] = mu_serve_compare_set,
    [MU__STORE__REQUEST__KIND__DELETE] = mu_serve_delete,
    [MU__STORE__REQUEST__KIND__LIST] = mu_serve_list,
    [MU__STORE__REQUEST__KIND__WAIT] = mu_serve_wait,
    [MU__STORE__REQUEST__KIND__WATCH] = mu_serve_watch,
    [MU__STORE__REQUEST__KIND__CLAIM] = mu_serve_claim,
    [MU__STORE__REQUEST__KIND__LOOKUP] = mu_serve_lookup,
    [MU__STORE__REQUEST__KIND__MEMBERS] = mu_serve_members,
    [MU__STORE__REQUEST__KIND__WATCH_MEMBERS] = mu_serve_watch_members,
    [MU__STORE__REQUEST__KIND__ARRIVE] = mu_serve_arrive,
    [MU__STORE__REQUEST__KIND__VOTE] = mu_serve_vote,
    [MU__STORE__REQUEST__KIND__PROGRESS] = serve_progress,
    [MU__STORE__REQUEST__KIND__GIVE_UP] = mu_serve_give_up,
    [MU__STORE__REQUEST__KIND__LEAVE] = mu_serve_leave,
    [MU__STORE__REQUEST__KIND__SURVEY] = mu_serve_survey,
};

static void on_message(mu_channel *channel, const ProtobufCMessage *message, size_t wire_size) {
    mu_guest *guest = guest_of(channel);
    const mu_wire_request *request = (const mu_wire_request *)message;
    mu_error error;
    if (guest->state != MU_GUEST_OPEN)
        return;
    if (request->kind == MU__STORE__REQUEST__KIND__CANCEL)
        mu_wait_free(mu_wait_find(guest, request->target));
    else if (!request->id || (size_t)request->kind >= mu_countof(handlers))
        expel(guest, "it sent a request that the store does not know");
    else if (handlers[request->kind](guest, request, &error))
        mu_guest_tell(guest, request->id, error.status, error.text);
}

void mu_service_accept(mu_service *service, mu_link *link) {
    static const mu_channel_ops channel_ops = {
        .role = MU_ACCEPTOR,
        .introduction = &mu__store__hello__descriptor,
        .message = &mu__store__request__descriptor,
        .on_introduced = on_introduced,
        .on_message = on_message,
        .on_failure = on_failure,
    };
    const mu_service_options *options = &service->options;
    unsigned char nonce[MU_NONCE_SIZE];
    options->random(options->random_context, nonce, sizeof nonce);
    mu_guest *guest = calloc(1, sizeof *guest);
    if (!guest || !mu_channel_open(&guest->channel, &channel_ops, options->agenda, link,
                                   options->token, nonce)) {
        free(guest);
        link->ops->close(link);
        return;
    }
    guest->service = service;
    guest->accepted = options->agenda->now;
    mu_action_init(&guest->dispose, dispose);
    mu_table_init(&guest->waits);
    mu_table_init(&guest->follows);
    mu_list_init(&guest->ephemeral_keys);
    mu_list_init(&guest->member_watcher);
    mu_list_append(&service->strangers, &guest->node);
    service->census.links++;
    service->census.strangers++;
    mu_channel_set_patience(&guest->channel, options->handshake_timeout);
}

bool mu_service_make_room(mu_service *service) {
    if (mu_list_empty(&service->strangers))
        return false;
    mu_guest *oldest = mu_container(service->strangers.next, mu_guest, node);
    if (service->options.agenda->now - oldest->accepted < STRANGER_GRACE)
        return false;
    expel(oldest, "it had not authenticated, and others were waiting");
    return true;
}

bool mu_service_may_accept(mu_service *service) {
    return service->census.strangers < MAX_STRANGERS || mu_service_make_room(service);
}

mu_service_census mu_service_count(const mu_service *service) {
    return service->census;
}

void mu_service_name_workers(const mu_service *service, char text[MU_ERROR_SIZE]) {
    mu_roll roll = {0};
    mu_list_each (node, &service->workers) {
        const mu_guest *guest = mu_container(node, mu_guest, node);
        mu_roll_add(&roll, guest->name, guest->rank, NULL);
    }
    snprintf(text, MU_ERROR_SIZE, "%s", mu_roll_finish(&roll, service->census.workers));
}

mu_service *mu_service_new(const mu_service_options *options) {
    mu_service *service = calloc(1, sizeof *service);
    if (!service)
        return NULL;
    service->options = *options;
    if (!options->handshake_timeout)
        service->options.handshake_timeout = HANDSHAKE_TIMEOUT;
    mu_table_init(&service->jobs);
    mu_list_init(&service->strangers);
    mu_list_init(&service->visitors);
    mu_list_init(&service->workers);
    mu_list_init(&service->ended);
    return service;
}

void mu_service_free(mu_service *service) {
    mu_list open;
    mu_list_init(&open);
    mu_list_splice(&open, &service->strangers);
    mu_list_splice(&open, &service->visitors);
    mu_list_splice(&open, &service->workers);
    /* Every link first, so that nobody hears of the others' ends. */
    mu_list_each (node, &open)
        mu_channel_close(&mu_container(node, mu_guest, node)->channel);
    mu_list_each (node, &open)
        end_guest(mu_container(node, mu_guest, node), "the store stopped");
    for (mu_list *node; (node = mu_list_pop(&service->ended));)
        free_guest(mu_container(node, mu_guest, node));
    for (mu_table_node *node = mu_table_next(&service->jobs, NULL), *next; node; node = next) {
        next = mu_table_next(&service->jobs, node);
        mu_job_free(mu_container(node, mu_job, node));
    }
    mu_table_destroy(&service->jobs);
    free(service);
}
