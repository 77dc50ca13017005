/* One number for each host, kept as a tree of maxima, so that a host with enough room is found
 * without a walk over thousands of them. */
#ifndef MU_CLI_PLACEMENT_ROOMS_H
#define MU_CLI_PLACEMENT_ROOMS_H

enum {
    MU_NO_HOST = -1
};

typedef struct mu_rooms {
    int *nodes; /* the root is node 1, and host i is node leaves + i */
    int leaves;
} mu_rooms;

/* Starts with no room anywhere. */
void mu_rooms_init(mu_rooms *rooms, int host_count);
void mu_rooms_release(mu_rooms *rooms);

void mu_rooms_set(mu_rooms *rooms, int host, int room);
int mu_rooms_largest(const mu_rooms *rooms);

/* The first host from `start` on with room for `count`, which is positive; or MU_NO_HOST. */
int mu_rooms_find(const mu_rooms *rooms, int start, int count);

#endif
