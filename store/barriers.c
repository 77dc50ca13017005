/* Barriers, the join among them. The service's thread only.
 *
 * A barrier is a name and a set of workers, and each use of it is a meeting. An arrival goes to the
 * oldest meeting that its worker has not been to, which is what pairs the Nth with the Nth. So
 * nothing is counted between uses: a meeting is freed when it passes, or when it has failed and
 * every live participant knows, and a barrier goes with its last meeting. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

typedef struct participant {
    mu_subscription subscription; /* to the worker's departure */
    struct barrier *barrier;
    const char *name;
} participant;

typedef struct barrier {
    mu_table_node node;
    mu_epoch *epoch;
    mu_list of_all;
    mu_list meetings; /* oldest first */
    mu_name name;
    size_t size;                /* 0 for all */
    participant participants[]; /* sorted; their names follow */
} barrier;

struct mu_meeting {
    mu_list node;
    barrier *barrier;
    mu_table arrivals; /* bare nodes, with the sequences of live seats for hashes */
    mu_list waits;

    muster_status failure;
    char *cause;      /* NULL if memory ran out */
    uint64_t horizon; /* seats with a higher sequence came after the failure, and skip it */
    size_t unaware;   /* live participants that have yet to learn of it */
};

/* Who takes part in an arrival: sorted, and each once. */
typedef struct party {
    const char *barrier_name;
    char **names;
    size_t size;
    uint64_t hash;
} party;

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static party gather(const mu_wire_request *request) {
    party who = {request->key, request->names, 0, mu_hash(request->key, strlen(request->key))};
    if (request->n_names)
        qsort(who.names, request->n_names, sizeof *who.names, compare_names);
    for (size_t i = 0; i < request->n_names; i++) {
        char *name = who.names[i];
        if (who.size && strcmp(name, who.names[who.size - 1]) == 0)
            continue;
        /* A swap, since the request must still own every string. */
        who.names[i] = who.names[who.size];
        who.names[who.size++] = name;
        who.hash = who.hash * 31 + mu_hash(name, strlen(name));
    }
    return who;
}

static barrier *find_barrier(const mu_epoch *epoch, const party *who) {
    mu_table_each (node, &epoch->barriers, who->hash) {
        barrier *found = mu_container(node, barrier, node);
        bool same = found->size == who->size && strcmp(found->name, who->barrier_name) == 0;
        for (size_t i = 0; same && i < who->size; i++)
            same = strcmp(found->participants[i].name, who->names[i]) == 0;
        if (same)
            return found;
    }
    return NULL;
}

static void free_barrier_if_unused(barrier *gate) {
    if (!mu_list_empty(&gate->meetings))
        return;
    for (size_t i = 0; i < gate->size; i++)
        mu_topic_unsubscribe(&gate->participants[i].subscription);
    mu_list_remove(&gate->of_all);
    mu_table_remove(&gate->epoch->barriers, &gate->node);
    free(gate);
}

static barrier *new_barrier(mu_epoch *epoch, const party *who) {
    size_t size = sizeof(barrier) + who->size * sizeof(participant);
    for (size_t i = 0; i < who->size; i++)
        size += strlen(who->names[i]) + 1;
    barrier *gate = calloc(1, size);
    if (!gate)
        return NULL;
    gate->epoch = epoch;
    gate->size = who->size;
    mu_name_copy(gate->name, who->barrier_name);
    mu_list_init(&gate->meetings);
    mu_list_init(&gate->of_all);
    if (!who->size)
        mu_list_append(&epoch->barriers_of_all, &gate->of_all);
    mu_table_insert(&epoch->barriers, &gate->node, who->hash);
    char *text = (char *)(gate->participants + who->size);
    for (size_t i = 0; i < who->size; i++) {
        participant *each = &gate->participants[i];
        *each = (participant){.barrier = gate, .name = text};
        text = stpcpy(text, who->names[i]) + 1;
        if (!mu_topic_subscribe(&epoch->barriers_by_worker, each->name, &each->subscription)) {
            free_barrier_if_unused(gate);
            return NULL;
        }
    }
    return gate;
}

