/* What collectives compute, on the tree and on the ring. */
#include <stdlib.h>
#include <string.h>

#include "members.h"

/* In elements. The last two take the ring, and end in a short piece. */
static const size_t lengths[] = {0, 1, 1003, 16384, 16385, 70001};

static int members;
static size_t length;
static int root;

static void start(int count) {
    members = count;
    start_world(count);
}

static void require_run(const muster_tensor *tensor, size_t from, int rank) {
    for (size_t i = 0; i < length; i++)
        require(tensor_at(tensor, from + i) == element(rank, i));
}

static void require_all_runs(const muster_tensor *tensor) {
    for (int rank = 0; rank < members; rank++)
        require_run(tensor, (size_t)rank * length, rank);
}

static void take_part_in_each(int rank) {
    muster_group *group = groups[rank];
    muster_tensor input = tensor_new(MUSTER_INT32, length, rank);
    muster_tensor sum = tensor_new(MUSTER_INT32, length, 99);
    muster_tensor all = tensor_new(MUSTER_INT32, length * (size_t)members, 99);
    require_ok(muster_reduce(group, &input, rank == root ? &sum : NULL, MUSTER_SUM, root, NULL));
    require(rank != root || holds_sum(&sum, members));
    require_ok(muster_all_reduce(group, &input, &sum, MUSTER_SUM, NULL));
    require(holds_sum(&sum, members));
    require_ok(muster_gather(group, &input, rank == root ? &all : NULL, root, NULL));
    if (rank == root)
        require_all_runs(&all);
    memset(all.data, 0, all.size);
    require_ok(muster_all_gather(group, &input, &all, NULL));
    require_all_runs(&all);
    require_run(&input, 0, rank);
    require_ok(muster_broadcast(group, &input, root, NULL));
    require_run(&input, 0, root);
    free(input.data);
    free(sum.data);
    free(all.data);
}

static void check_each(int count) {
    start(count);
    for (size_t i = 0; i < countof(lengths); i++) {
        length = lengths[i];
        root = (int)(i + 3) % count;
        in_parallel(count, take_part_in_each);
    }
    disband(count);
}

static void every_collective_is_right_for_one(void) {
    check_each(1);
}

static void every_collective_is_right_for_two(void) {
    check_each(2);
}

static void every_collective_is_right_for_seven(void) {
    check_each(7);
}

static void every_root_works_on_the_tree_and_the_ring(void) {
    start(4);
    for (root = 0; root < members; root++)
        for (length = 5; length <= 20000; length *= 4000)
            in_parallel(members, take_part_in_each);
}

static double reduced(muster_dtype dtype, muster_reduction reduction, size_t index) {
    int result = element(0, index);
    for (int rank = 1; rank < members; rank++) {
        int next = element(rank, index);
        if (reduction == MUSTER_SUM || reduction == MUSTER_MEAN)
            result += next;
        else if (reduction == MUSTER_MIN ? next < result : next > result)
            result = next;
    }
    if (reduction != MUSTER_MEAN)
        return result;
    if (dtype == MUSTER_FLOAT32)
        return (float)result / (float)members;
    if (dtype == MUSTER_FLOAT64)
        return (double)result / members;
    result /= members;
    return result;
}

static void reduce_in_every_way(int rank) {
    const muster_dtype dtypes[] = {MUSTER_FLOAT32, MUSTER_FLOAT64, MUSTER_INT32, MUSTER_INT64};
    for (size_t type = 0; type < countof(dtypes); type++) {
        for (muster_reduction reduction = MUSTER_SUM; reduction <= MUSTER_MAX; reduction++) {
            muster_tensor tensor = tensor_new(dtypes[type], length, rank);
            require_ok(muster_all_reduce(groups[rank], &tensor, &tensor, reduction, NULL));
            for (size_t i = 0; i < length; i++)
                require(tensor_at(&tensor, i) == reduced(dtypes[type], reduction, i));
            free(tensor.data);
        }
    }
}

static void every_type_and_reduction_is_right_in_place(void) {
    start(3);
    for (length = 21; length <= 21021; length *= 1001)
        in_parallel(members, reduce_in_every_way);
}

