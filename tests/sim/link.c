#include "tests/sim/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/span.h"
#include "tests/sim/network.h"
#include "tests/sim/pipes.h"

enum {
    ALWAYS_TAKEN = 4096
};

typedef struct packet {
    mu_list node;
    mu_time arrival;
    size_t start, end;
    unsigned char bytes[];
} packet;

static packet *packet_of(mu_list *node) {
    return mu_container(node, packet, node);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* When what is sent now gets to this end. */
static mu_time arrival_at(const sim_link *self) {
    return self->silent ? MU_NEVER : sim_network_arrival(self->other->slot, self->slot);
}

static size_t room(const sim_link *self) {
    return sim_plan.window - self->other->queued;
}

static bool has_data_coming(const sim_link *self) {
    return !mu_list_empty(&self->inbox) && packet_of(self->inbox.next)->arrival != MU_NEVER;
}

static mu_time readable_at(const sim_link *self) {
    return has_data_coming(self) ? packet_of(self->inbox.next)->arrival : self->ends_at;
}

static mu_time writable_at(const sim_link *self) {
    return self->blocked && room(self) ? self->connected_at : MU_NEVER;
}

static void schedule(sim_link *self) {
    mu_time due = mu_time_min(readable_at(self), writable_at(self));
    if (self->host && !self->closed && !(self->notice.armed && self->notice.due <= due))
        sim_host_alarm(self->host, &self->notice, due);
}

static void notice(mu_timer *timer) {
    sim_link *self = mu_container(timer, sim_link, notice);
    if (readable_at(self) <= sim_now() || sim_chance(3))
        self->link.on_readable(&self->link);
    if (!self->closed && writable_at(self) <= sim_now()) {
        self->blocked = false;
        self->link.on_writable(&self->link);
    }
    schedule(self);
}

static void drop_later_than(sim_link *self, mu_time moment) {
    mu_list all;
    mu_list_init(&all);
    mu_list_splice(&all, &self->inbox);
    for (mu_list *node; (node = mu_list_pop(&all));) {
        packet *each = packet_of(node);
        if (each->arrival <= moment) {
            mu_list_append(&self->inbox, node);
            continue;
        }
        self->queued -= each->end - each->start;
        free(each);
    }
}

/* A reset may overtake what is on its way. */
static void end_stream(sim_link *self, int number) {
    mu_time arrival = arrival_at(self);
    if (arrival == MU_NEVER || (self->end_errno && self->end_errno != EPIPE))
        return;
    if (number != EPIPE && sim_chance(50))
        drop_later_than(self, sim_now());
    self->ends_at = mu_time_min(self->ends_at, arrival);
    self->end_errno = number;
    schedule(self);
}

static size_t measure(const sim_link *self, const struct iovec *vectors, int count) {
    sim_require(!self->closed && count > 0 && count <= MU_MAX_VECTORS, "transport contract",
                "%s used %d vectors on link %d, which is %s", self->host->name, count, self->id,
                self->closed ? "closed" : "open");
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += vectors[i].iov_len;
    return size;
}

static size_t perhaps_fewer(size_t size) {
    return size && sim_chance(sim_plan.short_percent) ? (size_t)sim_between(1, (int64_t)size)
                                                      : size;
}

static void send_packet(sim_link *to, const struct iovec *vectors, size_t size) {
    packet *sent = sim_allocate(sizeof *sent + size);
    mu_time arrival = arrival_at(to);
    to->last_arrival = arrival > to->last_arrival ? arrival : to->last_arrival;
    *sent = (packet){.arrival = to->last_arrival};
    for (mu_span span = {vectors, 0}; sent->end < size;) {
        struct iovec piece = mu_span_next(&span, size - sent->end);
        memcpy(sent->bytes + sent->end, piece.iov_base, piece.iov_len);
        sent->end += piece.iov_len;
    }
    mu_list_append(&to->inbox, &sent->node);
    to->queued += size;
    schedule(to);
}

static ssize_t write_link(mu_link *link, const struct iovec *vectors, int count) {
    sim_link *self = sim_link_of(link);
    size_t wanted = measure(self, vectors, count);
    if (self->host->state != SIM_RUNNING)
        return (ssize_t)wanted;
    if (self->ends_at <= sim_now() && self->end_errno != EPIPE)
        return -self->end_errno;
    size_t size = self->connected_at <= sim_now() ? smaller(wanted, room(self)) : 0;
    /* Room comes back only if the other end is heard from. */
    if (self->written >= ALWAYS_TAKEN && !self->silent)
        size = perhaps_fewer(size);
    self->written += size;
    sim_trace(self->host->name, "link %d takes %zu of %zu", self->id, size, wanted);
    sim_pipes_inspect(self);
    if (size && self->other->closed)
        end_stream(self, ECONNRESET);
    else if (size)
        send_packet(self->other, vectors, size);
    if (size < wanted) {
        self->blocked = true;
        schedule(self);
    }
    return (ssize_t)size;
}

static ssize_t read_link(mu_link *link, const struct iovec *vectors, int count) {
    sim_link *self = sim_link_of(link);
    size_t wanted = measure(self, vectors, count);
    sim_pipes_inspect(self);
    if (!has_data_coming(self) && self->ends_at <= sim_now()) {
        sim_trace(self->host->name, "link %d ends: %s", self->id, mu_strerror(self->end_errno));
        return -self->end_errno;
    }
    wanted = perhaps_fewer(smaller(wanted, self->queued));
    size_t size = 0;
    mu_span span = {vectors, 0};
    mu_list_each (node, &self->inbox) {
        packet *first = packet_of(node);
        if (size == wanted || first->arrival > sim_now())
            break;
        size_t piece = smaller(first->end - first->start, wanted - size);
        mu_span_fill(&span, first->bytes + first->start, piece);
        size += piece;
        first->start += piece;
        if (first->start == first->end) {
            mu_list_remove(node);
            free(first);
        }
    }
    sim_trace(self->host->name, "link %d gives %zu", self->id, size);
    self->queued -= size;
    if (self->other->blocked)
        schedule(self->other);
    return (ssize_t)size;
}

static void close_link(mu_link *link) {
    sim_link *self = sim_link_of(link);
    sim_require(!self->closed, "transport contract", "link %d was closed twice", self->id);
    sim_require(!link->settled || (!self->queued && !self->other->queued), "transport contract",
                "link %d was called settled with bytes unread", self->id);
    bool resets = self->queued || !self->host || link->settled;
    self->closed = true;
    drop_later_than(self, -1);
    mu_list_remove(&self->node);
    if (self->host) {
        sim_trace(self->host->name, "link %d is closed", self->id);
        mu_timer_stop(&self->host->agenda, &self->notice);
        if (self->host->state == SIM_UNPLUGGED)
            sim_link_silence(self);
    }
    sim_network_forget(self);
    end_stream(self->other, resets ? ECONNRESET : EPIPE);
}

sim_link *sim_link_pair(int id, int from_slot, int to_slot) {
    static const mu_link_ops ops = {write_link, read_link, close_link};
    sim_link *ends = sim_keep(2 * sizeof *ends);
    for (int i = 0; i < 2; i++) {
        ends[i] = (sim_link){.link.ops = &ops,
                             .id = id,
                             .slot = i ? to_slot : from_slot,
                             .other = &ends[!i],
                             .dialled = !i,
                             .connected_at = i ? 0 : MU_NEVER,
                             .ends_at = MU_NEVER};
        mu_list_init(&ends[i].node);
        mu_list_init(&ends[i].inbox);
        mu_timer_init(&ends[i].notice, notice);
    }
    return ends;
}

void sim_link_adopt(sim_link *self, sim_host *host) {
    self->host = host;
    mu_list_append(&host->links, &self->node);
    schedule(self);
}

void sim_link_connect(sim_link *dialler) {
    dialler->connected_at = dialler->last_arrival = arrival_at(dialler);
    schedule(dialler);
}

void sim_link_refuse(sim_link *dialler) {
    dialler->other->closed = true;
    end_stream(dialler, ECONNREFUSED);
}

void sim_link_reset(sim_link *self) {
    end_stream(self, ECONNRESET);
    end_stream(self->other, ECONNRESET);
    sim_link_silence(self);
}

void sim_link_silence(sim_link *self) {
    self->silent = self->other->silent = true;
}
