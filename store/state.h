/* What the service knows, shared among its files. All of it belongs to the service's thread.
 *
 * A service has jobs, and a job has guests (its sessions) and epochs (its runs). A guest that has
 * claimed a seat lives in that seat's epoch; any other lives in the job's current one.
 *
 * Answering a guest never ends it on the spot, so every function here may answer anybody. */
#ifndef MU_STORE_STATE_H
#define MU_STORE_STATE_H

#include "proto/store.pb-c.h"
#include "rpc/core/store.h"
#include "store/channel.h"
#include "store/roll.h"
#include "store/service.h"
#include "store/topics.h"

typedef Mu__Store__Request mu_wire_request;
typedef Mu__Store__Answer mu_wire_answer;

typedef struct mu_guest mu_guest;
typedef struct mu_meeting mu_meeting;

struct mu_service {
    mu_service_options options;
    mu_table jobs;
    mu_list strangers, visitors, workers, ended; /* each guest is in one; oldest first */
    mu_service_census census;
    uint64_t last_epoch;
};

typedef enum mu_hosting {
    MU_HOSTED_APART,  /* the store outlives the job's runs */
    MU_HOSTED_WITHIN, /* by one of its workers, so the next run needs a store of its own */
    MU_HOSTED_ENDING, /* and that worker only waits for the others to go */
} mu_hosting;

typedef struct mu_job {
    mu_table_node node;
    mu_service *service;
    mu_name name;
    mu_hosting hosting;
    size_t guest_count;
    size_t member_count; /* in all its epochs */
    void *run;           /* the host's, while it has members */
    struct mu_epoch *current;

    /* Here and not in an epoch, because a guest with no seat carries on into the next. */
    mu_table key_waits, key_watches, name_waits, rank_waits; /* topics */
    mu_list member_watchers;
    bool watched_lengths[MUSTER_MAX_KEY + 1]; /* of every prefix that was ever watched */
} mu_job;

/* One incarnation of a worker. It outlives its guest, to tell of its fate, until others have taken
 * both its name and its rank, or it is among the oldest of too many. */
typedef struct mu_seat {
    Mu__Store__Member member;
    struct mu_epoch *epoch;
    mu_table_node by_name;
    bool holds_name, holds_rank;
    mu_list vacancy;   /* in the epoch's list, from its end until it is replaced */
    mu_list past;      /* in the epoch's list, once it may be forgotten */
    mu_list followers; /* guests that have looked it up */
    uint64_t voted;    /* the last round in which it did, or 0 */
    char cause[64];    /* of its death */
    char *host;
    int pid;
    char strings[];
} mu_seat;

typedef enum mu_join_state {
    MU_JOIN_PENDING,
    MU_JOIN_PASSED,
    MU_JOIN_FAILED,
} mu_join_state;

/* The latest progress report, so that thousands of askers share one scan. */
typedef struct mu_progress {
    const void *subject;
    uint64_t version;
    char text[MU_ERROR_SIZE];
} mu_progress;

typedef struct mu_epoch {
    mu_job *job;
    uint64_t number;
    uint64_t version; /* moves with anything that a progress report tells of */
    mu_table keys;

    int world_size;  /* 0 if elastic */
    mu_name founder; /* whose claim set the size */
    uint64_t last_sequence;
    size_t live_count, most_live;
    mu_table names;
    mu_seat **ranks;     /* each rank's latest holder, or NULL */
    uint64_t *taken;     /* a bit for each rank whose holder is live */
    size_t rank_limit;   /* the size of both, a multiple of 64 */
    size_t filled_words; /* of `taken`, this many at the start are known to be all ones */
    mu_list vacancies;
    mu_list past; /* seats that may be forgotten, oldest first */
    size_t past_count;
    bool has_forgotten;
    size_t forgotten_deaths; /* of workers that had not been replaced */

    mu_join_state join;
    mu_error join_failure;
    char refusal[MU_ERROR_SIZE / 2]; /* of the latest claim to be refused, or empty */
    mu_table barriers;
    mu_list barriers_of_all;
    mu_table barriers_by_worker; /* topics */
    mu_progress barrier_progress;

    uint64_t round;
    size_t vote_count;
    bool unsettled; /* this round cannot give the verdict */
    bool sealed;
    mu_list voters; /* waits */
    mu_progress vote_progress;
} mu_epoch;

typedef enum mu_guest_state {
    MU_GUEST_STRANGER, /* in the handshake */
    MU_GUEST_OPEN,
    MU_GUEST_DOOMED, /* an answer could not be queued; it ends with this turn */
    MU_GUEST_ENDED,  /* it is freed with this turn */
} mu_guest_state;

struct mu_guest {
    mu_list node;
    mu_service *service;
    mu_guest_state state;
    muster_status doom;
    mu_action dispose;
    mu_channel channel;
    mu_time accepted;

    mu_job *job;
    bool is_host;
    mu_seat *seat; /* while it is a live member */
    char *name;    /* of its latest seat, or NULL */
    int rank;

    mu_table waits;   /* with their ids for hashes */
    mu_table follows; /* see members.c */
    mu_list ephemeral_keys;
    mu_list member_watcher;
};

/* A request that will be answered later. */
typedef struct mu_wait {
    mu_table_node by_id;
    mu_guest *guest;
    Mu__Store__Request__Kind kind;
    mu_subscription subscription; /* for a key, a prefix, a name or a rank */
    mu_list node;                 /* in a meeting or among the voters */
    mu_meeting *meeting;
} mu_wait;

