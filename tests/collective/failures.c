/* Members that disagree, die, are late or give up. Buffers are freed as soon as their collective
 * has completed, so that AddressSanitizer sees any later use. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "members.h"

enum {
    SMALL = 100,
    LARGE = 1 << 20,
    GRACE = 2, /* seconds for which a failure waits for the neighbours to hear of it */
};

static muster_tensor tensors[MOST_MEMBERS];
static muster_future *futures[MOST_MEMBERS];

static void begin(int index, size_t length, double timeout) {
    tensors[index] = tensor_new(MUSTER_FLOAT32, length, index);
    futures[index] = start_sum(index, &tensors[index], timeout);
}

static outcome end(int index) {
    outcome result = outcome_of(await_status(futures[index]));
    free(tensors[index].data);
    return result;
}

/* A member that has heard of the failure refuses to start, with the same error. */
static void begin_unless_broken(int index, size_t length, muster_status status,
                                const char *phrase) {
    tensors[index] = tensor_new(MUSTER_FLOAT32, length, index);
    muster_tensor *tensor = &tensors[index];
    if (muster_all_reduce_async(groups[index], tensor, tensor, MUSTER_SUM, NULL, &futures[index]))
        assert_fails(muster_last_error()->status, status, phrase, "was not started");
}

static void end_badly(int index, muster_status status, const char *phrase) {
    if (futures[index])
        assert_outcome(end(index), status, phrase, "in group \"world\" failed");
    else
        free(tensors[index].data);
}

/* Worker 3 has started something else. */
static void check_disagreement(const char *phrase) {
    for (int i = 0; i < 6; i++)
        if (i != 3)
            begin_unless_broken(i, SMALL, MUSTER_CONFLICT, phrase);
    for (int i = 0; i < 6; i++)
        end_badly(i, MUSTER_CONFLICT, phrase);
    disband(6);
    form("world", 6, NULL);
}

static void all_are_told_what_the_members_disagree_on(void) {
    start_world(6);
    muster_tensor *odd = &tensors[3];
    begin(3, SMALL + 1, 0);
    check_disagreement("disagree on the length: \"worker2\" started all-reduce (sum) of 400 bytes "
                       "of float32, and \"worker3\" started all-reduce (sum) of 404 bytes");
    begin(3, LARGE, 0);
    check_disagreement("disagree on the length");
    begin(3, 0, 0);
    check_disagreement("disagree on the length");
    *odd = tensor_new(MUSTER_INT32, SMALL, 3);
    futures[3] = start_sum(3, odd, 0);
    check_disagreement("disagree on the type");
    *odd = tensor_new(MUSTER_FLOAT32, SMALL, 3);
    assert_ok(muster_all_reduce_async(groups[3], odd, odd, MUSTER_MAX, NULL, &futures[3]));
    check_disagreement("disagree on the reduction");
    *odd = tensor_new(MUSTER_FLOAT32, SMALL, 3);
    assert_ok(muster_broadcast_async(groups[3], odd, 3, NULL, &futures[3]));
    check_disagreement("disagree on the operation");
    check_a_sum(6);
}

static void two_roots_are_a_disagreement(void) {
    start_world(2);
    for (int i = 0; i < 2; i++) {
        tensors[i] = tensor_new(MUSTER_FLOAT32, SMALL, i);
        assert_ok(muster_broadcast_async(groups[i], &tensors[i], i, NULL, &futures[i]));
    }
    for (int i = 0; i < 2; i++)
        assert_outcome(end(i), MUSTER_CONFLICT, "disagree on the root", "root 0", "root 1");
}

/* Worker 5, which is to die, has this rank in the group. */
static void form_around_victim(int place, int count) {
    const char *workers[] = {"worker0", "worker1", "worker2", "worker3", "worker4", "worker5"};
    workers[5] = workers[place];
    workers[place] = "worker5";
    form("world", count, &(muster_group_options){.workers = workers, .worker_count = 6});
}

