#include "rooms.h"

#include "../allocate.h"

void mu_rooms_init(mu_rooms *rooms, int host_count) {
    for (rooms->leaves = 1; rooms->leaves < host_count;)
        rooms->leaves *= 2;
    rooms->nodes = mu_allocate(2 * (size_t)rooms->leaves, sizeof *rooms->nodes);
}

void mu_rooms_release(mu_rooms *rooms) {
    free(rooms->nodes);
}

void mu_rooms_set(mu_rooms *rooms, int host, int room) {
    for (int node = rooms->leaves + host; node && rooms->nodes[node] != room; node /= 2) {
        rooms->nodes[node] = room;
        if (rooms->nodes[node ^ 1] > room)
            room = rooms->nodes[node ^ 1];
    }
}

int mu_rooms_largest(const mu_rooms *rooms) {
    return rooms->nodes[1];
}

int mu_rooms_find(const mu_rooms *rooms, int start, int count) {
    if (start >= rooms->leaves)
        return MU_NO_HOST;
    int node = rooms->leaves + start;
    while (rooms->nodes[node] < count) {
        while (node % 2) /* up, until there is a subtree to the right */
            node /= 2;
        if (!node)
            return MU_NO_HOST;
        node++;
    }
    while (node < rooms->leaves)
        node = 2 * node + (rooms->nodes[2 * node] < count);
    return node - rooms->leaves;
}