/* Serves one kind of request. On success it has answered or made a wait; a failure is answered for
 * it. */
typedef muster_status mu_request_handler(mu_guest *guest, const mu_wire_request *request,
                                         mu_error *error);

static inline mu_epoch *mu_guest_epoch(const mu_guest *guest) {
    return guest->seat ? guest->seat->epoch : guest->job->current;
}

static inline bool mu_seat_is_live(const mu_seat *seat) {
    return seat && seat->member.state == MU__STORE__MEMBER__STATE__LIVE;
}

/* answers.c */

/* `answer` may be NULL for a plain success, and `id` 0 for news. */
void mu_guest_answer(mu_guest *guest, uint64_t id, mu_wire_answer *answer);
void mu_guest_tell(mu_guest *guest, uint64_t id, muster_status status, const char *text);

/* NULL for lack of memory, which `error` then says. */
mu_wait *mu_wait_new(mu_guest *guest, const mu_wire_request *request, mu_error *error);
muster_status mu_wait_on_topic(mu_guest *guest, const mu_wire_request *request, mu_table *topics,
                               const char *topic, mu_error *error);
mu_wait *mu_wait_find(const mu_guest *guest, uint64_t id);
void mu_wait_free(mu_wait *wait);

/* Each answers waits and frees them. */
void mu_wait_finish(mu_wait *wait, mu_wire_answer *answer);
void mu_waits_finish(mu_list *waits, muster_status status, const char *text, int64_t number);
void mu_guest_fail_waits(mu_guest *guest, muster_status status, const char *text);

/* epochs.c */

/* Finds or makes the job, or returns NULL for lack of memory. */
mu_job *mu_job_enter(mu_service *service, const char *name);
void mu_job_exit(mu_job *job);
void mu_job_free(mu_job *job);

/* Whether the store will be gone before this job could run again. */
bool mu_job_is_closing(const mu_job *job);

/* Begins the next epoch while the current one still has members. False for lack of memory. */
bool mu_job_advance(mu_job *job);

/* Its last live member has gone. */
void mu_epoch_end(mu_epoch *epoch);

/* False if the report must be written afresh, after which it counts as up to date. */
bool mu_progress_reuse(mu_progress *progress, const mu_epoch *epoch, const void *subject);

/* keys.c */

mu_request_handler mu_serve_set, mu_serve_get, mu_serve_add, mu_serve_compare_set, mu_serve_delete,
    mu_serve_list, mu_serve_wait, mu_serve_watch;
void mu_keys_drop_ephemeral(mu_guest *guest);

/* Tells the watchers that have no seat that the epoch's keys are no longer theirs to see. */
void mu_keys_withdraw(mu_epoch *epoch);
void mu_keys_destroy(mu_epoch *epoch);

/* seats.c */

/* Each gives the latest holder, live or not, or NULL. */
mu_seat *mu_seat_by_name(const mu_epoch *epoch, const char *name);
mu_seat *mu_seat_by_rank(const mu_epoch *epoch, int64_t rank);

/* The lowest rank, from `start` up, that has no live holder. */
int mu_seats_free_rank(mu_epoch *epoch, int start);

/* Seats a member whose name and rank have no live holder. NULL for lack of memory. */
mu_seat *mu_seat_take(mu_epoch *epoch, const Mu__Store__Member *member);

/* With a cause it died, and otherwise it left. */
void mu_seat_vacate(mu_seat *seat, const char *cause);
void mu_seats_destroy(mu_epoch *epoch);

/* Each explains why there is no live worker, and returns the status. */
muster_status mu_seat_tell_fate(const mu_seat *seat, mu_error *error);
muster_status mu_seats_tell_unknown(const mu_epoch *epoch, const char *name, mu_error *error);

/* claims.c */

mu_request_handler mu_serve_claim, mu_serve_leave;

/* Ends the guest's membership, if it has one: with a cause, as a death. */
void mu_guest_depart(mu_guest *guest, const char *cause);

/* members.c */

mu_request_handler mu_serve_lookup, mu_serve_members, mu_serve_watch_members;

/* Tells those who wait for, follow or watch a seat that it has been taken or vacated. */
void mu_members_announce(mu_seat *seat);
void mu_members_forget_guest(mu_guest *guest);

/* survey.c */

/* A survey's entries. They are written twice: first with nowhere to put them, to be measured. */
typedef struct mu_survey {
    Mu__Store__Entry *entries;
    char *text;
    size_t count, size;
} mu_survey;

mu_request_handler mu_serve_survey;
void mu_survey_begin_entry(mu_survey *survey, const char *key);
void mu_survey_add_worker(mu_survey *survey, const char *name, bool arrived);
void mu_survey_end_entry(mu_survey *survey);

/* barriers.c */

mu_request_handler mu_serve_arrive, mu_serve_give_up;
const char *mu_meeting_progress(const mu_meeting *meeting);
void mu_barriers_note_departure(const mu_seat *seat);
void mu_barriers_survey(const mu_epoch *epoch, mu_survey *survey);
void mu_barriers_destroy(mu_epoch *epoch);

/* votes.c */

mu_request_handler mu_serve_vote;
const char *mu_votes_progress(mu_epoch *epoch);
void mu_votes_survey(const mu_epoch *epoch, mu_survey *survey);
void mu_votes_note_departure(const mu_seat *seat);

#endif
