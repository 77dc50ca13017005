/* `muster plan`: prints the seats that `muster run` would give out, and starts nothing. */
#include <stdio.h>
#include <string.h>

#include <cJSON.h>

#include "../allocate.h"
#include "../text.h"
#include "flags.h"
#include "placement.h"

enum {
    FLAG_JSON = 0x200
};

typedef enum column {
    REPLICA,
    NAME,
    RANK,
    HOST,
    LOCAL_RANK,
    CPUS,
    GPUS,
    SHARE,
    COLUMN_COUNT,
} column;

typedef struct row {
    const char *cells[COLUMN_COUNT];
    char texts[COLUMN_COUNT][MUSTER_MAX_NAME + 1];
    char *devices;
} row;

static const char *number_text(row *line, column at, int number) {
    snprintf(line->texts[at], sizeof line->texts[at], "%d", number);
    return line->texts[at];
}

/* The caller frees `devices`. */
static void fill_row(row *line, const mu_seat *seat) {
    line->devices = mu_seat_devices(seat);
    line->cells[REPLICA] = number_text(line, REPLICA, seat->replica);
    line->cells[NAME] = mu_seat_name(seat, line->texts[NAME]);
    line->cells[RANK] = number_text(line, RANK, seat->rank);
    line->cells[HOST] = seat->host->name;
    line->cells[LOCAL_RANK] = number_text(line, LOCAL_RANK, seat->local_rank);
    line->cells[CPUS] = mu_amount_format(seat->role->cpus, line->texts[CPUS]);
    line->cells[GPUS] = seat->share ? line->devices : "-";
    line->cells[SHARE] = seat->share ? mu_amount_format(seat->share, line->texts[SHARE]) : "-";
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void widen(int *widths, const char *const *cells) {
    for (column at = 0; at < COLUMN_COUNT; at++)
        if (widths[at] < count_characters(cells[at]))
            widths[at] = count_characters(cells[at]);
}

static void print_row(const char *const *cells, const int *widths, column first, column last) {
    for (column at = first; at < last; at++)
        printf("%s%*s", cells[at], widths[at] + 2 - count_characters(cells[at]), "");
    puts(cells[last]);
}

/* Columns that would say nothing are left out. */
static void print_table(const mu_placement *placement) {
    static const char *const titles[] = {"REPLICA",    "NAME", "RANK", "HOST",
                                         "LOCAL_RANK", "CPUS", "GPUS", "SHARE"};
    column first = placement->seat_count > placement->world_size ? REPLICA : NAME, last = CPUS;
    int widths[COLUMN_COUNT] = {0};
    row line;
    widen(widths, titles);
    for (int i = 0; i < placement->seat_count; i++) {
        fill_row(&line, &placement->seats[i]);
        widen(widths, line.cells);
        free(line.devices);
        last = placement->seats[i].share ? SHARE : last;
    }
    print_row(titles, widths, first, last);
    for (int i = 0; i < placement->seat_count; i++) {
        fill_row(&line, &placement->seats[i]);
        print_row(line.cells, widths, first, last);
        free(line.devices);
    }
}

static void print_object(const mu_seat *seat) {
    char name[MUSTER_MAX_NAME + 1];
    cJSON *object = mu_or_exit(cJSON_CreateObject());
    mu_or_exit(cJSON_AddNumberToObject(object, "replica", seat->replica));
    mu_or_exit(cJSON_AddStringToObject(object, "name", mu_seat_name(seat, name)));
    mu_or_exit(cJSON_AddNumberToObject(object, "rank", seat->rank));
    mu_or_exit(cJSON_AddStringToObject(object, "host", seat->host->name));
    mu_or_exit(cJSON_AddNumberToObject(object, "local_rank", seat->local_rank));
    cJSON *gpus = mu_or_exit(cJSON_AddArrayToObject(object, "gpus"));
    for (int i = seat->first_device; i < seat->first_device + seat->device_count; i++)
        cJSON_AddItemToArray(gpus, mu_or_exit(cJSON_CreateString(seat->host->gpus[i])));
    char *text = mu_or_exit(cJSON_PrintUnformatted(object));
    fputs(text, stdout);
    cJSON_free(text);
    cJSON_Delete(object);
}

/* One worker a line, so that two plans can be compared with diff. */
static void print_json(const mu_placement *placement) {
    for (int i = 0; i < placement->seat_count; i++) {
        fputs(i ? ",\n" : "[\n", stdout);
        print_object(&placement->seats[i]);
    }
    puts("\n]");
}

/* This command's flags, then all of `muster run`'s. The caller frees them. */
static struct option *join_flags(void) {
    const struct option *sources[] = {mu_plan_command.long_flags, mu_run_command.long_flags};
    struct option *joined = NULL;
    size_t count = 0;
    for (int i = 0; i < 2; i++) {
        for (const struct option *flag = sources[i]; flag->name; flag++) {
            joined = mu_or_exit(reallocarray(joined, count + 2, sizeof *joined));
            joined[count++] = *flag;
            joined[count] = (struct option){0};
        }
    }
    return joined;
}

static bool is_run_flag(int code, const char *name) {
    const struct option *flag = mu_run_command.long_flags;
    while (flag->name && flag->val != code)
        flag++;
    return flag->name && !strcmp(flag->name, name);
}

typedef struct wishes {
    mu_placement_flags placement;
    int first_rank;
    bool json;
} wishes;

static void parse_flags(wishes *wanted, int argc, char **argv) {
    static mu_command command; /* static, since a bad flag exits with its table still in use */
    command = mu_plan_command;
    command.long_flags = join_flags();
    for (int flag; (flag = mu_command_next_flag(&command, argc, argv)) != -1;) {
        if (flag == FLAG_JSON)
            wanted->json = true;
        else if (!is_run_flag(flag, "first-rank"))
            mu_placement_flags_take(&wanted->placement, flag, optarg);
        else if (!mu_count_parse(optarg, 0, MU_MAX_SEATS - 1, &wanted->first_rank))
            mu_command_refuse(&command,
                              "--first-rank: \"%s\" is not valid; use a whole number from 0 to %d",
                              optarg, MU_MAX_SEATS - 1);
    }
    free((void *)command.long_flags);
}

static int plan_main(int argc, char **argv) {
    wishes wanted = {.placement.command = &mu_plan_command};
    parse_flags(&wanted, argc, argv);
    mu_demand demand;
    mu_placement_flags_settle(&wanted.placement, &demand);
    mu_placement placement;
    mu_refusal refusal;
    int status = EXIT_SUCCESS;
    if (mu_place(&demand, &placement, &refusal)) {
        /* As in `muster run`, plain workers are named for their ranks. */
        bool plain = demand.role_count == 1 && !strcmp(demand.roles[0].name, "worker");
        for (int i = 0; i < placement.seat_count; i++) {
            placement.seats[i].rank += wanted.first_rank;
            placement.seats[i].index += plain ? wanted.first_rank : 0;
        }
        (wanted.json ? print_json : print_table)(&placement);
        status = mu_text_finish(status);
    } else {
        status = mu_complain(MU_EXIT_USAGE, "%s", refusal.text);
    }
    mu_placement_release(&placement);
    mu_demand_release(&demand);
    return status;
}

const mu_command mu_plan_command = {
    .name = "plan",
    .arguments = "[--json] (-n N | --role NAME:COUNT[,...])... [FLAGS] [[--] PROGRAM...]",
    .summary = "Show where each worker of a job would run",
    .details =
        "Starts nothing. Takes any `muster run` command line, and passes over the program and the\n"
        "flags that do not bear on placement. What cannot fit is refused, with status 2.\n\n"
        "  --json            print an array of {replica, name, rank, host, local_rank, "
        "gpus}\n" MU_PLACEMENT_HELP,
    .example = "muster plan -H a:8:2,b:8:2 --role learner:8,gpus=0.5 --role actor:8",
    .short_flags = "+:h" MU_PLACEMENT_SHORT_FLAGS,
    .long_flags = (const struct option[]){{"json", no_argument, NULL, FLAG_JSON},
                                          MU_PLACEMENT_LONG_FLAGS,
                                          {"help", no_argument, NULL, 'h'},
                                          {0}},
    .main = plan_main,
};
