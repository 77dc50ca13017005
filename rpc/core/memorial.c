#include "rpc/core/memorial.h"

#include <stdlib.h>

static mu_epitaph *find(const mu_memorial *memorial, uint64_t name_hash) {
    for (size_t i = 0; i < memorial->count; i++)
        if (memorial->epitaphs[i].name_hash == name_hash)
            return &memorial->epitaphs[i];
    return NULL;
}

void mu_memorial_add(mu_memorial *memorial, mu_epitaph epitaph) {
    mu_epitaph *namesake = find(memorial, epitaph.name_hash);
    if (namesake) {
        *namesake = epitaph;
        return;
    }
    if (!memorial->epitaphs && !(memorial->epitaphs = malloc(MU_MEMORIAL_SIZE * sizeof epitaph)))
        return;
    memorial->epitaphs[memorial->next] = epitaph;
    memorial->next = (memorial->next + 1) % MU_MEMORIAL_SIZE;
    memorial->count += memorial->count < MU_MEMORIAL_SIZE;
}

mu_epitaph mu_memorial_find(const mu_memorial *memorial, uint64_t name_hash) {
    const mu_epitaph *found = find(memorial, name_hash);
    return found ? *found : (mu_epitaph){0};
}

void mu_memorial_destroy(mu_memorial *memorial) {
    free(memorial->epitaphs);
}
