#include "fellows.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <strings.h>

#include "../command.h"

enum {
    FIRST_REPORT_S = 2,
    LAST_REPORT_S = 60,
    LINGER_S = 10, /* at least, for hosts that have yet to hear of a refusal */
    PLAN_SIZE = 700,
};

typedef struct meeting {
    mu_fellows *fellows;
    char plan[PLAN_SIZE];
    int status;      /* of the refusal, once there is one */
    double deadline; /* by now() */
} meeting;

static double now(void) {
    return (double)uv_hrtime() / 1e9;
}

/* Who is there. */

static mu_fellow *sender_of(const mu_fellows *fellows, const mu_bulletin *bulletin) {
    for (int i = 0; i < fellows->order->demand.host_count; i++)
        if (fellows->all[i].state != MU_FELLOW_MISSING &&
            fellows->all[i].sender == bulletin->sender)
            return &fellows->all[i];
    return NULL;
}

static mu_fellow *host_of(const mu_fellows *fellows, const mu_bulletin *bulletin) {
    const mu_demand *demand = &fellows->order->demand;
    const mu_host *host = mu_demand_host(demand, bulletin->host);
    return host ? &fellows->all[host - demand->hosts] : NULL;
}

static mu_names hosts_short_of(const mu_fellows *fellows, mu_fellow_state state) {
    mu_names names = {0};
    for (int i = 0; fellows->all && i < fellows->order->demand.host_count; i++)
        if (fellows->all[i].state < state)
            mu_names_add(&names, fellows->order->demand.hosts[i].name);
    return names;
}

mu_names mu_fellows_awaited(const mu_fellows *fellows) {
    bool is_last = fellows->all && mu_hosting_is_here(fellows->hosting);
    return hosts_short_of(fellows, is_last ? MU_FELLOW_GONE : MU_FELLOW_DONE);
}

/* Returns false if nobody was left who needed it. */
static bool lose_store(mu_fellows *fellows, mu_bulletin *bulletin) {
    bool was_needed = false;
    for (int i = 0; i < fellows->order->demand.host_count; i++) {
        was_needed |= fellows->all[i].state == MU_FELLOW_PRESENT;
        fellows->all[i].state = MU_FELLOW_GONE;
    }
    char cause[256];
    snprintf(cause, sizeof cause, "%.255s", bulletin->text);
    snprintf(bulletin->text, sizeof bulletin->text, "lost the store at %.512s (%s)%s%s%s",
             fellows->hosting->shown_url, cause,
             fellows->store_host ? ", and with it the launcher on host " : "",
             fellows->store_host ? fellows->store_host : "",
             fellows->store_host ? "" : ", and with it the other hosts");
    return was_needed;
}

/* Notes what a launcher that has been met says. Returns false if that calls for nothing more. */
static bool follow(mu_fellows *fellows, mu_bulletin *bulletin) {
    if (bulletin->news == MU_NEWS_STORE_LOST)
        return lose_store(fellows, bulletin);
    mu_fellow *fellow = sender_of(fellows, bulletin);
    if (!fellow)
        return false;
    bool was_present = fellow->state == MU_FELLOW_PRESENT;
    if (bulletin->news == MU_NEWS_GONE) {
        fellow->state = MU_FELLOW_GONE;
        snprintf(bulletin->text, sizeof bulletin->text, "the launcher on host %s is gone",
                 fellows->order->demand.hosts[fellow - fellows->all].name);
        return was_present;
    }
    if (was_present && (bulletin->news == MU_NEWS_DONE || bulletin->news == MU_NEWS_REFUSAL))
        fellow->state = MU_FELLOW_DONE;
    return bulletin->news != MU_NEWS_HERE && bulletin->news != MU_NEWS_RUNNING;
}

bool mu_fellows_next(mu_fellows *fellows, mu_bulletin *bulletin) {
    while (mu_liaison_take(&fellows->liaison, bulletin))
        if (follow(fellows, bulletin))
            return true;
    return false;
}

/* The meeting. */

