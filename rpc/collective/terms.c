#include "rpc/collective/terms.h"

#include <limits.h>
#include <stdio.h>

#include "rpc/collective/combine.h"
#include "rpc/wire/bytes.h"

enum {
    DESCRIPTION_SIZE = 160
};

void mu_group_header_encode(const mu_group_header *header, unsigned char *bytes) {
    mu_put64(bytes, header->group);
    mu_put64(bytes + 8, header->sequence);
    mu_put64(bytes + 16, header->number);
    mu_put64(bytes + 24, header->terms.size);
    mu_put32(bytes + 32, (uint32_t)header->sender);
    mu_put32(bytes + 36, (uint32_t)header->terms.root);
    mu_put32(bytes + 40, header->terms.dtype);
    bytes[44] = (unsigned char)header->topic;
    bytes[45] = (unsigned char)header->terms.kind;
    bytes[46] = (unsigned char)header->terms.reduction;
}

bool mu_group_header_decode(mu_group_header *header, const unsigned char *bytes, size_t size) {
    if (size < MU_GROUP_HEADER_SIZE || mu_get32(bytes + 32) > INT_MAX ||
        mu_get32(bytes + 36) > INT_MAX || bytes[44] >= MU_TOPICS ||
        bytes[45] >= MU_COLLECTIVE_KINDS || bytes[46] > MUSTER_MAX)
        return false;
    *header = (mu_group_header){.group = mu_get64(bytes),
                                .sequence = mu_get64(bytes + 8),
                                .number = mu_get64(bytes + 16),
                                .sender = (int)mu_get32(bytes + 32),
                                .topic = bytes[44],
                                .terms = {.kind = bytes[45],
                                          .reduction = bytes[46],
                                          .dtype = mu_get32(bytes + 40),
                                          .root = (int)mu_get32(bytes + 36),
                                          .size = mu_get64(bytes + 24)}};
    return true;
}

const char *mu_terms_name(const mu_terms *terms) {
    static const char *const names[] = {"broadcast", "gather", "all-gather", "reduce",
                                        "all-reduce"};
    return names[terms->kind];
}

/* `reduce (sum) of 400 bytes of float32 with root 2` */
static void describe(const mu_terms *terms, char text[DESCRIPTION_SIZE]) {
    static const char *const reductions[] = {"", " (sum)", " (mean)", " (min)", " (max)"};
    char type[32] = "";
    char root[32] = "";
    if (mu_combine_type_name(terms->dtype))
        snprintf(type, sizeof type, " of %s", mu_combine_type_name(terms->dtype));
    else if (terms->dtype != MUSTER_BYTES)
        snprintf(type, sizeof type, " of dtype %#x", terms->dtype);
    if (mu_terms_have_root(terms))
        snprintf(root, sizeof root, " with root %d", terms->root);
    snprintf(text, DESCRIPTION_SIZE, "%s%s of %zu bytes%s%s", mu_terms_name(terms),
             reductions[terms->reduction], terms->size, type, root);
}

muster_status mu_terms_compare(const mu_terms *ours, const char *us, const mu_terms *theirs,
                               const char *them, mu_error *error) {
    const char *point = ours->kind != theirs->kind             ? "operation"
                        : ours->reduction != theirs->reduction ? "reduction"
                        : ours->dtype != theirs->dtype         ? "type"
                        : ours->root != theirs->root           ? "root"
                        : ours->size != theirs->size           ? "length"
                                                               : NULL;
    if (!point)
        return MUSTER_OK;
    char descriptions[2][DESCRIPTION_SIZE];
    describe(ours, descriptions[0]);
    describe(theirs, descriptions[1]);
    return mu_error_set(error, MUSTER_CONFLICT,
                        "the members disagree on the %s: \"%s\" started %s, and \"%s\" started %s",
                        point, us, descriptions[0], them, descriptions[1]);
}
