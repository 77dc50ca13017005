/* `muster plan`: prints the seats that `muster run` would give out, and starts nothing. */
#include <stdio.h>

#include <cJSON.h>

#include "../allocate.h"
#include "../run/flags.h"
#include "../text.h"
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

/* As in `muster run`, plain workers are named for their ranks. */
static void count_from_first_rank(mu_order *order) {
    for (int i = 0; order->first_rank > 0 && i < order->placement.seat_count; i++) {
        order->placement.seats[i].rank += order->first_rank;
        order->placement.seats[i].index += mu_order_has_roles(order) ? 0 : order->first_rank;
    }
}

static int plan_main(int argc, char **argv) {
    mu_order order = {.first_rank = MU_ANY_RANK};
    mu_run_flags flags = MU_RUN_FLAGS(&mu_plan_command);
    bool json = false;
    for (int flag; (flag = mu_command_next_flag(&mu_plan_command, argc, argv)) != -1;) {
        if (flag == FLAG_JSON)
            json = true;
        else
            mu_run_flags_take(&flags, &order, flag, optarg);
    }
    mu_run_flags_settle(&flags, &order);
    mu_refusal refusal;
    int status;
    if (mu_place(&order.demand, &order.placement, &refusal)) {
        count_from_first_rank(&order);
        (json ? print_json : print_table)(&order.placement);
        status = mu_text_finish(EXIT_SUCCESS);
    } else {
        status = mu_complain(MU_EXIT_USAGE, "%s", refusal.text);
    }
    mu_placement_release(&order.placement);
    mu_demand_release(&order.demand);
    return status;
}

const mu_command mu_plan_command = {
    .name = "plan",
    .arguments = "[--json] (-n N | --role NAME:COUNT[,...])... [FLAGS] [[--] PROGRAM...]",
    .summary = "Show where each worker of a job would run",
    .details =
        "Starts nothing. Takes any `muster run` command line, and passes over the program, the\n"
        "store and the job's name. Bad flags, and what cannot fit, are refused with status 2.\n\n"
        "  --json            print an array of {replica, name, rank, host, local_rank, "
        "gpus}\n" MU_PLACEMENT_HELP,
    .example = "muster plan -H a:8:2,b:8:2 --role learner:8,gpus=0.5 --role actor:8",
    .short_flags = "+:h" MU_PLACEMENT_SHORT_FLAGS,
    .long_flags = (const struct option[]){{"json", no_argument, NULL, FLAG_JSON},
                                          MU_RUN_LONG_FLAGS,
                                          {"help", no_argument, NULL, 'h'},
                                          {0}},
    .main = plan_main,
};
