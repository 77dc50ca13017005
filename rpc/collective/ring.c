#include "rpc/collective/ring.h"

#include "rpc/collective/combine.h"
#include "rpc/collective/hop.h"
#include "rpc/wire/credit.h"

enum {
    TRIPS = 2,                 /* that each origin has under way */
    LARGEST_PIECE = 124 << 10, /* larger ones have left the cache before they are sent on */
    SMALLEST_PIECE = 32 << 10,
    PIECE_UNIT = 4 << 10,
    MOST_IN_FLIGHT = 64 << 20, /* in the whole ring, unless the pieces are the smallest */
};

typedef struct slice {
    int home;
    size_t size;
    size_t offset;        /* in an input */
    size_t output_offset; /* in an output */
} slice;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool calls_carry(const mu_terms *terms) {
    return terms->kind != MU_BROADCAST && terms->kind != MU_ALL_GATHER;
}

static bool replies_carry(const mu_terms *terms) {
    return !mu_terms_end_at_root(terms);
}

/* The members' pieces of a gather are numbered in turn. */
static slice locate(const mu_collective *collective, uint64_t number) {
    const mu_terms *terms = &collective->terms;
    uint64_t members = (uint64_t)collective->group->size;
    size_t owner = mu_terms_gather(terms) ? number % members : 0;
    size_t offset = (mu_terms_gather(terms) ? number / members : number) * collective->piece_size;
    return (slice){.home = mu_terms_have_root(terms) ? terms->root : (int)(number % members),
                   .size = smaller(collective->piece_size, terms->size - offset),
                   .offset = offset,
                   .output_offset = owner * terms->size + offset};
}

/* It depends on the terms and the group's size alone, as the order of a sum therefore does. */
static size_t choose_piece_size(const mu_terms *terms, int members) {
    size_t trips = TRIPS * (size_t)members;
    size_t share = smaller(mu_terms_result_size(terms, members), MOST_IN_FLIGHT) / trips;
    share = (share + PIECE_UNIT - 1) / PIECE_UNIT * PIECE_UNIT;
    return share < SMALLEST_PIECE ? SMALLEST_PIECE : smaller(share, LARGEST_PIECE);
}

void mu_circling_begin(mu_collective *collective) {
    const mu_terms *terms = &collective->terms;
    int rank = collective->group->rank;
    int members = collective->group->size;
    collective->stage = MU_COLLECTIVE_CIRCLING;
    collective->piece_size = choose_piece_size(terms, members);
    uint64_t in_one_input = (terms->size + collective->piece_size - 1) / collective->piece_size;
    uint64_t count = in_one_input * (mu_terms_gather(terms) ? (uint64_t)members : 1);
    int before = mu_rank_before(rank, members);
    int past_root = (before - terms->root + members) % members; /* 0 just after the root */
    collective->piece_count = count;
    collective->stride = (uint64_t)members;
    /* All that is in flight can pile up at one member, and must fit its credit there. */
    size_t room = mu_credit_limit(MU_RESERVE) / 2 / collective->piece_size;
    collective->window = TRIPS * (size_t)members <= room ? TRIPS : 1;
    if (terms->kind == MU_GATHER) {
        collective->next_piece = rank == terms->root ? count : (uint64_t)rank;
        collective->expected = in_one_input * (uint64_t)past_root;
    } else if (mu_terms_have_root(terms)) {
        collective->next_piece = collective->expected = past_root ? count : 0;
        collective->stride = 1;
        collective->window = smaller(TRIPS * (size_t)members, room);
    } else {
        collective->next_piece = (uint64_t)before;
        collective->expected = count - (count + (uint64_t)(members - 1 - before)) / members;
    }
}

static bool send_back(const mu_collective *collective, mu_hop *hop, slice piece) {
    if (!replies_carry(&collective->terms))
        return mu_hop_answer(hop, NULL, 0, false);
    /* Only the root of a broadcast has no output. */
    const unsigned char *result = collective->output ? collective->output : collective->input;
    return mu_hop_answer(hop, result + piece.output_offset, piece.size, true);
}