static bool is_join(const barrier *gate) {
    return !*gate->name;
}

static size_t expected_count(const barrier *gate) {
    if (gate->size)
        return gate->size;
    return gate->epoch->world_size ? (size_t)gate->epoch->world_size : gate->epoch->live_count;
}

static size_t live_count(const barrier *gate) {
    size_t count = gate->size ? 0 : gate->epoch->live_count;
    for (size_t i = 0; i < gate->size; i++)
        count += mu_seat_is_live(mu_seat_by_name(gate->epoch, gate->participants[i].name));
    return count;
}

static bool has_arrived(const mu_meeting *meeting, const mu_seat *seat) {
    return seat && mu_table_find(&meeting->arrivals, seat->member.sequence);
}

static bool awaits(const mu_meeting *meeting, const mu_seat *seat) {
    return !has_arrived(meeting, seat) &&
           (!meeting->failure || seat->member.sequence <= meeting->horizon);
}

static void free_meeting(mu_meeting *meeting) {
    for (mu_table_node *node = mu_table_next(&meeting->arrivals, NULL), *next; node; node = next) {
        next = mu_table_next(&meeting->arrivals, node);
        free(node);
    }
    mu_table_destroy(&meeting->arrivals);
    mu_list_remove(&meeting->node);
    free(meeting->cause);
    free(meeting);
}

static void fail_join(mu_epoch *epoch, const mu_error *error) {
    epoch->join = MU_JOIN_FAILED;
    epoch->join_failure = *error;
}

static void fail_meeting(mu_meeting *meeting, const mu_error *error) {
    barrier *gate = meeting->barrier;
    mu_waits_finish(&meeting->waits, error->status, error->text, 0);
    meeting->failure = error->status;
    meeting->cause = strdup(error->text);
    meeting->horizon = gate->epoch->last_sequence;
    if (is_join(gate))
        fail_join(gate->epoch, error); /* which remembers it for all who come later */
    else
        meeting->unaware = live_count(gate) - meeting->arrivals.count;
}

/* Answers whom it can, and frees the meeting if it is over. */
static void settle(mu_meeting *meeting) {
    barrier *gate = meeting->barrier;
    if (meeting->failure) {
        const char *cause = meeting->cause ? meeting->cause : muster_status_text(meeting->failure);
        mu_waits_finish(&meeting->waits, meeting->failure, cause, 0);
        if (!meeting->unaware)
            free_meeting(meeting);
    } else if (meeting->arrivals.count == expected_count(gate)) {
        if (is_join(gate))
            gate->epoch->join = MU_JOIN_PASSED;
        mu_waits_finish(&meeting->waits, MUSTER_OK, "", 0);
        free_meeting(meeting);
    }
}

/* Why a new meeting could never pass, if it could not. */
static muster_status check_participants(const barrier *gate, mu_error *error) {
    const mu_epoch *epoch = gate->epoch;
    if (!gate->size && epoch->world_size && !mu_list_empty(&epoch->vacancies))
        return mu_seat_tell_fate(mu_container(epoch->vacancies.next, mu_seat, vacancy), error);
    for (size_t i = 0; i < gate->size; i++) {
        const char *name = gate->participants[i].name;
        const mu_seat *seat = mu_seat_by_name(epoch, name);
        if (seat && !mu_seat_is_live(seat))
            return mu_seat_tell_fate(seat, error);
        if (!seat && epoch->world_size && epoch->live_count == (size_t)epoch->world_size) {
            mu_seats_tell_unknown(epoch, name, error);
            return mu_error_wrap(error, "\"%s\" cannot take part", name);
        }
    }
    return MUSTER_OK;
}

static mu_meeting *next_meeting(barrier *gate, const mu_seat *seat) {
    mu_list_each (node, &gate->meetings) {
        mu_meeting *meeting = mu_container(node, mu_meeting, node);
        if (is_join(gate) || awaits(meeting, seat))
            return meeting;
    }
    mu_meeting *meeting = calloc(1, sizeof *meeting);
    if (!meeting)
        return NULL;
    meeting->barrier = gate;
    mu_table_init(&meeting->arrivals);
    mu_list_init(&meeting->waits);
    mu_list_append(&gate->meetings, &meeting->node);
    mu_error error;
    if (check_participants(gate, &error))
        fail_meeting(meeting, &error);
    return meeting;
}