static child start_with_victim(int place) {
    child victim = child_start_job(OPTIONS(.world_size = 6), "member");
    child_tell(victim, place);
    form_around_victim(place, 5);
    child_hear(victim);
    return victim;
}

/* Takes the maximum of as many elements as it is told, again and again. */
static void member(void) {
    role_join();
    form_around_victim(role_hear(), 1);
    role_tell(0);
    muster_tensor tensor = tensor_new(MUSTER_FLOAT32, (size_t)role_hear(), muster_rank(worker(0)));
    while (muster_all_reduce(groups[0], &tensor, &tensor, MUSTER_MAX, NULL) == MUSTER_OK) {
    }
    role_hear();
}

static void check_survivors_go_on(void) {
    const char *workers[] = {"worker0", "worker1", "worker2", "worker3", "worker4"};
    disband(5);
    form("world", 5, &(muster_group_options){.workers = workers, .worker_count = 5});
    check_a_sum(5);
    job_finish(MUSTER_DIED, "\"worker5\"");
}

static void a_member_that_dies_before_it_starts_is_named_to_all(void) {
    child victim = start_with_victim(5);
    for (int i = 0; i < 5; i++)
        begin(i, SMALL, 0);
    child_kill(victim);
    for (int i = 0; i < 5; i++)
        assert_outcome(end(i), MUSTER_DIED, "\"worker5\"");
    check_survivors_go_on();
}

/* Only worker 4 sees the death, and it has no pipe yet on which to tell the others. */
static void a_survivor_that_exits_at_once_is_not_blamed(void) {
    child victim = start_with_victim(5);
    begin(4, SMALL, 0);
    double start = seconds_now();
    child_kill(victim);
    assert_outcome(end(4), MUSTER_DIED, "\"worker5\"");
    bool all_heard = seconds_now() - start < GRACE / 2.0;
    job_remove(4);
    for (int i = 0; all_heard && i < 4; i++) {
        begin_unless_broken(i, SMALL, MUSTER_DIED, "\"worker5\"");
        end_badly(i, MUSTER_DIED, "\"worker5\"");
    }
    job_abandon();
}

/* The victim is a neighbour of worker 0 and of worker 4, which both wait for it to hear. */
static void a_frozen_neighbour_holds_a_failure_back_only_for_a_while(void) {
    child victim = start_with_victim(5);
    child_stop(victim);
    begin(4, SMALL, MUSTER_FOREVER);
    begin(0, SMALL, MUSTER_FOREVER);
    begin(1, SMALL + 1, MUSTER_FOREVER);
    assert_outcome(end(1), MUSTER_CONFLICT, "disagree on the length");
    muster_future_cancel(futures[0]);
    assert_true(muster_future_done(futures[0]));
    assert_outcome(end(0), MUSTER_CONFLICT, "disagree on the length");
    assert_outcome(end(4), MUSTER_CONFLICT, "disagree on the length");
    child_kill(victim);
    job_abandon();
}

static latch stalled, resumed;

static void stall(muster_future *future, void *context) {
    latch_raise(&stalled);
    latch_wait(&resumed, 1);
}

static bool worker0_knows_that_worker1_has_ended(void) {
    muster_status status = muster_call(worker(0), "worker1", "echo", NULL, NULL, NULL);
    return status == MUSTER_LEFT || status == MUSTER_DIED;
}

/* Worker 0 reads two notices and learns of their sender's end, all before it can act on any. The
 * first notice spares its sum, which must then wait for the second. */
