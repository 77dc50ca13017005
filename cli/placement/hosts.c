#include "hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "../allocate.h"

enum {
    UNSET = -1,
    MAX_HOST_NAME = 255,
    MAX_HOSTS = 1 << 20,
    MAX_FILE_SIZE = 64 << 20,
};

#define BLANKS " \t\f\v"

/* One line of a file, or one item of a list. */
typedef struct listing {
    const char *name;
    int slots, max_slots, gpus;
} listing;

typedef struct known_host {
    const char *name;
    int index;
} known_host;

typedef struct reader {
    mu_demand *demand;
    int capacity;
    void *known; /* a tsearch() tree of known_host */
    mu_refusal why;
} reader;

static int compare_known(const void *a, const void *b) {
    return strcasecmp(((const known_host *)a)->name, ((const known_host *)b)->name);
}

static mu_host *find_or_add(reader *self, const char *name) {
    mu_demand *demand = self->demand;
    known_host **found = tfind(&(known_host){.name = name}, &self->known, compare_known);
    if (found)
        return &demand->hosts[(*found)->index];
    if (demand->host_count == self->capacity) {
        self->capacity = 2 * self->capacity + 8;
        demand->hosts = mu_or_exit(reallocarray(demand->hosts, self->capacity, sizeof(mu_host)));
    }
    mu_host *host = &demand->hosts[demand->host_count];
    *host = (mu_host){.name = mu_or_exit(strdup(name))};
    known_host *known = mu_allocate(1, sizeof *known);
    *known = (known_host){host->name, demand->host_count++};
    mu_or_exit(tsearch(known, &self->known, compare_known));
    return host;
}

static bool record(reader *self, const listing *line) {
    int slots = line->slots != UNSET ? line->slots : line->max_slots != UNSET ? line->max_slots : 1;
    if (line->max_slots != UNSET && slots > line->max_slots)
        return mu_refuse(&self->why, "slots=%d is more than max_slots=%d", slots, line->max_slots);
    mu_host *host = find_or_add(self, line->name);
    if (self->demand->host_count > MAX_HOSTS)
        return mu_refuse(&self->why, "there are more than %d hosts", MAX_HOSTS);
    host->slots += slots;
    if (host->slots > MU_MAX_SLOTS)
        return mu_refuse(&self->why, "\"%s\" has more than %d slots", host->name, MU_MAX_SLOTS);
    /* Adding these up too would invent devices. */
    if (line->gpus != UNSET && host->gpu_count && host->gpu_count != line->gpus)
        return mu_refuse(&self->why, "\"%s\" has %d GPUs here and %d before; give its total once",
                         host->name, line->gpus, host->gpu_count);
    while (host->gpu_count < line->gpus)
        mu_host_add_gpu(host, NULL);
    return true;
}

static bool set_count(int *count, const char *key, const char *value, int most, mu_refusal *why) {
    if (*count != UNSET)
        return mu_refuse(why, "%s is given twice", key);
    return mu_count_parse(value, 0, most, count) ||
           mu_refuse(why, "%s: \"%.80s\" is not valid; use a whole number from 0 to %d", key, value,
                     most);
}

static bool is_ipv6(const char *text) {
    return inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
}

static bool is_host_name(const char *name) {
    size_t size = 0;
    while (isalnum((unsigned char)name[size]) || (name[size] && strchr("._-", name[size])))
        size++;
    return size && size <= MAX_HOST_NAME && !name[size] && isalnum((unsigned char)*name);
}

/* [USER@]HOST[:SLOTS[:GPUS]], where an IPv6 address needs brackets before a count. */
static bool parse_host(listing *line, char *word, mu_refusal *why) {
    char *rest = strchr(word, '@') ? strchr(word, '@') + 1 : word;
    char *bracket = *rest == '[' ? strchr(rest, ']') : NULL;
    if (bracket && (!bracket[1] || bracket[1] == ':')) {
        *bracket = '\0';
        line->name = rest + 1;
        rest = bracket[1] ? bracket + 2 : NULL;
    } else {
        line->name = strsep(&rest, is_ipv6(rest) ? "" : ":");
    }
    if (!is_ipv6(line->name) && (bracket || !is_host_name(line->name)))
        return mu_refuse(why,
                         "\"%.80s\" is not a host's name or address; write HOST, HOST:SLOTS or, in "
                         "a file, HOST slots=N gpus=G",
                         line->name);
    const char *slots = strsep(&rest, ":");
    return (!slots || set_count(&line->slots, "slots", slots, MU_MAX_SLOTS, why)) &&
           (!rest || set_count(&line->gpus, "gpus", rest, MU_MAX_GPUS, why));
}

