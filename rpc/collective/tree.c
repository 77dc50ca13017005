#include "rpc/collective/tree.h"

#include "rpc/collective/combine.h"
#include "rpc/collective/hop.h"
#include "rpc/collective/ring.h"

/* The ring's latency grows with the group, so the size from which it pays does too. */
enum {
    ALWAYS_SMALL = 64 << 10,
    SMALL_PER_MEMBER = 4 << 10,
    NEVER_SMALL = 8 << 20,
};

#define each_child(child, group)                                                                   \
    for (int step_ = 1, (child) = (group)->rank + 1;                                               \
         step_ < mu_tree_span((group)->rank, (group)->size);                                       \
         step_ *= 2, (child) = (group)->rank + step_)

bool mu_tree_carries(const mu_collective *collective) {
    int members = collective->group->size;
    size_t size = mu_terms_result_size(&collective->terms, members);
    return size <= ALWAYS_SMALL || members == 1 ||
           (size <= SMALL_PER_MEMBER * (size_t)members && size <= NEVER_SMALL);
}

static bool holds_root(const mu_collective *collective, int rank) {
    int root = collective->terms.root;
    return root >= rank && root - rank < mu_tree_span(rank, collective->group->size);
}

/* The bytes that this rank sends to its parent. */
static size_t size_up(const mu_collective *collective, int rank) {
    const mu_terms *terms = &collective->terms;
    if (!mu_tree_carries(collective) ||
        (terms->kind == MU_BROADCAST && !holds_root(collective, rank)))
        return 0;
    return mu_terms_result_size(terms, mu_tree_span(rank, collective->group->size));
}

/* The bytes that it gets back. */
static size_t size_down(const mu_collective *collective, int rank) {
    const mu_terms *terms = &collective->terms;
    if (!mu_tree_carries(collective) ||
        (mu_terms_end_at_root(terms) && !holds_root(collective, rank)))
        return 0;
    return mu_terms_result_size(terms, collective->group->size);
}

/* A child's call stays in the inbox until it is answered. */
static mu_hop *call_of(const muster_group *group, int child) {
    mu_list_each (node, &group->inbox) {
        const mu_group_header *header = &mu_hop_of(node)->header;
        if (header->topic == MU_TOPIC_TREE && header->sender == child)
            return mu_hop_of(node);
    }
    return NULL;
}

/* A child may be done with the ring before its parent is. */
bool mu_tree_expects(const muster_group *group, const mu_group_header *header) {
    const mu_collective *current = mu_group_current(group);
    uint64_t next =
        current ? current->sequence + (current->stage == MU_COLLECTIVE_CIRCLING) : group->started;
    return mu_tree_parent(header->sender) == group->rank && header->sequence == next &&
           !call_of(group, header->sender);
}

int mu_tree_missing_child(const mu_collective *collective) {
    const muster_group *group = collective->group;
    each_child(child, group) if (!call_of(group, child)) return child;
    return -1;
}

/* All have agreed. */
static bool descend(mu_collective *collective, const unsigned char *result) {
    muster_group *group = collective->group;
    each_child(child, group) if (!mu_hop_answer(call_of(group, child), result,
                                                size_down(collective, child), false)) return false;
    if (!mu_tree_carries(collective)) {
        mu_circling_begin(collective);
        return true;
    }
    size_t size = size_down(collective, group->rank);
    if (collective->output && result && result != collective->output)
        memcpy(collective->output, result, size);
    collective->stage = MU_COLLECTIVE_DONE;
    return true;
}

static void on_reply(mu_hop *hop, const mu_call *call) {
    mu_collective *collective = mu_group_current(hop->group);
    const unsigned char *result =
        mu_hop_data(hop, &call->reply.message, size_down(collective, hop->group->rank));
    if (!result)
        return;
    mu_hop_settle(hop);
    descend(collective, result);
}

/* Puts together what this subtree has, in `to`. */
static void merge(const mu_collective *collective, unsigned char *to) {
    const muster_group *group = collective->group;
    const mu_terms *terms = &collective->terms;
    if (collective->input)
        memcpy(to, collective->input, terms->size);
    each_child(child, group) {
        const muster_tensor *part = call_of(group, child)->request->parcel.tensors;
        bool last = !group->rank && child + mu_tree_span(child, group->size) == group->size;
        size_t offset = mu_terms_gather(terms) ? (size_t)(child - group->rank) * terms->size : 0;
        if (mu_terms_reduce(terms))
            mu_combine(terms->dtype, terms->reduction, last ? group->size : 1, to, to, part->data,
                       part->size);
        else
            memcpy(to + offset, part->data, part->size);
    }
}

static bool call_parent(mu_collective *collective, mu_block *block, size_t size) {
    muster_group *group = collective->group;
    mu_error error;
    mu_hop *hop = mu_hop_new(group, &(mu_group_header){.topic = MU_TOPIC_TREE,
                                                       .sequence = collective->sequence,
                                                       .terms = collective->terms});
    if (!hop)
        return mu_group_starve(group, collective->sequence);
    hop->on_reply = on_reply;
    if (mu_hop_call(hop, mu_tree_parent(group->rank),
                    &(mu_load){.data = block->bytes, .size = size, .block = block},
                    &error) != MUSTER_OK)
        return mu_hop_fail(hop, &error);
    collective->stage = MU_COLLECTIVE_AGREEING;
    return true;
}

static bool ascend(mu_collective *collective) {
    muster_group *group = collective->group;
    size_t size = size_up(collective, group->rank);
    if (group->size == 1)
        return descend(collective, collective->input);
    mu_block block = {0};
    if (size) {
        block = mu_cache_take(&group->core->cache, size);
        if (!block.bytes)
            return mu_group_starve(group, collective->sequence);
        merge(collective, block.bytes);
    }
    bool intact =
        group->rank ? call_parent(collective, &block, size) : descend(collective, block.bytes);
    mu_cache_give(&group->core->cache, &block);
    return intact;
}

bool mu_tree_advance(mu_collective *collective) {
    muster_group *group = collective->group;
    bool all_here = true;
    each_child(child, group) {
        mu_hop *hop = call_of(group, child);
        mu_error error;
        if (!hop) {
            all_here = false;
            if (!mu_group_await(collective, child))
                return false;
        } else if (mu_terms_compare(&collective->terms, group->core->name, &hop->header.terms,
                                    mu_group_neighbour(group, child)->name, &error) != MUSTER_OK) {
            return mu_hop_fail(hop, &error);
        } else if (!mu_hop_data(hop, &hop->request->parcel.message, size_up(collective, child))) {
            return false;
        }
    }
    return !all_here || ascend(collective);
}
