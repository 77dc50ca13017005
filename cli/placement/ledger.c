#include "ledger.h"

#include "../allocate.h"

/* Whether `a` has the smaller choice of hosts, and so should choose first. */
static bool is_scarcer(const mu_role *a, const mu_role *b) {
    if (a->gpus != b->gpus)
        return a->gpus > b->gpus;
    if (a->avoids_gpu_hosts != b->avoids_gpu_hosts)
        return a->avoids_gpu_hosts;
    if (!a->avoids != !b->avoids)
        return a->avoids != 0;
    return a->cpus > b->cpus;
}

void mu_ledger_init(mu_ledger *ledger, const mu_demand *demand) {
    *ledger = (mu_ledger){.demand = demand};
    for (int role = 0; role < demand->role_count; role++) {
        int *at = &ledger->order[role];
        for (; at > ledger->order && is_scarcer(&demand->roles[role], &demand->roles[at[-1]]); at--)
            at[0] = at[-1];
        *at = role;
    }
    ledger->accounts = mu_allocate(demand->host_count, sizeof *ledger->accounts);
    for (int i = 0; i < demand->host_count; i++) {
        const mu_host *host = &demand->hosts[i];
        mu_account *account = &ledger->accounts[i];
        account->cpus = (mu_amount)host->slots * MU_WHOLE;
        account->gpus = (mu_amount)host->gpu_count * MU_WHOLE;
        account->devices = mu_allocate(host->gpu_count, sizeof *account->devices);
        for (int device = 0; device < host->gpu_count; device++)
            account->devices[device] = MU_WHOLE;
    }
}

void mu_ledger_release(mu_ledger *ledger) {
    for (int i = 0; i < ledger->demand->host_count; i++)
        free(ledger->accounts[i].devices);
    free(ledger->accounts);
}

mu_amount mu_ledger_cpus(const mu_ledger *ledger, int role) {
    return ledger->demand->local ? 0 : ledger->demand->roles[role].cpus;
}

static int smaller(int a, mu_amount b) {
    return a < b ? a : (int)b;
}

static int room_but_for_gpus(const mu_ledger *ledger, int role, int host) {
    const mu_role *needs = &ledger->demand->roles[role];
    const mu_account *account = &ledger->accounts[host];
    if (needs->avoids & account->roles)
        return 0;
    if (needs->avoids_gpu_hosts && ledger->demand->hosts[host].gpu_count)
        return 0;
    int most = needs->avoids >> role & 1 ? 1 : MU_MAX_SEATS;
    mu_amount cpus = mu_ledger_cpus(ledger, role);
    return cpus ? smaller(most, account->cpus / cpus) : most;
}

int mu_ledger_room(const mu_ledger *ledger, int role, int host) {
    const mu_role *needs = &ledger->demand->roles[role];
    const mu_account *account = &ledger->accounts[host];
    int room = room_but_for_gpus(ledger, role, host);
    if (!room || !needs->gpus)
        return room;
    int untouched = ledger->demand->hosts[host].gpu_count - account->untouched;
    mu_amount on_devices = untouched / mu_role_device_count(needs);
    if (mu_role_shares(needs)) {
        on_devices *= MU_WHOLE / needs->gpus;
        for (int device = 0; device < account->untouched; device++)
            on_devices += account->devices[device] / (int)needs->gpus;
    }
    return smaller(room, on_devices);
}

int mu_ledger_room_on(const mu_ledger *ledger, int role, int host, int device) {
    return smaller(room_but_for_gpus(ledger, role, host),
                   ledger->accounts[host].devices[device] / ledger->demand->roles[role].gpus);
}

void mu_ledger_charge(mu_ledger *ledger, int role, int host, int device, int count) {
    const mu_role *needs = &ledger->demand->roles[role];
    mu_account *account = &ledger->accounts[host];
    account->cpus -= count * mu_ledger_cpus(ledger, role);
    account->gpus -= count * needs->gpus;
    account->roles |= (mu_role_set)1 << role;
    if (mu_role_shares(needs)) {
        account->devices[device] -= count * (int)needs->gpus;
        if (account->untouched <= device)
            account->untouched = device + 1;
        return;
    }
    for (int i = 0; i < count * mu_role_device_count(needs); i++)
        account->devices[account->untouched++] = 0;
}
