/* The actors example. Its episodes are seeded, so what it learns does not depend on timing. */
#include <stdlib.h>

#include "command.h"

#define SHORT_TRAINING "actors --episodes 100 --rounds 15"

/* Its progress lines fill the pipe several times over, so it cannot end before the test reads on.
 */
#define LONG_TRAINING "actors --episodes 3 --rounds 400"

static struct command *train(int actors, const char *program) {
    return command_run(0, "muster run --role learner:1 --role actor:%d -- %s", actors, program);
}

static double last_reward(const struct command *job) {
    return command_figure(job, "mean reward ");
}

static void the_reward_rises_alike_with_any_number_of_actors(void **state) {
    double first = last_reward(train(2, SHORT_TRAINING " --rounds 1"));
    struct command *one = train(1, SHORT_TRAINING), *seven = train(7, SHORT_TRAINING);
    command_await(seven, "round 15/15: 7 actors");
    assert_true(first > 10 && first < 30);
    assert_true(last_reward(one) > 10 * first);
    assert_float_equal(last_reward(seven), last_reward(one), 0);
}

static void actors_may_outnumber_episodes_and_come_first(void **state) {
    command_await(command_run(0, "muster run --role actor:4 --role learner:1 -- actors "
                                 "--episodes 2 --rounds 2"),
                  "round 2/2: 4 actors");
}

/* The first is the learner. */
static void start_long_training(struct command **workers, int count) {
    for (int rank = 0; rank < count; rank++)
        workers[rank] = command_start("MUSTER_STORE=%s MUSTER_WORLD_SIZE=%d MUSTER_RANK=%d "
                                      "MUSTER_ROLE=%s exec " LONG_TRAINING,
                                      command_store(), count, rank, rank ? "actor" : "learner");
    command_await(workers[0], "round 1/");
}

static void losing_an_actor_changes_nothing_that_is_learnt(void **state) {
    struct command *workers[4];
    start_long_training(workers, 4);
    command_kill(workers[1]);

    command_await(command_finish(workers[0], 0), "lost an actor: call to \"worker1\"");
    command_await(workers[0], "round 400/400: 2 actors");
    command_finish(workers[2], 0);
    command_finish(workers[3], 0);
    assert_float_equal(last_reward(workers[0]), last_reward(train(1, LONG_TRAINING)), 0);
}

static void every_actor_names_a_learner_that_died(void **state) {
    struct command *workers[4];
    start_long_training(workers, 4);
    command_kill(workers[0]);
    for (int rank = 1; rank < 4; rank++)
        command_await(command_finish(workers[rank], 1), "worker0");
}

static void the_learner_fails_when_its_last_actor_dies(void **state) {
    struct command *workers[2];
    start_long_training(workers, 2);
    command_kill(workers[1]);
    command_await(command_finish(workers[0], 1), "every actor has gone");
}

static void misuse_is_refused_with_the_accepted_form(void **state) {
    const char *launch = "muster run --role learner:1 --role actor:";
    command_await(command_run(1, "actors"), launch);
    command_await(command_run(1, "muster run --role learner:1 -- actors"), launch);
    command_await(command_run(1, "muster run --role learner:2 -- actors --episodes 2"), launch);
    command_await(command_run(2, "actors --episodes 1"), "whole number from 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_reward_rises_alike_with_any_number_of_actors),
        command_test(actors_may_outnumber_episodes_and_come_first),
        command_test(losing_an_actor_changes_nothing_that_is_learnt),
        command_test(every_actor_names_a_learner_that_died),
        command_test(the_learner_fails_when_its_last_actor_dies),
        command_test(misuse_is_refused_with_the_accepted_form),
    };
    setenv("MUSTER_LOG", "error", 1); /* the note of a slow wait could be the last line */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