static void a_neighbours_last_words_are_heard_before_its_end(void) {
    start_world(2);
    begin(0, SMALL, MUSTER_FOREVER);
    muster_call_options stalling = {.callback = stall, .callback_inline = true};
    assert_ok(muster_call_async(worker(0), "worker1", "echo", NULL, &stalling, NULL));
    latch_wait(&stalled, 1);
    begin(1, SMALL, MUSTER_FOREVER);
    muster_future *second = start_sum(1, &tensors[1], MUSTER_FOREVER);
    muster_future_cancel(second);
    muster_future_cancel(futures[1]);
    assert_fails(await_status(second), MUSTER_CANCELLED);
    assert_outcome(end(1), MUSTER_CANCELLED);
    assert_ok(muster_call(worker(1), "worker0", "echo", NULL, NULL, NULL)); /* behind the notices */
    job_remove(1);
    assert_eventually(worker0_knows_that_worker1_has_ended());
    latch_raise(&resumed);
    assert_outcome(end(0), MUSTER_CANCELLED, "\"worker1\" cancelled it");
    job_abandon();
}

static size_t busy_length;
static latch rounds;
static child busy_victim;

static void take_maxima_until_it_fails(int rank) {
    if (rank == 5) {
        latch_wait(&rounds, 12);
        require(kill(busy_victim.pid, SIGKILL) == 0);
        return;
    }
    for (muster_status status = MUSTER_OK; status == MUSTER_OK; latch_raise(&rounds)) {
        muster_tensor tensor = tensor_new(MUSTER_FLOAT32, busy_length, rank);
        status = muster_all_reduce(groups[rank], &tensor, &tensor, MUSTER_MAX, NULL);
        for (size_t i = 0; status == MUSTER_OK && i < busy_length; i += 97) {
            int most = element(0, i);
            for (int other = 1; other < 6; other++)
                most = element(other, i) > most ? element(other, i) : most;
            require(tensor_at(&tensor, i) == most);
        }
        free(tensor.data);
    }
    require(strstr(muster_last_error()->message, "\"worker5\""));
}

static void kill_amid_collectives(size_t length, int place) {
    busy_victim = start_with_victim(place);
    busy_length = length;
    child_tell(busy_victim, (int)length);
    in_parallel(6, take_maxima_until_it_fails);
    child_wait(busy_victim);
    check_survivors_go_on();
}

static void a_death_on_the_tree_gives_the_right_result_or_the_name(void) {
    kill_amid_collectives(SMALL, 2);
}

static void so_does_the_death_of_the_trees_root(void) {
    kill_amid_collectives(SMALL, 0);
}

static void a_death_on_the_ring_gives_the_right_result_or_the_name(void) {
    kill_amid_collectives(LARGE / 2, 3);
}

static void a_member_that_leaves_after_its_part_spoils_only_the_next(void) {
    start_world(3);
    for (int i = 0; i < 3; i++)
        begin(i, LARGE, 0);
    assert_outcome(end(2), MUSTER_OK);
    assert_ok(muster_leave(worker(2)));
    for (int i = 0; i < 2; i++)
        assert_outcome(end(i), MUSTER_OK);
    for (int i = 0; i < 2; i++)
        begin_unless_broken(i, SMALL, MUSTER_LEFT, "\"worker2\"");
    for (int i = 0; i < 2; i++)
        end_badly(i, MUSTER_LEFT, "\"worker2\"");
    job_abandon();
}

/* Worker 7 is three steps down the tree from the one whose time runs out. */
static bool time_out_for_worker7(double timeout) {
    form("world", 8, NULL);
    for (int i = 6; i >= 0; i--)
        begin(i, SMALL, i ? MUSTER_FOREVER : timeout);
    bool named = true;
    for (int i = 0; i < 7; i++) {
        outcome result = end(i);
        assert_outcome(result, MUSTER_TIMED_OUT, "timed out after", "on \"worker0\"");
        named &=
            strstr(result.message, "\"worker7\" (rank 7 in the group) has not started") != NULL;
    }
    disband(8);
    return named;
}

static void a_timeout_tells_all_who_is_missing_however_far_away(void) {
    job_start(OPTIONS(.world_size = 8));
    with_growing_timeout(time_out_for_worker7);
}

static muster_status wait_for_worker1s_sum(muster_agent *agent) {
    return muster_future_wait(futures[1], NULL);
}