static bool is_among(const char *key, const char *const *keys) {
    while (*keys && strcasecmp(key, *keys) != 0)
        keys++;
    return *keys;
}

static bool parse_setting(listing *line, char *word, mu_refusal *why) {
    static const char *const slots[] = {"slots", "cpu", "count", NULL};
    static const char *const max_slots[] = {"max_slots", "max-slots", NULL};
    /* These tell an MPI launcher how to reach a host, and how to pin processes there. */
    static const char *const ignored[] = {"user", "username", "port", "ifhn", "binding", NULL};
    const char *key = strsep(&word, "=");
    if (word && is_among(key, slots))
        return set_count(&line->slots, "slots", word, MU_MAX_SLOTS, why);
    if (word && is_among(key, max_slots))
        return set_count(&line->max_slots, "max_slots", word, MU_MAX_SLOTS, why);
    if (word && !strcasecmp(key, "gpus"))
        return set_count(&line->gpus, "gpus", word, MU_MAX_GPUS, why);
    return (word && is_among(key, ignored)) ||
           mu_refuse(why,
                     "\"%.80s\" is not understood; write one host a line, as HOST slots=N "
                     "gpus=G",
                     key);
}

/* Open MPI allows "slots = 4". */
static void close_up_settings(char *text) {
    char *to = text;
    for (const char *from = text; *from;) {
        size_t blanks = strspn(from, BLANKS);
        if (blanks && (from[blanks] == '=' || (to > text && to[-1] == '=')))
            from += blanks;
        else if (blanks > 1)
            from += blanks - 1;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

static bool parse_listing(reader *self, char *text) {
    listing line = {.slots = UNSET, .max_slots = UNSET, .gpus = UNSET};
    close_up_settings(text);
    char *rest, *word = strtok_r(text, BLANKS, &rest);
    if (!word)
        return true;
    if (!parse_host(&line, word, &self->why))
        return false;
    while ((word = strtok_r(NULL, BLANKS, &rest)))
        if (!parse_setting(&line, word, &self->why))
            return false;
    return record(self, &line);
}

bool mu_hosts_parse_list(mu_demand *demand, const char *list, mu_refusal *refusal) {
    reader self = {.demand = demand};
    char *copy = mu_or_exit(strdup(list)), *rest = copy;
    bool valid = true;
    for (char *item; valid && (item = strsep(&rest, ",\n"));)
        valid = parse_listing(&self, item) ||
                mu_refuse(refusal, "-H, at \"%.*s\": %s", (int)strcspn(list + (item - copy), ",\n"),
                          list + (item - copy), self.why.text);
    free(copy);
    tdestroy(self.known, free);
    return valid && (demand->host_count || mu_refuse(refusal, "-H names no host"));
}

/* The whole file as one string, which the caller frees; or NULL. */
static char *load(const char *path, mu_refusal *refusal) {
    FILE *file = fopen(path, "re");
    char *text = mu_or_exit(malloc(MAX_FILE_SIZE + 1)); /* what is not touched costs nothing */
    size_t size = file ? fread(text, 1, MAX_FILE_SIZE + 1, file) : 0;
    bool valid = false;
    if (!file || ferror(file))
        mu_refuse(refusal, "cannot read the host file \"%s\": %s", path, strerror(errno));
    else if (memchr(text, '\0', size))
        mu_refuse(refusal, "%s is not plain text; if it is UTF-16, save it as UTF-8", path);
    else if (size > MAX_FILE_SIZE)
        mu_refuse(refusal, "%s is too large for a host file: over %d MiB", path,
                  MAX_FILE_SIZE >> 20);
    else
        valid = true;
    if (file)
        fclose(file);
    if (valid) {
        text[size] = '\0';
        return text;
    }
    free(text);
    return NULL;
}

/* Cuts off a line that ends in LF, CRLF or CR, without its comment or byte order mark. Files that
 * were joined have a mark in the middle. */
static char *next_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = end + (!strncmp(end, "\r\n", 2) ? 2 : *end != '\0');
    *end = '\0';
    line[strcspn(line, "#")] = '\0';
    return !strncmp(line, "\xef\xbb\xbf", 3) ? line + 3 : line;
}

bool mu_hosts_read_file(mu_demand *demand, const char *path, mu_refusal *refusal) {
    char *text = load(path, refusal), *rest = text;
    if (!text)
        return false;
    reader self = {.demand = demand};
    bool valid = true;
    for (int number = 1; valid && *rest; number++)
        valid = parse_listing(&self, next_line(&rest)) ||
                mu_refuse(refusal, "%s, line %d: %s", path, number, self.why.text);
    free(text);
    tdestroy(self.known, free);
    return valid && (demand->host_count || mu_refuse(refusal, "%s names no host", path));
}