static void gather_in_place(int rank) {
    muster_tensor own = tensor_new(MUSTER_INT32, length, rank);
    muster_tensor all = tensor_new(MUSTER_INT32, length * (size_t)members, 99);
    muster_tensor part = own;
    part.data = memcpy((char *)all.data + own.size * (size_t)rank, own.data, own.size);
    require_ok(muster_all_gather(groups[rank], &part, &all, NULL));
    require_all_runs(&all);
    free(own.data);
    free(all.data);
}

static void an_input_may_be_its_own_part_of_the_output(void) {
    start(3);
    for (length = 3; length <= 30000; length *= 10000)
        in_parallel(members, gather_in_place);
}

static void many_more_pieces_than_the_window_holds_all_arrive(void) {
    start(3);
    length = 700001;
    root = 1;
    in_parallel(members, take_part_in_each);
}

/* Thirds and sevenths round, so the order of their sum shows. */
static muster_tensor inexact(size_t count, int rank) {
    muster_tensor tensor = tensor_new(MUSTER_FLOAT32, count, rank);
    for (size_t i = 0; i < count; i++)
        ((float *)tensor.data)[i] /= (float)(3 + 4 * rank);
    return tensor;
}

static void all_get_the_same_bits_in_whatever_order_they_start(void) {
    start(6);
    for (size_t count = 500; count <= 100000; count *= 200) {
        muster_tensor tensors[3][6];
        for (int run = 0; run < 3; run++) {
            muster_future *futures[6];
            disband(6);
            form("world", 6, NULL);
            for (int i = 0; i < 6; i++) {
                int rank = (i * (run % 2 ? 5 : 1) + run) % 6;
                tensors[run][rank] = inexact(count, rank);
                futures[rank] = start_sum(rank, &tensors[run][rank], 0);
            }
            for (int rank = 0; rank < 6; rank++)
                assert_ok(await_status(futures[rank]));
        }
        for (int i = 17; i >= 0; i--) {
            assert_memory_equal(tensors[i / 6][i % 6].data, tensors[0][0].data, count * 4);
            free(tensors[i / 6][i % 6].data);
        }
    }
}

static void note_success(muster_future *future, void *context) {
    require_ok(muster_future_wait(future, NULL));
    latch_raise(context);
}

static void queued_collectives_run_in_order_and_call_back(void) {
    static latch done;
    start(3);
    muster_tensor tensors[3][8];
    for (int rank = 0; rank < 3; rank++) {
        for (size_t i = 0; i < 8; i++) {
            muster_tensor *tensor = &tensors[rank][i];
            *tensor = tensor_new(MUSTER_FLOAT64, i % 2 ? 20000 + i : i, rank);
            muster_collective_options options = {
                .callback = note_success, .callback_context = &done, .callback_inline = i < 4};
            assert_ok(
                muster_all_reduce_async(groups[rank], tensor, tensor, MUSTER_SUM, &options, NULL));
        }
    }
    latch_wait(&done, 24);
    for (int i = 0; i < 24; i++) {
        assert_true(holds_sum(&tensors[i / 8][i % 8], 3));
        free(tensors[i / 8][i % 8].data);
    }
}

static void a_named_group_ranks_its_members_as_listed_and_leaves_others_alone(void) {
    job_start(OPTIONS(.world_size = 4));
    const char *workers[] = {"worker2", "worker0", "worker1"};
    for (int again = 0; again < 2; again++) {
        form("three", 3, &(muster_group_options){.workers = workers, .worker_count = 3});
        muster_future *futures[3];
        char letters[3][6] = {"...\0a", "...\0b", "...\0c"};
        for (int i = 0; i < 3; i++) {
            assert_int_equal(muster_group_size(groups[i]), 3);
            assert_int_equal(muster_group_rank(groups[i]), (i + 1) % 3);
            assert_ok(muster_all_gather_async(
                groups[i], &(muster_tensor){.data = letters[i] + 4, .size = 1},
                &(muster_tensor){.data = letters[i], .size = 3}, NULL, &futures[i]));
        }
        for (int i = 0; i < 3; i++) {
            assert_ok(await_status(futures[i]));
            assert_string_equal(letters[i], "cab");
        }
        disband(3);
    }
    assert_int_equal(counters(3).pipes_peak, 0);
}