static muster_status check_arrival(const mu_guest *guest, const party *who, mu_error *error) {
    if (!guest->seat)
        return mu_error_set(error, MUSTER_INVALID, "this session is no member of the job");
    if (!*who->barrier_name)
        return who->size ? mu_error_set(error, MUSTER_INVALID, "the join is for all") : MUSTER_OK;
    if (mu_name_check("barrier", who->barrier_name, error))
        return error->status;
    for (size_t i = 0; i < who->size; i++)
        if (mu_name_check("worker", who->names[i], error))
            return error->status;
    if (who->size && !bsearch(&guest->name, who->names, who->size, sizeof(char *), compare_names))
        return mu_error_set(error, MUSTER_INVALID,
                            "worker \"%s\" is not among those that it says take part", guest->name);
    return MUSTER_OK;
}

muster_status mu_serve_arrive(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    party who = gather(request);
    if (check_arrival(guest, &who, error))
        return error->status;
    mu_seat *seat = guest->seat;
    mu_epoch *epoch = seat->epoch;
    if (!*who.barrier_name && epoch->join != MU_JOIN_PENDING) {
        mu_guest_tell(guest, request->id, epoch->join_failure.status, epoch->join_failure.text);
        return MUSTER_OK;
    }

    mu_wait *wait = mu_wait_new(guest, request, error);
    mu_table_node *arrival = wait ? malloc(sizeof *arrival) : NULL;
    barrier *gate = find_barrier(epoch, &who);
    if (arrival && !gate)
        gate = new_barrier(epoch, &who);
    mu_meeting *meeting = arrival && gate ? next_meeting(gate, seat) : NULL;
    if (meeting && awaits(meeting, seat)) {
        mu_table_insert(&meeting->arrivals, arrival, seat->member.sequence);
        meeting->unaware -= meeting->failure != MUSTER_OK;
        epoch->version++;
    } else {
        free(arrival);
    }
    if (meeting) {
        wait->meeting = meeting;
        mu_list_append(&meeting->waits, &wait->node);
        settle(meeting);
    } else {
        mu_wait_free(wait);
    }
    if (gate)
        free_barrier_if_unused(gate);
    return meeting ? MUSTER_OK : mu_error_no_memory(error);
}

static void note_departure(barrier *gate, const mu_seat *seat, const mu_error *fate) {
    mu_list_each (node, &gate->meetings) {
        mu_meeting *meeting = mu_container(node, mu_meeting, node);
        if (meeting->failure && awaits(meeting, seat))
            meeting->unaware--;
        mu_table_node *arrival = mu_table_find(&meeting->arrivals, seat->member.sequence);
        if (arrival) {
            mu_table_remove(&meeting->arrivals, arrival);
            free(arrival);
        }
        if (!meeting->failure && (gate->size || gate->epoch->world_size))
            fail_meeting(meeting, fate);
        settle(meeting);
    }
    free_barrier_if_unused(gate);
}

void mu_barriers_note_departure(const mu_seat *seat) {
    mu_epoch *epoch = seat->epoch;
    const char *name = seat->member.name;
    mu_error fate;
    mu_seat_tell_fate(seat, &fate);
    if (epoch->join == MU_JOIN_PENDING)
        fail_join(epoch, &fate);
    mu_list_each (node, &epoch->barriers_of_all)
        note_departure(mu_container(node, barrier, of_all), seat, &fate);
    mu_topic_each(each, &epoch->barriers_by_worker, name, strlen(name)) {
        note_departure(mu_container(each, participant, subscription)->barrier, seat, &fate);
    }
}

static void add_if_missing(mu_roll *roll, const mu_meeting *meeting, const mu_seat *seat) {
    if (mu_seat_is_live(seat) && !has_arrived(meeting, seat))
        mu_roll_add(roll, seat->member.name, seat->member.rank, seat->voted ? "in shutdown" : NULL);
}