static void on_reply(mu_hop *hop, const mu_call *call) {
    mu_collective *collective = mu_group_current(hop->group);
    if (!mu_hop_data(hop, &call->reply.message, hop->into.size))
        return;
    if (hop->request) {
        send_back(collective, hop, locate(collective, hop->header.number));
    } else {
        collective->window++;
        mu_hop_settle(hop);
    }
}

static bool send_on(const mu_collective *collective, mu_hop *hop, slice piece, mu_load load) {
    const muster_group *group = collective->group;
    if (replies_carry(&collective->terms)) {
        load.into = collective->output + piece.output_offset;
        load.into_size = piece.size;
    }
    hop->on_reply = on_reply;
    mu_error error;
    return mu_hop_call(hop, mu_rank_after(group->rank, group->size), &load, &error) == MUSTER_OK ||
           mu_hop_fail(hop, &error);
}

static void count_in(mu_collective *collective, mu_hop *hop) {
    hop->tally = &collective->hops;
    collective->hops++;
}

static bool launch(mu_collective *collective) {
    mu_group_header header = {.topic = MU_TOPIC_PIECE,
                              .sequence = collective->sequence,
                              .number = collective->next_piece};
    mu_hop *hop = mu_hop_new(collective->group, &header);
    if (!hop)
        return mu_group_starve(collective->group, collective->sequence);
    count_in(collective, hop);
    collective->next_piece += collective->stride;
    collective->window--;
    slice piece = locate(collective, header.number);
    mu_load load = {0};
    if (calls_carry(&collective->terms))
        load = (mu_load){.data = collective->input + piece.offset, .size = piece.size};
    return send_on(collective, hop, piece, load);
}

/* A gather's own part is copied a piece at a time, so that the lock is never held for long. */
static void copy_own_part(const mu_collective *collective, slice piece) {
    size_t start = (size_t)collective->group->rank * collective->terms.size;
    if (collective->input != collective->output + start)
        memcpy(collective->output + start + piece.offset, collective->input + piece.offset,
               piece.size);
}

static bool turn_round(const mu_collective *collective, mu_hop *hop, slice piece,
                       const unsigned char *data) {
    const muster_group *group = collective->group;
    const mu_terms *terms = &collective->terms;
    if (mu_terms_reduce(terms)) {
        mu_combine(terms->dtype, terms->reduction, group->size, collective->output + piece.offset,
                   data, collective->input + piece.offset, piece.size);
    } else if (terms->kind == MU_ALL_GATHER) {
        copy_own_part(collective, piece);
    } else if (terms->kind == MU_GATHER) {
        memcpy(collective->output + piece.output_offset, data, piece.size);
        if (hop->header.number % (uint64_t)group->size == (uint64_t)hop->header.sender)
            copy_own_part(collective, piece);
    }
    return send_back(collective, hop, piece);
}

static bool receive(mu_collective *collective, mu_hop *hop) {
    const mu_terms *terms = &collective->terms;
    if (hop->header.number >= collective->piece_count || !collective->expected)
        return mu_hop_reject(hop, "a piece that was not expected");
    mu_hop_take(hop);
    count_in(collective, hop);
    collective->expected--;
    slice piece = locate(collective, hop->header.number);
    mu_parcel *parcel = &hop->request->parcel;
    size_t size = calls_carry(terms) ? piece.size : 0;
    unsigned char *data = mu_hop_data(hop, &parcel->message, size);
    if (!data)
        return false;
    if (piece.home == collective->group->rank)
        return turn_round(collective, hop, piece, data);
    if (mu_terms_reduce(terms))
        mu_combine(terms->dtype, terms->reduction, 1, data, data, collective->input + piece.offset,
                   size);
    return send_on(collective, hop, piece,
                   (mu_load){.data = data, .size = size, .block = &parcel->data});
}

bool mu_circling_advance(mu_collective *collective) {
    muster_group *group = collective->group;
    mu_list_each (node, &group->inbox) {
        mu_hop *hop = mu_hop_of(node);
        if (hop->header.topic == MU_TOPIC_PIECE && !receive(collective, hop))
            return false;
    }
    while (collective->window && collective->next_piece < collective->piece_count)
        if (!launch(collective))
            return false;
    if (collective->expected)
        return mu_group_await(collective, mu_rank_before(group->rank, group->size));
    if (!collective->hops)
        collective->stage = MU_COLLECTIVE_DONE;
    return true;
}