static void an_elastic_job_has_only_groups_that_list_their_workers(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    job_add(0);
    job_add(1);
    job_join();
    assert_fails(muster_group_new(worker(0), "all", NULL, &groups[0]), MUSTER_INVALID, "elastic");
    const char *workers[] = {"worker0", "worker1"};
    form("pair", 2, &(muster_group_options){.workers = workers, .worker_count = 2});
    check_a_sum(2);
}

/* Each worker starts them in another order, which only matters within one group. */
static void groups_of_the_same_workers_run_side_by_side(void) {
    muster_group *both[2][2];
    muster_tensor tensors[2][2];
    muster_future *futures[2][2];
    start(2);
    memcpy(both[0], groups, sizeof *both);
    form("other", 2, NULL);
    memcpy(both[1], groups, sizeof *both);
    for (int i = 0; i < 4; i++) {
        int rank = i / 2, which = (i + rank) % 2;
        muster_tensor *tensor = &tensors[which][rank];
        *tensor = tensor_new(MUSTER_INT64, which ? 90000 : 60000, rank);
        assert_ok(muster_all_reduce_async(both[which][rank], tensor, tensor, MUSTER_SUM, NULL,
                                          &futures[which][rank]));
    }
    for (int i = 0; i < 4; i++) {
        assert_ok(await_status(futures[i / 2][i % 2]));
        assert_true(holds_sum(&tensors[i / 2][i % 2], 2));
        free(tensors[i / 2][i % 2].data);
    }
}

static void sum_and_free(int rank) {
    muster_tensor tensor = tensor_new(MUSTER_FLOAT32, length, rank);
    require_ok(muster_all_reduce(groups[rank], &tensor, &tensor, MUSTER_SUM, NULL));
    muster_group_free(groups[rank]);
    require(holds_sum(&tensor, members));
    free(tensor.data);
}

static uint64_t pipes_in_all(void) {
    uint64_t pipes = 0;
    for (int i = 0; i < members; i++)
        pipes += counters(i).pipes_dialled;
    return pipes;
}

static void forming_opens_no_pipe_and_the_tree_and_ring_share_theirs(void) {
    start(16);
    assert_int_equal(pipes_in_all(), 0);
    length = 10;
    in_parallel(members, sum_and_free);
    assert_int_equal(pipes_in_all(), 15);
    form("world", members, NULL);
    length = 50000;
    in_parallel(members, sum_and_free);
    assert_int_equal(pipes_in_all(), 15 + 8);
}

static void a_pool_with_fewer_pipes_than_neighbours_is_enough(void) {
    members = 8;
    job_start(OPTIONS(.world_size = members, .max_pipes = 2));
    for (length = 10; length <= 100000; length *= 10000) {
        form("world", members, NULL);
        in_parallel(members, sum_and_free);
    }
}

SUITE(TEST(every_collective_is_right_for_one), PIPE_TEST(every_collective_is_right_for_two),
      PIPE_TEST(every_collective_is_right_for_seven),
      TEST(every_root_works_on_the_tree_and_the_ring),
      TEST(every_type_and_reduction_is_right_in_place),
      TEST(an_input_may_be_its_own_part_of_the_output),
      PIPE_TEST(many_more_pieces_than_the_window_holds_all_arrive),
      TEST(all_get_the_same_bits_in_whatever_order_they_start),
      TEST(queued_collectives_run_in_order_and_call_back),
      TEST(a_named_group_ranks_its_members_as_listed_and_leaves_others_alone),
      TEST(an_elastic_job_has_only_groups_that_list_their_workers),
      TEST(groups_of_the_same_workers_run_side_by_side),
      TEST(forming_opens_no_pipe_and_the_tree_and_ring_share_theirs),
      TEST(a_pool_with_fewer_pipes_than_neighbours_is_enough))
