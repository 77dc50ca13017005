#include "rpc/launcher/slurm.h"

#include <limits.h>
#include <string.h>

#include "rpc/base/parse.h"

#define DIGITS "0123456789"

bool mu_slurm_first_host(const char *list, char *host, size_t capacity) {
    size_t used = 0;
    while (*list && !strchr(", \t\n", *list)) {
        mu_text part = {list, strcspn(list, "[], \t\n")};
        list += part.size;
        if (!part.size) { /* a bracket, whose first number keeps its leading zeros */
            const char *close = list + 1 + strspn(list + 1, DIGITS ",-");
            part = (mu_text){list + 1, strspn(list + 1, DIGITS)};
            if (*list != '[' || *close != ']' || !part.size)
                return false;
            list = close + 1;
        }
        if (!mu_text_copy(host + used, capacity - used, part))
            return false;
        used += part.size;
    }
    return used > 0;
}

static bool take_number(const char **text, int *number) {
    mu_text digits = {*text, strspn(*text, DIGITS)};
    *text += digits.size;
    return mu_parse_integer(digits, INT_MAX, number);
}

int mu_slurm_tasks_on_node(const char *list, int node) {
    for (int tasks; take_number(&list, &tasks);) {
        int nodes = 1;
        if (strncmp(list, "(x", 2) == 0) {
            list += 2;
            if (!take_number(&list, &nodes) || *list++ != ')')
                break;
        }
        if (node < nodes)
            return tasks;
        node -= nodes;
        if (*list++ != ',')
            break;
    }
    return 0;
}
