#include "roles.h"

#include <string.h>

#include <muster/job.h>

#include "../allocate.h"
#include "../text.h"

enum {
    MAX_ROLE_NAME = MUSTER_MAX_NAME - 7 /* which leaves room for any index */
};

static const char gpu_hosts[] = "gpu-hosts";

static mu_role *find_role(const mu_demand *demand, const char *name, size_t size) {
    for (mu_role *role = demand->roles; role < demand->roles + demand->role_count; role++)
        if (strlen(role->name) == size && !strncmp(role->name, name, size))
            return role;
    return NULL;
}

/* What a worker's name may be, less what would confuse a flag's value or a log file's path. */
static bool is_role_name(const char *name) {
    return mu_text_is_name(name, MAX_ROLE_NAME) && !strpbrk(name, ",=/");
}

static bool add_role(mu_demand *demand, const char *text, mu_refusal *why) {
    size_t size = strcspn(text, ":");
    if (!text[size])
        return mu_refuse(why, "the count is missing; write NAME:COUNT, as in actor:8");
    if (find_role(demand, text, size))
        return mu_refuse(why, "that role was given before; give each once");
    mu_role *role = &demand->roles[demand->role_count++];
    *role = (mu_role){.name = mu_or_exit(strndup(text, size)), .cpus = MU_WHOLE};
    if (!strcmp(role->name, gpu_hosts))
        return mu_refuse(why, "that name has a meaning in avoid=; choose another");
    return is_role_name(role->name) ||
           mu_refuse(why,
                     "the name is not valid; use 1 to %d bytes of UTF-8 with no spaces, control "
                     "characters, \",\", \"=\" or \"/\"",
                     MAX_ROLE_NAME);
}

static bool set_avoid(mu_demand *demand, mu_role *role, const char *name, mu_refusal *why) {
    if (!strcmp(name, gpu_hosts)) {
        role->avoids_gpu_hosts = true;
        return true;
    }
    mu_role *other = find_role(demand, name, strlen(name));
    if (!other)
        return mu_refuse(why, "there is no role \"%s\" to avoid; name a role, or %s", name,
                         gpu_hosts);
    role->avoids |= (mu_role_set)1 << (other - demand->roles);
    other->avoids |= (mu_role_set)1 << (role - demand->roles);
    return true;
}

static bool set_amount(mu_amount *amount, const char *key, const char *value, int most,
                       mu_refusal *why) {
    return mu_amount_parse(value, most, amount) ||
           mu_refuse(why, "%s=%s is not valid; use a number from 0 to %d in steps of 0.0001", key,
                     value, most);
}

/* `rest` is what follows the colon, and is cut up. */
static bool set_needs(mu_demand *demand, mu_role *role, char *rest, mu_refusal *why) {
    const char *count = strsep(&rest, ",");
    if (!mu_count_parse(count, 1, MU_MAX_SEATS, &role->count))
        return mu_refuse(why, "the count \"%s\" is not valid; use a whole number from 1 to %d",
                         count, MU_MAX_SEATS);
    int cpus_given = 0, gpus_given = 0;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        bool valid;
        if (value && !strcmp(key, "cpus") && !cpus_given++)
            valid = set_amount(&role->cpus, key, value, MU_MAX_SLOTS, why);
        else if (value && !strcmp(key, "gpus") && !gpus_given++)
            valid = set_amount(&role->gpus, key, value, MU_MAX_GPUS, why);
        else if (value && !strcmp(key, "avoid"))
            valid = set_avoid(demand, role, value, why);
        else if (cpus_given > 1 || gpus_given > 1)
            valid = mu_refuse(why, "%s= is given twice", key);
        else
            valid =
                mu_refuse(why, "\"%s\" is not understood; use cpus=C, gpus=G or avoid=ROLE", key);
        if (!valid)
            return false;
    }
    if (role->gpus > MU_WHOLE && role->gpus % MU_WHOLE)
        return mu_refuse(why, "above 1, gpus= must be whole; a fraction comes from one device");
    if (role->gpus && role->avoids_gpu_hosts)
        return mu_refuse(why, "a role that needs GPUs cannot avoid their hosts");
    return true;
}

/* Worker 0 of "a1" is "a10", and so is worker 10 of "a". */
static bool check_names_differ(const mu_role *role, const mu_role *longer, mu_refusal *refusal) {
    size_t size = strlen(role->name);
    int tens;
    if (strncmp(role->name, longer->name, size) != 0 || longer->name[size] == '0' ||
        !mu_count_parse(longer->name + size, 1, (role->count - 1) / 10, &tens))
        return true;
    return mu_refuse(refusal,
                     "roles \"%s\" and \"%s\" would both have a worker \"%s0\"; rename one",
                     role->name, longer->name, longer->name);
}

bool mu_roles_parse(mu_demand *demand, const char *const *texts, int count, mu_refusal *refusal) {
    mu_refusal why;
    demand->roles = mu_allocate(count, sizeof *demand->roles);
    /* Names first, since a role may avoid a later one. */
    for (int i = 0; i < count; i++)
        if (!add_role(demand, texts[i], &why))
            return mu_refuse(refusal, "--role %.200s: %s", texts[i], why.text);
    for (int i = 0; i < count; i++) {
        char *rest = mu_or_exit(strdup(texts[i] + strcspn(texts[i], ":") + 1));
        bool valid = set_needs(demand, &demand->roles[i], rest, &why);
        free(rest);
        if (!valid)
            return mu_refuse(refusal, "--role %.200s: %s", texts[i], why.text);
        for (int other = 0; other < count; other++)
            if (!check_names_differ(&demand->roles[i], &demand->roles[other], refusal))
                return false;
    }
    return true;
}

bool mu_roles_set_command(mu_demand *demand, const char *text, mu_refusal *refusal) {
    int size = (int)strcspn(text, "=");
    if (!text[size] || !text[size + 1 + strspn(text + size + 1, " \t\n")])
        return mu_refuse(refusal, "--command: \"%.200s\" is not valid; write ROLE=LINE", text);
    mu_role *role = find_role(demand, text, size);
    if (!role)
        return mu_refuse(refusal, "--command: there is no role \"%.*s\"; declare it with --role",
                         size, text);
    if (role->command)
        return mu_refuse(refusal, "--command: role \"%s\" has one already", role->name);
    role->command = text + size + 1;
    return true;
}
