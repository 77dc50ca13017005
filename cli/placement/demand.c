#include "demand.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "../allocate.h"

void mu_demand_release(mu_demand *demand) {
    for (int i = 0; i < demand->role_count; i++)
        free(demand->roles[i].name);
    for (int i = 0; i < demand->host_count; i++)
        mu_host_release(&demand->hosts[i]);
    free(demand->roles);
    free(demand->hosts);
    *demand = (mu_demand){0};
}

int mu_demand_world_size(const mu_demand *demand) {
    int size = 0;
    for (int i = 0; i < demand->role_count; i++)
        size += demand->roles[i].count;
    return size;
}

void mu_host_add_gpu(mu_host *host, const char *spelling) {
    char index[16];
    snprintf(index, sizeof index, "%d", host->gpu_count);
    host->gpus = mu_or_exit(reallocarray(host->gpus, host->gpu_count + 1, sizeof *host->gpus));
    host->gpus[host->gpu_count++] = mu_or_exit(strdup(spelling ? spelling : index));
}

void mu_host_release(mu_host *host) {
    for (int i = 0; i < host->gpu_count; i++)
        free(host->gpus[i]);
    free(host->gpus);
    free(host->name);
    *host = (mu_host){0};
}

bool mu_refuse(mu_refusal *refusal, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal->text, sizeof refusal->text, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool mu_count_parse(const char *text, int least, int most, int *count) {
    char *end;
    long number = strtol(text, &end, 10);
    if (!is_digit(*text) || *end || number < least || number > most)
        return false;
    *count = (int)number;
    return true;
}

bool mu_amount_parse(const char *text, int most, mu_amount *amount) {
    if (!is_digit(text[*text == '.']))
        return false;
    mu_amount limit = (mu_amount)most * MU_WHOLE, sum = 0;
    for (; is_digit(*text) && sum <= limit; text++)
        sum = sum * 10 + (*text - '0') * MU_WHOLE;
    if (*text == '.') {
        text++;
        for (int step = MU_WHOLE / 10; is_digit(*text) && (step || *text == '0'); step /= 10)
            sum += (*text++ - '0') * step;
    }
    *amount = sum;
    return !*text && sum <= limit;
}

const char *mu_amount_format(mu_amount amount, char text[32]) {
    int size = snprintf(text, 32, "%" PRId64 ".%04d", amount / MU_WHOLE, (int)(amount % MU_WHOLE));
    while (text[size - 1] == '0')
        size--;
    text[size - (text[size - 1] == '.')] = '\0';
    return text;
}

mu_host *mu_demand_host(const mu_demand *demand, const char *name) {
    for (int i = 0; i < demand->host_count; i++)
        if (!strcasecmp(demand->hosts[i].name, name))
            return &demand->hosts[i];
    return NULL;
}
