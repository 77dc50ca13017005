#include "shortage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ledger.h"

enum {
    TERMS_SHOWN = 4 /* of a sum; with names at their longest, the refusal still fits */
};

typedef enum resource {
    CPU,
    GPU,
} resource;

/* Some roles, and the only hosts that they can use. */
typedef enum scope {
    EVERYWHERE,
    WITH_GPUS,
    WITHOUT_GPUS,
} scope;

static const char *const units[] = {[CPU] = "CPU", [GPU] = "GPU"};

__attribute__((format(printf, 2, 3))) static void say(mu_refusal *refusal, const char *format,
                                                      ...) {
    size_t size = strlen(refusal->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal->text + size, sizeof refusal->text - size, format, arguments);
    va_end(arguments);
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void say_amount(mu_refusal *refusal, mu_amount amount, resource kind) {
    say(refusal, "%s %s%s", mu_amount_text(amount), units[kind],
        amount && amount <= MU_WHOLE ? "" : "s");
}

static mu_amount need_of(const mu_role *role, resource kind, scope where) {
    if ((where == WITH_GPUS && !role->gpus) || (where == WITHOUT_GPUS && !role->avoids_gpu_hosts))
        return 0;
    return kind == GPU ? role->gpus : role->cpus;
}

static mu_amount total_need(const mu_demand *demand, resource kind, scope where) {
    mu_amount sum = 0;
    for (int i = 0; i < demand->role_count; i++)
        sum += demand->roles[i].count * need_of(&demand->roles[i], kind, where);
    return sum * demand->replicas;
}

static mu_amount total_supply(const mu_demand *demand, resource kind, scope where) {
    mu_amount sum = 0;
    for (const mu_host *host = demand->hosts; host < demand->hosts + demand->host_count; host++)
        if (where == EVERYWHERE || (where == WITH_GPUS) == (host->gpu_count > 0))
            sum += kind == GPU ? host->gpu_count : host->slots;
    return sum * MU_WHOLE;
}

/* "2 replicas x (1 learner x 4 + 8 actor x 0.5)" */
static void say_sum(mu_refusal *refusal, const mu_demand *demand, resource kind, scope where) {
    if (demand->replicas > 1)
        say(refusal, "%d replicas x (", demand->replicas);
    int terms = 0;
    for (const mu_role *role = demand->roles; role < demand->roles + demand->role_count; role++) {
        mu_amount need = need_of(role, kind, where);
        if (need && terms++ < TERMS_SHOWN)
            say(refusal, "%s%d %s x %s", terms > 1 ? " + " : "", role->count, role->name,
                mu_amount_text(need));
    }
    say(refusal, "%s%s", terms > TERMS_SHOWN ? " + ..." : "", demand->replicas > 1 ? ")" : "");
}

static const char *remedy(const mu_demand *demand, resource kind) {
    if (kind == CPU)
        return "add hosts or slots, or ask for fewer workers or a smaller cpus=";
    if (demand->local)
        return "its GPUs are those in CUDA_VISIBLE_DEVICES, else those that nvidia-smi lists";
    if (!total_supply(demand, GPU, EVERYWHERE))
        return "declare them with gpus=G in the host file, or -H HOST:SLOTS:GPUS";
    return "add GPUs, or ask for fewer workers or a smaller gpus=";
}

static bool check_total(const mu_demand *demand, resource kind, scope where, mu_refusal *refusal) {
    static const char *const hosts[] = {[EVERYWHERE] = "the hosts have",
                                        [WITH_GPUS] = "the hosts with GPUs have",
                                        [WITHOUT_GPUS] = "the hosts without GPUs have"};
    mu_amount need = total_need(demand, kind, where), supply = total_supply(demand, kind, where);
    if (need <= supply)
        return true;
    mu_refuse(refusal, "not enough %ss: ", units[kind]);
    say_sum(refusal, demand, kind, where);
    say(refusal, " = ");
    say_amount(refusal, need, kind);
    say(refusal, ", but %s %s; %s", demand->local ? "this machine has" : hosts[where],
        mu_amount_text(supply), remedy(demand, kind));
    return false;
}

static void say_needs(mu_refusal *refusal, const mu_demand *demand, const mu_role *role) {
    if (role->gpus)
        say_amount(refusal, role->gpus, GPU);
    if (role->gpus && !demand->local)
        say(refusal, " and ");
    if (!role->gpus || !demand->local)
        say_amount(refusal, role->cpus, CPU);
}

/* Why hosts whose totals suffice have room for only `room` workers of a role. */
static void say_limit(mu_refusal *refusal, const mu_demand *demand, int index, int64_t room) {
    const mu_role *role = &demand->roles[index];
    int64_t devices = total_supply(demand, GPU, EVERYWHERE) / MU_WHOLE;
    int each = mu_role_shares(role) ? (int)(MU_WHOLE / role->gpus) : 0;
    if (each && room == each * devices) {
        say(refusal,
            "a share comes from one device, which holds %d (%d x %s = %s), and %" PRId64
            " device%s x %d = %" PRId64,
            each, each, mu_amount_text(role->gpus), mu_amount_text(each * role->gpus), devices,
            plural(devices), each, room);
    } else if (role->avoids_gpu_hosts && demand->local && devices) {
        say(refusal, "it avoids GPU hosts, and this machine is one");
    } else if (role->avoids >> index & 1) {
        say(refusal, "it avoids itself, so a host holds at most one");
    } else {
        say(refusal, "each takes all that it needs from one host%s",
            role->avoids_gpu_hosts ? " without GPUs" : "");
    }
}

static bool check_role(const mu_ledger *empty, int index, mu_refusal *refusal) {
    const mu_demand *demand = empty->demand;
    const mu_role *role = &demand->roles[index];
    int64_t room = 0;
    int roomiest = 0;
    for (int host = 0; host < demand->host_count; host++) {
        int here = mu_ledger_room(empty, index, host);
        room += here;
        roomiest = here > roomiest ? here : roomiest;
    }
    int count = role->count * demand->replicas;
    if (count <= room)
        return true;
    mu_refuse(refusal, "role \"%s\" does not fit: it has %d worker%s of ", role->name, count,
              plural(count));
    say_needs(refusal, demand, role);
    say(refusal, ", but there is room for %" PRId64, room);
    if (room && demand->host_count > 1)
        say(refusal, " (at most %d on a host)", roomiest);
    say(refusal, ": ");
    say_limit(refusal, demand, index, room);
    return false;
}

/* A device holds no more shares of at least this role's size than it does of that size. */
static bool check_shares(const mu_demand *demand, const mu_role *least, mu_refusal *refusal) {
    if (!mu_role_shares(least))
        return true;
    int64_t sharers = 0, taken = 0;
    for (const mu_role *role = demand->roles; role < demand->roles + demand->role_count; role++) {
        int64_t count = (int64_t)role->count * demand->replicas;
        if (!mu_role_shares(role))
            taken += count * mu_role_device_count(role);
        else if (role->gpus >= least->gpus)
            sharers += count;
    }
    int64_t devices = total_supply(demand, GPU, EVERYWHERE) / MU_WHOLE - taken;
    int each = (int)(MU_WHOLE / least->gpus);
    if (sharers <= each * devices)
        return true;
    mu_refuse(refusal,
              "not enough GPUs: %" PRId64 " workers need %s GPU or more each, but a share comes "
              "from one device, which holds %d of them (%d x %s = %s is too much), and %" PRId64
              " device%s x %d = %" PRId64,
              sharers, mu_amount_text(least->gpus), each, each + 1, mu_amount_text(least->gpus),
              mu_amount_text((each + 1) * least->gpus), devices, plural(devices), each,
              each * devices);
    if (taken)
        say(refusal, ", with %" PRId64 " more taken whole", taken);
    say(refusal, "; %s", remedy(demand, GPU));
    return false;
}

bool mu_shortage_check(const mu_demand *demand, mu_refusal *refusal) {
    bool enough = check_total(demand, GPU, EVERYWHERE, refusal);
    for (scope where = EVERYWHERE; enough && !demand->local && where <= WITHOUT_GPUS; where++)
        enough = check_total(demand, CPU, where, refusal);
    mu_ledger empty;
    mu_ledger_init(&empty, demand);
    for (int turn = 0; enough && turn < demand->role_count; turn++)
        enough = check_role(&empty, empty.order[turn], refusal);
    for (int turn = 0; enough && turn < demand->role_count; turn++)
        enough = check_shares(demand, &demand->roles[empty.order[turn]], refusal);
    mu_ledger_release(&empty);
    return enough;
}

static void say_use(mu_refusal *refusal, const mu_demand *demand, resource kind) {
    say(refusal, "%s of ", mu_amount_text(total_need(demand, kind, EVERYWHERE)));
    say_amount(refusal, total_supply(demand, kind, EVERYWHERE), kind);
}

void mu_shortage_explain(const mu_demand *demand, const mu_impasse *impasse,
                         mu_search_result result, mu_refusal *refusal) {
    const mu_role *role = impasse->role;
    if (result == MU_SEARCH_EXHAUSTED)
        mu_refuse(refusal, "the roles do not fit together in any arrangement");
    else
        mu_refuse(refusal,
                  "no arrangement of the roles was found in %d steps, though one may exist",
                  MU_SEARCH_STEPS);
    int count = role->count * demand->replicas;
    say(refusal, ": with scarcer roles placed first, \"%s\" has room for %d of its %d worker%s of ",
        role->name, impasse->seated, count, plural(count));
    say_needs(refusal, demand, role);
    for (int i = 0, shown = 0; i < demand->role_count && shown < TERMS_SHOWN; i++)
        if (role->avoids >> i & 1)
            say(refusal, "%s\"%s\"", shown++ ? ", " : ", away from ", demand->roles[i].name);
    if (!demand->local) {
        say(refusal, "; the job needs ");
        say_use(refusal, demand, CPU);
    }
    if (total_need(demand, GPU, EVERYWHERE)) {
        say(refusal, demand->local ? "; the job needs " : " and ");
        say_use(refusal, demand, GPU);
    }
    say(refusal, "; add hosts, or ask for less");
}
