#include "machine.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <uv.h>

#include "../allocate.h"

enum {
    QUERY_TIMEOUT_S = 30 /* nvidia-smi can hang with its driver */
};

static const char variable[] = "CUDA_VISIBLE_DEVICES";

/* One run of nvidia-smi. */
typedef struct query {
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t timer;
    char output[32 * MU_MAX_GPUS];
    size_t size;
    bool exited, drained, failed;
} query;

static char *trim(char *text) {
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, " \t");
}

static bool is_index(const char *text) {
    return mu_count_parse(text, 0, INT32_MAX, &(int){0});
}

static bool is_device(const char *text) {
    if (strncmp(text, "GPU-", 4) != 0 && strncmp(text, "MIG-", 4) != 0)
        return is_index(text);
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-' && *c != '/')
            return false;
    return text[4];
}

static bool add_device(mu_host *host, const char *source, const char *device, mu_refusal *refusal) {
    for (int i = 0; i < host->gpu_count; i++)
        if (!strcmp(host->gpus[i], device))
            return mu_refuse(refusal, "%s lists \"%s\" twice; to share a device, use gpus=0.5",
                             source, device);
    if (host->gpu_count == MU_MAX_GPUS)
        return mu_refuse(refusal, "%s lists more than %d devices", source, MU_MAX_GPUS);
    mu_host_add_gpu(host, device);
    return true;
}

/* As for CUDA, the list ends before its first entry that is no device. */
static bool add_visible(mu_host *host, const char *list, mu_refusal *refusal) {
    char *copy = mu_or_exit(strdup(list)), *rest = copy;
    bool valid = true;
    while (valid && rest) {
        const char *device = trim(strsep(&rest, ","));
        if (!is_device(device))
            break;
        valid = add_device(host, variable, device, refusal);
    }
    free(copy);
    return valid;
}

static void finish(query *self) {
    if (uv_is_closing((uv_handle_t *)&self->timer))
        return;
    uv_close((uv_handle_t *)&self->timer, NULL);
    uv_close((uv_handle_t *)&self->pipe, NULL);
    uv_close((uv_handle_t *)&self->process, NULL);
}

static void lend_buffer(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer) {
    query *self = handle->loop->data;
    *buffer = uv_buf_init(self->output + self->size, sizeof self->output - 1 - self->size);
}

static void on_output(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    query *self = stream->loop->data;
    if (size >= 0) {
        self->size += size;
        return;
    }
    uv_read_stop(stream);
    self->drained = true;
    self->failed |= size != UV_EOF;
    if (self->exited)
        finish(self);
    else if (self->failed) /* it would block on the pipe */
        uv_process_kill(&self->process, SIGKILL);
}

static void on_query_exit(uv_process_t *process, int64_t status, int signal_number) {
    query *self = process->loop->data;
    self->exited = true;
    self->failed |= status || signal_number;
    if (self->drained)
        finish(self);
}

static void on_timeout(uv_timer_t *timer) {
    query *self = timer->loop->data;
    if (!self->exited)
        uv_process_kill(&self->process, SIGKILL);
    finish(self);
}

/* Returns 0 or a libuv error. */
static int run_query(query *self) {
    uv_loop_t loop = {.data = self};
    int error = uv_loop_init(&loop);
    if (error)
        return error;
    uv_pipe_init(&loop, &self->pipe, false);
    uv_timer_init(&loop, &self->timer);
    char *arguments[] = {"nvidia-smi", "--query-gpu=index", "--format=csv,noheader,nounits", NULL};
    uv_stdio_container_t streams[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&self->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = fileno(stderr)},
    };
    uv_process_options_t options = {.file = arguments[0],
                                    .args = arguments,
                                    .stdio = streams,
                                    .stdio_count = 3,
                                    .exit_cb = on_query_exit};
    error = uv_spawn(&loop, &self->process, &options);
    if (error) {
        finish(self);
    } else {
        uv_read_start((uv_stream_t *)&self->pipe, lend_buffer, on_output);
        uv_timer_start(&self->timer, on_timeout, QUERY_TIMEOUT_S * 1000, 0);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return error;
}

static bool add_installed(mu_host *host, mu_refusal *refusal) {
    static const char remedy[] = "list the GPUs in CUDA_VISIBLE_DEVICES";
    query self = {0};
    int error = run_query(&self);
    if (error == UV_ENOENT)
        return true;
    if (error)
        return mu_refuse(refusal, "cannot run nvidia-smi: %s; %s", uv_strerror(error), remedy);
    if (!self.exited || !self.drained)
        return mu_refuse(refusal, "nvidia-smi did not finish in %d s; %s", QUERY_TIMEOUT_S, remedy);
    if (self.failed)
        return mu_refuse(refusal, "nvidia-smi failed, saying \"%.200s\"; %s",
                         trim(strsep(&(char *){self.output}, "\n")), remedy);
    for (char *rest = self.output, *line; (line = strsep(&rest, "\n"));) {
        const char *index = trim(strsep(&line, ","));
        if (*index && !is_index(index))
            return mu_refuse(refusal, "nvidia-smi gave \"%.200s\" for a GPU's index; %s", index,
                             remedy);
        if (*index && !add_device(host, "nvidia-smi", index, refusal))
            return false;
    }
    return true;
}

bool mu_machine_describe(mu_demand *demand, mu_refusal *refusal) {
    mu_host *host = mu_allocate(1, sizeof *host);
    host->name = mu_or_exit(strdup("localhost"));
    host->slots = (int)uv_available_parallelism();
    demand->hosts = host;
    demand->host_count = 1;
    demand->local = true;
    bool asked = false;
    for (int i = 0; i < demand->role_count; i++)
        asked |= demand->roles[i].gpus || demand->roles[i].avoids_gpu_hosts;
    if (!asked)
        return true;
    const char *list = getenv(variable);
    return list ? add_visible(host, list, refusal) : add_installed(host, refusal);
}

bool mu_machine_adopt(mu_host *host, mu_refusal *refusal) {
    const char *list = getenv(variable);
    if (!list || !host->gpu_count)
        return true;
    mu_host visible = {0};
    bool valid = add_visible(&visible, list, refusal);
    if (valid && visible.gpu_count < host->gpu_count)
        valid = mu_refuse(refusal,
                          "host \"%s\" is listed with gpus=%d, but %s=\"%.200s\" leaves it %d; "
                          "correct one of them",
                          host->name, host->gpu_count, variable, list, visible.gpu_count);
    for (int i = 0; valid && i < host->gpu_count && i < visible.gpu_count; i++) {
        char *declared = host->gpus[i];
        host->gpus[i] = visible.gpus[i];
        visible.gpus[i] = declared;
    }
    mu_host_release(&visible);
    return valid;
}