static void a_slow_wait_logs_who_is_missing(void) {
    start_world(4);
    for (int i = 0; i < 3; i++)
        begin(i, SMALL, MUSTER_FOREVER);
    task *waiter = task_start(wait_for_worker1s_sum, worker(1));
    log_wait(1, "all-reduce in group \"world\" is still waiting");
    log_wait(1, "worker \"worker3\" (rank 3 in the group) has not started it");
    begin(3, SMALL, 0);
    assert_outcome(task_finish(waiter), MUSTER_OK);
    for (int i = 0; i < 4; i++)
        assert_outcome(end(i), MUSTER_OK);
}

static void cancelling_amid_the_ring_lets_go_of_every_buffer(void) {
    job_start(OPTIONS(.world_size = 3));
    for (uint64_t pieces = 1; pieces <= 16; pieces *= 2) {
        form("world", 3, NULL);
        uint64_t enough = counters(1).requests_served + pieces;
        for (int i = 0; i < 3; i++)
            begin(i, (size_t)2 * LARGE, 0);
        while (counters(1).requests_served < enough && !muster_future_done(futures[1]))
            sched_yield();
        muster_future_cancel(futures[1]);
        assert_true(muster_future_done(futures[1]));
        for (int i = 1; i < 4; i++) {
            if (muster_future_wait(futures[i % 3], NULL) == MUSTER_OK)
                assert_true(holds_sum(&tensors[i % 3], 3));
            else
                assert_fails(muster_last_error()->status, MUSTER_CANCELLED,
                             "\"worker1\" cancelled it");
            end(i % 3);
        }
        disband(3);
    }
}

static void cancelling_a_queued_collective_spares_the_one_before(void) {
    start_world(2);
    begin(0, SMALL, 0);
    muster_future *second = start_sum(0, &tensors[0], 0);
    muster_future_cancel(second);
    assert_fails(await_status(second), MUSTER_CANCELLED);
    begin(1, SMALL, 0);
    assert_outcome(end(0), MUSTER_OK);
    assert_outcome(end(1), MUSTER_OK);
    begin_unless_broken(1, SMALL, MUSTER_CANCELLED, "\"worker0\" cancelled it");
    end_badly(1, MUSTER_CANCELLED, "\"worker0\" cancelled it");
}

static void freeing_a_group_fails_those_who_still_need_it(void) {
    start_world(3);
    begin(1, SMALL, 0);
    muster_group_free(groups[0]);
    begin_unless_broken(2, SMALL, MUSTER_CANCELLED, "\"worker0\" has freed the group");
    for (int i = 1; i < 3; i++)
        end_badly(i, MUSTER_CANCELLED, "\"worker0\" has freed the group");
}

static void a_parent_learns_that_its_idle_child_has_freed_the_group(void) {
    start_world(2);
    muster_group_free(groups[1]);
    begin(0, SMALL, MUSTER_FOREVER);
    assert_outcome(end(0), MUSTER_CANCELLED, "\"worker1\" has freed the group");
}

static void freeing_an_agent_completes_its_collectives(void) {
    start_world(3);
    begin(0, SMALL, 0);
    begin(1, SMALL, 0);
    job_remove(0);
    assert_outcome(end(0), MUSTER_SHUT_DOWN);
    outcome other = end(1); /* the pipe or the store may be the first to tell it */
    assert_int_not_equal(other.status, MUSTER_OK);
    assert_outcome(other, other.status, "\"worker0\"");
    job_abandon();
}