/* Near enough to the flags that a user sees which of them differs. */
static void describe_plan(meeting *self) {
    const mu_order *order = self->fellows->order;
    const mu_demand *demand = &order->demand;
    FILE *text = fmemopen(self->plan, sizeof self->plan - 1, "w");
    if (!text)
        return;
    fprintf(text, "plan %08" PRIx32 ":", (uint32_t)self->fellows->liaison.digest);
    for (const mu_role *role = demand->roles; role < demand->roles + demand->role_count; role++) {
        fprintf(text, " --role %s:%d", role->name, role->count);
        if (role->cpus != MU_WHOLE)
            fprintf(text, ",cpus=%s", mu_amount_text(role->cpus));
        if (role->gpus)
            fprintf(text, ",gpus=%s", mu_amount_text(role->gpus));
        for (int i = 0; i < demand->role_count; i++)
            if (role->avoids >> i & 1)
                fprintf(text, ",avoid=%s", demand->roles[i].name);
        fputs(role->avoids_gpu_hosts ? ",avoid=gpu-hosts" : "", text);
    }
    if (demand->replicas > 1)
        fprintf(text, " --replicas %d", demand->replicas);
    fputs(demand->policy == MU_SPREAD ? " --policy spread" : "", text);
    fputs(order->on_failure == MU_FAILURE_CONTINUES ? " --on-failure continue" : "", text);
    for (const mu_host *host = demand->hosts; host < demand->hosts + demand->host_count; host++) {
        fprintf(text, "%s%s:%d", host == demand->hosts ? " -H " : ",", host->name, host->slots);
        if (host->gpu_count)
            fprintf(text, ":%d", host->gpu_count);
    }
    fclose(text);
}

/* The first refusal stands, and is passed on for those that come later. */
__attribute__((format(printf, 3, 4))) static void refuse(meeting *self, int status,
                                                         const char *format, ...) {
    if (self->status)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    self->status = mu_complain(status ? status : EXIT_FAILURE, "%s", text);
    double grace = self->fellows->order->grace;
    self->deadline = now() + (grace > LINGER_S ? grace : LINGER_S);
    mu_liaison_post(&self->fellows->liaison, MU_NEWS_REFUSAL, 0, self->status, text);
}

static void greet(meeting *self, const mu_bulletin *bulletin) {
    mu_fellows *fellows = self->fellows;
    const mu_order *order = fellows->order;
    mu_fellow *fellow = host_of(fellows, bulletin);
    bool is_twin = fellow && fellow->state != MU_FELLOW_MISSING;
    if (fellow && !is_twin)
        *fellow = (mu_fellow){bulletin->news == MU_NEWS_HERE ? MU_FELLOW_PRESENT : MU_FELLOW_DONE,
                              bulletin->sender};
    if (fellow && bulletin->news == MU_NEWS_HERE && bulletin->number)
        fellows->store_host = order->demand.hosts[fellow - fellows->all].name;

    if (bulletin->news == MU_NEWS_REFUSAL)
        refuse(self, bulletin->number, "%s", bulletin->text);
    else if (bulletin->digest != fellows->liaison.digest)
        refuse(self, MU_EXIT_USAGE,
               "the hosts of job \"%s\" have different plans; give each the same flags and hosts\n"
               "  host %s has %s\n  host %s has %s",
               order->job, order->host->name, self->plan, bulletin->host, bulletin->text);
    else if (is_twin)
        refuse(self, MU_EXIT_USAGE,
               "two launchers of job \"%s\" take themselves for host %s; give each its own --host",
               order->job, bulletin->host);
}

/* Returns false if the store was lost with nobody met: it was the end of an earlier run. */
static bool attend(meeting *self, mu_bulletin *bulletin) {
    mu_fellows *fellows = self->fellows;
    bool is_loss = bulletin->news == MU_NEWS_STORE_LOST;
    if (is_loss || sender_of(fellows, bulletin)) {
        if (follow(fellows, bulletin))
            refuse(self, bulletin->news == MU_NEWS_REFUSAL ? bulletin->number : EXIT_FAILURE, "%s",
                   bulletin->text);
        return !is_loss || self->status;
    }
    if (bulletin->news == MU_NEWS_HERE || bulletin->news == MU_NEWS_REFUSAL) {
        greet(self, bulletin);
    } else if (bulletin->is_old && bulletin->news != MU_NEWS_DONE && !self->status) {
        self->status = mu_complain(MU_EXIT_USAGE,
                                   "job \"%s\" is running already, on host %s for one; give this "
                                   "one another --job",
                                   fellows->order->job, bulletin->host);
        self->deadline = 0;
    }
    return true;
}

