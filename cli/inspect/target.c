#include "cli/inspect/target.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/environment.h"
#include "cli/inspect/text.h"

#define STORE_TIMEOUT 5.0

const struct option mu_target_flags[] = {
    {"store", required_argument, NULL, 's'},   {"job", required_argument, NULL, 'j'},
    {"timeout", required_argument, NULL, 't'}, {"json", no_argument, NULL, 'J'},
    {"help", no_argument, NULL, 'h'},          {0},
};

mu_target mu_target_parse(const mu_command *command, int argc, char **argv, int max_operands) {
    mu_target target = {0};
    for (int flag; (flag = mu_command_next_flag(command, argc, argv)) != -1;) {
        if (flag == 'J')
            target.json = true;
        else if (!*optarg)
            mu_command_refuse(command, "a flag was given an empty value");
        else if (flag == 's')
            target.store = optarg;
        else if (flag == 'j')
            target.job = optarg;
        else if (muster_parse_duration(optarg, &target.timeout) || target.timeout <= 0)
            mu_command_refuse(command,
                              "--timeout takes a duration such as 30, 1.5s, 500ms or none");
    }
    /* It is not repeated, since it may hold a password. */
    if (optind < argc && strstr(argv[optind], "://") &&
        (!max_operands || strchr(argv[optind], '@')))
        mu_command_refuse(command, "a store's URL goes after --store");
    if (argc - optind > max_operands)
        mu_command_refuse(command, "\"%s\" is one argument too many", argv[optind + max_operands]);
    return target;
}

static bool fits(const muster_local_job *job, const muster_options *wanted) {
    return (!wanted->job || strcmp(job->job, wanted->job) == 0) &&
           (!wanted->store || strcmp(job->store, wanted->store) == 0);
}

/* Quoted for a shell, if need be. */
static void print_word(const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "+,-./:=@_";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    char *escaped = mu_text_escape(word, strlen(word), false);
    fputs(quote, stderr);
    for (const char *each = escaped; *each; each++)
        if (*each == '\'')
            fputs("'\\''", stderr);
        else
            fputc(*each, stderr);
    fputs(quote, stderr);
    free(escaped);
}

static void list_jobs(const muster_local_job *jobs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool has_namesake = (i > 0 && strcmp(jobs[i - 1].job, jobs[i].job) == 0) ||
                            (i + 1 < count && strcmp(jobs[i + 1].job, jobs[i].job) == 0);
        fputs("  --job ", stderr);
        print_word(jobs[i].job);
        if (has_namesake) {
            fputs(" --store ", stderr);
            const char *host = strrchr(jobs[i].store, '@');
            if (host)
                fprintf(stderr, "%.*s://CREDENTIALS", (int)strcspn(jobs[i].store, ":"),
                        jobs[i].store);
            print_word(host ? host : jobs[i].store);
        }
        fprintf(stderr, "  # process %d\n", jobs[i].pid);
    }
}

/* Fills in what the user has left out. */
static int choose(muster_options *wanted, const muster_local_job *jobs, size_t count) {
    const muster_local_job *chosen = NULL;
    size_t fitting = 0;
    for (size_t i = 0; i < count; i++) {
        if (fits(&jobs[i], wanted)) {
            chosen = &jobs[i];
            fitting++;
        }
    }
    if (fitting == 1) {
        wanted->store = chosen->store;
        wanted->job = chosen->job;
        return 0;
    }
    if (!fitting && wanted->store)
        return 0;
    if (!count)
        return mu_complain(EXIT_FAILURE, "you have no running job on this host; for one elsewhere "
                                         "give --store URL and --job NAME");
    if (fitting)
        mu_complain(0, "%zu of your jobs are running here; choose one with:", fitting);
    else
        mu_text_complain(
            0, "you have no job \"%s\" on this host; give its --store, or one of:", wanted->job);
    list_jobs(jobs, count);
    return fitting ? MU_EXIT_USAGE : EXIT_FAILURE;
}

/* So that frozen workers, each of which holds a dial, cannot crowd out those that would answer. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int mu_target_connect(const mu_target *target, muster_inspector **inspector) {
    char store[PATH_MAX];
    char job[PATH_MAX];
    char level[32];
    bool has_limit = target->timeout > 0;
    muster_options options = {
        .store = target->store ? target->store : mu_variable("MUSTER_STORE", store, sizeof store),
        .job = target->job ? target->job : mu_variable("MUSTER_JOB", job, sizeof job),
        .join_timeout = has_limit ? target->timeout : STORE_TIMEOUT,
        .log = mu_variable("MUSTER_LOG", level, sizeof level) ? MUSTER_LOG_UNSET : MUSTER_LOG_OFF,
    };
    muster_local_job *jobs;
    size_t count;
    if (muster_local_jobs(&jobs, &count) != MUSTER_OK)
        return mu_complain_of_library();
    raise_descriptor_limit();
    int status = choose(&options, jobs, count);
    muster_options given = options; /* less the variables, so that an error names its source */
    given.store = options.store == store ? NULL : options.store;
    given.job = options.job == job ? NULL : options.job;
    if (!status && !(*inspector = muster_inspector_connect(&given))) {
        status = mu_complain_of_library();
        if (!options.job && count && muster_last_error()->status == MUSTER_NO_WORKER) {
            mu_complain(0, "give its name with --job; those on this host are:");
            list_jobs(jobs, count);
        }
    }
    muster_local_jobs_free(jobs);
    return status;
}

int mu_target_survey(const mu_target *target, muster_survey **survey) {
    muster_inspector *inspector = NULL;
    int status = mu_target_connect(target, &inspector);
    if (!status && muster_inspector_survey(inspector, target->timeout, survey) != MUSTER_OK)
        status = mu_complain_of_library();
    muster_inspector_free(inspector);
    return status;
}