static void list_missing(mu_roll *roll, const mu_meeting *meeting) {
    const barrier *gate = meeting->barrier;
    const mu_epoch *epoch = gate->epoch;
    for (size_t i = 0; i < gate->size && !mu_roll_full(roll); i++) {
        const mu_seat *seat = mu_seat_by_name(epoch, gate->participants[i].name);
        if (!seat)
            mu_roll_add(roll, gate->participants[i].name, -1, "has not joined");
        add_if_missing(roll, meeting, seat);
    }
    int ranks = epoch->world_size ? epoch->world_size : (int)epoch->rank_limit;
    for (int rank = 0; !gate->size && rank < ranks && !mu_roll_full(roll); rank++) {
        const mu_seat *seat = mu_seat_by_rank(epoch, rank);
        if (is_join(gate) ? !has_arrived(meeting, seat) : !seat && epoch->world_size)
            mu_roll_add(roll, NULL, rank, NULL);
        else
            add_if_missing(roll, meeting, seat);
    }
}

const char *mu_meeting_progress(const mu_meeting *meeting) {
    const barrier *gate = meeting->barrier;
    mu_progress *progress = &gate->epoch->barrier_progress;
    if (mu_progress_reuse(progress, gate->epoch, meeting))
        return progress->text;
    size_t expected = expected_count(gate);
    size_t missing = expected - meeting->arrivals.count;
    const char *label = !is_join(gate) ? "" : missing == 1 ? "rank " : "ranks ";
    mu_roll roll = {0};
    list_missing(&roll, meeting);
    snprintf(progress->text, sizeof progress->text, "%zu of %zu workers arrived; missing %s%s%s",
             meeting->arrivals.count, expected, label, mu_roll_finish(&roll, missing),
             is_join(gate) ? gate->epoch->refusal : "");
    return progress->text;
}

static void survey_meeting(const mu_meeting *meeting, mu_survey *survey) {
    const barrier *gate = meeting->barrier;
    const mu_epoch *epoch = gate->epoch;
    mu_survey_begin_entry(survey, gate->name);
    for (size_t i = 0; i < gate->size; i++) {
        const char *name = gate->participants[i].name;
        mu_survey_add_worker(survey, name, has_arrived(meeting, mu_seat_by_name(epoch, name)));
    }
    for (size_t rank = 0; !gate->size && rank < epoch->rank_limit; rank++) {
        const mu_seat *seat = epoch->ranks[rank];
        if (mu_seat_is_live(seat))
            mu_survey_add_worker(survey, seat->member.name, has_arrived(meeting, seat));
    }
    mu_survey_end_entry(survey);
}

void mu_barriers_survey(const mu_epoch *epoch, mu_survey *survey) {
    for (mu_table_node *each = NULL; (each = mu_table_next(&epoch->barriers, each));) {
        const barrier *gate = mu_container(each, barrier, node);
        mu_list_each (node, &gate->meetings) {
            const mu_meeting *meeting = mu_container(node, mu_meeting, node);
            if (!is_join(gate) && !meeting->failure)
                survey_meeting(meeting, survey);
        }
    }
}

muster_status mu_serve_give_up(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    const mu_wait *wait = mu_wait_find(guest, request->target);
    if (wait && wait->meeting) {
        mu_meeting *meeting = wait->meeting;
        barrier *gate = meeting->barrier;
        mu_error failure;
        mu_error_set(&failure, MUSTER_TIMED_OUT, "%.200s: %s", request->key,
                     mu_meeting_progress(meeting));
        fail_meeting(meeting, &failure);
        settle(meeting);
        free_barrier_if_unused(gate);
    }
    mu_guest_answer(guest, request->id, NULL);
    return MUSTER_OK;
}

/* The last member's departure has settled every meeting. */
void mu_barriers_destroy(mu_epoch *epoch) {
    mu_table_destroy(&epoch->barriers);
    mu_table_destroy(&epoch->barriers_by_worker);
}