static bool is_over(const meeting *self) {
    const mu_fellows *fellows = self->fellows;
    if (!self->status)
        return !hosts_short_of(fellows, MU_FELLOW_PRESENT).count;
    bool is_last = mu_hosting_is_here(fellows->hosting);
    return now() >= self->deadline ||
           !hosts_short_of(fellows, is_last ? MU_FELLOW_GONE : MU_FELLOW_PRESENT).count;
}

static void report_missing(meeting *self, double waited) {
    const mu_order *order = self->fellows->order;
    mu_names missing = hosts_short_of(self->fellows, MU_FELLOW_PRESENT);
    int count = order->demand.host_count;
    const char *names = mu_names_finish(&missing);
    if (self->status) {
        if (missing.count)
            mu_complain(0, "staying a while, to tell %s too", names);
    } else if (now() < self->deadline) {
        mu_complain(0,
                    "still waiting after %.0f s: %d of %d hosts have come to job \"%s\" at %s; "
                    "missing %s",
                    waited, count - missing.count, count, order->job,
                    self->fellows->hosting->shown_url, names);
    } else {
        refuse(self, EXIT_FAILURE, "timed out after %g s: %d of %d hosts came; missing %s",
               order->join_timeout, count - missing.count, count, names);
        self->deadline = now() + FIRST_REPORT_S;
    }
}

/* Returns false if it is to be held again. */
static bool hold(meeting *self, double started) {
    mu_fellows *fellows = self->fellows;
    const mu_order *order = fellows->order;
    for (int i = 0; i < order->demand.host_count; i++)
        fellows->all[i] = (mu_fellow){0};
    fellows->all[order->host - order->demand.hosts] =
        (mu_fellow){MU_FELLOW_GONE, fellows->liaison.sender};
    describe_plan(self);
    if (order->obstacle)
        refuse(self, order->obstacle_status, "host %s %s", order->host->name, order->obstacle);
    else
        mu_liaison_post(&fellows->liaison, MU_NEWS_HERE, 0, mu_hosting_is_here(fellows->hosting),
                        self->plan);

    double pause = FIRST_REPORT_S;
    double next_report = now() + pause;
    while (!is_over(self)) {
        mu_bulletin bulletin;
        double left = (next_report < self->deadline ? next_report : self->deadline) - now();
        if (mu_liaison_take(&fellows->liaison, &bulletin)) {
            if (!attend(self, &bulletin))
                return false;
        } else if (left > 0) {
            poll(&(struct pollfd){.fd = fellows->liaison.bell, .events = POLLIN}, 1,
                 (int)(left * 1000) + 1);
        } else {
            report_missing(self, now() - started);
            pause = 2 * pause < LAST_REPORT_S && !self->status ? 2 * pause : LAST_REPORT_S;
            next_report = now() + pause;
        }
    }
    return true;
}

int mu_fellows_meet(mu_fellows *fellows, const mu_order *order, mu_hosting *hosting) {
    *fellows = (mu_fellows){.order = order, .hosting = hosting};
    fellows->all = calloc((size_t)order->demand.host_count, sizeof *fellows->all);
    if (!fellows->all)
        return mu_complain(EXIT_FAILURE, "out of memory");
    double started = now();
    meeting self = {.fellows = fellows, .deadline = started + order->join_timeout};
    do {
        mu_liaison_close(&fellows->liaison);
        int status = mu_liaison_open(&fellows->liaison, order, hosting);
        if (status)
            return status;
    } while (!hold(&self, started));
    if (!self.status)
        mu_liaison_post(&fellows->liaison, MU_NEWS_RUNNING, 0, 0, "");
    return self.status;
}

void mu_fellows_destroy(mu_fellows *fellows) {
    mu_liaison_close(&fellows->liaison);
    free(fellows->all);
}
