#include "cli/inspect/survey_json.h"

#include "cli/inspect/text.h"

#define ADD_TEXT(object, from, field) mu_json_add_text(object, #field, (from)->field)
#define ADD_NUMBER(object, from, field) add_number(object, #field, (double)(from)->field)

/* What is not known is negative in C, and null here. */
static void add_number(cJSON *object, const char *key, double number) {
    mu_or_exit(number < 0 ? cJSON_AddNullToObject(object, key)
                          : cJSON_AddNumberToObject(object, key, number));
}

static cJSON *add_array(cJSON *object, const char *key) {
    return mu_or_exit(cJSON_AddArrayToObject(object, key));
}

static void add_calls(cJSON *array, const muster_survey_call *calls, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cJSON *object = mu_json_append_object(array);
        ADD_TEXT(object, &calls[i], peer);
        ADD_TEXT(object, &calls[i], function);
        ADD_TEXT(object, &calls[i], stage);
        ADD_NUMBER(object, &calls[i], seconds);
    }
}

static void add_worker(cJSON *object, const muster_survey_worker *worker) {
    ADD_TEXT(object, worker, name);
    ADD_NUMBER(object, worker, rank);
    ADD_TEXT(object, worker, state);
    ADD_TEXT(object, worker, cause);
    ADD_TEXT(object, worker, host);
    ADD_NUMBER(object, worker, pid);
    cJSON *pipes = add_array(object, "pipes");
    for (size_t i = 0; i < worker->pipe_count; i++) {
        cJSON *pipe = mu_json_append_object(pipes);
        ADD_TEXT(pipe, &worker->pipes[i], peer);
        ADD_TEXT(pipe, &worker->pipes[i], transport);
    }
    add_calls(add_array(object, "calls"), worker->calls, worker->call_count);
    add_calls(add_array(object, "requests"), worker->requests, worker->request_count);
    ADD_NUMBER(object, worker, calls_in_progress);
    ADD_NUMBER(object, worker, requests_in_progress);
    ADD_NUMBER(object, worker, calls_started);
    ADD_NUMBER(object, worker, calls_failed);
    ADD_NUMBER(object, worker, requests_served);
    ADD_NUMBER(object, worker, bytes_sent);
    ADD_NUMBER(object, worker, bytes_received);
}

static void add_wait(cJSON *object, const muster_survey_wait *wait) {
    ADD_TEXT(object, wait, kind);
    ADD_TEXT(object, wait, name);
    ADD_NUMBER(object, wait, arrived);
    cJSON *missing = add_array(object, "missing");
    for (size_t i = 0; i < wait->missing_count; i++) {
        cJSON *absentee = mu_json_append_object(missing);
        ADD_TEXT(absentee, &wait->missing[i], name);
        ADD_NUMBER(absentee, &wait->missing[i], rank);
    }
}

cJSON *mu_survey_json(const muster_survey *survey) {
    cJSON *object = mu_or_exit(cJSON_CreateObject());
    ADD_TEXT(object, survey, job);
    ADD_NUMBER(object, survey, world_size);
    cJSON *workers = add_array(object, "workers");
    for (size_t i = 0; i < survey->worker_count; i++)
        add_worker(mu_json_append_object(workers), &survey->workers[i]);
    cJSON *waits = add_array(object, "waits");
    for (size_t i = 0; i < survey->wait_count; i++)
        add_wait(mu_json_append_object(waits), &survey->waits[i]);
    return object;
}