static void bad_arguments_are_refused_and_leave_the_group_whole(void) {
    start_world(2);
    muster_group *group = groups[0];
    float data[8] = {0};
    muster_tensor four = {.data = data, .size = 16, .dtype = MUSTER_FLOAT32};
    muster_tensor shifted = {.data = data + 1, .size = 16, .dtype = MUSTER_FLOAT32};
    muster_tensor bytes = {.data = data, .size = 16};
    assert_fails(muster_broadcast(NULL, &four, 0, NULL), MUSTER_INVALID, "NULL group");
    assert_fails(muster_broadcast(group, NULL, 0, NULL), MUSTER_INVALID, "tensor is NULL");
    assert_fails(muster_broadcast(group, &four, 2, NULL), MUSTER_INVALID, "ranks are 0 to 1");
    assert_fails(
        muster_broadcast(group, &(muster_tensor){.data = data, .size = 4, .device = 2}, 0, NULL),
        MUSTER_INVALID, "not in CPU memory");
    assert_fails(muster_all_gather(group, &four, &four, NULL), MUSTER_INVALID, "needs 32");
    assert_fails(muster_gather(group, &four, NULL, 0, NULL), MUSTER_INVALID, "output is NULL");
    assert_fails(muster_all_reduce(group, &bytes, &bytes, MUSTER_SUM, NULL), MUSTER_INVALID,
                 "dtype must be");
    assert_fails(muster_all_reduce(group, &four, &four, 0, NULL), MUSTER_INVALID, "MUSTER_SUM");
    assert_fails(muster_all_reduce(group, &four, &shifted, MUSTER_SUM, NULL), MUSTER_INVALID,
                 "overlaps");
    assert_fails(muster_broadcast_async(group, &four, 0, NULL, NULL), MUSTER_INVALID,
                 "neither a future nor a callback");
    muster_tensor ragged = {.data = data, .size = 6, .dtype = MUSTER_FLOAT32};
    assert_fails(muster_all_reduce(group, &ragged, &ragged, MUSTER_SUM, NULL), MUSTER_INVALID);
    check_a_sum(2);
}

static muster_status try_to_form(const char *name, const char *first, const char *second) {
    muster_group *group;
    muster_group_options options = {
        .workers = (const char *[]){first, second}, .worker_count = 2, .timeout = 0.05};
    return muster_group_new(worker(0), name, &options, &group);
}

static void a_group_that_cannot_form_says_why(void) {
    start_world(2);
    assert_fails(try_to_form("world", "worker0", "worker1"), MUSTER_CONFLICT, "of that name");
    assert_fails(try_to_form("pair", "worker0", "worker0"), MUSTER_INVALID, "listed twice");
    assert_fails(try_to_form("pair", "worker1", "other"), MUSTER_INVALID, "include this one");
    assert_fails(try_to_form("pair", "worker0", "worker1"), MUSTER_TIMED_OUT,
                 "cannot form group \"pair\": timed out", "\"worker1\"", "in the same order");
    muster_group_options uncounted = {.workers = (const char *[]){"worker0"}};
    assert_fails(muster_group_new(worker(0), "one", &uncounted, &groups[0]), MUSTER_INVALID,
                 "no worker_count");
}

SUITE(PIPE_TEST(all_are_told_what_the_members_disagree_on), TEST(two_roots_are_a_disagreement),
      TEST(a_member_that_dies_before_it_starts_is_named_to_all),
      PIPE_TEST(a_survivor_that_exits_at_once_is_not_blamed),
      TEST(a_frozen_neighbour_holds_a_failure_back_only_for_a_while),
      TEST(a_neighbours_last_words_are_heard_before_its_end),
      PIPE_TEST(a_death_on_the_tree_gives_the_right_result_or_the_name),
      TEST(so_does_the_death_of_the_trees_root),
      PIPE_TEST(a_death_on_the_ring_gives_the_right_result_or_the_name),
      TEST(a_member_that_leaves_after_its_part_spoils_only_the_next),
      TEST(a_timeout_tells_all_who_is_missing_however_far_away),
      TEST(a_slow_wait_logs_who_is_missing),
      PIPE_TEST(cancelling_amid_the_ring_lets_go_of_every_buffer),
      TEST(cancelling_a_queued_collective_spares_the_one_before),
      TEST(freeing_a_group_fails_those_who_still_need_it),
      TEST(a_parent_learns_that_its_idle_child_has_freed_the_group),
      TEST(freeing_an_agent_completes_its_collectives),
      TEST(bad_arguments_are_refused_and_leave_the_group_whole),
      TEST(a_group_that_cannot_form_says_why), ROLE(member))
